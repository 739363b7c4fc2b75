#!/usr/bin/env python3
"""Time VGG-16's convolution and pooling layers in prune and in stock Caffe, in turns."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from vgg16 import vgg_prototxt

PRUNE = Path(__file__).resolve().parent.parent / "build/bin/prune"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--caffe", required=True, help="the `caffe` program")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    environment = os.environ | {
        "OMP_NUM_THREADS": args.threads,
        "OPENBLAS_NUM_THREADS": args.threads,
    }

    def run(*command: object) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        return subprocess.run(words, env=environment, check=True, capture_output=True, text=True)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "vgg16.prototxt"
        model.write_text(vgg_prototxt(args.batch))
        for _ in range(args.rounds):
            timing = run(
                PRUNE,
                "time",
                "--forward-only",
                "--model",
                model,
                "--batch",
                args.batch,
                "--json",
                "-",
            )
            ours.append(json.loads(timing.stdout)["forward_ms"]["median"])
            log = run(
                args.caffe, "time", "-model", model, "-iterations", 4, "-phase", "TEST"
            ).stderr
            theirs.append(float(re.findall(r"Average Forward pass: ([\d.]+)", log)[0]))
    prune_ms, caffe_ms = statistics.median(ours), statistics.median(theirs)
    print(f"prune {prune_ms:.0f} ms, Caffe {caffe_ms:.0f} ms: {caffe_ms / prune_ms:.2f}x")


if __name__ == "__main__":
    main()
