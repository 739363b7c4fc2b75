"""Make the golden files in tests/data/ from every_operator.prototxt, with stock Caffe 1.0.

Run it with a Python that can import caffe (conda-forge's package has Python 3.6). It writes seeded
weights, an input, and every blob that Caffe computes from them, in the order of their names.
"""

from pathlib import Path

import caffe
import numpy as np

DATA = Path(__file__).resolve().parent.parent / "tests" / "data"


def main() -> None:
    random = np.random.RandomState(0)
    net = caffe.Net(str(DATA / "every_operator.prototxt"), caffe.TEST)
    for layer in net.layers:
        for blob in layer.blobs:
            fan_in = blob.count / blob.shape[0] if len(blob.shape) > 1 else 2
            blob.data[...] = random.standard_normal(blob.data.shape) / np.sqrt(fan_in)
        if layer.type == "BatchNorm":
            layer.blobs[1].data[...] = random.uniform(1, 5, layer.blobs[1].data.shape)
            layer.blobs[2].data[...] = 2.5
    net.save(str(DATA / "every_operator.caffemodel"))

    image = net.blobs["data"].data
    image[...] = random.standard_normal(image.shape)
    np.save(DATA / "every_operator_input.npy", image)
    net.forward()
    names = sorted(name for name in net.blobs if name != "data" and "_split_" not in name)
    blobs = [net.blobs[name].data.ravel() for name in names]
    np.save(DATA / "every_operator_blobs.npy", np.concatenate(blobs))


if __name__ == "__main__":
    main()
