#!/usr/bin/env python3
"""Run every `prune` command in the docs on a tiny network, and see that they name every flag.

Usage: check_docs.py PROGRAM
"""

import os
import random
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = re.compile(r"^    (?:build/bin/)?prune ((?:.*\\\n)*.*)", re.MULTILINE)
NEEDS_NVIDIA = ("--device cuda", "--gpu-profile")
LAYERS = """
layer { name: "a" type: "Convolution" bottom: "data" top: "a"
        convolution_param { num_output: 48 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "a" top: "a" }
layer { name: "b" type: "Convolution" bottom: "a" top: "b"
        convolution_param { num_output: 96 kernel_size: 3 } }
layer { name: "pool" type: "Pooling" bottom: "b" top: "pool"
        pooling_param { global_pooling: true pool: AVE } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
        inner_product_param { num_output: 2 } }
"""
FILES = {
    "start.prototxt": 'input: "data" input_shape { dim: 1 dim: 3 dim: 16 dim: 16 }' + LAYERS,
    "train.prototxt": 'layer { name: "data" type: "Data" top: "data" top: "label"'
    ' data_param { source: "val" batch_size: 2 } transform_param { scale: 0.004 } }'
    + LAYERS
    + 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" }',
    "solver.prototxt": 'net: "train.prototxt" base_lr: 0.001 lr_policy: "fixed" max_iter: 2',
    "preprocess.yaml": "{color: rgb, mean: 128, std: 64}",
}


def write_images(folder: Path) -> None:
    folder.mkdir(parents=True)
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + 768, 54, 40, 16, 16, 1, 24)
    for number in range(4):
        (folder / f"{number}.bmp").write_bytes(header + random.randbytes(768))


def undocumented_flags(program: Path) -> list[str]:
    def help_of(*command: str) -> str:
        return subprocess.check_output([program, *command, "--help"], text=True)

    commands = re.findall(r"^  ([a-z][a-z-]+)  ", help_of(), re.MULTILINE)
    helps = help_of() + "".join(map(help_of, commands))
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    declared = set(re.findall(r"^  (--[a-z-]+)", helps, re.MULTILINE))
    return sorted(declared - set(re.findall(r"--[a-z-]+", docs)))


def main() -> int:
    program = Path(sys.argv[1]).resolve()
    if missing := undocumented_flags(program):
        print("The docs do not name", ", ".join(missing))
        return 1
    commands = [
        f"convert --model start.prototxt --weights random --out {name}.prototxt"
        for name in ("net", "pruned")
    ]
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        commands += [text.replace("\\\n", " ") for text in COMMAND.findall(page.read_text())]
    random.seed(1)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for name in ("images", "val/cat", "val/dog"):
            write_images(Path(folder, name))
        environment = os.environ | {"XDG_CACHE_HOME": folder}
        for command in commands:
            if any(flag in command for flag in NEEDS_NVIDIA):
                continue
            words = [str(program), *shlex.split(command, comments=True)]
            run = subprocess.run(
                words, cwd=folder, env=environment, capture_output=True, check=False
            )
            # 3 says that the model is poor, as this one is bound to be.
            if run.returncode not in (0, 3):
                print(f"prune {command}\n{run.stderr.decode()}")
                return 1
    print("The docs' commands run.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
