#!/usr/bin/env python3
"""Print the README's table: each model by auto.yaml, beside the best rival at the same speed.

    scripts/bench readme --calibrate FOLDER --test LIST \\
        --yolo yolo11n.onnx --coco data.yaml --coco-images FOLDER

A rival is the same weights at a smaller input, in floats or by ONNX Runtime's quantiser. Its figure
is read off the line between any two. Every model is timed in turns, at batch 1. A result that the
verdict rejects is left out. Models that are already in OUT are not made again.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import timm
import torch
from onnxruntime import quantization
from PIL import Image

from bench_common import PRUNE, SCRIPTS, run

CALIBRATION_IMAGES = 64


@dataclass
class Row:
    title: str
    model: str
    speed_up: float
    sides: tuple[int, ...] = (192, 160, 128)


ROWS = [
    Row("ResNet-50", "resnet50.a1_in1k", 1.4),
    Row("MobileNetV3-Large", "mobilenetv3_large_100", 1.3),
    Row("ViT-S", "vit_small_patch16_224.augreg_in21k_ft_in1k", 2),
    Row("YOLO11n", "yolo", 2, (512, 416, 320)),
]


class Subject:
    """A model with its images, as prune's flags."""

    def __init__(self, row: Row, args: argparse.Namespace) -> None:
        self.folder: Path = args.out / row.model
        self.folder.mkdir(parents=True, exist_ok=True)
        self.detects = row.model == "yolo"
        self.original: Path = args.yolo if self.detects else self.folder / "original.onnx"
        self.mean, self.std = np.zeros(3), np.full(3, 255.0)
        self.flags: list[object] = []
        self.calibrate, self.test = args.coco, args.coco
        self.pictures = args.coco_images if self.detects else args.calibrate
        if self.detects:
            return
        self.calibrate, self.test = args.calibrate, args.test
        settings = timm.get_pretrained_cfg(row.model)
        self.mean, self.std = 255 * np.array(settings.mean), 255 * np.array(settings.std)
        steps = {"resize": 256, "crop": 224, "mean": self.mean.tolist(), "std": self.std.tolist()}
        (self.folder / "preprocess.yaml").write_text(json.dumps(steps))
        self.flags = ["--preprocess", self.folder / "preprocess.yaml"]
        if not self.original.exists():
            module = timm.create_model(row.model, pretrained=True).eval()
            example = (torch.zeros(1, 3, 224, 224),)
            torch.onnx.export(module, example, self.original, dynamo=False, opset_version=17)

    def compressed(self, name: str, *settings: str, tested: bool = False) -> Path:
        out = self.folder / name
        if not (out / "pruned.onnx").exists():
            flags = ["--model", self.original, "--data", self.calibrate, *self.flags, "--out", out]
            flags += ["--test-data", self.test] if tested else []
            run(PRUNE, *flags, *(word for one in settings for word in ("--set", one)))
        return out / "pruned.onnx"

    def shrunk(self, side: int) -> Path:
        """With no refit, so only the size changes."""
        unchanged = (
            "target=",
            "methods=[]",
            "refit=changed",
            "timing=false",
            "calibration.images=20",
        )
        return self.compressed(str(side), f"resolution={side}", *unchanged)

    def quantised(self, plain: Path) -> Path:
        file = self.folder / f"{'full' if plain == self.original else plain.parent.name}-int8.onnx"
        if file.exists():
            return file
        graph = onnx.load(plain).graph
        # Its makers advise 7-bit weights where the processor has no VNNI.
        narrow = "vnni" not in Path("/proc/cpuinfo").read_text()
        if any(node.op_type == "LayerNormalization" for node in graph.node):
            quantization.quantize_dynamic(plain, file, ["MatMul"], True, narrow)
            return file
        # A detector's decoding, which follows its last learnt layer, would be ruined by rounding.
        layers = [i for i, node in enumerate(graph.node) if node.op_type == "Conv"]
        spared = graph.node[layers[-2] + 1 :] if self.detects else []
        spared = [*spared, *(node for node in graph.node[:1] if node.op_type == "Resize")]
        quantization.quantize_static(
            plain,
            file,
            Pictures(self, graph.input[0]),
            per_channel=True,
            reduce_range=narrow,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in spared],
        )
        return file

    def accuracy(self, file: Path) -> float:
        if self.detects:
            said = run(PRUNE, "test", "--model", file, "--data", self.test, "--json", "-").stdout
            return float(json.loads(said)["map"])
        session = onnxruntime.InferenceSession(file)
        name, right = session.get_inputs()[0].name, []
        for path, label in (line.rsplit(None, 1) for line in self.test.read_text().splitlines()):
            pixels = self.pixels(self.test.parent / path, 224, 224)
            right.append(session.run(None, {name: pixels})[0].argmax() == int(label))
        return 100 * float(np.mean(right))

    def pixels(self, file: Path, height: int, width: int) -> Any:
        """A classifier's crop, or a detector's letterbox."""
        image = Image.open(file).convert("RGB")
        scale = width / max(image.size) if self.detects else 256 / min(image.size)
        image = image.resize([round(side * scale) for side in image.size], Image.BILINEAR)
        canvas = Image.new("RGB", (width, height), (114, 114, 114))
        canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
        return ((np.asarray(canvas) - self.mean) / self.std).transpose(2, 0, 1)[None].astype("f4")


class Pictures(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, subject: Subject, source: Any) -> None:
        height, width = (side.dim_value for side in source.type.tensor_type.shape.dim[2:])
        files = sorted(subject.pictures.iterdir())
        chosen = files[:: max(len(files) // CALIBRATION_IMAGES, 1)][:CALIBRATION_IMAGES]
        self.feeds = ({source.name: subject.pixels(file, height, width)} for file in chosen)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def best_at(speed: float, rivals: list[tuple[float, float]]) -> str:
    found = [accuracy for own, accuracy in rivals if own >= speed]
    for (slow, high), (fast, low) in permutations(rivals, 2):
        if slow < speed < fast:
            found.append(float(np.interp(speed, [slow, fast], [high, low])))
    return f"{max(found):.1f}" if found else "None is as fast"


def print_row(row: Row, subject: Subject) -> None:
    target = f"target={{latency: {row.speed_up}, runtime: onnxruntime}}"
    ours = subject.compressed("ours", target, tested=True)
    headline = json.loads(ours.with_name("report.json").read_text())["headline"]
    if headline.startswith("Do not use"):
        print(f"{row.title} is left out. {headline}", file=sys.stderr)
        return
    plain = [subject.original, *map(subject.shrunk, row.sides)]
    files = [*plain, *map(subject.quantised, plain), ours]
    timed = run(sys.executable, SCRIPTS / "time_in_turns.py", "onnxruntime", 1, 7, *files)
    speeds = [1.0, *json.loads(timed.stdout)]
    *rivals, (speed, accuracy) = zip(speeds, map(subject.accuracy, files), strict=True)
    title = f"{row.title}, {'mAP' if subject.detects else 'top-1'}"
    figures = f"{speed:.2f} | {rivals[0][1]:.1f} | {accuracy:.1f} | {best_at(speed, rivals)}"
    print(f"| {title} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibrate", type=Path, help="a folder of ImageNet's images")
    parser.add_argument("--test", type=Path, help="a list of `path label` lines")
    parser.add_argument("--yolo", type=Path, help="YOLO11n, exported at a fixed size")
    parser.add_argument("--coco", type=Path, help="its data.yaml")
    parser.add_argument("--coco-images", type=Path, help="the folder that has its training images")
    parser.add_argument("--only", help="one model's title")
    parser.add_argument("--out", type=Path, default=Path("out/readme"))
    args = parser.parse_args()
    print("| Model | Times as fast | Original | prune | The best rival |\n|---|" + "--:|" * 4)
    for row in ROWS:
        if args.only in (None, row.title):
            print_row(row, Subject(row, args))


if __name__ == "__main__":
    main()
