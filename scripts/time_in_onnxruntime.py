"""Print how many times faster than the first each later model runs in ONNX Runtime, as JSON.

Usage: time_in_onnxruntime.py BATCH ROUNDS MODEL...
"""

import os

import numpy as np
import onnxruntime

from time_in_turns import Run, print_speed_ups


def open_session(path: str, batch: int) -> Run:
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


if __name__ == "__main__":
    print_speed_ups(open_session)
