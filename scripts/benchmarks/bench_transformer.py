#!/usr/bin/env python3
"""Compress a pretrained DINOv2 with prune and by magnitude, at equal MACs.

    scripts/bench transformer facebook/dinov2-small --calibrate calibrate.txt --test test.txt

Each is judged by how far its embedding lies from the original's. A model that is already in OUT is
not made again.
"""

import argparse
import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers

from bench_common import PRUNE, peak_gigabytes
from bench_imagenet import EXAMPLE, MEAN, STD, load


class Embedding(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        return self.model(pixel_values=x).pooler_output


def blind_to_weakest(makers: list[Any], reader: Any, size: int, share: float) -> None:
    """Zeroing what reads some units, each of `size` outputs, is the same as removing them."""
    norms: Any = sum(layer.weight.abs().sum(1).view(-1, size).sum(1) for layer in makers)
    weakest = norms.argsort()[: round(share * len(norms))]
    reader.weight.view(len(reader.weight), -1, size)[:, weakest] = 0


def by_magnitude(model: Any, macs_to_save: float, heads_to_drop: int) -> Any:
    """Every layer loses as many heads, and then as many MLP channels."""
    model, settings = copy.deepcopy(model), model.config
    width, heads = settings.hidden_size, settings.num_attention_heads
    tokens = (EXAMPLE.shape[-1] // settings.patch_size) ** 2 + 1
    by_heads = heads_to_drop / heads * tokens * width * (4 * width + 2 * tokens)
    of_mlp = 2 * tokens * settings.mlp_ratio * width**2
    for layer in model.encoder.layer:
        *makers, reader = (m for m in layer.attention.modules() if isinstance(m, torch.nn.Linear))
        blind_to_weakest(makers, reader, width // heads, heads_to_drop / heads)
        share = (macs_to_save / settings.num_hidden_layers - by_heads) / of_mlp
        blind_to_weakest([layer.mlp.fc1], layer.mlp.fc2, 1, share)
    return model


def print_row(method: str, wanted: Any, given: Any) -> None:
    lengths = np.linalg.norm(wanted, axis=1) * np.linalg.norm(given, axis=1)
    cosine = np.mean((wanted * given).sum(1) / lengths)
    error = np.sum((wanted - given) ** 2) / np.sum(wanted**2)
    print(f"| {method} | {cosine:.3f} | {error:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a DINOv2 model on Hugging Face")
    parser.add_argument("--calibrate", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--ratio", type=float, default=1.3)
    parser.add_argument("--out", type=Path, default=Path("out/transformer"))
    args = parser.parse_args()
    model = transformers.AutoModel.from_pretrained(args.name).eval().requires_grad_(False)
    original, pruned = args.out / "original.onnx", args.out / "pruned.onnx"
    if not pruned.exists():
        args.out.mkdir(parents=True, exist_ok=True)
        names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "N"}}}
        torch.onnx.export(Embedding(model).eval(), (EXAMPLE,), original, dynamo=False, **names)
        recipe = {"model": original.name, "data": str(args.calibrate.resolve()), "timing": False}
        recipe |= {"outputs": "values", "target": {"macs": args.ratio}}
        recipe["preprocess"] = dict(color="rgb", resize=256, crop=224, mean=MEAN, std=STD)
        (args.out / "recipe.yaml").write_text(json.dumps(recipe))
        peak = peak_gigabytes(PRUNE, "--recipe", args.out / "recipe.yaml", "--out", args.out)
        print(f"prune took {peak:.1f} GB")
    batches = torch.from_numpy(load(args.test)[0]).split(4)

    def in_torch(network: Any) -> Any:
        return torch.cat([Embedding(network)(batch) for batch in batches]).numpy()

    wanted = in_torch(model)
    session = onnxruntime.InferenceSession(pruned)
    given = np.concatenate([session.run(None, {"x": batch.numpy()})[0] for batch in batches])
    print("| Method | Cosine similarity | Relative squared error |\n|---|--:|--:|")
    print_row("prune", wanted, given)
    macs = json.loads((args.out / "report.json").read_text())["original"]["total_macs"]
    for heads in (0, 1):
        thinner = by_magnitude(model, macs * (1 - 1 / args.ratio), heads)
        print_row(f"Magnitude, {heads} heads a layer", wanted, in_torch(thinner))


if __name__ == "__main__":
    main()
