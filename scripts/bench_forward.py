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

PRUNE = Path(__file__).resolve().parent.parent / "build/bin/prune"
VGG16 = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]


def vgg_prototxt(batch: int) -> str:
    def layer(name: str, kind: str, bottom: str, top: str, settings: str = "") -> str:
        return (
            f'layer {{ name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}" {settings} }}'
        )

    lines = [f'input: "data" input_shape {{ dim: {batch} dim: 3 dim: 224 dim: 224 }}']
    top = "data"
    for stage, widths in enumerate(VGG16, 1):
        for index, width in enumerate(widths, 1):
            name = f"conv{stage}_{index}"
            shape = f'num_output: {width} kernel_size: 3 pad: 1 weight_filler {{ type: "msra" }}'
            lines.append(layer(name, "Convolution", top, name, f"convolution_param {{ {shape} }}"))
            lines.append(layer(f"relu{stage}_{index}", "ReLU", name, name))
            top = name
        window = "pooling_param { kernel_size: 2 stride: 2 }"
        lines.append(layer(f"pool{stage}", "Pooling", top, f"pool{stage}", window))
        top = f"pool{stage}"
    return "\n".join(lines)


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
            timing = run(PRUNE, "time", "--model", model, "--batch", args.batch, "--json", "-")
            ours.append(json.loads(timing.stdout)["forward_ms"]["median"])
            log = run(
                args.caffe, "time", "-model", model, "-iterations", 4, "-phase", "TEST"
            ).stderr
            theirs.append(float(re.findall(r"Average Forward pass: ([\d.]+)", log)[0]))
    prune_ms, caffe_ms = statistics.median(ours), statistics.median(theirs)
    print(f"prune {prune_ms:.0f} ms, Caffe {caffe_ms:.0f} ms: {caffe_ms / prune_ms:.2f}x")


if __name__ == "__main__":
    main()
