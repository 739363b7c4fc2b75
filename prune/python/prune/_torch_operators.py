"""ONNX's operators in PyTorch. Each takes the node's attributes, and then its inputs."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor
from torch.nn import functional

from prune._torch_lists import as_list

Attributes = dict[str, Any]
Operator = Callable[..., Any]


def integers(a: Attributes, name: str, given: Tensor | None) -> Any:
    """Later opsets take as an input what earlier ones had as an attribute."""
    return a.get(name) if given is None else given.tolist()


def along(values: Tensor, axis: int, rank: int) -> Tensor:
    return values.reshape([-1 if k == axis % rank else 1 for k in range(rank)])


def torch_pads(pads: list[int]) -> list[int]:
    axes = len(pads) // 2
    return [pads[axis + end] for axis in reversed(range(axes)) for end in (0, axes)]


def window(a: Attributes, x: Tensor, kernel: list[int]) -> tuple[list[int], list[int], list[int]]:
    """The strides, the dilations, and the pads: all those before, and then all those after."""
    strides, dilations = a.get("strides", [1] * len(kernel)), a.get("dilations", [1] * len(kernel))
    mode = a.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        return strides, dilations, a.get("pads", [0] * 2 * len(kernel))
    totals = [
        max((-(-size // stride) - 1) * stride + (taps - 1) * dilation + 1 - size, 0)
        for size, stride, taps, dilation in zip(
            x.shape[2:], strides, kernel, dilations, strict=True
        )
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return strides, dilations, less + more if mode == "SAME_UPPER" else more + less


def conv(a: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    axes = x.ndim - 2
    strides, dilations, pads = window(a, x, list(weight.shape[2:]))
    if pads[:axes] != pads[axes:]:
        x, pads = functional.pad(x, torch_pads(pads)), [0] * axes
    run = getattr(functional, f"conv{axes}d")
    return run(x, weight, bias, strides, pads[:axes], dilations, a.get("group", 1))


def conv_transpose(a: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    axes = x.ndim - 2
    strides, dilations, pads = window(a, x, list(weight.shape[2:]))
    run = getattr(functional, f"conv_transpose{axes}d")
    y = run(x, weight, None, strides, 0, 0, a.get("group", 1), dilations)
    more = [0] * axes + a.get("output_padding", [0] * axes)
    y = functional.pad(y, torch_pads([extra - pad for extra, pad in zip(more, pads, strict=True)]))
    return y if bias is None else y + along(bias, 1, y.ndim)


def overhang(a: Attributes, x: Tensor) -> list[int]:
    """What rounding up adds after the pads. No window may start in that."""
    kernel, axes = a["kernel_shape"], x.ndim - 2
    strides, dilations, pads = window(a, x, kernel)
    extra: list[int] = [0] * 2 * axes
    for k, size in enumerate(x.shape[2:] if a.get("ceil_mode") else ()):
        room = size + pads[k] + pads[axes + k] - (kernel[k] - 1) * dilations[k] - 1
        if math.ceil(room / strides[k]) * strides[k] < size + pads[k]:
            extra[axes + k] = -room % strides[k]
    return extra


def max_pool(a: Attributes, x: Tensor) -> Any:
    strides, dilations, pads = window(a, x, a["kernel_shape"])
    pads = [pad + extra for pad, extra in zip(pads, overhang(a, x), strict=True)]
    padded = functional.pad(x, torch_pads(pads), value=-math.inf)
    return getattr(functional, f"max_pool{x.ndim - 2}d")(
        padded, a["kernel_shape"], strides, 0, dilations
    )


def average_pool(a: Attributes, x: Tensor) -> Any:
    strides, _, pads = window(a, x, a["kernel_shape"])

    def pooled(values: Tensor, fill: float) -> Any:
        values = functional.pad(values, torch_pads(pads), value=fill)
        values = functional.pad(values, torch_pads(overhang(a, x)))
        return getattr(functional, f"avg_pool{x.ndim - 2}d")(values, a["kernel_shape"], strides)

    return pooled(x, 0) / pooled(torch.ones_like(x[:1, :1]), a.get("count_include_pad", 0))


@functools.lru_cache(maxsize=64)
def resizing_matrix(settings: Any, size: int, scale: float, length: int | None) -> Tensor:
    """Resizing one axis is linear, so ONNX's own Resize gives it from the identity."""
    if length is None:
        feeds = {"x": np.eye(size), "scales": np.array([1, scale])}
    else:
        feeds = {"x": np.eye(size), "sizes": np.array([size, length])}
    names = ["x", "", "scales"] if length is None else ["x", "", "", "sizes"]
    node = onnx.helper.make_node("Resize", names, ["y"], **dict(settings))
    # One that was made for inference could not be used in training later.
    with torch.inference_mode(False):
        return torch.tensor(ReferenceEvaluator(node).run(None, feeds)[0])


def resize(a: Attributes, x: Tensor, *inputs: Tensor | None) -> Tensor:
    if a["opset"] < 11:
        scales, sizes = integers(a, "scales", inputs[0] if inputs else None), None
        settings = {"mode": a.get("mode", "nearest"), "nearest_mode": "floor"}
        settings["coordinate_transformation_mode"] = "asymmetric"
    else:
        _, scales, sizes = (one if one is None else one.tolist() for one in (*inputs, None)[:3])
        settings = {key: a[key] for key in a if key not in ("opset", "outputs", "axes")}
    for k, axis in enumerate(a.get("axes", range(x.ndim))):
        size = x.shape[axis]
        scale, length = (sizes[k] / size, sizes[k]) if sizes else (scales[k], None)
        if scale != 1:
            matrix = resizing_matrix(tuple(settings.items()), size, scale, length)
            x = (x.movedim(axis, -1) @ matrix.to(x)).movedim(-1, axis)
    return x


def gemm(a: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    y = (x.mT if a.get("transA") else x) @ (weight.mT if a.get("transB") else weight)
    return a.get("alpha", 1.0) * y + (0 if bias is None else a.get("beta", 1.0) * bias)


def reshape(a: Attributes, x: Tensor, shape: Tensor) -> Tensor:
    copies = not a.get("allowzero")
    return x.reshape([x.shape[k] if n == 0 and copies else n for k, n in enumerate(shape.tolist())])


def unsqueeze(a: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    added = np.ravel(integers(a, "axes", axes))
    for axis in sorted(added % (x.ndim + len(added))):
        x = x.unsqueeze(int(axis))
    return x


def squeeze(a: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    removed = integers(a, "axes", axes)
    return x.squeeze() if removed is None else x.squeeze(tuple(removed))


def slice_of(a: Attributes, x: Tensor, *inputs: Tensor | None) -> Tensor:
    names = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = map(integers, [a] * 4, names, (*inputs, None, None, None, None))
    for k, axis in enumerate(axes or range(len(starts))):
        taken = range(x.shape[axis])[starts[k] : ends[k] : steps[k] if steps else 1]
        x = x.index_select(axis, torch.tensor(taken, dtype=torch.long, device=x.device))
    return x


def split(a: Attributes, x: Tensor, sizes: Tensor | None = None) -> Any:
    axis = a.get("axis", 0)
    return x.split(integers(a, "split", sizes) or -(-x.shape[axis] // a["outputs"]), axis)


def gather(a: Attributes, x: Tensor, indices: Tensor) -> Tensor:
    return x[(slice(None),) * (a.get("axis", 0) % x.ndim) + (indices.long(),)]


def pad(a: Attributes, x: Tensor, *inputs: Tensor | None) -> Tensor:
    given, value, axes = (*inputs, None, None, None)[:3]
    pads = integers(a, "pads", given)
    fill = a.get("value", 0) if value is None else value.item()
    for k, axis in enumerate(range(x.ndim) if axes is None else axes.tolist()):
        ends = (pads[k], pads[len(pads) // 2 + k])
        if a.get("mode", "constant") == "constant":
            x = functional.pad(x.movedim(axis, -1), ends, value=fill).movedim(-1, axis)
        elif any(ends):
            kept = np.arange(max(-ends[0], 0), x.shape[axis] + min(ends[1], 0))
            x = gather(
                {"axis": axis}, x, torch.from_numpy(np.pad(kept, np.maximum(ends, 0), a["mode"]))
            )
    return x


def depth_to_space(a: Attributes, x: Tensor) -> Tensor:
    if a.get("mode", "DCR") == "DCR":
        x = x.unflatten(1, (a["blocksize"] ** 2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, a["blocksize"])


def space_to_depth(a: Attributes, x: Tensor) -> Tensor:
    y = functional.pixel_unshuffle(x, a["blocksize"])
    if a.get("mode") == "CRD":
        return y
    return y.unflatten(1, (x.shape[1], -1)).transpose(1, 2).flatten(1, 2)


def layer_norm(a: Attributes, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    y = functional.layer_norm(x, x.shape[a.get("axis", -1) :], eps=a.get("epsilon", 1e-5)) * scale
    return y if bias is None else y + bias


def group_norm(a: Attributes, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    scale, bias = (one.repeat_interleave(x.shape[1] // len(one)) for one in (scale, bias))
    return functional.group_norm(
        x, a.get("num_groups", x.shape[1]), scale, bias, a.get("epsilon", 1e-5)
    )


def attention(a: Attributes, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    shares_keys = q.shape[1] != k.shape[1]
    return functional.scaled_dot_product_attention(
        q, k, v, mask, scale=a.get("scale"), enable_gqa=shares_keys
    )


def clip(a: Attributes, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = x.clamp(min=a.get("min", -math.inf) if low is None else low.item())
    return x.clamp(max=a.get("max", math.inf) if high is None else high.item())


def divide(_: Attributes, x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")


def levels(a: Attributes, x: Tensor, scale: Tensor, zero: Tensor | None) -> tuple[Tensor, Tensor]:
    zero = torch.zeros_like(scale, dtype=torch.uint8) if zero is None else zero
    if scale.numel() == 1:
        return scale, zero
    return along(scale, a.get("axis", 1), x.ndim), along(zero, a.get("axis", 1), x.ndim)


def quantise(a: Attributes, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    """The integers stay floats, so that gradients pass."""
    scale, zero = levels(a, x, scale, zero)
    steps, bounds = x / scale, torch.iinfo(zero.dtype)
    return (steps + (steps.round() - steps).detach() + zero).clamp(bounds.min, bounds.max)


def dequantise(a: Attributes, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    scale, zero = levels(a, x, scale, zero)
    return (x.to(scale.dtype) - zero) * scale


def constant(a: Attributes) -> Tensor:
    return torch.as_tensor(next(a[key] for key in a if key.startswith("value")))


def cast(a: Attributes, x: Tensor) -> Tensor:
    return x.to(torch.from_numpy(np.zeros(0, onnx.helper.tensor_dtype_to_np_dtype(a["to"]))).dtype)


def softmax(function: Operator) -> Operator:
    def run(a: Attributes, x: Tensor) -> Any:
        if a["opset"] >= 13:
            return function(x, a.get("axis", -1))
        return function(x.flatten(a.get("axis", 1)), -1).reshape(x.shape)

    return run


def reduction(function: Operator) -> Operator:
    def run(a: Attributes, x: Tensor, given: Tensor | None = None) -> Any:
        axes = integers(a, "axes", given)
        if not axes and a.get("noop_with_empty_axes"):
            return x
        return function(x, dim=axes or list(range(x.ndim)), keepdim=bool(a.get("keepdims", 1)))

    return run


def together(values: tuple[Tensor, ...]) -> list[Tensor]:
    """Shapes are made on the CPU, and must join whatever is on another device."""
    tensors = [value for value in values if torch.is_tensor(value)]
    device = next((value.device for value in tensors if not value.is_cpu), tensors[0].device)
    return [value.to(device) if torch.is_tensor(value) else value for value in values]


def plain(function: Operator) -> Operator:
    return lambda _, *inputs: function(*together(inputs))


def folded(function: Operator) -> Operator:
    return lambda _, *inputs: functools.reduce(function, together(inputs))


def map_axes(x: Tensor) -> list[int]:
    return list(range(2, x.ndim))


PLAIN: dict[str, Operator] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "And": torch.logical_and,
    "Ceil": torch.ceil,
    "Cos": torch.cos,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Floor": torch.floor,
    "GlobalAveragePool": lambda x: x.mean(map_axes(x), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(map_axes(x), keepdim=True),
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "IsNaN": torch.isnan,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Mish": functional.mish,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Pow": torch.pow,
    "PRelu": lambda x, slope: torch.where(x < 0, x * slope, x),
    "CastLike": lambda x, like: x.to(like.dtype),
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Range": lambda start, end, step: torch.arange(start.item(), end.item(), step.item()).to(start),
    "Reciprocal": torch.reciprocal,
    "Relu": torch.relu,
    "Round": torch.round,
    "Sigmoid": torch.sigmoid,
    "Sign": torch.sign,
    "Sin": torch.sin,
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Tile": lambda x, repeats: x.repeat(repeats.tolist()),
    "Where": torch.where,
}
REDUCTIONS: dict[str, Operator] = {
    "ReduceL1": functools.partial(torch.linalg.vector_norm, ord=1),
    "ReduceL2": torch.linalg.vector_norm,
    "ReduceMax": torch.amax,
    "ReduceMean": torch.mean,
    "ReduceMin": torch.amin,
    "ReduceSum": torch.sum,
    "ReduceSumSquare": lambda x, **axes: x.square().sum(**axes),
}
OPERATORS: dict[str, Operator] = {
    **{name: plain(function) for name, function in PLAIN.items()},
    **{name: reduction(function) for name, function in REDUCTIONS.items()},
    "AveragePool": average_pool,
    "BatchNormalization": lambda a, x, scale, bias, mean, variance: functional.batch_norm(
        x, mean, variance, scale, bias, eps=a.get("epsilon", 1e-5)
    ),
    "Cast": cast,
    "Celu": lambda a, x: functional.celu(x, a.get("alpha", 1.0)),
    "Clip": clip,
    "Concat": lambda a, *parts: torch.cat(together(parts), a["axis"]),
    "Constant": constant,
    "ConstantOfShape": lambda a, shape: a.get("value", torch.zeros(1))[0].expand(shape.tolist()),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DepthToSpace": depth_to_space,
    "DequantizeLinear": dequantise,
    "Div": divide,
    "Dropout": lambda _, x, *settings: x,
    "Elu": lambda a, x: functional.elu(x, a.get("alpha", 1.0)),
    "Flatten": lambda a, x: x.reshape(math.prod(x.shape[: a.get("axis", 1)]), -1),
    "Gather": gather,
    "Gelu": lambda a, x: functional.gelu(x, approximate=a.get("approximate", "none")),
    "Gemm": gemm,
    "GroupNormalization": group_norm,
    "HardSigmoid": lambda a, x: (a.get("alpha", 0.2) * x + a.get("beta", 0.5)).clamp(0, 1),
    "InstanceNormalization": group_norm,
    "LayerNormalization": layer_norm,
    "LeakyRelu": lambda a, x: functional.leaky_relu(x, a.get("alpha", 0.01)),
    "Attention": attention,
    "LogSoftmax": softmax(torch.log_softmax),
    "LRN": lambda a, x: functional.local_response_norm(
        x, a["size"], a.get("alpha", 1e-4), a.get("beta", 0.75), a.get("bias", 1.0)
    ),
    "Max": folded(torch.maximum),
    "MaxPool": max_pool,
    "Min": folded(torch.minimum),
    "Mod": lambda a, x, y: (torch.fmod if a.get("fmod") else torch.remainder)(x, y),
    "Pad": pad,
    "QuantizeLinear": quantise,
    "Reshape": reshape,
    "Resize": resize,
    "RMSNormalization": lambda a, x, scale: (
        scale * functional.rms_norm(x, x.shape[a.get("axis", -1) :], eps=a.get("epsilon", 1e-5))
    ),
    "Shape": lambda a, x: as_list(list(x.shape[a.get("start", 0) : a.get("end")])),
    "Slice": slice_of,
    "Softmax": softmax(torch.softmax),
    "SpaceToDepth": space_to_depth,
    "Split": split,
    "Squeeze": squeeze,
    "Sum": folded(torch.add),
    "Swish": lambda a, x: x * torch.sigmoid(a.get("alpha", 1.0) * x),
    "Transpose": lambda a, x: x.permute(a.get("perm", list(reversed(range(x.ndim))))),
    "Unsqueeze": unsqueeze,
    "Upsample": resize,
}


def obstacle_in(kind: str, a: Attributes, outputs: list[str]) -> str | None:
    """What a node has that the functions above lack."""
    if kind not in OPERATORS:
        return kind
    lacking = {
        "further outputs": kind != "Split" and any(outputs[1:]),
        "dilations": kind == "AveragePool" and max(a.get("dilations", [1])) > 1,
        "implicit pads": kind == "ConvTranspose"
        and ("output_shape" in a or a.get("auto_pad", "").startswith("SAME")),
        "a crop": a.get("coordinate_transformation_mode") == "tf_crop_and_resize",
        "a kept aspect ratio": a.get("keep_aspect_ratio_policy", "stretch") != "stretch",
        "more than a scale": kind == "Attention"
        and any(a[name] for name in a.keys() - {"scale", "opset", "outputs"}),
        "blocks": bool(a.get("block_size")),
    }
    return next((f"{kind} with {what}" for what, is_there in lacking.items() if is_there), None)
