"""Small networks with the blocks of today's exported models, spelled as exporters spell them."""

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

SIZE = 8


class Net:
    """Builds a model of the input x. An operand that is no name becomes an initializer.

    A batch or a size that is a string is symbolic, and shapes are then computed in the model.
    """

    def __init__(self, batch=1, size=SIZE, opset=17, dtype="f4", seed=0):
        self.batch, self.size, self.opset, self.dtype = batch, size, opset, dtype
        self.random = np.random.default_rng(seed)
        self.nodes, self.tensors, self.functions = [], [], []
        self.inputs = {"x": [batch, 3, size, size]}

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(self.dtype) if array.dtype == "f8" else array
        self.tensors.append(numpy_helper.from_array(array, f"constant{len(self.tensors)}"))
        return self.tensors[-1].name

    def op(self, kind, *operands, name=None, outputs=1, **attributes):
        name = name or f"{kind.lower()}{len(self.nodes)}"
        results = [name] if outputs == 1 else [f"{name}_{i}" for i in range(outputs)]
        names = [one if isinstance(one, str) else self.constant(one) for one in operands]
        self.nodes.append(helper.make_node(kind, names, results, name, **attributes))
        return name if outputs == 1 else results

    def normal(self, *shape, fan_in=1):
        return self.random.normal(size=shape) / np.sqrt(fan_in)

    def conv(self, x, inputs, outputs, name=None, size=3, group=1):
        weight = self.normal(outputs, inputs // group, size, size, fan_in=inputs * size**2 / group)
        bias = 0.1 * self.normal(outputs)
        return self.op("Conv", x, weight, bias, name=name, pads=[size // 2] * 4, group=group)

    def silu(self, x):
        return self.op("Mul", x, self.op("Sigmoid", x))

    def gelu(self, x):
        gate = self.op("Add", self.op("Erf", self.op("Div", x, np.sqrt(2))), 1.0)
        return self.op("Mul", self.op("Mul", x, gate), 0.5)

    def linear(self, x, inputs, outputs, name=None):
        product = self.op("MatMul", x, self.normal(inputs, outputs, fan_in=inputs), name=name)
        return self.op("Add", 0.1 * self.normal(outputs), product)

    def layer_norm(self, x, width):
        return self.op("LayerNormalization", x, 1 + 0.1 * self.normal(width), self.normal(width))

    def extent(self, x, axis, known):
        """What an exporter writes for an extent: the number, or else a node that reads it."""
        if not isinstance(self.batch if axis == 0 else self.size, str):
            return known
        return self.op("Gather", self.op("Shape", x), [axis])

    def reshape(self, x, *extents):
        if not any(isinstance(one, str) for one in extents):
            return self.op("Reshape", x, list(extents))
        parts = [one if isinstance(one, str) else [one] for one in extents]
        return self.op("Reshape", x, self.op("Concat", *parts, axis=0))

    def nhw(self, x):
        return self.extent(x, 0, self.batch), self.extent(x, 2, SIZE), self.extent(x, 3, SIZE)

    def stem(self, width=16):
        return self.op("Relu", self.conv("x", 3, width, "a"))

    def head(self, x, width):
        return self.conv(self.op("Relu", self.conv(x, width, 16, "b")), 16, 4, "y")

    def model(self, *outputs):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info(name, kind, dims) for name, dims in self.inputs.items()],
            [helper.make_tensor_value_info(name, kind, None) for name in outputs],
            self.tensors,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]
        return helper.make_model(
            graph, opset_imports=opsets, functions=self.functions, ir_version=10
        )


# Each gives its outputs, and rules that narrow or split it.


def split_block(net):
    left, right = net.op("Split", net.silu(net.conv("x", 3, 32, "a")), [16, 16], axis=1, outputs=2)
    summed = net.op("Add", right, net.silu(net.conv(right, 16, 16)))
    y = net.head(net.op("Concat", left, right, summed, axis=1), 48)
    return [y], {"a": {"keep": [6, 12]}, "b": {"spatial": 24}}


def shuffle_block(net):
    x = net.op("Concat", net.stem(8), net.conv("x", 3, 8, "other"), axis=1)
    n, h, w = net.nhw(x)
    x = net.op("Transpose", net.reshape(x, n, 2, 8, h, w), perm=[0, 2, 1, 3, 4])
    x = net.reshape(x, n, 16, h, w)
    half = net.op("Div", net.op("Gather", net.op("Shape", x), [1]), [2])
    left = net.op("Slice", x, [0], half, [1])
    right = net.conv(net.op("Slice", x, half, [2**62], [1]), 8, 8)
    y = net.head(net.op("Concat", left, right, axis=1), 16)
    return [y], {"a": {"keep": [3, 2]}, "other": {"keep": [1, 4]}}


def tokens_of(net):
    x = net.conv("x", 3, 24, "a")
    n = net.extent(x, 0, net.batch)
    tokens = net.op("Transpose", net.reshape(x, n, 24, -1), perm=[0, 2, 1])
    images = net.op("Concat", n, [1, 1], axis=0) if isinstance(n, str) else [n, 1, 1]
    tokens = net.op("Concat", net.op("Expand", net.normal(1, 1, 24), images), tokens, axis=1)
    if not isinstance(net.size, str):
        tokens = net.op("Add", tokens, net.normal(1, SIZE**2 + 1, 24))
    return tokens, n, net.extent(tokens, 1, SIZE**2 + 1)


def attend(net, q, k, v, n, t):
    depth = net.op("Gather", net.op("Shape", q), 3)
    scale = net.op("Sqrt", net.op("CastLike", depth, q))
    scores = net.op("Div", net.op("MatMul", q, net.op("Transpose", k, perm=[0, 1, 3, 2])), scale)
    mixed = net.op("MatMul", net.op("Softmax", scores, axis=-1), v)
    return net.linear(net.reshape(net.op("Transpose", mixed, perm=[0, 2, 1, 3]), n, t, 24), 24, 24)


def classify(net, x):
    hidden = net.gelu(net.linear(net.layer_norm(x, 24), 24, 48, "mlp"))
    x = net.layer_norm(net.op("Add", x, net.linear(hidden, 48, 24, "back")), 24)
    return [net.linear(net.op("Gather", x, 0, axis=1), 24, 5)]


def fused_attention(net):
    x, n, t = tokens_of(net)
    qkv = net.reshape(net.linear(net.layer_norm(x, 24), 24, 72, "qkv"), n, t, 3, 4, 6)
    qkv = net.op("Transpose", qkv, perm=[2, 0, 3, 1, 4])
    q, k = (net.op("Squeeze", net.op("Slice", qkv, [i], [i + 1], [0]), [0]) for i in range(2))
    x = net.op("Add", x, attend(net, q, k, net.op("Gather", qkv, 2), n, t))
    return classify(net, x), {"qkv": {"keep": 54}, "mlp": {"keep": 32}, "back": {"channel": 12}}


def separate_attention(net):
    x, n, t = tokens_of(net)
    heads = [net.reshape(net.linear(x, 24, 24, name), n, t, 4, 6) for name in "qkv"]
    q, k, v = (net.op("Transpose", one, perm=[0, 2, 1, 3]) for one in heads)
    x = net.op("Add", x, attend(net, q, k, v, n, t))
    return classify(net, x), {"q": {"keep": 6}, "mlp": {"keep": 24, "channel": 12}}


def attention_on_a_map(net):
    x = net.stem()
    n, h, w = net.nhw(x)
    qkv = net.reshape(net.conv(x, 16, 48, "qkv", size=1), n, 3, 16, -1)
    q, k, v = net.op("Split", qkv, [4, 4, 8], axis=2, outputs=3)
    weights = net.op("Softmax", net.op("MatMul", net.op("Transpose", q, perm=[0, 1, 3, 2]), k))
    mixed = net.op("MatMul", v, net.op("Transpose", weights, perm=[0, 1, 3, 2]))
    local = net.conv(net.reshape(v, n, 24, h, w), 24, 24, group=24)
    y = net.head(net.op("Add", net.reshape(mixed, n, 24, h, w), local), 24)
    return [y], {"qkv": {"keep": 32}, "a": {"keep": 12}}


def channels_last_block(net):
    x = net.stem()
    last = net.op("Transpose", net.conv(x, 16, 16, group=16), perm=[0, 2, 3, 1])
    hidden = net.gelu(net.linear(net.layer_norm(last, 16), 16, 48, "mlp"))
    back = net.op("Transpose", net.linear(hidden, 48, 16, "back"), perm=[0, 3, 1, 2])
    y = net.head(net.op("Add", x, net.op("Mul", net.normal(16, 1, 1), back)), 16)
    return [y], {"mlp": {"keep": 24}, "back": {"channel": 8}}


def spelled_group_norm(net):
    x = net.conv("x", 3, 16, "a")
    normal = net.op("InstanceNormalization", net.reshape(x, 0, 4, -1), np.ones(4), np.zeros(4))
    x = net.op("Mul", net.op("Reshape", normal, net.op("Shape", x)), net.normal(16, 1, 1))
    return [net.head(net.op("Relu", x), 16)], {"a": {"keep": 12}}


def group_norm(net):
    net.opset = 21
    x = net.conv("x", 3, 16, "a")
    x = net.op("GroupNormalization", x, net.normal(16), net.normal(16), num_groups=4)
    return [net.head(x, 16)], {"a": {"keep": 8}}


def decoder(net):
    x = net.op("MaxPool", net.stem(), kernel_shape=[2, 2], strides=[2, 2])
    weight, bias = net.normal(16, 12, 4, 4, fan_in=64), net.normal(12)
    up = net.op("ConvTranspose", x, weight, bias, name="up", strides=[2, 2], pads=[1] * 4)
    smooth = net.op("Resize", x, "", np.array([1, 1, 2, 2], "f4"), mode="cubic")
    y = net.head(net.op("Concat", net.op("Relu", up), smooth, axis=1), 28)
    return [y], {"a": {"keep": 10}, "up": {"keep": 8}}


def pixel_shuffles(net):
    x = net.op("DepthToSpace", net.stem(32), blocksize=2)
    x = net.op("DepthToSpace", net.conv(x, 8, 16, "inner"), blocksize=2, mode="CRD")
    y = net.head(net.op("SpaceToDepth", x, blocksize=2), 16)
    return [y], {"a": {"keep": 24}, "inner": {"keep": 12}}


def gates_and_masks(net):
    x = net.op("Relu", net.conv(net.stem(8), 8, 16, "twice", group=8))
    x = net.op("Mul", net.op("Sigmoid", net.conv(x, 16, 1)), x)
    by_row = net.op("Sigmoid", net.conv(net.op("ReduceMean", x, axes=[3]), 16, 16, size=1))
    pooled = net.op("Expand", net.op("ReduceMax", x, axes=[2, 3]), net.op("Shape", x))
    return [net.head(net.op("Add", net.op("Mul", x, by_row), pooled), 16)], {"a": {"keep": 6}}


def shared_head(net):
    tower, last = (
        net.constant(net.normal(*dims, 3, 3, fan_in=144)) for dims in [(16, 16), (6, 16)]
    )
    x, rows = net.stem(), []
    for name in ("tower", None):
        hidden = net.op("Relu", net.op("Conv", x, tower, name=name, pads=[1] * 4))
        out = net.op("Transpose", net.op("Conv", hidden, last, pads=[1] * 4), perm=[0, 2, 3, 1])
        rows.append(net.reshape(out, net.extent(x, 0, net.batch), -1, 3))
        x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    anchors = net.op("Concat", *rows, axis=1)
    sizes = net.op("Exp", net.op("Slice", anchors, [1], [3], [2]))
    return [sizes, net.op("Sigmoid", anchors)], {"a": {"keep": 12}, "tower": {"keep": 10}}


def signal(net):
    x = net.reshape("x", net.extent("x", 0, net.batch), 3, -1)
    x = net.op("Conv", x, net.normal(16, 3, 5, fan_in=15), name="a", strides=[2], pads=[2, 1])
    x = net.op("BatchNormalization", x, *net.normal(3, 16), np.ones(16))
    x = net.op("MaxPool", net.op("Elu", x), kernel_shape=[2], strides=[2])
    y = net.op("Conv", x, net.normal(12, 16, 3, fan_in=48), name="b")
    return [y], {"a": {"keep": 8}, "b": {"channel": 6}}


def local_function(net):
    leak = helper.make_node("LeakyRelu", ["in"], ["leaked"])
    leak.attribute.append(
        helper.make_attribute_ref("alpha", AttributeProto.FLOAT, ref_attr_name="rate")
    )
    body = [leak, helper.make_node("Add", ["in", "leaked"], ["out"])]
    opsets = [helper.make_opsetid("", net.opset)]
    default = [helper.make_attribute("rate", -0.7)]
    net.functions.append(
        helper.make_function("local", "Bend", ["in"], ["out"], body, opsets, [], default)
    )
    x = net.op("Bend", net.conv("x", 3, 16, "a"), domain="local", rate=0.4)
    return [net.head(net.op("Bend", x, domain="local"), 16)], {"a": {"keep": 8}}


def unknown_operator(net):
    x = net.op("Atan", net.conv(net.stem(), 16, 8), name="wave")
    return [net.head(x, 8)], {"a": {"keep": 8}, "b": {"keep": 8}}


BLOCKS = [
    split_block,
    shuffle_block,
    fused_attention,
    separate_attention,
    attention_on_a_map,
    channels_last_block,
    spelled_group_norm,
    group_norm,
    decoder,
    pixel_shuffles,
    gates_and_masks,
    shared_head,
    signal,
    local_function,
    unknown_operator,
]
