from collections.abc import Callable
from enum import Enum
from pathlib import Path

class InputError(Exception): ...  # Its argument is the message, as bytes.

class Options:
    model: Path
    weights: Path
    data: Path
    test_data: Path
    preprocess: Path
    labels: Path
    input_shape: str
    outputs: str
    device: str
    memory: str
    pin: str
    detection_layout: str
    threads: int
    batch: int
    seed: int | None
    verbose: bool

class TestOptions(Options):
    baseline: Path
    baseline_weights: Path
    save_outputs: Path
    iterations: int

class TimingOptions(Options):
    algorithm: str
    layout: str
    math: str
    workspace_limit: str
    precision: str

class CompressOptions(TimingOptions):
    recipe: Path
    out: Path
    gpu_profile: Path
    set: list[str]
    resume: bool
    allow_command: bool

class MeasureOptions(TimingOptions):
    gpu_profile: Path
    batches: str
    iterations: int
    forward_only: bool

class TimeOptions(MeasureOptions):
    runtime: str
    experiments: bool
    whole_only: bool

class ExplainOptions(MeasureOptions):
    baseline: Path
    baseline_weights: Path
    out: Path
    runtime: str

class News(Enum):
    note = 0
    warning = 1
    advanced = 2
    finished = 3
    stopped = 4

_Progress = Callable[[News, bytes, str, float], None]
_Metric = Callable[[bytes], float] | None
_Result = tuple[bytes, bytes, bool]

def compress(options: CompressOptions, progress: _Progress, metric: _Metric, /) -> _Result: ...
def info(options: Options, progress: _Progress, metric: _Metric, /) -> _Result: ...
def test(options: TestOptions, progress: _Progress, metric: _Metric, /) -> _Result: ...
def time(options: TimeOptions, progress: _Progress, metric: _Metric, /) -> _Result: ...
def explain(options: ExplainOptions, progress: _Progress, metric: _Metric, /) -> _Result: ...
def version() -> str: ...
def as_onnx(file: Path, /) -> bytes: ...
def copy_recipe(source: Path, target: Path, settings: list[str], /) -> None: ...
def copy_result(source: Path, target: Path, /) -> list[bytes]: ...
