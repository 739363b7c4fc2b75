#!/usr/bin/env python3
"""Train one VGG with BatchNorm in prune, stock Caffe and PyTorch, and compare losses and speeds.

The model is a deploy prototxt for 32x32 colour images. Run this with a Python that has PyTorch.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bench_common import PRUNE

STEPS = 20


def torch_twin(model: Path) -> Any:
    info = subprocess.run(
        [PRUNE, "info", "--model", model, "--json", "-"], check=True, capture_output=True
    )
    network, channels = nn.Sequential(), 3
    for layer in json.loads(info.stdout)["layers"]:
        width = int(layer["output"].split("x")[0])
        network.extend(
            {
                "Convolution": [nn.Conv2d(channels, width, 3, padding=1, bias=False)],
                "BatchNorm": [nn.BatchNorm2d(width)],
                "ReLU": [nn.ReLU(inplace=True)],
                "Pooling": [nn.MaxPool2d(2)],
                "InnerProduct": [nn.Flatten(), nn.Linear(channels, width)],
            }.get(layer["type"], [])
        )
        channels = width
    return network


def torch_speed(network: Any, batch: int, layout: Any) -> float:
    network = network.to(memory_format=layout)
    images = torch.randn(batch, 3, 32, 32).to(memory_format=layout)
    optimiser = torch.optim.SGD(network.parameters(), 0.001, 0.9, weight_decay=5e-4)
    times = []
    for _ in range(STEPS + 3):
        times.append(time.perf_counter())
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images), torch.randint(10, (batch,))).backward()
        optimiser.step()
    return STEPS * batch / (time.perf_counter() - times[3])


def write_solver(folder: Path, args: argparse.Namespace) -> None:
    classes = sorted(args.data.iterdir())
    files = [sorted(one.iterdir())[: STEPS * args.batch] for one in classes]
    lines = [
        f"{file.resolve()} {label}\n"
        for row in zip(*files, strict=False)
        for label, file in enumerate(row)
    ]
    (folder / "list.txt").write_text("".join(lines[: STEPS * args.batch]))
    # An LMDB of raw pixels, so that no two JPEG decoders are compared.
    subprocess.run(
        [args.caffe.with_name("convert_imageset"), "/", "list.txt", "lmdb"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    _, _, *layers, softmax = re.split(r"(?m)^(?=layer)", "\n" + args.model.read_text())
    if "Softmax" not in softmax:
        layers.append(softmax)
    scores = re.findall(r'top: "(.*?)"', layers[-1])[0]
    body = re.sub(r"use_global_stats: true", "", "".join(layers))
    (folder / "net.prototxt").write_text(
        f"""layer {{ name: "data" type: "Data" top: "data" top: "label"
          data_param {{ source: "lmdb" backend: LMDB batch_size: {args.batch} }}
          transform_param {{ mean_value: 120 scale: 0.016 }} }}
        {body}
        layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "{scores}" bottom: "label" }}"""
    )
    (folder / "solver.prototxt").write_text(
        f"""net: "net.prototxt" base_lr: {args.rate} lr_policy: "fixed" momentum: 0.9
        weight_decay: 5e-4 max_iter: {STEPS} display: 1 solver_mode: CPU"""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--caffe", type=Path, required=True, help="the `caffe` program")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True, help="a folder for each class")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--rate", type=float, default=0.001)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    environment = os.environ | dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(args.threads)
    )
    speeds: dict[str, list[float]] = {"prune": [], "Caffe": [], "PyTorch": []}
    losses = {}
    with tempfile.TemporaryDirectory() as folder:
        write_solver(Path(folder), args)
        flags = [
            "-solver",
            "solver.prototxt",
            "-weights",
            args.model.resolve().with_suffix(".caffemodel"),
        ]
        for _ in range(args.rounds):
            for name, program in (("prune", [PRUNE, "finetune"]), ("Caffe", [args.caffe, "train"])):
                run = subprocess.run(
                    [*program, *flags],
                    cwd=folder,
                    env=environment,
                    check=True,
                    capture_output=True,
                    text=True,
                )
                losses[name] = [
                    float(x) for x in re.findall(r"Iteration \d+.*, loss = (\S+)", run.stderr)
                ][:STEPS]
                if name == "prune":
                    speeds[name].append(float(re.findall(r"(\d+) images/s", run.stdout)[0]))
                else:
                    rates = re.findall(r"\(([\d.]+) iter/s", run.stderr)[1:]
                    speeds[name].append(args.batch * statistics.median(map(float, rates)))
            layouts = (torch.contiguous_format, torch.channels_last)
            speeds["PyTorch"].append(
                max(torch_speed(torch_twin(args.model), args.batch, x) for x in layouts)
            )
    errors = [abs(a / b - 1) for a, b in zip(losses["prune"], losses["Caffe"], strict=True)]
    print("Relative difference from Caffe's losses:", *(f"{error:.0e}" for error in errors))
    for name, values in speeds.items():
        print(f"{name}: {statistics.median(values):.0f} images/s")


if __name__ == "__main__":
    main()
