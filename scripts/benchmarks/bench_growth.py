#!/usr/bin/env python3
"""How time and memory grow with ten times the layers, and with ten times a recipe's keys."""

import os
import random
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from bench_common import PRUNE, WROTE_A_MODEL

IMAGES = 64
RECIPE = "model: net.prototxt\nweights: random\ndata: images-idx3-ubyte\n"
RECIPE += "preprocess: {mean: 128, std: 74}\ntarget: {macs: 2}\nround_to: 2\n"


def write_chain(folder: Path, layers: int) -> None:
    text = 'input: "r0" input_shape { dim: 1 dim: 1 dim: 8 dim: 8 }\n'
    for n in range(1, layers + 1):
        text += (
            f'layer {{ name: "c{n}" type: "Convolution" bottom: "r{n - 1}" top: "c{n}" '
            "convolution_param { num_output: 8 kernel_size: 3 pad: 1 } }\n"
            f'layer {{ name: "r{n}" type: "ReLU" bottom: "c{n}" top: "r{n}" }}\n'
        )
    (folder / "net.prototxt").write_text(text)
    header = struct.pack(">4I", 0x803, IMAGES, 8, 8)
    (folder / "images-idx3-ubyte").write_bytes(header + random.Random(1).randbytes(IMAGES * 64))
    (folder / "chain.yaml").write_text(RECIPE)
    # No layer has these names, so the recipe is read whole and then refused.
    keys = "".join(f"  other{n}: {{keep: 2}}\n" for n in range(20 * layers))
    (folder / "keys.yaml").write_text(RECIPE + "layers:\n" + keys)


def cost_of(arguments: str, status: int, folder: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([PRUNE, *arguments.split()], cwd=folder, stdout=quiet, stderr=quiet)
    _, ending, usage = os.wait4(child.pid, 0)
    code = os.waitstatus_to_exitcode(ending)
    if (0 if code in WROTE_A_MODEL else code) != status:
        raise SystemExit(f"prune {arguments} did not exit {status}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def main() -> None:
    print("| | Seconds | Ten times as large | Growth | Peak MB | Ten times as large | Growth |")
    print("|---|" + "--:|" * 6)
    for name, arguments, status in [
        ("`info`, 100 layers", "info --model net.prototxt", 0),
        ("A recipe of 2,000 keys", "--recipe keys.yaml", 2),
        ("A dry run, 100 layers", "--recipe chain.yaml --dry-run", 0),
        ("A full run, 100 layers", "--recipe chain.yaml", 0),
    ]:
        costs = []
        for layers in (100, 1000):
            with tempfile.TemporaryDirectory() as folder:
                write_chain(Path(folder), layers)
                costs.append(cost_of(arguments, status, Path(folder)))
        (seconds, peak), (more_seconds, more_peak) = costs
        print(
            f"| {name} | {seconds:.2f} | {more_seconds:.2f} | {more_seconds / seconds:.1f} "
            f"| {peak:.0f} | {more_peak:.0f} | {more_peak / peak:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
