"""Print how many times faster than the first each later model runs in a runtime, as JSON.

The models take turns, since machines drift within seconds. Only that runtime need be installed.

Usage: time_in_turns.py onnxruntime|openvino|caffe BATCH ROUNDS MODEL...
"""

import json
import os
import statistics
import sys
import time
from typing import Any, Callable

import numpy as np

Run = Callable[[], Any]


def open_in_onnxruntime(path: str, batch: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    # Otherwise one session's idle threads spin while the next is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {
        source.name: np.random.randn(batch, *source.shape[1:]).astype(np.float32)
        for source in session.get_inputs()
    }
    return lambda: session.run(None, feed)


def open_in_openvino(path: str, batch: int) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    shapes = [
        [batch, *(size.get_length() for size in list(source.partial_shape)[1:])]
        for source in model.inputs
    ]
    model.reshape(dict(enumerate(shapes)))
    settings = {"INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)), "ENABLE_CPU_PINNING": False}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for index, shape in enumerate(shapes):
        request.get_input_tensor(index).data[...] = np.random.randn(*shape)
    return lambda: request.infer(share_outputs=True)


def open_in_caffe(path: str, batch: int) -> Run:
    import caffe

    net = caffe.Net(path, caffe.TEST, weights=path.replace(".prototxt", ".caffemodel"))
    source = net.blobs[net.inputs[0]]
    source.reshape(batch, *source.data.shape[1:])
    source.data[...] = np.random.randn(*source.data.shape)
    return lambda: net.forward()


RUNTIMES = {
    "onnxruntime": open_in_onnxruntime,
    "openvino": open_in_openvino,
    "caffe": open_in_caffe,
}


def seconds(run: Run) -> float:
    run()
    times = [0.0]
    while sum(times) < 0.05:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def main() -> None:
    batch, rounds = int(sys.argv[2]), int(sys.argv[3])
    first, *others = (RUNTIMES[sys.argv[1]](path, batch) for path in sys.argv[4:])
    ratios = [[seconds(first) / seconds(other) for other in others] for _ in range(rounds)]
    print(json.dumps(np.median(ratios, 0).tolist()))


if __name__ == "__main__":
    main()
