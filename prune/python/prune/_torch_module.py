"""An ONNX model as a trainable PyTorch module."""

import copy
import re
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from prune._torch_lists import ON_LISTS, as_list, is_listed, stays_a_list
from prune._torch_operators import OPERATORS, Attributes, along, obstacle_in

# The inputs that training may change, by operator. Other constants, such as the scales of a Resize
# or the bounds of a Clip, stay fixed.
LEARNED = dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu"), (0, 1, 2)) | {
    f"{kind}Normalization": (1, 2) for kind in ("Batch", "Layer", "Instance", "Group", "RMS")
}
# These learn a constant that is no single number, such as a bias or a class token.
LEARNED_IF_LARGE = ("Add", "Mul", "Concat", "Expand")
LONGEST_SHAPE = 16

Step = tuple[str, Attributes, list[str], list[str]]


def tensor_of(proto: onnx.TensorProto) -> torch.Tensor:
    return torch.from_numpy(numpy_helper.to_array(proto).copy())


def attribute_of(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return tensor_of(value)
    return value.decode() if isinstance(value, bytes) else value


def as_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return torch.tensor(value.tolist(), dtype=None if value.size else torch.long)


def run_step(step: Step, values: dict[str, Any]) -> None:
    kind, attributes, names, outputs = step
    inputs = [values[name] if name else None for name in names]
    if inputs and stays_a_list(kind, attributes, inputs):
        values[outputs[0]] = as_list(ON_LISTS[kind](attributes, *inputs))
        return
    for place, x in enumerate(inputs):
        inputs[place] = x if is_listed(kind, place) else as_tensor(x)
    result = OPERATORS[kind](attributes, *inputs)
    values.update(zip(outputs, result if isinstance(result, tuple) else (result,), strict=False))


class OnnxModule(torch.nn.Module):
    """Runs the graph's nodes in turn. It returns a tuple if the graph has several outputs.

    BatchNorm, where any is left, keeps its stored statistics. An int8 weight is trained as floats
    and used rounded. All rounding passes gradients straight through.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        graph = model.graph
        opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
        constants = {proto.name: tensor_of(proto) for proto in graph.initializer}
        self._inputs = [value.name for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output]
        self._steps: list[Step] = []
        # By int8 weight: the size of a step, and the most steps from zero.
        self._levels: dict[str, tuple[torch.Tensor, int]] = {}
        for node in graph.node:
            attributes = Attributes({one.name: attribute_of(one) for one in node.attribute})
            attributes |= {"opset": opset, "outputs": len(node.output)}
            kind = f"{node.domain}.{node.op_type}".removeprefix("ai.onnx").removeprefix(".")
            if obstacle := obstacle_in(kind, attributes, list(node.output)):
                raise ValueError(f"layer '{node.name}': to_torch() has no {obstacle}")
            if kind == "Attention" and len(node.input) > 4:
                raise ValueError(f"layer '{node.name}': to_torch() has no Attention with a cache")
            step = (node.op_type, attributes, list(node.input), list(node.output))
            is_stored = node.op_type in ("Constant", "Identity", "DequantizeLinear")
            if not is_stored or not all(name in constants for name in node.input if name):
                self._steps.append(step)
                continue
            run_step(step, constants)
            if kind == "DequantizeLinear" and constants[node.input[0]].dtype == torch.int8:
                steps, scale = constants[node.input[0]], constants[node.input[1]]
                size = along(scale, attributes.get("axis", 1), steps.ndim)
                self._levels[node.output[0]] = size, int(steps.int().abs().max())
        self._members: dict[str, str] = {}
        self._lists: dict[str, Any] = {}
        readers = [(kind, inputs) for kind, _, inputs, _ in self._steps]
        for kind, inputs in [*readers, ("", self._outputs)]:
            for place, name in enumerate(inputs):
                if name in constants and name not in self._members | self._lists:
                    self._add_constant(name, constants[name], kind, place)

    def _add_constant(self, name: str, value: torch.Tensor, reader: str, place: int) -> None:
        is_shape = value.dtype == torch.long and value.numel() <= LONGEST_SHAPE and reader != ""
        if is_shape or is_listed(reader, place):
            self._lists[name] = as_list(value.tolist())
            return
        member = self._members[name] = f"{re.sub(r'[^0-9a-zA-Z]+', '_', name)}_{len(self._members)}"
        is_large = reader in LEARNED_IF_LARGE and value.numel() > 1
        # The tables of a merge of tokens are no weights.
        is_learned = (is_large and "/merge/" not in name) or place in LEARNED.get(reader, ())
        if value.is_floating_point() and is_learned:
            self.register_parameter(member, torch.nn.Parameter(value.clone()))
        else:
            self.register_buffer(member, value)

    def weights(self) -> dict[str, torch.Tensor]:
        """By the graph's names, as they are used."""
        values = {name: getattr(self, member) for name, member in self._members.items()}
        for name, (size, most) in self._levels.items():
            steps = (values[name] / size.to(values[name])).clamp(-most, most)
            values[name] = (steps + (steps.round() - steps).detach()) * size.to(steps)
        return values

    def forward(self, *inputs: torch.Tensor) -> Any:
        if self._levels and (torch.onnx.is_in_onnx_export() or torch.compiler.is_exporting()):
            raise ValueError(
                "an export would lose this model's int8: use result.from_torch(module)"
            )
        values = self.weights() | self._lists | dict(zip(self._inputs, inputs, strict=True))
        for step in self._steps:
            run_step(step, values)
        outputs = tuple(as_tensor(values[name]) for name in self._outputs)
        return outputs[0] if len(outputs) == 1 else outputs


def require_structure(module: torch.nn.Module, made: OnnxModule) -> OnnxModule:
    """Gives the module, out of any wrapper that compiling or data parallelism put around it."""
    for wrapped in ("_orig_mod", "module"):
        module = getattr(module, wrapped, module)
    if not isinstance(module, OnnxModule):
        raise ValueError(f"from_torch takes what to_torch() gave, not a {type(module).__name__}")
    given, wanted = module.state_dict(), made.state_dict()
    for name in [*wanted, *given]:
        if name not in given or name not in wanted or given[name].shape != wanted[name].shape:
            raise ValueError(f"the module's structure has changed at '{name}'")
        if not given[name].isfinite().all() and wanted[name].isfinite().all():
            raise ValueError(f"the module's '{name}' has NaN or infinity")
    return module


def with_weights_of(module: torch.nn.Module, model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy of `model`, of which the module was made. Each weight is stored as it was."""
    made = OnnxModule(model)
    made.load_state_dict(require_structure(module, made).state_dict())
    result = copy.deepcopy(model)
    graph = result.graph
    stored = {proto.name: proto for proto in graph.initializer}
    producers = {node.output[0]: node for node in graph.node}
    for name, tensor in made.weights().items():
        if not isinstance(getattr(made, made._members[name]), torch.nn.Parameter):
            continue
        values, node = tensor.detach(), producers.get(name)
        if node is not None and node.op_type == "DequantizeLinear":
            axis = next((one.i for one in node.attribute if one.name == "axis"), 1)
            steps = values.double() / along(tensor_of(stored[node.input[1]]), axis, values.ndim)
            name, kind = node.input[0], tensor_of(stored[node.input[0]]).dtype
            values = steps.round().clamp(torch.iinfo(kind).min, torch.iinfo(kind).max).to(kind)
        elif node is not None:
            graph.node.remove(node)
            stored[name] = graph.initializer.add()
        stored[name].CopyFrom(numpy_helper.from_array(values.numpy(), name))
    return result
