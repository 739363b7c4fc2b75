"""An ONNX model as a trainable PyTorch module."""

import re
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper

from prune._torch_operators import OPERATORS, Attributes, obstacle_in

# The inputs that training may change, by operator. Other constants, such as the scales of a Resize
# or the bounds of a Clip, stay fixed.
LEARNED = dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu"), (0, 1, 2)) | {
    f"{kind}Normalization": (1, 2) for kind in ("Batch", "Layer", "Instance", "Group", "RMS")
}
# These learn a constant that is no single number, such as a bias or a class token.
LEARNED_IF_LARGE = ("Add", "Mul", "Concat", "Expand")


def tensor_of(proto: onnx.TensorProto) -> torch.Tensor:
    return torch.from_numpy(numpy_helper.to_array(proto).copy())


def attribute_of(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return tensor_of(value)
    return value.decode() if isinstance(value, bytes) else value


class OnnxModule(torch.nn.Module):
    """Runs the graph's nodes in turn. It returns a tuple if the graph has several outputs.

    BatchNorm, where any is left, keeps its stored statistics. Rounding to int8 passes gradients
    straight through, and int8 weights are trained as floats.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        graph = model.graph
        opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
        constants = {proto.name: tensor_of(proto) for proto in graph.initializer}
        self._inputs = [value.name for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output]
        self._steps: list[tuple[str, Attributes, list[str], list[str]]] = []
        for node in graph.node:
            attributes = Attributes({one.name: attribute_of(one) for one in node.attribute})
            attributes |= {"opset": opset, "outputs": len(node.output)}
            kind = f"{node.domain}.{node.op_type}".removeprefix("ai.onnx").removeprefix(".")
            if obstacle := obstacle_in(kind, attributes, list(node.output)):
                raise ValueError(f"layer '{node.name}': to_torch() has no {obstacle}")
            step = (node.op_type, attributes, list(node.input), list(node.output))
            is_stored = node.op_type in ("Constant", "Identity", "DequantizeLinear")
            if is_stored and all(name in constants for name in node.input if name):
                self._run(step, constants)
            else:
                self._steps.append(step)
        self._members: dict[str, str] = {}
        readers = [(kind, inputs) for kind, _, inputs, _ in self._steps]
        for kind, inputs in [*readers, ("", self._outputs)]:
            for place, name in enumerate(inputs):
                if name in constants and name not in self._members:
                    self._add_constant(name, constants[name], kind, place)

    def _add_constant(self, name: str, value: torch.Tensor, reader: str, place: int) -> None:
        member = self._members[name] = f"{re.sub(r'[^0-9a-zA-Z]+', '_', name)}_{len(self._members)}"
        is_large = reader in LEARNED_IF_LARGE and value.numel() > 1
        if value.is_floating_point() and (is_large or place in LEARNED.get(reader, ())):
            self.register_parameter(member, torch.nn.Parameter(value.clone()))
        else:
            self.register_buffer(member, value)

    @staticmethod
    def _run(step: tuple[str, Attributes, list[str], list[str]], values: dict[str, Any]) -> None:
        kind, attributes, inputs, outputs = step
        result = OPERATORS[kind](attributes, *(values[name] if name else None for name in inputs))
        values.update(
            zip(outputs, result if isinstance(result, tuple) else (result,), strict=False)
        )

    def forward(self, *inputs: torch.Tensor) -> Any:
        values = {name: getattr(self, member) for name, member in self._members.items()}
        values.update(zip(self._inputs, inputs, strict=True))
        for step in self._steps:
            self._run(step, values)
        outputs = tuple(values[name] for name in self._outputs)
        return outputs[0] if len(outputs) == 1 else outputs
