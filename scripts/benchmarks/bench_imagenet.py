#!/usr/bin/env python3
"""Compress a pretrained ImageNet model with prune and with its rivals, at equal MACs.

    scripts/bench imagenet timm/resnet18.a1_in1k --calibrate calibrate.txt --test test.txt

The lists hold `path label` lines. prune is given no labels, nothing is finetuned, and ONNX Runtime
tests every model. Models that are already in OUT are not made again.
"""

import argparse
import copy
import functools
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import timm
import torch
import torch_pruning
from PIL import Image

from bench_common import PRUNE, peak_gigabytes

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
EXAMPLE = torch.zeros(1, 3, 224, 224)
RECALIBRATION_IMAGES = 400
STRIDE = 32


def entries(listing: Path) -> list[tuple[Path, int]]:
    pairs = (line.rsplit(None, 1) for line in listing.read_text().splitlines())
    return [(listing.parent / name, int(label)) for name, label in pairs]


@functools.cache
def load(listing: Path) -> tuple[Any, Any]:
    images, labels = [], []
    for path, label in entries(listing):
        image = Image.open(path).convert("RGB")
        size = [round(side * 256 / min(image.size)) for side in image.size]
        left, top = ((side - 224) // 2 for side in size)
        image = image.resize(size, Image.BILINEAR).crop((left, top, left + 224, top + 224))
        images.append(((np.asarray(image) - MEAN) / STD).transpose(2, 0, 1).astype(np.float32))
        labels.append(label)
    return np.stack(images), np.array(labels)


def export(model: Any, file: Path) -> None:
    axes = {"image": {0: "N"}, "logits": {0: "N"}}
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model.eval(), (EXAMPLE,), file, dynamo=False, dynamic_axes=axes, **names)


def macs_of(model: Any) -> int:
    bare = copy.deepcopy(model)
    del bare.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(bare, data_prop=True).graph
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in graph.value_info}
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    return sum(int(np.prod(shapes[n.input[1]] + shapes[n.output[0]][2:])) for n in convolutions)


def mildest(ratio_at: Callable[[float], float], ratio: float) -> float:
    """Nearly the least share of channels that gives the ratio, erring in the peer's favour."""
    low, high = 0.0, 0.8
    for _ in range(7):
        middle = (low + high) / 2
        low, high = (middle, high) if ratio_at(middle) < ratio else (low, middle)
    return low


def by_torch_pruning(model: Any, ratio: float, calibration: Path, file: Path) -> None:
    images, labels = (torch.from_numpy(array) for array in load(calibration))
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    model.zero_grad()
    for batch in order[:64].split(16):
        torch.nn.functional.cross_entropy(model.eval()(images[batch]), labels[batch]).backward()

    def pruned(share: float) -> Any:
        smaller = copy.deepcopy(model)
        for own, theirs in zip(smaller.parameters(), model.parameters(), strict=True):
            own.grad = theirs.grad.clone()
        torch_pruning.pruner.BasePruner(
            smaller,
            EXAMPLE,
            torch_pruning.importance.GroupTaylorImportance(),
            pruning_ratio=share,
            ignored_layers=[smaller.get_classifier()],
        ).step()
        return smaller

    def macs(network: Any) -> float:
        return float(torch_pruning.utils.count_ops_and_params(network, EXAMPLE)[0])

    full = macs(model)
    smaller = pruned(mildest(lambda share: full / macs(pruned(share)), ratio))
    torch.optim.swa_utils.update_bn(images[order[:RECALIBRATION_IMAGES]].split(50), smaller)
    export(smaller, file)


def by_smaller_input(model: Any, ratio: float, file: Path) -> None:
    """The unchanged weights behind a linear Resize, to the nearest size that the strides divide."""
    side = STRIDE * round(EXAMPLE.shape[-1] / math.sqrt(ratio) / STRIDE)
    export(torch.nn.Sequential(torch.nn.Upsample((side, side), mode="bilinear"), model), file)


def by_prune(args: argparse.Namespace, recipe: str, ratio: float, out: Path) -> None:
    preprocess, unlabelled = out.with_name("preprocess.yaml"), out.with_name("unlabelled.txt")
    preprocess.write_text(f"{{color: rgb, resize: 256, crop: 224, mean: {MEAN}, std: {STD}}}")
    unlabelled.write_text("".join(f"{path.resolve()}\n" for path, _ in entries(args.calibrate)))
    command = [args.prune, "--recipe", recipe, "--model", out.with_name("original.onnx")]
    command += ["--data", unlabelled, "--preprocess", preprocess, "--out", out]
    command += ["--set", "zoom=auto"]
    start = time.perf_counter()
    peak = peak_gigabytes(*command, "--set", f"target.macs={ratio}", "--set", "timing=false")
    cost = {"minutes": (time.perf_counter() - start) / 60, "gigabytes": peak}
    (out / "cost.json").write_text(json.dumps(cost))


@functools.cache
def log_probabilities(file: Path, test: Path) -> Any:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    images = torch.from_numpy(load(test)[0])
    scores = [session.run(None, {"image": batch.numpy()})[0] for batch in images.split(4)]
    return torch.from_numpy(np.concatenate(scores)).log_softmax(1).numpy()


def print_row(method: str, file: Path, original: Path, test: Path, cost: str = "|") -> None:
    before, after = log_probabilities(original, test), log_probabilities(file, test)
    was_right, is_right = (100.0 * (each.argmax(1) == load(test)[1]) for each in (before, after))
    drop = was_right - is_right
    interval = 1.96 * drop.std() / np.sqrt(len(drop))  # Paired, at 95%.
    kl = (np.exp(before) * (before - after)).sum(1).mean()
    ratio = macs_of(onnx.load(original)) / macs_of(onnx.load(file))
    accuracy = f"{is_right.mean():.1f} | {drop.mean():.1f} ± {interval:.1f} | {kl:.3f}"
    print(f"| {method} | {ratio:.2f} | {accuracy} | {cost} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a timm model on Hugging Face")
    parser.add_argument("--calibrate", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--recipe", action="append", help="auto.yaml; its target is replaced")
    parser.add_argument("--ratios", default="2,3")
    parser.add_argument("--prune", default=PRUNE)
    parser.add_argument("--out", type=Path, default=Path("out/imagenet"))
    args = parser.parse_args()
    folder = args.out / args.name.split("/")[-1]
    folder.mkdir(parents=True, exist_ok=True)
    model = timm.create_model(f"hf-hub:{args.name}", pretrained=True)
    if not (original := folder / "original.onnx").exists():
        export(model, original)
    ours = {
        (recipe, ratio): folder / f"{Path(recipe).stem}-{ratio:g}"
        for ratio in map(float, args.ratios.split(","))
        for recipe in args.recipe or ["auto.yaml"]
    }
    # A child's peak memory counts its parent's, so these come before any images are loaded.
    for (recipe, ratio), out in ours.items():
        if not (out / "cost.json").exists():
            by_prune(args, recipe, ratio, out)
    print("| Method | Fewer MACs | Top-1 | Drop | KL | Minutes | Peak GB |\n|---|" + "--:|" * 6)
    print_row("Original", original, original, args.test)
    for (recipe, _), out in ours.items():
        cost = "{minutes:.1f} | {gigabytes:.1f}".format(
            **json.loads((out / "cost.json").read_text())
        )
        print_row(f"`{recipe}`", out / "pruned.onnx", original, args.test, cost)
    for ratio in map(float, args.ratios.split(",")):
        if not (file := folder / f"smaller-input-{ratio:g}.onnx").exists():
            by_smaller_input(model, ratio, file)
        print_row("A smaller input", file, original, args.test)
        if not (file := folder / f"torch-pruning-{ratio:g}.onnx").exists():
            by_torch_pruning(model, ratio, args.calibrate, file)
        print_row("Torch-Pruning", file, original, args.test)


if __name__ == "__main__":
    main()
