"""A recipe's `preprocess`, from the settings that a model carries."""

import sys
from collections.abc import Mapping
from typing import Any

Steps = dict[str, Any]
PILLOW_FILTERS = {2: "bilinear", 3: "bicubic"}


def is_processor(value: object) -> bool:
    """One of Hugging Face's image processors."""
    return hasattr(value, "image_mean") and hasattr(value, "to_dict")


def of_timm(config: Mapping[str, Any]) -> Steps:
    channels, height, width = config["input_size"]
    share = config.get("crop_pct") or 0.875
    if height != width or config.get("crop_mode") == "border":
        raise ValueError("the model's own way to crop is none of ours: give preprocess")
    side = int(height / share)
    return {
        "color": "gray" if channels == 1 else "rgb",
        "resize": [side, side] if config.get("crop_mode") == "squash" else side,
        "crop": height,
        "interpolation": config.get("interpolation", "bilinear"),
        "mean": [255 * value for value in config["mean"]],
        "std": [255 * value for value in config["std"]],
    }


def of_processor(processor: Any) -> Steps:
    config = processor.to_dict()
    size = {key: side for key, side in dict(config.get("size") or {}).items() if side}
    steps: Steps = {"color": "bgr" if config.get("do_flip_channel_order") else "rgb"}
    if size.keys() == {"height", "width"}:
        steps["resize"] = [size["height"], size["width"]]
    elif size.keys() == {"shortest_edge"} and config.get("crop_pct"):
        side = size["shortest_edge"]
        # ConvNeXt's processor stretches from this side up.
        is_stretched = side >= 384
        steps["resize"] = [side, side] if is_stretched else int(side / config["crop_pct"])
        steps["crop"] = side
    elif size.keys() == {"shortest_edge"} and config.get("do_center_crop"):
        steps["resize"] = size["shortest_edge"]
    else:
        raise ValueError(f"the image processor's size {size} is none of ours: give preprocess")
    if config.get("do_center_crop"):
        steps["crop"] = dict(config["crop_size"])["height"]
    steps["interpolation"] = PILLOW_FILTERS.get(int(config.get("resample", 2)), "bilinear")
    unit = 1 / config["rescale_factor"] if config.get("do_rescale") else 1
    if not config.get("do_normalize"):
        return steps | {"std": unit}
    return steps | {key: [unit * x for x in config[f"image_{key}"]] for key in ("mean", "std")}


def own_steps(module: Any) -> Steps | None:
    """None for a module that says nothing of its images."""
    if "input_size" in getattr(module, "pretrained_cfg", {}):
        return of_timm(module.pretrained_cfg)
    transformers = sys.modules.get("transformers")
    if not transformers or not isinstance(module, transformers.PreTrainedModel):
        return None
    try:
        return of_processor(transformers.AutoImageProcessor.from_pretrained(module.name_or_path))
    except OSError as error:
        message = f"the image processor of '{module.name_or_path}' was not found: give preprocess"
        raise ValueError(message) from error
