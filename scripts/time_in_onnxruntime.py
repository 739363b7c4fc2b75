"""Print how many times faster than the first each later model runs in ONNX Runtime, as JSON.

Usage: time_in_onnxruntime.py BATCH ROUNDS MODEL...
"""

import json
import os
import sys
import time
from collections.abc import Callable

import numpy as np
import onnxruntime


def open_session(path: str, batch: int) -> Callable[[], object]:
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


def seconds(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    while sum(times) < 0.05:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    batch, rounds = int(sys.argv[1]), int(sys.argv[2])
    first, *others = (open_session(path, batch) for path in sys.argv[3:])
    ratios = [[seconds(first) / seconds(other) for other in others] for _ in range(rounds)]
    print(json.dumps(np.median(ratios, 0).tolist()))


if __name__ == "__main__":
    main()
