#!/usr/bin/env python3
"""Train recipes/example/: a 13-convolution VGG for Fashion-MNIST, with a sample of its images.

Needs only a built prune and Debian's dataset-fashion-mnist. The test images decide nothing: the
schedule is fixed and the last weights are kept.
"""

import gzip
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATASET = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = ROOT / "recipes" / "example"
STAGES = [(16, 2), (32, 2), (64, 3), (96, 3), (96, 3)]  # (width, convolutions)
MEAN, STD = 73, 90
EPOCHS, BATCH, SHIPPED_IMAGES = 7, 64, 2000
ITERATIONS = EPOCHS * 60000 // BATCH

SOLVER = f"""net: "train.prototxt" type: "Nesterov" base_lr: 0.05 lr_policy: "poly" power: 1
momentum: 0.9 weight_decay: 0.0005 max_iter: {ITERATIONS} random_seed: 0
test_iter: 100 test_interval: {ITERATIONS} test_initialization: false"""


def layer(name: str, kind: str, bottom: str, top: str, settings: str = "") -> str:
    text = f'name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}" {settings}'
    return f"layer {{ {text.rstrip()} }}"


def hidden_layers() -> list[str]:
    lines, top = [], "data"
    for stage, (width, depth) in enumerate(STAGES, 1):
        for index in range(1, depth + 1):
            tag, bottom, top = f"{stage}_{index}", top, f"conv{stage}_{index}"
            shape = f"num_output: {width} kernel_size: 3 pad: 1 bias_term: false"
            settings = f'convolution_param {{ {shape} weight_filler {{ type: "xavier" }} }}'
            norm = "batch_norm_param { moving_average_fraction: 0.98 }"
            lines += [
                layer(top, "Convolution", bottom, top, settings),
                layer(f"bn{tag}", "BatchNorm", top, top, norm),
                layer(f"scale{tag}", "Scale", top, top, "scale_param { bias_term: true }"),
                layer(f"relu{tag}", "ReLU", top, top),
            ]
        bottom, top = top, f"pool{stage}"
        window = "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"
        lines.append(layer(top, "Pooling", bottom, top, window))
    settings = 'inner_product_param { num_output: 10 weight_filler { type: "xavier" } }'
    return [*lines, layer("fc", "InnerProduct", top, "fc", settings)]


def data_layer(phase: str, prefix: str, batch: int) -> str:
    training = str(phase == "TRAIN").lower()
    source = DATASET / f"{prefix}-images-idx3-ubyte.gz"
    return f"""layer {{ name: "data" type: "ImageData" top: "data" top: "label"
      include {{ phase: {phase} }}
      image_data_param {{
        source: "{source}" batch_size: {batch} shuffle: {training} is_color: false
      }}
      transform_param {{ mean_value: {MEAN} scale: {1 / STD} mirror: {training} }} }}"""


def ship_sample(prefix: str, name: str) -> None:
    for kind, header, size in (("images-idx3", 16, 28 * 28), ("labels-idx1", 8, 1)):
        whole = gzip.decompress((DATASET / f"{prefix}-{kind}-ubyte.gz").read_bytes())
        part = (
            whole[:4]
            + struct.pack(">I", SHIPPED_IMAGES)
            + whole[8 : header + SHIPPED_IMAGES * size]
        )
        (EXAMPLE / f"{name}-{kind}-ubyte.gz").write_bytes(gzip.compress(part, mtime=0))


def main() -> None:
    loss = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }'
    data = [data_layer("TRAIN", "train", BATCH), data_layer("TEST", "t10k", 100)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.prototxt").write_text("\n".join([*data, *hidden_layers(), loss]))
        (folder / "solver.prototxt").write_text(SOLVER)
        command = [str(ROOT / "build/bin/prune"), "finetune", "--solver", "solver.prototxt"]
        subprocess.run(command, cwd=folder, check=True)
        shutil.copy(folder / "out/finetuned.caffemodel", EXAMPLE / "vgg16.caffemodel")
    shape = "shape { dim: 1 dim: 1 dim: 28 dim: 28 }"
    source = f'layer {{ name: "data" type: "Input" top: "data" input_param {{ {shape} }} }}'
    deploy = [
        'name: "vgg16-fashion"',
        source,
        *hidden_layers(),
        layer("prob", "Softmax", "fc", "prob"),
    ]
    (EXAMPLE / "vgg16.prototxt").write_text("\n".join(deploy) + "\n")
    ship_sample("train", "calibrate")
    ship_sample("t10k", "test")


if __name__ == "__main__":
    main()
