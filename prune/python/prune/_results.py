"""What the commands return."""

from __future__ import annotations

import html
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from prune.lib import _native

if TYPE_CHECKING:
    import onnx
    import torch

Record = TypeVar("Record", "Quality", "Layer", "Finding")


def record_of(kind: type[Record], json: dict[str, Any]) -> Record:
    return kind(**{member.name: json.get(member.name) for member in fields(kind)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Quality:
    """How well a model answers. Shares are in percent, and what does not apply is None."""

    images: int
    top1: float | None
    top5: float | None
    map50: float | None
    map: float | None
    mean_iou: float | None
    # Against the original, with no need of labels.
    agreement: float | None
    kl: float | None
    detection_agreement: float | None
    mask_iou: float | None
    keypoint_similarity: float | None
    tag_agreement: float | None
    cosine: float | None  # From -1 to 1.
    neighbour_agreement: float | None
    variance_explained: float | None
    output_error: float | None
    metric: float | None  # Your own.


@dataclass(frozen=True)
class Layer:
    """One layer, and its cost for one image."""

    name: str
    type: str
    output: str
    macs: int
    parameters: int
    prunable: bool
    note: str


@dataclass(frozen=True)
class Finding:
    """One cause of lost time. `layer` is None for the whole network."""

    cause: str
    layer: str | None
    evidence: str
    advice: str
    ms: float | None
    proved: bool


@dataclass(frozen=True, repr=False)
class Result:
    """`text` is what the command prints, and `report` is its JSON."""

    text: str
    report: dict[str, Any]
    fell_short: bool  # Whether a target was missed, or the model is damaged or no faster.
    _files: _native.Delivery = field(compare=False)

    @property
    def warnings(self) -> list[str]:
        return list(self.report["warnings"])

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


class Info(Result):
    """A model's layers and costs."""

    @property
    def macs(self) -> int | None:
        """For one image. None if a layer that cannot be run may have some."""
        macs: int | None = self.report["total_macs"]
        return macs

    @property
    def parameters(self) -> int:
        return int(self.report["parameters"])

    @property
    def layers(self) -> list[Layer]:
        return [record_of(Layer, layer) for layer in self.report["layers"]]


class Accuracy(Result):
    """A model's accuracy, and its agreement with a baseline."""

    @property
    def quality(self) -> Quality:
        return record_of(Quality, self.report)

    @property
    def baseline_quality(self) -> Quality | None:
        return record_of(Quality, self.report["baseline"]) if "baseline" in self.report else None


class Timing(Result):
    """A model's time."""

    @property
    def ms(self) -> float | None:
        """The median for one batch. None for a GPU's profile, which runs nothing."""
        forward = self.report["forward_ms"]
        return float(forward["median"]) if forward else None

    @property
    def layer_ms(self) -> dict[str, float]:
        """Each layer alone, under the algorithm that the network ran it with."""
        return {
            layer["name"]: one["median_ms"]
            for layer in self.report["layers"]
            for one in layer["algorithms"]
            if one["direction"] == "forward"
            and one["median_ms"] is not None
            and (one["name"] == layer["chosen"] or not layer["chosen"])
        }


class Explanation(Result):
    """Why a model is not as fast as its MACs promise. In a notebook, it shows its page."""

    @property
    def verdict(self) -> str:
        return str(self.report["verdict"])

    @property
    def findings(self) -> list[Finding]:
        return [record_of(Finding, finding) for finding in self.report["findings"]]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the command's files into `folder`, and returns that.

        As with `out`, another model's result there is set aside.
        """
        if "subject" not in self.report:
            raise ValueError("a dry run has no files")
        for warning in self._files.save(Path(folder)):
            warnings.warn(warning.decode(errors="replace"), stacklevel=2)
        return Path(folder)

    def _repr_html_(self) -> str:
        if not (page := html.escape(self._files.page().decode(errors="replace"))):
            return super()._repr_html_()
        style = "width:100%;height:720px;border:0;background:white"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@dataclass(frozen=True, repr=False)
class Compression(Explanation):
    """A compressed model, with what it cost in accuracy and what it gained in speed."""

    _judge: Callable[[bytes], Compression] = field(compare=False)

    @cached_property
    def model(self) -> onnx.ModelProto:
        """The new model. A Caffe model is converted; `save` writes it as Caffe's."""
        import onnx

        if "subject" not in self.report:
            raise ValueError("a dry run has no model")
        return onnx.load_from_string(self._files.onnx())

    @property
    def quality(self) -> Quality:
        return record_of(Quality, self.report["compressed"])

    @property
    def original_quality(self) -> Quality:
        return record_of(Quality, self.report["original"])

    @property
    def speed_up(self) -> float | None:
        """As measured. None if nothing was timed, or the machine was too noisy."""
        speed_up: float | None = self.report["summary"]["speed_up"]
        return speed_up

    @property
    def input_shape(self) -> tuple[int, ...]:
        """What the new model takes, which `input="shrink"` may make smaller."""
        return tuple(self.report["input_shape"])

    def to_torch(self) -> torch.nn.Module:
        """A trainable module that computes what the new model does."""
        from prune._torch_module import OnnxModule

        return OnnxModule(self.model)

    def from_torch(self, module: torch.nn.Module) -> Compression:
        """A new result, with the weights that the module of `to_torch()` has been trained to.

        Its graph and its int8 are this one's. The file is checked, judged and timed again.

        Raises:
            ValueError: If the module's structure has changed.
        """
        from prune._torch_module import with_weights_of

        return self._judge(with_weights_of(module, self.model).SerializeToString())
