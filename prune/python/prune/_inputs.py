"""Python's models and images, as the commands take them."""

from __future__ import annotations

import copy
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from prune._images import Sampler

if TYPE_CHECKING:
    import onnx
    import torch

ModelLike: TypeAlias = "str | os.PathLike[str] | onnx.ModelProto | torch.nn.Module"
ImagesLike: TypeAlias = "str | os.PathLike[str] | Iterable[Any] | Mapping[str, Any]"
Shape: TypeAlias = tuple[int, ...]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_module(model: object) -> bool:
    """Whoever has a module has imported torch, and nobody else should wait for that."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def is_yolo(model: object) -> bool:
    """Ultralytics' wrapper, known by its looks, since we do not depend on their package."""
    return is_module(model) and all(
        hasattr(model, name) for name in ("export", "task", "overrides")
    )


def exported_yolo(yolo: Any) -> bytes:
    """By their own exporter. It writes beside the weights, so a copy is told of another place."""
    if is_path(yolo.model):
        return Path(yolo.model).read_bytes()
    twin = copy.copy(yolo)
    twin._modules = {"model": copy.deepcopy(yolo.model)}
    with tempfile.TemporaryDirectory(prefix="prune-") as folder:
        twin.model.pt_path = str(Path(folder, "model.pt"))
        return Path(twin.export(format="onnx", simplify=False, verbose=False)).read_bytes()


def to_json(value: object) -> str:
    """JSON is YAML too. Paths and numpy's numbers go as what they stand for."""

    def plain(other: Any) -> object:
        return other.tolist() if hasattr(other, "tolist") else os.path.abspath(other)

    return json.dumps(value, default=plain, ensure_ascii=False)


class Inputs:
    """What is in memory, which the native module reads in place. Paths go into `flags`."""

    def __init__(
        self,
        preprocess: Any = None,
        input_shape: Sequence[int] | None = None,
        max_images: int | None = None,
    ) -> None:
        self.model = b""
        self.baseline = b""
        # Each input's name, its array or path, and its labels.
        self.data: list[tuple[str, Any, list[int]]] = []
        self.test_data: list[tuple[str, Any, list[int]]] = []
        self.validation_data: list[tuple[str, Any, list[int]]] = []
        self.steps = to_json(dict(preprocess)) if isinstance(preprocess, Mapping) else ""
        self.flags: dict[str, Any] = {
            "preprocess": None if self.steps else preprocess,
            "input_shape": input_shape and "x".join(map(str, input_shape)),
        }
        self._preprocess = preprocess
        self._input_shape = input_shape
        self._max_images = max_images

    def add_images(self, flag: str, images: Any) -> None:
        if images is None or is_path(images):
            self.flags[flag] = images
            return
        sampler = Sampler(self._max_images, keeps_bytes=self._preprocess is not None)
        for name, own in images.items() if isinstance(images, Mapping) else [("", images)]:
            values, labels = (os.fspath(own), []) if is_path(own) else sampler.read(own)
            getattr(self, flag).append((name, values, labels))

    def add_model(self, flag: str, model: Any) -> None:
        """Call it after `add_images`, from which a module's input takes its shape."""
        if model is None or is_path(model):
            self.flags[flag] = model
        elif is_yolo(model):
            setattr(self, flag, exported_yolo(model))
        elif is_module(model):
            from prune._torch_export import exported

            setattr(self, flag, exported(model, self.example_shapes()))
        elif hasattr(model, "SerializeToString"):
            setattr(self, flag, model.SerializeToString())
        else:
            kinds = "a path, an onnx.ModelProto or a torch.nn.Module"
            raise TypeError(f"a model is {kinds}, not a {type(model).__name__}")

    def example_shapes(self) -> dict[str, Shape]:
        """Of one image, by input."""
        steps = self._preprocess if isinstance(self._preprocess, Mapping) else {}
        if self._input_shape:
            return {"image": tuple(self._input_shape)}
        arrays = [one for one in self.data or self.test_data if not is_path(one[1])]
        if arrays and self._preprocess is None:
            return {name or "image": values.shape[1:] for name, values, _ in arrays}
        sides = [steps["crop"]] * 2 if "crop" in steps else steps.get("resize")
        if isinstance(sides, Sequence):
            return {"image": (1 if steps.get("color") == "gray" else 3, *sides)}
        raise ValueError("a torch module does not say what it takes: give input_shape=(C, H, W)")
