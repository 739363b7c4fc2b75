#!/usr/bin/env python3
"""Write tests/data/images: one picture as people save them, each with what Pillow shows of it."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).resolve().parent.parent / "tests/data/images"
ORIENTATION = 0x112


def save(name: str, image: Any, **settings: object) -> None:
    image.save(FOLDER / name, **settings)
    shown = ImageOps.exif_transpose(Image.open(FOLDER / name))
    if shown.mode == "I;16":
        shown = Image.fromarray(np.round(np.asarray(shown) / 257).astype(np.uint8))
    np.save(FOLDER / f"{name}.npy", np.asarray(shown.convert("RGB")).transpose(2, 0, 1).copy())


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    pixels = np.random.default_rng(1).integers(0, 256, (5, 7, 3), np.uint8)
    picture = Image.fromarray(pixels)
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        save(f"{mode}.bmp", picture.convert(mode))
    for mode in ("1", "LA", "P", "RGBA"):
        save(f"{mode}.png", picture.convert(mode))
    save("16-bit.png", Image.fromarray(pixels[..., 0].astype(np.uint16) * 257))
    save("png-named.jpg", picture, format="PNG")
    save("CMYK.JPG", picture.convert("CMYK"))
    save("progressive.jpeg", picture, progressive=True, subsampling=0)
    exif = Image.Exif()
    for orientation in range(2, 9):
        exif[ORIENTATION] = orientation
        save(f"turned-{orientation}.png", picture, exif=exif)
    save("turned.jpg", picture, exif=exif, subsampling=0)


if __name__ == "__main__":
    main()
