"""Train recipes/example/: a 13-convolution VGG for Fashion-MNIST, with a sample of its images.

Needs PyTorch, NumPy and Debian's dataset-fashion-mnist. The test images decide nothing: the
schedule is fixed and the last weights are kept.
"""

import gzip
import struct
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

DATASET = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = Path(__file__).resolve().parent.parent / "recipes" / "example"
STAGES = [(16, 2), (32, 2), (64, 3), (96, 3), (96, 3)]  # (width, convolutions)
MEAN, STD = 73.0, 90.0
EPOCHS, BATCH, SHIPPED_IMAGES = 12, 128, 2000


def read_split(prefix: str) -> tuple[Any, Any]:
    images = gzip.decompress((DATASET / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATASET / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28),
        np.frombuffer(labels, np.uint8, offset=8),
    )


def write_idx(path: Path, array: Any) -> None:
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def normalise(images: Any) -> Any:
    return (torch.tensor(images).float().unsqueeze(1) - MEAN) / STD


def build_network() -> Any:
    network, channels = nn.Sequential(), 1
    for stage, (width, depth) in enumerate(STAGES, 1):
        for index in range(1, depth + 1):
            tag = f"{stage}_{index}"
            network.add_module(f"conv{tag}", nn.Conv2d(channels, width, 3, padding=1, bias=False))
            network.add_module(f"bn{tag}", nn.BatchNorm2d(width))
            network.add_module(f"relu{tag}", nn.ReLU())
            channels = width
        network.add_module(f"pool{stage}", nn.MaxPool2d(2, ceil_mode=True))
    network.add_module("flatten", nn.Flatten())
    network.add_module("fc", nn.Linear(channels, 10))
    return network.to(memory_format=torch.channels_last)


def train(network: Any, images: Any, labels: Any) -> None:
    steps = len(images) // BATCH
    optimiser = torch.optim.SGD(network.parameters(), 0.1, 0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=EPOCHS * steps)
    for epoch in range(EPOCHS):
        for chosen in torch.randperm(len(images))[: steps * BATCH].view(steps, BATCH):
            batch = images[chosen]
            batch = torch.where(torch.rand(BATCH, 1, 1, 1) < 0.5, batch.flip(3), batch)
            loss = nn.functional.cross_entropy(network(batch), labels[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)


def varint(number: int) -> bytes:
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def export(network: Any) -> None:
    shape = "shape { dim: 1 dim: 1 dim: 28 dim: 28 }"
    lines = [
        'name: "vgg16-fashion"',
        f'layer {{ name: "data" type: "Input" top: "data" input_param {{ {shape} }} }}',
    ]
    weights, bottom = [], "data"

    def add(name: str, kind: str, top: str, settings: str = "", blobs: Any = ()) -> None:
        nonlocal bottom
        head = f'name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}"'
        lines.append(f"layer {{ {head} {settings}".rstrip() + " }")
        layer = field(1, name.encode()) + field(2, kind.encode())
        for blob in blobs:
            dims = field(7, field(1, b"".join(map(varint, blob.shape))))
            layer += field(7, dims + field(5, blob.detach().contiguous().numpy().tobytes()))
        weights.append(field(100, layer))
        bottom = top

    for name, layer in network.named_children():
        if isinstance(layer, nn.Conv2d):
            window = f"num_output: {layer.out_channels} kernel_size: 3 pad: 1 bias_term: false"
            add(name, "Convolution", name, f"convolution_param {{ {window} }}", [layer.weight])
        elif isinstance(layer, nn.BatchNorm2d):
            statistics = [layer.running_mean, layer.running_var, torch.ones(1)]
            add(name, "BatchNorm", bottom, "", statistics)
            affine = [layer.weight, layer.bias]
            add("scale" + name[2:], "Scale", bottom, "scale_param { bias_term: true }", affine)
        elif isinstance(layer, nn.ReLU):
            add(name, "ReLU", bottom)
        elif isinstance(layer, nn.MaxPool2d):
            add(name, "Pooling", name, "pooling_param { pool: MAX kernel_size: 2 stride: 2 }")
        elif isinstance(layer, nn.Linear):
            settings = "inner_product_param { num_output: 10 }"
            add(name, "InnerProduct", name, settings, [layer.weight, layer.bias])
    add("prob", "Softmax", "prob")
    (EXAMPLE / "vgg16.prototxt").write_text("\n".join(lines) + "\n")
    (EXAMPLE / "vgg16.caffemodel").write_bytes(b"".join(weights))


def main() -> None:
    torch.manual_seed(0)
    splits = {"calibrate": read_split("train"), "test": read_split("t10k")}
    for name, (images, labels) in splits.items():
        write_idx(EXAMPLE / f"{name}-images-idx3-ubyte.gz", images[:SHIPPED_IMAGES])
        write_idx(EXAMPLE / f"{name}-labels-idx1-ubyte.gz", labels[:SHIPPED_IMAGES])
    network = build_network()
    images, labels = splits["calibrate"]
    train(network, normalise(images), torch.tensor(labels).long())
    export(network.eval())
    images, labels = splits["test"]
    with torch.no_grad():
        predicted = network(normalise(images)).argmax(1).numpy()
    print(f"top-1 on all test images: {100 * (predicted == labels).mean():.2f}")


if __name__ == "__main__":
    main()
