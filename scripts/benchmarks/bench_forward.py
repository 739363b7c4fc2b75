"""Time VGG-16's convolutions, and any other models, in prune and in its peers. Run scripts/bench.

The runtimes take turns, and each ratio is the median over rounds of a peer's time to prune's.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ncnn
import numpy as np
import torch

from bench_common import PRUNE, run
from time_in_turns import open_in_onnxruntime
from vgg16 import VGG16, vgg_prototxt

THREADS = len(os.sched_getaffinity(0))
Timer = Callable[[], float]


def in_process(forward: Callable[[], object], iterations: int) -> Timer:
    def milliseconds() -> float:
        times = []
        for _ in range(iterations + 1):
            start = time.perf_counter()
            forward()
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times[1:])

    return milliseconds


def in_prune(model: Path, batch: int, iterations: int, threads: int = THREADS) -> Timer:
    flags = ["--whole-only", "--forward-only", "--json", "-", "--threads", threads]
    flags += ["--model", model, "--batch", batch, "--iterations", iterations]
    return lambda: float(json.loads(run(PRUNE, "time", *flags).stdout)["forward_ms"]["median"])


def in_caffe(caffe: str, model: Path) -> Timer:
    command = [caffe, "time", "-model", model, "-iterations", 1, "-phase", "TEST"]
    return lambda: float(
        re.findall(r"Average Forward pass: ([\d.]+)", run(*command, quiet=False).stderr)[0]
    )


def vgg_in_pytorch(batch: int) -> Callable[[], object]:
    layers, inputs = [], 3
    for widths in VGG16:
        for width in widths:
            layers += [torch.nn.Conv2d(inputs, width, 3, padding=1), torch.nn.ReLU(inplace=True)]
            inputs = width
        layers.append(torch.nn.MaxPool2d(2))
    model = torch.nn.Sequential(*layers).requires_grad_(False).to(memory_format=torch.channels_last)
    images = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
    return lambda: model(images)


def vgg_in_ncnn(batch: int, folder: Path) -> Callable[[], object]:
    """It takes one image at a time. Its half-precision storage is off, to compare floats."""
    layers, inputs = [], 3
    with (folder / "vgg.bin").open("wb") as weights:
        for widths in VGG16:
            for width in widths:
                count = width * inputs * 9
                layers.append(("Convolution", f"0={width} 1=3 4=1 5=1 6={count} 9=1"))
                values = np.random.randn(count + width) * np.sqrt(2 / (9 * inputs))
                weights.write(bytes(4) + values.astype(np.float32).tobytes())
                inputs = width
            layers.append(("Pooling", "0=0 1=2 2=2"))
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input input 0 1 b0"]
    lines += [f"{kind} l{i} 1 1 b{i} b{i + 1} {rest}" for i, (kind, rest) in enumerate(layers)]
    (folder / "vgg.param").write_text("\n".join(lines) + "\n")
    net = ncnn.Net()
    net.opt.num_threads = THREADS
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
    net.load_param(str(folder / "vgg.param"))
    net.load_model(str(folder / "vgg.bin"))
    image = np.random.randn(3, 224, 224).astype(np.float32)

    def forward() -> None:
        for _ in range(batch):
            with net.create_extractor() as extractor:
                extractor.input("b0", ncnn.Mat(image))
                if extractor.extract(f"b{len(layers)}")[0] != 0:
                    raise RuntimeError("ncnn failed")

    return forward


def compare(title: str, timers: dict[str, Timer], rounds: int) -> None:
    times = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    cells = [
        f"{name} {statistics.median(t[name] for t in times):.1f} ms"
        f" ({statistics.median(t[name] / t['prune'] for t in times):.2f})"
        for name in timers
    ]
    print(f"{title}: {', '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="timed against ONNX Runtime alone")
    parser.add_argument("--caffe", help="the `caffe` program")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def both(model: Path, batch: int, iterations: int) -> dict[str, Timer]:
            file = folder / "model.onnx"
            run(PRUNE, "convert", "--model", model, "--weights", "random", "--out", file)
            return {
                "prune": in_prune(model, batch, iterations),
                "ONNX Runtime": in_process(open_in_onnxruntime(str(file), batch), iterations),
            }

        vgg = folder / "vgg16.prototxt"
        for batch, iterations in ((1, 7), (8, 2)):
            vgg.write_text(vgg_prototxt(batch))
            timers = both(vgg, batch, iterations)
            timers["ncnn"] = in_process(vgg_in_ncnn(batch, folder), iterations)
            timers["PyTorch"] = in_process(vgg_in_pytorch(batch), iterations)
            timers["one thread"] = in_prune(vgg, batch, iterations, 1)
            if args.caffe and batch == 1:
                timers["Caffe"] = in_caffe(args.caffe, vgg)
            compare(f"VGG-16's convolutions, batch {batch}", timers, args.rounds)
        for model in args.models:
            compare(model.stem, both(model, 1, 9), args.rounds)


if __name__ == "__main__":
    main()
