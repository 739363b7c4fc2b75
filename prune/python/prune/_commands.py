"""The commands, as functions."""

import copy
import json
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prune._inputs import ImagesLike, Inputs, ModelLike, is_module, is_path, is_yolo, to_json
from prune._preprocess import is_processor, of_processor, own_steps
from prune._progress import ProgressBars
from prune._results import Accuracy, Compression, Explanation, Info, Timing
from prune._runtimes import name_runtimes
from prune.lib import _native

PathLike = str | os.PathLike[str]
Preprocess = Mapping[str, Any] | PathLike | None

# Runs share the process's threads. A metric may start one inside another.
ONE_AT_A_TIME = threading.RLock()
# What is given of these is added to the recipe's own, and does not replace it.
MERGED_KEYS = ("target", "calibration", "int8", "detections")


def run(
    command: "_native._Command",
    inputs: Inputs,
    flags: Mapping[str, Any],
    progress: bool,
    metric: Callable[[bytes], float] | None = None,
) -> tuple[str, dict[str, Any], bool, _native.Delivery]:
    name_runtimes()
    bars = ProgressBars(progress)

    def readable(text: bytes) -> str:
        return text.decode(errors="replace")

    def tell(kind: _native.News, text: bytes, stage: str, share: float) -> None:
        if kind == _native.News.warning:
            # Past this function, `run` and the command's own.
            warnings.warn(readable(text), stacklevel=4)
        else:
            bars.tell(kind, readable(text), stage, share)

    given = {name: value for name, value in inputs.flags.items() if value is not None}
    try:
        with ONE_AT_A_TIME:
            text, report, fell_short, files = command({**flags, **given}, inputs, tell, metric)
    except _native.InputError as error:
        raise ValueError(readable(error.args[0])) from None
    finally:
        bars.close()
    return readable(text), json.loads(readable(report)), fell_short, files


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


def steps_for(model: object, images: object, preprocess: Any) -> Preprocess:
    """Files need preprocessing, and a module may say which."""
    if is_processor(preprocess):
        return of_processor(preprocess)
    if preprocess is None and names_files(images) and is_module(model) and not is_yolo(model):
        return own_steps(model)
    given: Preprocess = preprocess
    return given


def on_candidates(
    metric: Callable[[Any], float], model: Any, inputs: Inputs
) -> Callable[[bytes], float]:
    import onnx

    if not is_module(model) or is_yolo(model):
        return lambda file: float(metric(onnx.load_from_string(file)))
    from prune._torch_export import stand_ins_for

    stand_in = stand_ins_for(model, inputs.example_shapes())
    return lambda file: float(metric(stand_in(onnx.load_from_string(file))))


def compress(
    model: ModelLike,
    images: ImagesLike,
    recipe: PathLike = "auto.yaml",
    *,
    test_images: "ImagesLike | None" = None,
    validation_images: "ImagesLike | None" = None,
    preprocess: Preprocess = None,
    input_shape: Sequence[int] | None = None,
    metric: Callable[[Any], float] | None = None,
    max_images: int | None = None,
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
        validation_images: What `max_drop` is judged on. The model should never have seen them.
        preprocess: As in a recipe, or one of Hugging Face's image processors. Without it, arrays
            and batches reach the model as they are, and files as its own settings say.
        input_shape: (C, H, W), where neither the model nor the images say.
        metric: Takes a model and gives a number, higher being better. `max_drop` counts in its
            units. It is given a module that is called as `model` is, or else an onnx.ModelProto.
        max_images: The most that are taken, from throughout an array or batches. By default 5,000,
            and of batches no more than fit in 2 GiB.
        out: A folder to write into as the run goes, from which `resume=True` goes on.
        progress: Whether to show progress bars and notes. Warnings go through `warnings`.
        **keys: Any key of a recipe, such as `target={"latency": 3}`, or any of the command's
            flags, such as `threads=4` or `device="cuda"`. With `dry_run=True`, the result has
            only its text and `report`.

    Raises:
        ValueError: For bad input, with the command's own message.
    """
    flags = {key: keys.pop(key) for key in list(keys) if _native.is_only_a_flag(key)}
    if "validation_data" in keys:
        validation_images = keys.pop("validation_data")
    preprocess = steps_for(model, images, preprocess)
    if preprocess is None and not names_files(images):
        keys["preprocess"] = None  # The recipe's steps are for files.
    settings = [*flags.get("set", ()), *recipe_settings(keys)]
    flags |= {"recipe": recipe, "out": out or "", "set": settings}
    inputs = Inputs(preprocess, input_shape, max_images)
    inputs.add_images("data", images)
    inputs.add_images("test_data", test_images)
    inputs.add_images("validation_data", validation_images)
    inputs.add_model("model", model)
    score = on_candidates(metric, model, inputs) if metric is not None else None

    def judge(trained: bytes) -> Compression:
        again = copy.copy(inputs)
        again.model, again.baseline = trained, inputs.model
        again.flags = inputs.flags | {"model": None, "baseline": inputs.flags.get("model")}
        # The first result's folder stays as it is.
        own = flags | {"out": "", "resume": False}
        return Compression(*run(_native.judge_trained, again, own, progress, score), judge)

    return Compression(*run(_native.compress, inputs, flags, progress, score), judge)


def info(model: ModelLike, *, input_shape: Sequence[int] | None = None, **flags: Any) -> Info:
    """Gives a model's layers and costs, and says which layers can be pruned."""
    inputs = Inputs(input_shape=input_shape)
    inputs.add_model("model", model)
    return Info(*run(_native.info, inputs, flags, progress=False))


def test(
    model: ModelLike,
    images: ImagesLike,
    *,
    baseline: "ModelLike | None" = None,
    preprocess: Preprocess = None,
    input_shape: Sequence[int] | None = None,
    max_images: int | None = None,
    progress: bool = True,
    **flags: Any,
) -> Accuracy:
    """Measures a model's accuracy if the images have labels, and its agreement with `baseline`.

    The arguments are those of `compress`, and `flags` are those of `prune test`.
    """
    inputs = Inputs(steps_for(model, images, preprocess), input_shape, max_images)
    inputs.add_images("data", images)
    inputs.add_model("model", model)
    inputs.add_model("baseline", baseline)
    return Accuracy(*run(_native.test, inputs, flags, progress))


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
    inputs = Inputs(input_shape=input_shape)
    inputs.add_model("model", model)
    return Timing(*run(_native.time, inputs, flags, progress))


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
    inputs = Inputs(input_shape=input_shape)
    inputs.add_model("model", model)
    inputs.add_model("baseline", baseline)
    return Explanation(*run(_native.explain, inputs, flags | {"out": out or ""}, progress))
