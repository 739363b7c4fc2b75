"""Print a prototxt of VGG-16's convolution and pooling layers.

Usage: vgg16.py [SHARE]      with this share of each width
"""

import sys

VGG16 = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]


def layer(name: str, kind: str, bottom: str, top: str, settings: str = "") -> str:
    return f'layer {{ name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{top}" {settings} }}'


def vgg_prototxt(batch: int, share: float = 1) -> str:
    lines = [f'input: "data" input_shape {{ dim: {batch} dim: 3 dim: 224 dim: 224 }}']
    top = "data"
    for stage, widths in enumerate(VGG16, 1):
        for index, width in enumerate((round(share * full) for full in widths), 1):
            name = f"conv{stage}_{index}"
            shape = f'num_output: {width} kernel_size: 3 pad: 1 weight_filler {{ type: "msra" }}'
            lines.append(layer(name, "Convolution", top, name, f"convolution_param {{ {shape} }}"))
            lines.append(layer(f"relu{stage}_{index}", "ReLU", name, name))
            top = name
        window = "pooling_param { kernel_size: 2 stride: 2 }"
        lines.append(layer(f"pool{stage}", "Pooling", top, f"pool{stage}", window))
        top = f"pool{stage}"
    return "\n".join(lines)


if __name__ == "__main__":
    print(vgg_prototxt(1, float(sys.argv[1]) if len(sys.argv) > 1 else 1))
