"""A PyTorch module as ONNX, and an ONNX model that is called as that module is."""

import ast
import copy
import inspect
import io
import logging
import warnings
from collections import Counter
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


def output_names(outputs: Any, inputs: Shapes) -> list[str]:
    """A mapping's keys, or else `output`, with a number if there are several."""
    paths = [path for path, x in pytree.tree_flatten_with_path(outputs)[0] if torch.is_tensor(x)]
    names = []
    for index, path in enumerate(paths):
        key = getattr(path[0], "key", getattr(path[0], "name", None)) if len(path) == 1 else None
        is_named = isinstance(key, str) and key not in inputs
        names.append(str(key) if is_named else f"output_{index}" if len(paths) > 1 else "output")
    return names


def name_after_modules(model: onnx.ModelProto) -> None:
    """As the tracing exporter does, and recipes expect: /layer1/layer1.0/conv1/Conv."""
    uses: Counter[str] = Counter()
    for node in model.graph.node:
        notes = {note.key: note.value for note in node.metadata_props}
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))[1:-1]
        # A layer that took in its BatchNorm has that one's scope.
        if scopes and node.op_type.startswith("Conv") and node.input[1].endswith(".weight"):
            scopes[-1] = node.input[1].removesuffix(".weight")
        name = "/"
        for scope in scopes:
            parts = scope.split(".")
            last = max((k for k, part in enumerate(parts) if not part.isdigit()), default=0)
            name += ".".join(parts[last:]) + "/"
        name += node.op_type
        node.name = f"{name}_{uses[name]}" if uses[name] else name
        uses[name] += 1
        # They hold the paths of the user's source files.
        del node.metadata_props[:]


def by_current_exporter(twin: Any, examples: tuple[torch.Tensor, ...], **names: Any) -> bytes:
    batch = torch.export.Dim("N")
    # It would take a batch of 1 for a constant.
    pairs = tuple(torch.cat([example] * 2) for example in examples)
    free = torch.export.ShapesCollection()  # type: ignore[no-untyped-call, unused-ignore]
    for pair in pairs:
        free[pair] = {0: batch}
    logging.disable(logging.ERROR)
    try:
        program: Any = torch.onnx.export(
            twin, pairs, dynamo=True, dynamic_shapes=free, verbose=False, **names
        )
    finally:
        logging.disable(logging.NOTSET)
    model = program.model_proto
    if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        raise ValueError("the batch is fixed")
    name_after_modules(model)
    return bytes(model.SerializeToString())


def by_tracing(twin: Any, examples: tuple[torch.Tensor, ...], **names: Any) -> bytes:
    file: Any = io.BytesIO()
    axes = {name: {0: "N"} for name in names["input_names"]}
    torch.onnx.export(
        twin, examples, file, dynamo=False, opset_version=17, dynamic_axes=axes, **names
    )
    return bytes(file.getvalue())


def exported(module: torch.nn.Module, shapes: Shapes) -> bytes:
    twin, examples = twin_of(module, shapes)
    with torch.no_grad():
        names = {"input_names": list(shapes), "output_names": output_names(twin(*examples), shapes)}
    with warnings.catch_warnings():
        for kind in (DeprecationWarning, FutureWarning):
            warnings.simplefilter("ignore", kind)
        try:
            return by_current_exporter(twin, examples, **names)
        except Exception:
            # It needs onnxscript, and refuses code that branches on its data.
            return by_tracing(twin, examples, **names)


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
