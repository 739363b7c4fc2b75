"""Print how many times faster than the first each later model runs in OpenVINO, as JSON.

Usage: time_in_openvino.py BATCH ROUNDS MODEL...
"""

import os

import numpy as np
import openvino

from time_in_turns import Run, print_speed_ups


def open_session(path: str, batch: int) -> Run:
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

    def run() -> None:
        request.infer(share_outputs=True)

    return run


if __name__ == "__main__":
    print_speed_ups(open_session)
