"""Print how far two prototxts' values before any softmax lie apart in stock Caffe.

Usage, with a Python that has pycaffe: compare_in_caffe.py FIRST SECOND [MORE TO LOAD]...
"""

import sys

import caffe
import numpy as np


def answers(path: str) -> "list[np.ndarray]":
    net = caffe.Net(path, caffe.TEST, weights=path.replace(".prototxt", ".caffemodel"))
    for name in net.inputs:
        blob = net.blobs[name]
        blob.reshape(1, *blob.data.shape[1:])
        blob.data[...] = np.random.RandomState(0).randn(*blob.data.shape)
    net.forward()
    before_softmax = {
        net.top_names[name][0]: net.bottom_names[name][0]
        for name, layer in net.layer_dict.items()
        if layer.type == "Softmax"
    }
    return [net.blobs[before_softmax.get(name, name)].data.copy() for name in net.outputs]


def main() -> None:
    first, second, *_ = (answers(path) for path in sys.argv[1:])
    pairs = zip(first, second)  # noqa: B905 (Caffe's Python is 3.6)
    print(max(np.abs(a - b).max() / np.abs(a).max() for a, b in pairs))


if __name__ == "__main__":
    main()
