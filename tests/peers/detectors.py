"""A small detector of three classes in each layout, and a plain decoder for it.

Each function builds the head on a Net's three maps, and gives the outputs' names and a decoder from
one image's outputs to corners in pixels and a score for each anchor and class.
"""

import numpy as np
from blocks import Net

CLASSES = 3
STRIDES = 8, 16, 32
SPREAD = 0.2  # Of the logarithms of sizes, which would otherwise give boxes below a pixel.


def cells(height, width, repeats=1):
    """x, y and the stride of each anchor, with a cell's anchors together."""
    levels = [[(x, y, s) for y in range(height // s) for x in range(width // s)] for s in STRIDES]
    return np.repeat(np.concatenate(levels), repeats, 0).astype(float)


def corners(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], 1)


def rows(net, x, columns, anchors=1):
    """A row of so many columns for each anchor of a map."""
    x = net.op("Transpose", net.conv(x, 16, anchors * columns, size=1), perm=[0, 2, 3, 1])
    return net.reshape(x, 1, -1, columns)


def yolox(net, maps, size):
    levels = []
    for x in maps:
        scores = [net.op("Sigmoid", net.conv(x, 16, width, size=1)) for width in (1, CLASSES)]
        box = net.op("Conv", x, SPREAD * net.normal(4, 16, 1, 1, fan_in=16))
        whole = net.op("Concat", box, *scores, axis=1)
        levels.append(net.reshape(whole, 1, 5 + CLASSES, -1))
    grid = cells(*size)

    def decode(y):
        boxes = corners((y[:, :2] + grid[:, :2]) * grid[:, 2:], np.exp(y[:, 2:4]) * grid[:, 2:])
        return boxes, y[:, 4:5] * y[:, 5:]

    return [net.op("Transpose", net.op("Concat", *levels, axis=2), perm=[0, 2, 1])], decode


def yolov5(net, maps, size):
    levels = []
    for x, stride in zip(maps, STRIDES, strict=True):
        h, w = size[0] // stride, size[1] // stride
        x = net.reshape(net.conv(x, 16, 3 * (5 + CLASSES), size=1), 1, 3, 5 + CLASSES, h, w)
        x = net.op("Sigmoid", net.op("Transpose", x, perm=[0, 1, 3, 4, 2]))
        xy, wh, scores = net.op("Split", x, [2, 2, 1 + CLASSES], axis=4, outputs=3)
        shape = (1, 3, h, w, 2)
        grid = np.broadcast_to(np.stack(np.meshgrid(range(w), range(h)), -1) - 0.5, shape)
        anchors = np.broadcast_to(
            stride * np.array([1.0, 2, 2, 1, 3, 3]).reshape(3, 1, 1, 2), shape
        )
        xy = net.op("Mul", net.op("Add", net.op("Mul", xy, 2.0), grid), float(stride))
        wh = net.op("Mul", net.op("Pow", net.op("Mul", wh, 2.0), 2.0), anchors)
        levels.append(net.reshape(net.op("Concat", xy, wh, scores, axis=4), 1, 3 * h * w, -1))
    y = net.op("Concat", *levels, axis=1)
    return [y], lambda y: (corners(y[:, :2], y[:, 2:4]), y[:, 4:5] * y[:, 5:])


def yolov8(net, maps, size):
    levels = [net.reshape(net.conv(x, 16, 4 + CLASSES, size=1), 1, 4 + CLASSES, -1) for x in maps]
    whole = net.op("Concat", *levels, axis=2)
    shift, extent, scores = net.op("Split", whole, [2, 2, CLASSES], axis=1, outputs=3)
    grid = cells(*size).T[None]
    box = net.op(
        "Concat",
        net.op("Add", shift, grid[:, :2]),
        net.op("Exp", net.op("Mul", extent, SPREAD)),
        axis=1,
    )
    y = net.op("Concat", net.op("Mul", box, grid[:, 2:]), net.op("Sigmoid", scores), axis=1)
    return [y], lambda y: (corners(y[:2].T, y[2:4].T), y[4:].T)


def ssd(net, maps, size):
    offsets = net.op("Concat", *[rows(net, x, 4, 2) for x in maps], axis=1)
    logits = net.op("Concat", *[rows(net, x, 1 + CLASSES, 2) for x in maps], axis=1)
    grid = cells(*size, 2)[None]
    middles = (grid[..., :2] + 0.5) * grid[..., 2:] / size[::-1]
    priors = grid[..., [2, 2]] / size[::-1]
    shift, extent = net.op("Split", offsets, [2, 2], axis=2, outputs=2)
    centres = net.op("Add", net.op("Mul", shift, priors), middles)
    halves = net.op("Div", net.op("Mul", net.op("Exp", net.op("Mul", extent, SPREAD)), priors), 2.0)
    boxes = net.op("Concat", net.op("Sub", centres, halves), net.op("Add", centres, halves), axis=2)
    outputs = [net.op("Softmax", logits, axis=2), boxes]
    return outputs, lambda scores, boxes: (boxes * np.tile(size[::-1], 2), scores[:, 1:])


def nanodet(net, maps, size):
    whole = net.op("Concat", *[rows(net, x, CLASSES + 32) for x in maps], axis=1)
    scores, bins = net.op("Split", whole, [CLASSES, 32], axis=2, outputs=2)
    grid = cells(*size)

    def decode(y):
        shares = np.exp(y[:, CLASSES:].reshape(-1, 4, 8))
        distances = shares @ np.arange(8) / shares.sum(2) * [-1, -1, 1, 1]
        return (np.tile(grid[:, :2], 2) + distances) * grid[:, 2:], y[:, :CLASSES]

    return [net.op("Concat", net.op("Sigmoid", scores), bins, axis=2)], decode


def with_nms(net, maps, size):
    (scores, boxes), decode = ssd(net, maps, size)
    by_class = net.op("Transpose", scores, perm=[0, 2, 1])
    chosen = net.op("NonMaxSuppression", boxes, by_class, [10])
    return [net.op("Cast", chosen, to=1)], decode


LAYOUTS = yolox, yolov5, yolov8, ssd, nanodet


def detector(head, size=(64, 64)):
    """The model and its decoder. The weights do not depend on the size."""
    net = Net()
    net.inputs["x"] = [1, 3, *size]
    x, maps = "x", []
    for level in range(5):
        inputs = 16 if level else 3
        weight = net.normal(16, inputs, 3, 3, fan_in=inputs * 4)
        x = net.op(
            "Relu", net.op("Conv", x, weight, name=f"c{level}", pads=[1] * 4, strides=[2, 2])
        )
        maps.append(x)
    outputs, decode = head(net, maps[2:], size)
    return net.model(*outputs), decode
