#!/usr/bin/env python3
"""Write tests/data/onnx: small models in the manner of real exports, and ONNX Runtime's answers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

FOLDER = Path(__file__).resolve().parent.parent / "tests/data/onnx"
RANDOM = np.random.default_rng(1)


class Model:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[Any] = []
        self.tensors: list[Any] = []

    def add(self, kind: str, *inputs: str, outputs: int = 1, **attributes: object) -> Any:
        name = f"{kind.lower()}{len(self.nodes)}"
        names = [f"{name}:{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, inputs, names, name, **attributes))
        return names if outputs > 1 else names[0]

    def weights(self, *shape: int, centre: float = 0) -> str:
        values = centre + RANDOM.uniform(-1, 1, shape) * (0.4 if centre else 2) / np.sqrt(
            np.prod(shape[1:])
        )
        self.tensors.append(numpy_helper.from_array(values.astype("f"), f"w{len(self.tensors)}"))
        return str(self.tensors[-1].name)

    def constant(self, value: object) -> Any:
        array = np.array(value)
        array = array.astype("f") if array.dtype.kind == "f" else array
        return self.add("Constant", value=numpy_helper.from_array(array))

    def conv(self, x: str, inputs: int, outputs: int, size: int = 1, **attributes: Any) -> Any:
        weight = self.weights(outputs, inputs // attributes.get("group", 1), size, size)
        return self.add("Conv", x, weight, self.weights(outputs, centre=0.1), **attributes)

    def norm(self, x: str, width: int) -> Any:
        statistics = (self.weights(width, centre=centre) for centre in (1, 0.1, 0.1, 1))
        return self.add("BatchNormalization", x, *statistics, epsilon=1e-3)

    def save(
        self, name: str, answer: str, shape: list[object], channels_last: bool = False
    ) -> None:
        images = np.load(FOLDER / "images.npy")
        images = images.transpose(0, 2, 3, 1) if channels_last else images
        self.nodes.append(helper.make_node("Identity", [answer], ["answer"]))
        source = helper.make_tensor_value_info("image", 1, ["N", *images.shape[1:]])
        result = helper.make_tensor_value_info("answer", 1, ["N", *shape])
        graph = helper.make_graph(self.nodes, name, [source], [result], self.tensors)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=10 if self.opset > 18 else 7
        )
        helper.set_model_props(model, {"classes": "cat, dog"})
        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(model.SerializeToString())
        np.save(FOLDER / f"{name}.npy", session.run(None, {"image": images})[0])
        (FOLDER / f"{name}.data").unlink(missing_ok=True)
        outside = {"location": f"{name}.data", "size_threshold": 200}
        onnx.save(model, FOLDER / f"{name}.onnx", save_as_external_data=self.opset > 18, **outside)


def mobile() -> None:
    """As TensorFlow exports: channels last, automatic pads, and a literal width."""
    m = Model(11)
    x = m.add("Transpose", "image", perm=[0, 3, 1, 2])
    x = m.add("Div", m.add("Sub", x, m.weights(1, 3, 1, 1)), m.constant(2.0))
    x = m.norm(m.conv(x, 3, 12, 3, strides=[2, 2], auto_pad="SAME_UPPER"), 12)
    x = m.add("Clip", x, m.constant(0.0), m.constant(0.8))
    x = m.conv(x, 12, 12, 3, group=12, pads=[1, 1, 1, 1])
    x = m.add("Mul", x, m.add("Sigmoid", x))
    gate = m.add("Relu", m.conv(m.add("GlobalAveragePool", x), 12, 4))
    x = m.add("Mul", m.add("HardSigmoid", m.conv(gate, 4, 12)), x)
    x = m.add("PRelu", m.conv(x, 12, 8, 2, auto_pad="SAME_LOWER"), m.weights(8, 1, 1))
    x = m.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    x = m.add("Reshape", x, m.constant([-1, 72]))
    x = m.add("Add", m.add("MatMul", x, m.weights(72, 5)), m.weights(5))
    m.save("mobile", m.add("Softmax", x), [5], channels_last=True)


def residual() -> None:
    """As PyTorch exports: shape arithmetic, shared initializers, and external data."""
    m = Model(21)
    x = m.add("HardSwish", m.conv("image", 3, 8, 3, pads=[1, 1, 1, 1]))
    shared = m.weights(8, 8, 3, 3)
    y = m.add("Relu", m.add("Conv", x, shared, pads=[1, 1, 1, 1]))
    x = m.add("Add", x, m.add("Conv", y, m.add("Identity", shared), pads=[1, 1, 1, 1]))
    short = m.add("Slice", x, *(m.constant(v) for v in ([0, 0], [2**62, 2**62], [2, 3], [2, 2])))
    short = m.add("Pad", short, m.constant([0, 2, 0, 0, 0, 2, 0, 0]))
    unfolded = m.conv(
        m.add("Relu", m.conv(x, 8, 16)), 16, 12, 3, strides=[2, 2], pads=[1, 1, 1, 1], group=2
    )
    x = m.add("Relu", m.add("Add", short, m.norm(unfolded, 12)))
    left, right = m.add("Split", x, outputs=2, axis=1, num_outputs=2)
    grown = m.conv(left, 6, 10)
    x = m.add("LeakyRelu", m.norm(m.add("Concat", grown, right, grown, axis=1), 26))
    window: Any = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    x = m.add("AveragePool", x, ceil_mode=1, count_include_pad=1, **window)
    batch = m.add("Gather", m.add("Shape", unfolded), m.constant(0))
    shape = m.add("Concat", m.add("Unsqueeze", batch, m.constant([0])), m.constant([26]), axis=0)
    x = m.add("Reshape", m.add("ReduceMean", x, m.constant([-1, -2])), shape, allowzero=1)
    m.save("residual", m.add("Gemm", x, m.weights(26, 5), m.weights(5), alpha=0.5), [5])


def decoder() -> None:
    m = Model(13)
    x = m.add("Pad", "image", m.constant([0, 0, 1, 2, 0, 0, 1, 0]), mode="reflect")
    x = m.add("Tanh", m.conv(x, 3, 12, 3, strides=[2, 2]))
    x = m.add("AveragePool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    leading = m.add("Slice", m.add("Shape", x), m.constant([0]), m.constant([2]))
    x = m.add(
        "Resize", x, "", "", m.add("Concat", leading, m.constant([9, 7]), axis=0), mode="linear"
    )
    x = m.add(
        "Resize",
        x,
        "",
        "",
        m.add("Concat", leading, m.constant([5, 10]), axis=0),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    x = m.add("LRN", m.conv(x, 12, 6), size=3, alpha=0.5)
    x = m.add("Resize", x, "", m.constant([1, 1, 1.5, 0.5]))
    x = m.add(
        "ConvTranspose",
        x,
        m.weights(6, 2, 3, 3),
        strides=[2, 2],
        pads=[1, 1, 1, 1],
        output_padding=[1, 1],
    )
    m.save("decoder", x, [2, 14, 10])


def detector() -> None:
    m = Model(17)
    x = m.add("Relu", m.conv("image", 3, 16, 3))
    width = m.add("Cast", m.add("Gather", m.add("Shape", x), m.constant(1)), to=1)
    x = m.add("Relu", m.conv(x, 16, 16, 3))
    rows = m.add("Slice", m.add("Shape", x), m.constant([2]), m.constant([3]))
    x = m.add("Div", m.conv(x, 16, 4), width)
    shape = m.add("Concat", m.constant([0]), m.add("Mul", rows, rows), m.constant([4]), axis=0)
    x = m.add("Reshape", m.add("Transpose", x, perm=[0, 2, 3, 1]), shape)
    m.save("detector", m.add("MatMul", m.add("Erf", x), m.weights(4, 2)), [64, 2])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    np.save(FOLDER / "images.npy", RANDOM.normal(size=(2, 3, 12, 12)).astype("f"))
    for make in (mobile, residual, decoder, detector):
        make()
