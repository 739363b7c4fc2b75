#!/usr/bin/env python3
"""Compress a pretrained ImageNet model with prune, Torch-Pruning and onnxsim, at equal MACs.

    scripts/bench_imagenet.py timm/resnet18.a1_in1k --calibrate calibrate.txt --test test.txt

The lists hold `path label` lines. Nothing is finetuned, and ONNX Runtime tests every model. Models
and scores that are already in OUT are not made again.
"""

import argparse
import copy
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxsim
import timm
import torch
import torch_pruning
from PIL import Image

from bench_common import PRUNE, peak_gigabytes

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
EXAMPLE = torch.zeros(1, 3, 224, 224)
RECALIBRATION_IMAGES = 400


@functools.cache
def load(listing: Path) -> tuple[Any, Any]:
    images, labels = [], []
    for line in listing.read_text().splitlines():
        name, label = line.rsplit(None, 1)
        image = Image.open(listing.parent / name).convert("RGB")
        size = [round(side * 256 / min(image.size)) for side in image.size]
        left, top = ((side - 224) // 2 for side in size)
        image = image.resize(size, Image.BILINEAR).crop((left, top, left + 224, top + 224))
        images.append(((np.asarray(image) - MEAN) / STD).transpose(2, 0, 1).astype(np.float32))
        labels.append(int(label))
    return np.stack(images), np.array(labels)


def export(model: Any, file: Path) -> None:
    axes = {"image": {0: "N"}, "logits": {0: "N"}}
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model.eval(), (EXAMPLE,), file, dynamo=False, dynamic_axes=axes, **names)


def macs_of(model: Any) -> int:
    bare = copy.deepcopy(model)
    del bare.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(bare).graph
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


def by_onnxsim(original: Path, ratio: float, file: Path) -> None:
    model = onnx.load(original)
    full = macs_of(model)
    share = mildest(lambda s: full / macs_of(onnxsim.apply_structured_pruning(model, s)), ratio)
    onnx.save(onnxsim.apply_structured_pruning(model, share), file)


def by_prune(args: argparse.Namespace, original: Path, out: Path) -> None:
    preprocess = out.with_name("preprocess.yaml")
    preprocess.write_text(f"{{color: rgb, resize: 256, crop: 224, mean: {MEAN}, std: {STD}}}")
    command = [args.prune, "sweep", "--recipe", args.recipe, "--targets", args.ratios, "--out", out]
    command += ["--model", original, "--data", args.calibrate, "--preprocess", preprocess]
    start = time.perf_counter()
    peak = peak_gigabytes(*command, "--memory", "11GB")
    minutes = (time.perf_counter() - start) / 60
    print(f"prune took {minutes:.1f} minutes and {peak:.1f} GB.\n")


def ranks_of_labels(file: Path, test: Path) -> Any:
    cache = file.with_suffix(".ranks.npy")
    if not cache.exists():
        images, labels = load(test)
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        batches = np.array_split(images, len(images) // 4)
        scores = np.concatenate([session.run(None, {"image": batch})[0] for batch in batches])
        np.save(cache, (scores >= scores[np.arange(len(labels)), labels, None]).sum(1))
    return np.load(cache)


def print_row(method: str, file: Path, original: Path, test: Path) -> None:
    before, after = ranks_of_labels(original, test), ranks_of_labels(file, test)
    rise = 100 * ((after > 5).astype(float) - (before > 5))
    interval = 1.96 * rise.std() / np.sqrt(len(rise))  # Paired, at 95%.
    ratio = macs_of(onnx.load(original)) / macs_of(onnx.load(file))
    accuracy = f"{100 * (after == 1).mean():.1f} | {100 * (after <= 5).mean():.1f}"
    print(
        f"| {method} | {ratio:.2f} | {accuracy} | {rise.mean():.1f} ± {interval:.1f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a timm model on Hugging Face")
    parser.add_argument("--calibrate", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--recipe", default="prune2x.yaml", help="its target is replaced")
    parser.add_argument("--ratios", default="1.5,2")
    parser.add_argument("--prune", default=PRUNE)
    parser.add_argument("--out", type=Path, default=Path("out/imagenet"))
    args = parser.parse_args()
    folder = args.out / args.name.split("/")[-1]
    folder.mkdir(parents=True, exist_ok=True)
    model = timm.create_model(f"hf-hub:{args.name}", pretrained=True)
    original, ours = folder / "original.onnx", folder / Path(args.recipe).stem
    if not original.exists():
        export(model, original)
    if not (ours / "report.json").exists():
        by_prune(args, original, ours)
    print("| Method | Fewer MACs | Top-1 | Top-5 | Rise in top-5 error |\n|---|--:|--:|--:|--:|")
    print_row("Original", original, original, args.test)
    for ratio in map(float, args.ratios.split(",")):
        print_row("prune", ours / f"macs-{ratio:g}/pruned.onnx", original, args.test)
        if not (file := folder / f"torch-pruning-{ratio:g}.onnx").exists():
            by_torch_pruning(model, ratio, args.calibrate, file)
        print_row("Torch-Pruning", file, original, args.test)
        if not (file := folder / f"onnxsim-{ratio:g}.onnx").exists():
            by_onnxsim(original, ratio, file)
        print_row("onnxsim", file, original, args.test)


if __name__ == "__main__":
    main()
