"""Models of a lower resolution or depth, as ONNX's checker and ONNX Runtime see them."""

import json
from typing import Any

import numpy as np
import onnx
import onnxruntime
from harness import InFolder
from PIL import Image

RANDOM = np.random.default_rng(0)
TRUNK = """a = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (x, w1) r = Relu (a)
    b = Conv <pads = [1, 1, 1, 1]> (r, w2) s = Add (b, r) t = Relu (s) h = Conv (t, w3)"""
CLASSES = "p = AveragePool <kernel_shape = [8, 8]> (h) y = Flatten (p)"
MASKS = """whole = Shape (x) own = Shape (h) front = Slice (own, zero, two)
    back = Slice (whole, two, four) sizes = Concat <axis = 0> (front, back)
    u = Resize <mode = "linear"> (h, , , sizes) y = Softmax <axis = 1> (u)"""


class Outlines(InFolder):
    def save(self, head: str, output: str) -> None:
        self.save_model(
            f"(float[N, 3, 16, 16] x) => (float[{output}] y) {{ {TRUNK} {head} }}",
            w1=RANDOM.normal(size=(6, 3, 3, 3)) / 4,
            w2=RANDOM.normal(size=(6, 6, 3, 3)) / 20,
            w3=RANDOM.normal(size=(4, 6, 1, 1)),
            zero=[0],
            two=[2],
            four=[4],
        )
        self.images = RANDOM.normal(size=(40, 3, 16, 16)).astype("f4")
        np.save(self.folder / "images.npy", self.images)

    def compress(self, keys: str, data: str = "images.npy --test-data images.npy") -> Any:
        (self.folder / "r.yaml").write_text(f"{{{keys}, timing: false}}")
        self.prune(f"--recipe r.yaml --model net.onnx --data {data} --set outputs=values")
        onnx.checker.check_model(self.folder / "out/pruned.onnx", full_check=True)
        return json.loads((self.folder / "out/report.json").read_text())

    def answer(self, model: str, images: Any) -> Any:
        return onnxruntime.InferenceSession(self.folder / model).run(["y"], {"x": images})[0]

    def test_a_kept_input_gives_the_reported_error(self) -> None:
        for head, output in (CLASSES, "N, 4"), (MASKS, "N, 4, 16, 16"):
            zooms = ["resolution: [9, 11], zoom: 1.25"] if head == CLASSES else []
            for keys in "resolution: 12", "resolution: [9, 11], remove: s", *zooms:
                with self.subTest(output=output, keys=keys):
                    self.save(head, output)
                    report = self.compress(keys)
                    before, after = (
                        onnx.load(self.folder / name).graph
                        for name in ("net.onnx", "out/pruned.onnx")
                    )
                    self.assertEqual((before.input, before.output), (after.input, after.output))
                    self.assertEqual(after.node[0].op_type, "Resize")
                    wanted = self.answer("net.onnx", self.images)
                    missed = self.answer("out/pruned.onnx", self.images) - wanted
                    error = (missed**2).sum() / (wanted**2).sum()
                    self.assertAlmostEqual(report["compressed"]["output_error"], error, 4)

    def test_a_zoom_ignores_the_edges_and_replays(self) -> None:
        self.save(CLASSES, "N, 4")
        self.compress("resolution: 8, zoom: 2")
        framed = np.pad(self.images[:, :, 4:-4, 4:-4], [(0, 0), (0, 0), (4, 4), (4, 4)])
        np.testing.assert_array_equal(
            self.answer("out/pruned.onnx", framed), self.answer("out/pruned.onnx", self.images)
        )
        self.prune("--recipe out/plan.yaml --out again")
        first, second = (self.folder / name / "pruned.onnx" for name in ("out", "again"))
        self.assertEqual(first.read_bytes(), second.read_bytes())

    def test_a_shrunken_input_is_declared(self) -> None:
        self.save(MASKS, "N, 4, 16, 16")
        self.assertEqual(self.compress("resolution: 10, input: shrink")["input_shape"], [3, 10, 10])
        small = self.images[:3, :, :10, :10].copy()
        self.assertEqual(self.answer("out/pruned.onnx", small).shape, (3, 4, 10, 10))
        np.save(self.folder / "small.npy", small)
        notes = self.prune("test --model out/pruned.onnx --baseline net.onnx --data small.npy")
        self.assertIn("is not counted", notes)

    def test_photographs_are_augmented_and_arrays_are_not(self) -> None:
        self.save(CLASSES, "N, 4")
        (self.folder / "photos").mkdir()
        pixels = RANDOM.integers(256, size=(8, 16, 16, 3), dtype="u1")
        for number, image in enumerate(pixels):
            Image.fromarray(image).save(self.folder / f"photos/{number}.png")
        np.save(self.folder / "pixels.npy", pixels.transpose(0, 3, 1, 2).copy())
        for data, same_as in ("photos", "true"), ("pixels.npy", "false"):
            models = {}
            for augment in "auto", "true", "false":
                keys = f"layers: {{b: {{channel: 3}}}}, calibration: {{augment: {augment}}}"
                self.compress(keys, data)
                models[augment] = (self.folder / "out/pruned.onnx").read_bytes()
            self.assertEqual(models["auto"], models[same_as])
            self.assertNotEqual(models["true"], models["false"])
