"""The commands, as functions."""

import json
import os
import shutil
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prune._inputs import MOST_IMAGES, ImagesLike, Inputs, ModelLike, is_module, is_path, to_json
from prune._progress import ProgressBars
from prune._results import Accuracy, Compression, Explanation, Info, Timing
from prune.lib import _native

PathLike = str | os.PathLike[str]
Preprocess = Mapping[str, Any] | PathLike | None

# Runs share the process's threads. A metric may start one inside another.
ONE_AT_A_TIME = threading.RLock()
# What is given of these is added to the recipe's own, and does not replace it.
MERGED_KEYS = ("target", "calibration", "int8", "detections")
# The flags of `compress` that are no keys of a recipe.
COMPRESS_FLAGS = (
    "device",
    "threads",
    "pin",
    "memory",
    "batch",
    "resume",
    "allow_command",
    "verbose",
    "algorithm",
    "layout",
    "math",
    "workspace_limit",
)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="prune-") as folder:
        yield Path(folder).resolve()


def run(
    command: Callable[..., tuple[bytes, bytes, bool]],
    options: _native.Options,
    flags: Mapping[str, Any],
    folder: Path,
    progress: bool,
    metric: Callable[[bytes], float] | None = None,
) -> tuple[str, dict[str, Any], bool]:
    """Messages name the files in `folder` without it, since it is gone when they are read."""
    for name, value in flags.items():
        if not hasattr(options, name):
            raise TypeError(f"{command.__name__}() has no option '{name}'")
        if value is not None:
            setattr(options, name, value)

    def readable(text: bytes) -> str:
        return text.decode(errors="replace").replace(f"{folder}/", "")

    bars = ProgressBars(progress)

    def tell(kind: _native.News, text: bytes, stage: str, share: float) -> None:
        if kind == _native.News.warning:
            # Past this function, `run` and the command's own.
            warnings.warn(readable(text), stacklevel=4)
        else:
            bars.tell(kind, readable(text), stage, share)

    try:
        with ONE_AT_A_TIME:
            text, report, fell_short = command(options, tell, metric)
    except _native.InputError as error:
        raise ValueError(readable(error.args[0])) from None
    finally:
        bars.close()
    return readable(text), json.loads(readable(report)), fell_short


class TemporaryFolder:
    """Lasts as long as anything refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="prune-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def output_folder(out: PathLike | None) -> tuple[Path, object]:
    """With whatever must be kept for the folder to last."""
    if out is not None:
        return Path(out).absolute(), None
    owner = TemporaryFolder()
    return owner.path, owner


def recipe_settings(keys: Mapping[str, Any]) -> list[str]:
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        if key in MERGED_KEYS and isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": setting for inner, setting in value.items()}
        else:
            flat[key] = value
    return [f"{key}={'' if value is None else to_json(value)}" for key, value in flat.items()]


def names_files(images: object) -> bool:
    return any(map(is_path, images.values())) if isinstance(images, Mapping) else is_path(images)


def on_candidates(metric: Callable[[Any], float], as_module: bool) -> Callable[[bytes], float]:
    def score(file: bytes) -> float:
        import onnx

        candidate = onnx.load_from_string(file)
        if not as_module:
            return float(metric(candidate))
        from prune._torch_module import OnnxModule

        return float(metric(OnnxModule(candidate).eval()))

    return score


def compress(
    model: ModelLike,
    images: ImagesLike,
    recipe: PathLike = "auto.yaml",
    *,
    test_images: "ImagesLike | None" = None,
    preprocess: Preprocess = None,
    input_shape: Sequence[int] | None = None,
    metric: Callable[[Any], float] | None = None,
    max_images: int = MOST_IMAGES,
    out: PathLike | None = None,
    progress: bool = True,
    **keys: Any,
) -> Compression:
    """Makes a model faster, and measures what that costs.

    Args:
        model: A path, an onnx.ModelProto, or a torch.nn.Module, which is left unchanged.
        images: A path, an array, a pair of arrays with labels, or batches such as a DataLoader's.
            For a model with several inputs, a dictionary of those by the inputs' names.
        recipe: A file, or a shipped recipe's name. The default asks for twice the speed.
        test_images: What accuracy is reported on. By default, a tenth of `images` is held out.
        preprocess: As in a recipe. Without it, arrays and batches reach the model as they are.
        input_shape: (C, H, W), where neither the model nor the images say.
        metric: Takes a model and gives a number, higher being better. `max_drop` counts in its
            units. It is given a torch module if `model` is one, and otherwise an onnx.ModelProto.
        max_images: The most that are read from an array or from batches.
        out: A folder to write into as the run goes, from which `resume=True` goes on.
        progress: Whether to show progress bars and notes. Warnings go through `warnings`.
        **keys: Any key of a recipe, such as `target={"latency": 3}`, or any of the command's
            flags, such as `threads=4` or `device="cuda"`.

    Raises:
        ValueError: For bad input, with the command's own message.
    """
    options = _native.CompressOptions()
    flags = {key: keys.pop(key) for key in COMPRESS_FLAGS if key in keys}
    if preprocess is None and not names_files(images):
        keys["preprocess"] = None  # The recipe's steps are for files.
    result_folder, owner = output_folder(out)
    with scratch() as folder:
        inputs = Inputs(folder, preprocess, input_shape, max_images)
        files = {
            "data": inputs.images(images, "images"),
            "test_data": inputs.images(test_images, "test"),
            "model": inputs.model(model, "model"),
        }
        flags |= files | inputs.options()
        flags |= {"recipe": recipe, "out": result_folder, "set": recipe_settings(keys)}
        score = on_candidates(metric, is_module(model)) if metric is not None else None
        text, report, fell_short = run(_native.compress, options, flags, folder, progress, score)
        # The plan cannot name what was only in memory.
        given = {"data": images, "test_data": test_images, "model": model}
        plan = result_folder / "plan.yaml"
        _native.copy_recipe(plan, plan, [f"{key}=" for key in given if not is_path(given[key])])
    return Compression(without_files(text, out), report, fell_short, result_folder, owner)


def without_files(text: str, out: PathLike | None) -> str:
    """The last line says where the files are, which is of no use if that is a temporary folder."""
    return text if out is not None else text[: text.rindex("Wrote ")]


def info(model: ModelLike, *, input_shape: Sequence[int] | None = None, **flags: Any) -> Info:
    """Gives a model's layers and costs, and says which layers can be pruned."""
    with scratch() as folder:
        inputs = Inputs(folder, input_shape=input_shape)
        flags |= {"model": inputs.model(model, "model")} | inputs.options()
        return Info(*run(_native.info, _native.Options(), flags, folder, progress=False))


def test(
    model: ModelLike,
    images: ImagesLike,
    *,
    baseline: "ModelLike | None" = None,
    preprocess: Preprocess = None,
    input_shape: Sequence[int] | None = None,
    max_images: int = MOST_IMAGES,
    progress: bool = True,
    **flags: Any,
) -> Accuracy:
    """Measures a model's accuracy if the images have labels, and its agreement with `baseline`.

    The arguments are those of `compress`, and `flags` are those of `prune test`.
    """
    with scratch() as folder:
        inputs = Inputs(folder, preprocess, input_shape, max_images)
        flags |= {"data": inputs.images(images, "images")} | inputs.options()
        flags |= {
            "model": inputs.model(model, "model"),
            "baseline": inputs.model(baseline, "baseline"),
        }
        return Accuracy(*run(_native.test, _native.TestOptions(), flags, folder, progress))


def time(
    model: ModelLike,
    *,
    input_shape: Sequence[int] | None = None,
    progress: bool = True,
    **flags: Any,
) -> Timing:
    """Times a model, and each of its layers under each algorithm.

    `flags` are those of `prune time`, such as `batch=8` or `runtime="onnxruntime"`.
    """
    with scratch() as folder:
        inputs = Inputs(folder, input_shape=input_shape)
        flags |= {"model": inputs.model(model, "model")} | inputs.options()
        return Timing(*run(_native.time, _native.TimeOptions(), flags, folder, progress))


def explain(
    model: ModelLike,
    baseline: ModelLike,
    *,
    input_shape: Sequence[int] | None = None,
    out: PathLike | None = None,
    progress: bool = True,
    **flags: Any,
) -> Explanation:
    """Says why `model` is not as much faster than `baseline` as its MACs promise.

    `flags` are those of `prune explain`, such as `batch=8` or `gpu_profile="h100"`.
    """
    result_folder, owner = output_folder(out)
    with scratch() as folder:
        inputs = Inputs(folder, input_shape=input_shape)
        flags |= {
            "model": inputs.model(model, "model"),
            "baseline": inputs.model(baseline, "baseline"),
        }
        flags |= {"out": result_folder} | inputs.options()
        text, report, fell_short = run(
            _native.explain, _native.ExplainOptions(), flags, folder, progress
        )
    return Explanation(without_files(text, out), report, fell_short, result_folder, owner)
