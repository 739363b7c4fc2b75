#!/usr/bin/env python3
"""Put models through prune, and check what comes out in their own runtime.

    scripts/benchmarks/bench_models.py --caffe-python P MODEL[:CxHxW]...

Each is written with everything kept, which must change no output, and pruned to 1.5 times fewer
MACs. Images are noise, and prototxts get random weights: this checks the surgery, not the accuracy.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from bench_common import PRUNE, SCRIPTS, run

IMAGES = 4


def prune(args: argparse.Namespace, *flags: object) -> Any:
    result = run(args.prune, *flags, "--json", "-", check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr[-300:])
    return json.loads(result.stdout)


def onnx_difference(models: list[Path], images: Any) -> float:
    def interface(path: Path) -> object:
        model = onnx.load(path, load_external_data=False)
        return model.graph.input, model.graph.output, model.opset_import, model.metadata_props

    outputs = []
    for path in models:
        onnx.checker.check_model(path, full_check=True)
        if interface(path) != interface(models[0]):
            raise RuntimeError(f"{path.name} has other inputs, outputs, opsets or metadata")
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        outputs.append(session.run(None, {session.get_inputs()[0].name: images})[0])
    return float(np.abs(outputs[0] - outputs[1]).max() / np.abs(outputs[0]).max())


def check(args: argparse.Namespace, model: Path, shape: str, folder: Path) -> str:
    flags: list[object] = ["--model", model, *(["--input-shape", shape] if shape else [])]
    info = prune(args, "info", *flags)
    images = np.random.default_rng(0).normal(size=(IMAGES, *map(int, info["input"].split("x"))))
    data = folder / "noise.npy"
    np.save(data, images.astype(np.float32))
    (folder / "plain.yaml").write_text("{mean: 0}")
    original = model
    if model.suffix != ".onnx":
        flags += ["--weights", "random"]
        original = folder / "original.prototxt"
        prune(args, "convert", *flags, "--out", original)
    flags += ["--data", data, "--preprocess", folder / "plain.yaml", "--out", folder]
    flags += ["--set", "calibration.positions=16"]
    kept, pruned = prune(args, "sweep", "--recipe", args.recipe, "--targets", "1,1.5", *flags)[
        "points"
    ]
    models = [original, *(folder / p["folder"] / f"pruned{model.suffix}" for p in (kept, pruned))]
    if model.suffix == ".onnx":
        where, difference = "ONNX Runtime", onnx_difference(models, np.load(data)[:2])
    elif (
        result := run(args.caffe_python, SCRIPTS / "compare_in_caffe.py", *models, check=False)
    ).returncode == 0:
        where, difference = "Caffe", float(result.stdout)
    elif (
        run(
            args.caffe_python, SCRIPTS / "compare_in_caffe.py", original, original, check=False
        ).returncode
        == 0
    ):
        raise RuntimeError(result.stderr[-300:])
    else:
        where = "prune alone"
        both = ["--model", models[1], "--baseline", original, "--data", data]
        difference = prune(args, "test", *both, "--outputs", "values")["output_error"] ** 0.5
    ratio = info["conv_macs"] / pruned["conv_macs"]
    if ratio < 1.5 or not difference < 1e-4:
        raise RuntimeError(f"ratio {ratio}, difference {difference}")
    return f"{ratio:.3f} | {difference:.1e} | {where}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--caffe-python", help="a Python that has pycaffe")
    parser.add_argument("--recipe", default="prune2x.yaml", help="its target is replaced")
    parser.add_argument("--prune", default=PRUNE)
    args = parser.parse_args()
    if not args.caffe_python and not all(".onnx" in model for model in args.models):
        parser.error("prototxts need --caffe-python")
    print("| Model | Fewer MACs | Change with all kept | Checked in | Seconds |")
    print("|---|--:|--:|---|--:|")
    failures = 0
    for entry in args.models:
        name, _, shape = entry.partition(":")
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            try:
                cells = check(args, Path(name), shape, Path(folder))
            except RuntimeError as error:
                cells = f"FAILED | | {error}"
                failures += 1
        print(f"| {Path(name).stem} | {cells} | {time.perf_counter() - start:.0f} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
