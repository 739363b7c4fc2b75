#!/usr/bin/env python3
"""Export torchvision's classifiers, seeded, into a folder by both of PyTorch's exporters."""

import argparse
from pathlib import Path

import torch
import torchvision

MODELS = [
    "squeezenet1_1",
    "resnet18",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "googlenet",
    "resnet50",
    "densenet121",
    "vgg16_bn",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        torch.manual_seed(0)
        # As the pretrained GoogLeNet is set up.
        settings = {"aux_logits": False, "init_weights": True, "transform_input": True}
        model = torchvision.models.get_model(name, **(settings if name == "googlenet" else {}))
        images = torch.randn(2, 3, 224, 224)
        torch.optim.swa_utils.update_bn([images], model)
        names = {"input_names": ["image"], "output_names": ["logits"]}
        axes = {"image": {0: "N"}, "logits": {0: "N"}}
        for suffix, flags in [
            ("script", {"dynamo": False, "dynamic_axes": axes}),
            ("dynamo", {"dynamo": True, "dynamic_shapes": ({0: "N"},), "verbose": False}),
        ]:
            file = folder / f"{name}-{suffix}.onnx"
            torch.onnx.export(model.eval(), (images,), file, **names, **flags)


if __name__ == "__main__":
    main()
