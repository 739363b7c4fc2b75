"""Time the networks of resnet50.py and vgg16.py in PyTorch on a GPU, as it is best deployed there:
in half precision, with channels last, with cudnn.benchmark, and from a CUDA graph.

Usage: time_in_torch.py FOLDER, which has resnet50.json and vgg16.json from `prune time --batches`.
It fails if PyTorch runs ResNet-50 faster than we do.
"""

import importlib.util
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from resnet50 import STAGES
from vgg16 import VGG16

if importlib.util.find_spec("torch") is None:
    print("PyTorch is not installed, so there is no rival.")
    sys.exit()

import torch
from torch import nn


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(inputs, width, 1),
            nn.ReLU(True),
            convolution(width, width, 3, stride),
            nn.ReLU(True),
            convolution(width, 4 * width, 1),
        )
        self.shortcut = (
            nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)
        )

    def forward(self, x: Any) -> Any:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet50() -> Any:
    layers, inputs = (
        [convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, ceil_mode=True)],
        64,
    )
    for stage, (width, blocks) in enumerate(STAGES):
        for block in range(blocks):
            layers.append(Block(inputs, width, 2 if stage > 0 and block == 0 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def vgg16() -> Any:
    layers, inputs = [], 3
    for widths in VGG16:
        for width in widths:
            layers += [convolution(inputs, width, 3), nn.ReLU(True)]
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers)


def median_ms(model: Any, batch: int) -> float:
    settings = {"device": "cuda", "dtype": torch.half, "memory_format": torch.channels_last}
    model, images = model.eval().to(**settings), torch.randn(batch, 3, 224, 224).to(**settings)
    with torch.cuda.stream(torch.cuda.Stream()):  # Algorithms must be chosen before the capture.
        torch.cuda.synchronize()
        for _ in range(3):
            model(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(images)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[float] = []
    for _ in range(50):
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return statistics.median(times)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    is_beaten = False
    for make in (resnet50, vgg16):
        for timed in json.loads(Path(sys.argv[1], f"{make.__name__}.json").read_text())["batches"]:
            batch, ours = timed["batch"], timed["ms"]["median"]
            theirs = median_ms(make(), batch)
            times = f"PyTorch {theirs:.3f} ms, prune {ours:.3f} ms"
            print(f"{make.__name__}, batch {batch}: {times}", flush=True)
            is_beaten |= make is resnet50 and theirs < ours
    sys.exit(is_beaten)
