#!/usr/bin/env python3
"""Run recipes one after another, and print each one's accuracy, time and peak memory.

    scripts/benchmarks/bench_compress.py 3C4x.yaml prune4x.yaml -- --model M --data D ...

What follows `--` goes to every run. The models are left in OUT/RECIPE.
"""

import argparse
import json
import sys
from pathlib import Path

from bench_common import PRUNE, peak_gigabytes


def run(recipe: str, out: Path, flags: list[str]) -> str:
    folder = out / Path(recipe).stem
    peak = peak_gigabytes(PRUNE, "--recipe", recipe, "--out", folder, *flags)
    report = json.loads((folder / "report.json").read_text())
    before, after = report["original"], report["compressed"]
    speed_up = before["time"]["forward_ms"]["median"] / after["time"]["forward_ms"]["median"]
    cells = [
        recipe,
        f"{after['conv_macs']:,}",
        f"{before['conv_macs'] / after['conv_macs']:.2f}",
        f"{speed_up:.2f}",
        "-" if after["top1"] is None else f"{after['top1']:.2f}",
        "-" if after["kl"] is None else f"{after['kl']:.4f}",
        f"{report['compress_seconds']:.0f}",
        f"{peak:.2f}",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--out", type=Path, default=Path("out/bench"))
    args = parser.parse_args(sys.argv[1:split])
    print("| Recipe | Convolution MACs | Ratio | Speed-up | Top-1 | KL | Seconds | Peak GB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for recipe in args.recipes:
        print(run(recipe, args.out, sys.argv[split + 1 :]), flush=True)


if __name__ == "__main__":
    main()
