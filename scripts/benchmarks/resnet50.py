"""Print a prototxt of ResNet-50, with its BatchNorm folded, as it is deployed.

Usage: resnet50.py [SHARE]      with this share of each width inside a block
"""

import sys

from vgg16 import layer

STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]  # (width, blocks)


def resnet_prototxt(share: float) -> str:
    lines = ['input: "data" input_shape { dim: 1 dim: 3 dim: 224 dim: 224 }']

    def convolve(name: str, bottom: str, width: int, size: int, stride: int = 1) -> str:
        shape = f"num_output: {width} kernel_size: {size} pad: {size // 2} stride: {stride}"
        lines.append(layer(name, "Convolution", bottom, name, f"convolution_param {{ {shape} }}"))
        return name

    def rectify(top: str) -> str:
        lines.append(layer(f"{top}_relu", "ReLU", top, top))
        return top

    stem = rectify(convolve("conv1", "data", 64, 7, 2))
    lines.append(
        layer("pool1", "Pooling", stem, "pool1", "pooling_param { kernel_size: 3 stride: 2 }")
    )
    top = "pool1"
    for stage, (width, blocks) in enumerate(STAGES, 1):
        for block in range(blocks):
            name, stride = f"layer{stage}_{block}", 2 if stage > 1 and block == 0 else 1
            shortcut = top if block else convolve(f"{name}_down", top, 4 * width, 1, stride)
            top = rectify(convolve(f"{name}_a", top, round(share * width), 1))
            top = rectify(convolve(f"{name}_b", top, round(share * width), 3, stride))
            top = convolve(f"{name}_c", top, 4 * width, 1)
            lines.append(layer(name, "Eltwise", top, name, f'bottom: "{shortcut}"'))
            top = rectify(name)
    lines.append(
        layer("pool", "Pooling", top, "pool", "pooling_param { pool: AVE global_pooling: true }")
    )
    lines.append(
        layer("fc", "InnerProduct", "pool", "fc", "inner_product_param { num_output: 1000 }")
    )
    return "\n".join(lines)


if __name__ == "__main__":
    print(resnet_prototxt(float(sys.argv[1]) if len(sys.argv) > 1 else 1))
