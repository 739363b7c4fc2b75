"""A PyTorch module as ONNX, and an ONNX model that is called as that module is."""

import copy
import inspect
import io
import warnings
from collections.abc import Callable
from typing import Any

import onnx
import torch
from torch.utils import _pytree as pytree

from prune._torch_module import OnnxModule

Shapes = dict[str, tuple[int, ...]]


def twin_of(module: torch.nn.Module, shapes: Shapes) -> tuple[Any, tuple[torch.Tensor, ...]]:
    """A copy, so that the module keeps its mode, device and precision, and inputs for it."""
    examples = tuple(torch.zeros(1, *shape) for shape in shapes.values())
    return copy.deepcopy(module).cpu().float().eval(), examples


def exported(module: torch.nn.Module, shapes: Shapes) -> bytes:
    twin, examples = twin_of(module, shapes)
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is many times quicker, and names each node after its module.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            twin,
            examples,
            file,
            dynamo=False,
            opset_version=17,
            input_names=list(shapes),
            dynamic_axes={name: {0: "N"} for name in shapes},
        )
    return bytes(file.getvalue())


def stand_ins_for(
    module: torch.nn.Module, shapes: Shapes
) -> Callable[[onnx.ModelProto], torch.nn.Module]:
    """Makes modules with this one's arguments, structure of outputs, attributes and device."""
    twin, examples = twin_of(module, shapes)
    with torch.no_grad():
        leaves, structure = pytree.tree_flatten(twin(*examples))
    signature = inspect.signature(module.forward)
    like = next(module.parameters(), torch.zeros(()))

    class StandIn(OnnxModule):
        def forward(self, *arguments: Any, **keywords: Any) -> Any:
            bound = signature.bind(*arguments, **keywords)
            tensors = filter(torch.is_tensor, pytree.tree_leaves(list(bound.arguments.values())))
            given = super().forward(*(one.float() for one in list(tensors)[: len(shapes)]))
            outputs = iter(given if isinstance(given, tuple) else (given,))
            filled = [next(outputs) if torch.is_tensor(leaf) else leaf for leaf in leaves]
            return pytree.tree_unflatten(filled, structure)

    def stand_in(model: onnx.ModelProto) -> torch.nn.Module:
        made = StandIn(model).to(like.device).eval()
        for name, value in vars(module).items():
            if not name.startswith("_") and not hasattr(made, name):
                setattr(made, name, value)
        return made

    return stand_in
