"""Python's models and images, as the files that the commands read."""

from __future__ import annotations

import copy
import io
import json
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import onnx
    import torch

ModelLike: TypeAlias = "str | os.PathLike[str] | onnx.ModelProto | torch.nn.Module"
ImagesLike: TypeAlias = "str | os.PathLike[str] | Iterable[Any] | Mapping[str, Any]"
Shape: TypeAlias = tuple[int, ...]

MOST_IMAGES = 5000
IMAGE_KEYS = ("image", "images", "img", "pixel_values")
LABEL_KEYS = ("label", "labels", "target")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_module(model: object) -> bool:
    """Whoever has a module has imported torch, and nobody else should wait for that."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def to_json(value: object) -> str:
    """JSON is YAML too. Paths and numpy's numbers go as what they stand for."""

    def plain(other: Any) -> object:
        return other.tolist() if hasattr(other, "tolist") else os.path.abspath(other)

    return json.dumps(value, default=plain, ensure_ascii=False)


def to_array(values: Any) -> Any:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values.float() if values.is_floating_point() else values).numpy()
    return np.asarray(values)


def split_batch(batch: Any) -> tuple[Any, Any]:
    """Its images, and its labels if it has a whole number for each image."""
    if isinstance(batch, Mapping):
        images, labels = (
            next((batch[key] for key in keys if key in batch), None)
            for keys in (IMAGE_KEYS, LABEL_KEYS)
        )
        if images is None:
            raise ValueError(f"a batch has the keys {list(batch)}, and none of {IMAGE_KEYS}")
    elif isinstance(batch, tuple | list):
        images, labels = batch[0], batch[1] if len(batch) > 1 else None
    else:
        images, labels = batch, None
    if isinstance(images, tuple | list):  # As the loaders of detectors give them.
        images = np.stack([to_array(image) for image in images])
    images = to_array(images)
    if images.dtype.kind not in "biuf" or not 2 <= images.ndim <= 4:
        raise ValueError(f"a batch must be numbers of the shape NxCxHxW, not {images.shape}")
    if not hasattr(labels, "shape"):
        is_flat = isinstance(labels, tuple | list) and all(isinstance(x, int) for x in labels)
        labels = labels if is_flat else None
    labels = None if labels is None else to_array(labels)
    if labels is None or labels.dtype.kind not in "iu" or labels.size != len(images):
        return images, None
    return images, labels.ravel()


def batches_of(images: Any) -> Iterator[tuple[Any, Any]]:
    is_pair = isinstance(images, tuple) and len(images) == 2 and np.ndim(images[1]) == 1
    if hasattr(images, "shape") or is_pair:
        return iter([split_batch(images)])
    if hasattr(images, "__getitem__") and not hasattr(images, "__iter__"):
        raise ValueError("this is a dataset of single images: give a DataLoader of it")
    return map(split_batch, images)


def npy_header(shape: Shape, dtype: Any) -> bytes:
    """Its length does not depend on the number of images, which is known only at the end."""
    header = io.BytesIO()
    fields = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


class Inputs:
    """Writes what is in memory into a folder. Images go a batch at a time, so memory stays low."""

    def __init__(
        self,
        folder: Path,
        preprocess: Any = None,
        input_shape: Sequence[int] | None = None,
        max_images: int = MOST_IMAGES,
    ) -> None:
        self._folder = folder
        self._preprocess = preprocess
        self._input_shape = input_shape
        self._max_images = max_images
        self._shapes: dict[str, Shape] = {}  # Of one image, by input.

    def options(self) -> dict[str, Any]:
        """The flags for the preprocessing and the shape."""
        preprocess = self._preprocess
        if isinstance(preprocess, Mapping):
            preprocess = self._folder / "preprocess"
            preprocess.write_text(to_json(dict(self._preprocess)), encoding="utf-8")
        shape = self._input_shape and "x".join(map(str, self._input_shape))
        return {"preprocess": preprocess, "input_shape": shape}

    def images(self, images: Any, name: str, input_name: str = "image") -> Any:
        if images is None or is_path(images):
            return images
        if isinstance(images, Mapping):
            files = {
                key: Path(self.images(own, f"{name}-{index}", key))
                for index, (key, own) in enumerate(images.items())
            }
            return to_json(files)
        return self._write_images(images, name, input_name)

    def _write_images(self, images: Any, name: str, input_name: str) -> Path:
        file = self._folder / f"{name}.npy"
        count, labels = 0, []
        with file.open("wb") as stream:
            for values, own_labels in batches_of(images):
                if count == 0:
                    shape = values.shape[1:]
                    is_raw = self._preprocess is not None and values.dtype == np.uint8
                    dtype = np.uint8 if is_raw else np.float32
                    stream.seek(0)
                    stream.write(npy_header((0, *shape), dtype))
                if values.shape[1:] != shape:
                    raise ValueError(
                        f"images of the shape {values.shape[1:]} follow some of {shape}"
                    )
                taken = min(len(values), self._max_images - count)
                stream.write(np.ascontiguousarray(values[:taken], dtype).data)
                labels.append(np.full(taken, -1) if own_labels is None else own_labels[:taken])
                count += taken
                if taken < len(values):
                    message = (
                        f"only the first {count} images are used: shuffle them, or raise max_images"
                    )
                    warnings.warn(message, stacklevel=5)
                    break
            if count == 0:
                raise ValueError("there are no images")
            stream.seek(0)
            stream.write(npy_header((count, *shape), dtype))
        if (joined := np.concatenate(labels)).min() >= 0:
            np.save(self._folder / f"{name}.labels.npy", joined.astype(np.int64))
        self._shapes.setdefault(input_name, shape)
        return file

    def model(self, model: Any, name: str) -> Any:
        """Call it after `images`, from which a module's input takes its shape."""
        if model is None or is_path(model):
            return model
        import onnx

        file = self._folder / f"{name}.onnx"
        if is_module(model):
            export(model, self._example_shapes(), file)
        elif isinstance(model, onnx.ModelProto):
            onnx.save(model, file)
        else:
            kinds = "a path, an onnx.ModelProto or a torch.nn.Module"
            raise TypeError(f"a model is {kinds}, not a {type(model).__name__}")
        return file

    def _example_shapes(self) -> dict[str, Shape]:
        steps = self._preprocess if isinstance(self._preprocess, Mapping) else {}
        if self._input_shape:
            return {"image": tuple(self._input_shape)}
        if self._shapes and self._preprocess is None:
            return self._shapes
        if "crop" in steps:
            return {
                "image": (1 if steps.get("color") == "gray" else 3, steps["crop"], steps["crop"])
            }
        raise ValueError("a torch module does not say what it takes: give input_shape=(C, H, W)")


def export(module: Any, shapes: dict[str, Shape], file: Path) -> None:
    """Exports a copy, so that the module keeps its mode, device and precision."""
    import torch

    twin = copy.deepcopy(module).cpu().float().eval()
    examples = tuple(torch.zeros(1, *shape) for shape in shapes.values())
    with warnings.catch_warnings():
        # The tracing exporter is many times quicker, and names each node after its module.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            twin,
            examples,
            str(file),
            dynamo=False,
            opset_version=17,
            input_names=list(shapes),
            dynamic_axes={name: {0: "N"} for name in shapes},
        )
