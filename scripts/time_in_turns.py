"""Times models in turns with the first, since machines drift within seconds."""

import json
import statistics
import sys
import time
from collections.abc import Callable

Run = Callable[[], object]


def seconds(run: Run) -> float:
    run()
    times: list[float] = []
    while sum(times) < 0.05:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_speed_ups(load: Callable[[str, int], Run]) -> None:
    """For the command line BATCH ROUNDS MODEL..."""
    batch, rounds = int(sys.argv[1]), int(sys.argv[2])
    first, *others = (load(path, batch) for path in sys.argv[3:])
    ratios = [[seconds(first) / seconds(other) for other in others] for _ in range(rounds)]
    print(json.dumps([statistics.median(own) for own in zip(*ratios, strict=True)]))
