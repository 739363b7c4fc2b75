"""Corners of ONNX's specification, against ONNX Runtime."""

import json
from typing import Any

import numpy as np
import onnxruntime
from harness import InFolder

RANDOM = np.random.default_rng(1)
# Each gives `k`, a factor for each of four channels.
CONSTANTS = {
    "cast to bool": "b = Cast <to = 9> (f) k = Cast <to = 1> (b)",
    "cast to integer": "b = Cast <to = 6> (f) k = Cast <to = 1> (b)",
    "fmod": "k = Mod <fmod = 1> (f, two)",
    "max of one": "k = Max (f)",
    "equal": "e = Equal (f, two) b = Where (e, f, two) k = Div (b, two)",
    "reversed from far": "k0 = Slice (f, far, farther, zero, back) k = Mul (k0, f)",
}
SMALL: dict[str, Any] = {"two": 2.0, "far": [-9], "farther": [-99], "zero": [0], "back": [-1]}


class Specification(InFolder):
    def save(self, middle: str, size: str = "8, 8", rank: int = 4, **constants: Any) -> None:
        """`middle` makes y of h, which has 4 channels. Half of the layer before is redundant."""
        first = np.repeat(RANDOM.normal(size=(4, 3, 1, 1)), 2, axis=0)
        self.save_model(
            f"(float[N, 3, {size}] x) => (float[{', '.join('?' * rank)}] y) "
            f"{{ a = Conv (x, w1) r = Relu (a) h = Conv (r, w2) {middle} }}",
            w1=first,
            w2=RANDOM.normal(size=(4, 8, 1, 1)),
            **constants,
        )
        np.save(self.folder / "images.npy", RANDOM.normal(size=(40, 3, 8, 8)).astype("f4"))

    def answer(self, model: str, images: Any) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.folder / model, options).run(None, {"x": images})[
            0
        ]

    def assert_runs_alike(self) -> None:
        self.prune("test --model net.onnx --data images.npy --save-outputs own.npy")
        wanted = self.answer("net.onnx", np.load(self.folder / "images.npy"))
        np.testing.assert_allclose(np.load(self.folder / "own.npy"), wanted, atol=1e-4)

    def assert_compresses_alike(self, size: int = 8) -> str:
        recipe = "{layers: {a: {keep: 4}}, refit: all, outputs: values, timing: false}"
        (self.folder / "r.yaml").write_text(recipe)
        notes = self.prune("--recipe r.yaml --model net.onnx --data images.npy")
        images = RANDOM.normal(size=(4, 3, size, size)).astype("f4")
        wanted = self.answer("net.onnx", images)
        margin = 0.02 * np.abs(wanted[np.isfinite(wanted)]).max()
        np.testing.assert_allclose(self.answer("out/pruned.onnx", images), wanted, atol=margin)
        return notes

    def test_folds_constants_as_specified(self) -> None:
        factors = np.reshape([-2.5, 0, 0.5, 2], (4, 1, 1))
        for name, steps in CONSTANTS.items():
            with self.subTest(name):
                self.save(f"{steps} y = Mul (h, k)", f=factors, **SMALL)
                self.assert_runs_alike()

    def test_valid_pooling_rounds_up_when_asked(self) -> None:
        self.save(
            'y = MaxPool <auto_pad = "VALID", ceil_mode = 1, '
            "kernel_shape = [3, 3], strides = [2, 2]> (h)"
        )
        self.assert_runs_alike()

    def test_keeps_and_names_what_it_cannot_follow(self) -> None:
        mask = np.reshape([0, -np.inf, 0, 0], (4, 1, 1))
        self.save("y = Add (h, mask)", mask=mask)
        self.assertIn("'y'", self.assert_compresses_alike())
        self.save(
            'y = Conv <auto_pad = "SAME_UPPER", strides = [4, 4]> (h, w)', w=np.ones((2, 4, 1, 1))
        )
        self.assertIn("runtimes disagree", self.assert_compresses_alike())
        self.save("y = Dropout (h, ratio, on)", ratio=0.5, on=True)
        self.assertIn("training mode", self.prune("info --model net.onnx"))
        self.save(
            "p = GlobalMaxPool (h) v = Flatten (p) y = Gemm (v, w, by_row)",
            rank=2,
            w=np.eye(4),
            by_row=np.arange(4.0).reshape(4, 1),
        )
        self.assertIn("bias", self.assert_compresses_alike())

    def test_freezes_no_symbolic_size(self) -> None:
        steps = (
            "s = Shape (h) n = Gather (s, axis) c = Cast <to = 1> (n) k = Div (f, c) y = Mul (h, k)"
        )
        for axis in (0, 2, 3):
            with self.subTest(axis=axis):
                self.save(steps, "H, W", axis=axis, f=np.ones((4, 1, 1)))
                self.assert_compresses_alike(size=12)
        self.save(
            "v = Reshape (h, rows) y = MatMul (v, w)", "H, W", 2, rows=[-1, 256], w=np.eye(256, 3)
        )
        self.assertNotIn("cannot be run", self.assert_compresses_alike(size=16))

    def test_counts_the_whole_only_when_it_can(self) -> None:
        random = "s = RandomNormalLike (h) y = Conv (s, w)"
        for last, total in [("y = Atan (h)", 64 * (24 + 32)), (random, None)]:
            self.save(last, w=np.ones((2, 4, 1, 1)))
            self.prune("info --model net.onnx --json info.json")
            info = json.loads((self.folder / "info.json").read_text())
            self.assertEqual((info["covered_macs"], info["total_macs"]), (64 * (24 + 32), total))
            self.assertEqual(info["file_bytes"], (self.folder / "net.onnx").stat().st_size)

    def test_an_unused_part_is_no_output_in_caffe(self) -> None:
        self.save("unused, y = Split <axis = 1> (h)")
        self.prune("convert --model net.onnx --out net.prototxt")
        self.prune("convert --model net.prototxt --out back.onnx")
        session = onnxruntime.InferenceSession(self.folder / "back.onnx")
        self.assertEqual([output.name for output in session.get_outputs()], ["y"])
