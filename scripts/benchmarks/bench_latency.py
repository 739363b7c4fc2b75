#!/usr/bin/env python3
"""Ask for speed-ups, time the models in their own runtime, and compare them with a MAC sweep's.

    scripts/benchmarks/bench_latency.py --model M --caffe-python P -- --data D --test-data T ...

Models already in OUT are not made again.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from bench_common import PRUNE, SCRIPTS, run

ROUNDS = 7


def output_of(*command: object) -> Any:
    return json.loads(run(*command).stdout)


def sweep(args: argparse.Namespace, name: str, *flags: object) -> list[tuple[Path, Any]]:
    folder = args.out / name
    if not (folder / "report.json").exists():
        common = ["--model", args.model, "--out", folder, "--json", "-", *args.flags]
        output_of(args.prune, "sweep", *flags, *common)
    points = json.loads((folder / "report.json").read_text())["points"]
    return [(folder / point["folder"] / f"pruned{args.model.suffix}", point) for point in points]


def speed_ups(
    args: argparse.Namespace, runtime: str, batch: int, models: list[Path]
) -> list[float]:
    """Each model is timed right after the original, since machines drift within seconds."""
    timer = SCRIPTS / "time_in_turns.py", runtime, batch, ROUNDS
    if runtime == "caffe":
        return list(output_of(args.caffe_python, *timer, args.model, *models))

    if runtime in ("onnxruntime", "openvino"):
        files = [model.with_suffix(".onnx") for model in models]
        files.insert(0, args.model if args.model.suffix == ".onnx" else args.out / "original.onnx")
        for model, file in zip([args.model, *models], files, strict=True):
            if not file.exists():
                output_of(args.prune, "convert", "--model", model, "--out", file, "--json", "-")
        return list(output_of(sys.executable, *timer, *files))

    def milliseconds(model: Path) -> float:
        flags = ["--whole-only", "--forward-only", "--json", "-", "--batch", batch]
        flags += ["--iterations", max(8, 100 // batch)]
        return float(
            output_of(args.prune, "time", "--model", model, *flags)["forward_ms"]["median"]
        )

    rounds = [
        [milliseconds(args.model) / milliseconds(model) for model in models] for _ in range(ROUNDS)
    ]
    return [statistics.median(ratios) for ratios in zip(*rounds, strict=True)]


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--caffe-python", help="a Python that has pycaffe")
    parser.add_argument("--runtimes", default="native,caffe,onnxruntime,openvino")
    parser.add_argument("--batches", default="1,32")
    parser.add_argument("--no-rivals", action="store_true", help="leave out the MAC sweep")
    parser.add_argument("--prune", default=PRUNE)
    parser.add_argument("--out", type=Path, default=Path("out/latency"))
    args = parser.parse_args(sys.argv[1:split])
    if "caffe" in args.runtimes.split(",") and not args.caffe_python:
        parser.error("the caffe runtime needs --caffe-python")
    args.flags = sys.argv[split + 1 :]
    steps = ",".join(str(half / 2) for half in range(3, 13))
    by_macs = (
        [] if args.no_rivals else sweep(args, "macs", "--recipe", "3C4x.yaml", "--targets", steps)
    )
    print("| Runtime | Batch | Asked | Measured | KL | Best MAC target as fast | Its KL |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for runtime in args.runtimes.split(","):
        for batch in map(int, args.batches.split(",")):
            flags = ["--recipe", "fast2x.yaml", "--targets", "2,3", "--batch", batch]
            asked = sweep(args, f"{runtime}-{batch}", *flags, "--set", f"target.runtime={runtime}")
            speeds = speed_ups(args, runtime, batch, [model for model, _ in asked + by_macs])
            rivals = list(zip(speeds[len(asked) :], by_macs, strict=True))
            for speed, (_, point) in zip(speeds, asked, strict=False):
                as_fast = [(p["kl"], p["target"]) for other, (_, p) in rivals if other >= speed]
                rival = "{1:g} | {0:.4f}".format(*min(as_fast)) if as_fast else "none | "
                cells = f"{point['target']:g} | {speed:.2f} | {point['kl']:.4f} | {rival}"
                print(f"| {runtime} | {batch} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
