"""Print how many times faster than the first each later prototxt runs in stock Caffe, as JSON.

Usage, with a Python that has pycaffe: time_in_caffe.py BATCH ROUNDS PROTOTXT...
"""

import json
import sys
import time

import caffe
import numpy as np


def main() -> None:
    batch, rounds = int(sys.argv[1]), int(sys.argv[2])
    nets = []
    for path in sys.argv[3:]:
        net = caffe.Net(path, caffe.TEST, weights=path.replace(".prototxt", ".caffemodel"))
        source = net.blobs[net.inputs[0]]
        source.reshape(batch, *source.data.shape[1:])
        source.data[...] = np.random.randn(*source.data.shape)
        nets.append(net)
    repeats = max(1, 8 // batch)

    def seconds(net: caffe.Net) -> float:
        if batch < 8:
            net.forward()
        start = time.perf_counter()
        for _ in range(repeats):
            net.forward()
        return time.perf_counter() - start

    ratios = [[seconds(nets[0]) / seconds(net) for net in nets[1:]] for _ in range(rounds)]
    print(json.dumps(np.median(ratios, 0).tolist()))


if __name__ == "__main__":
    main()
