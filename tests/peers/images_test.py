"""Decoding and resizing, against Pillow."""

from typing import Any

import numpy as np
from harness import InFolder
from PIL import Image, ImageOps


def noise(width: int, height: int, channels: int = 3) -> Any:
    return Image.fromarray(
        np.random.default_rng(2).integers(0, 256, (height, width, channels), "u1")
    )


class Pixels(InFolder):
    def assert_fed(self, file: str, steps: str, wanted: Any) -> None:
        shape = f"float[N, 3, {wanted.height}, {wanted.width}]"
        self.save_model(f"({shape} x) => ({shape} y) {{ y = Relu (x) }}")
        (self.folder / "steps.yaml").write_text(f"{{color: rgb, {steps}}}")
        self.prune(
            f"test --model net.onnx --data {file} --preprocess steps.yaml --save-outputs fed.npy"
        )
        fed = np.load(self.folder / "fed.npy")[0].transpose(1, 2, 0)
        np.testing.assert_allclose(fed, np.asarray(wanted.convert("RGB")), atol=1)

    def test_reads_webp_and_tiff_whatever_they_are_called(self) -> None:
        turned = Image.Exif()
        turned[0x112] = 6
        cases: list[tuple[str, Any, dict[str, Any]]] = [
            ("WEBP", noise(9, 6), {}),
            ("WEBP", noise(9, 6, 4), {"lossless": True, "exif": turned}),
            ("TIFF", noise(9, 6), {"compression": "tiff_lzw"}),
            ("TIFF", noise(9, 6, 4), {}),
            ("TIFF", noise(9, 6).convert("L"), {}),
            ("TIFF", noise(9, 6).convert("P"), {}),
            ("TIFF", noise(9, 6), {"exif": turned}),
        ]
        (self.folder / "photos").mkdir()
        for kind, image, options in cases:
            with self.subTest(kind=kind, mode=image.mode, options=list(options)):
                image.save(self.folder / "photos/nameless", kind, **options)
                with Image.open(self.folder / "photos/nameless") as saved:
                    self.assert_fed("photos", "", ImageOps.exif_transpose(saved))

    def test_resizes_and_crops_as_torchvision_does(self) -> None:
        # It truncates the longer side, and rounds an offset of a half to the even pixel.
        for width, longer, left in [(72, 28, 4), (79, 31, 6), (89, 35, 8), (73, 29, 4)]:
            with self.subTest(width=width):
                noise(width, 60).save(self.folder / "a.png")
                resized = noise(width, 60).resize((longer, 24), Image.Resampling.BILINEAR)
                self.assert_fed(
                    "a.png", "resize: 24, crop: 20", resized.crop((left, 2, left + 20, 22))
                )
        self.assert_fed(
            "a.png", "resize: [9, 14]", noise(73, 60).resize((14, 9), Image.Resampling.BILINEAR)
        )

    def test_reads_half_precision_arrays(self) -> None:
        np.save(self.folder / "half.npy", np.asarray(noise(7, 6))[None].astype("f2"))
        self.assert_fed("half.npy", "", noise(7, 6))
