"""What a model is fed, and which labels it is held to, when the user says little."""

import json

import numpy as np
from harness import InFolder
from PIL import Image

PIXELS = np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype="u1")
SAME = "(float[1, 3, 12, 12] x) => (float[1, 3, 12, 12] y) { y = Conv (x, w) }"
IDENTITY = np.eye(3).reshape(3, 3, 1, 1)


class Defaults(InFolder):
    def picture(self, name, pixels):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(self.folder / name)

    def fed(self, steps, data="images"):
        self.save_model(SAME, w=IDENTITY)
        (self.folder / "p.yaml").write_text(steps)
        self.prune(f"test --model net.onnx --data {data} --preprocess p.yaml --save-outputs y.npy")
        return np.load(self.folder / "y.npy")[0].transpose(1, 2, 0)

    def figures(self, flags):
        self.prune(f"test --model net.onnx --json t.json {flags}")
        return json.loads((self.folder / "t.json").read_text())

    def test_torchvisions_steps_give_torchvisions_numbers(self):
        self.picture("images/0.png", PIXELS)
        mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
        for name in "bilinear", "bicubic":
            small = Image.fromarray(PIXELS).resize((12, 12), Image.Resampling[name.upper()])
            fed = self.fed(f"{{resize: 12, interpolation: {name}, mean: {mean}, std: {std}}}")
            np.testing.assert_allclose(fed, (np.asarray(small) / 255 - mean) / std, atol=0.018)

    def test_a_plan_of_version_one_keeps_its_reading(self):
        self.picture("images/0.png", PIXELS)
        fed = self.fed("{format_version: 1, preprocess: {crop: 12, std: 0.5}}")
        np.testing.assert_array_equal(fed, 2.0 * PIXELS[4:16, 4:16, ::-1])

    def test_a_mean_for_bytes_is_refused_for_fractions(self):
        np.save(self.folder / "d.npy", PIXELS[None, :12, :12] / 255)
        np.testing.assert_allclose(self.fed("std: 0.5", "d.npy"), PIXELS[:12, :12] / 127.5, 1e-6)
        (self.folder / "p.yaml").write_text("mean: 128")
        message = self.refusal("test --model net.onnx --data d.npy --preprocess p.yaml")
        self.assertIn("the images reach only 1", message)

    def test_another_model_keeps_the_recipes_steps_but_not_the_examples(self):
        self.save_model(SAME, w=IDENTITY)
        for number in range(4):
            self.picture(f"images/{number}.png", PIXELS[number:, number:][:12, :12])
        (self.folder / "r.yaml").write_text(
            "{model: gone.onnx, preprocess: {std: 7}, outputs: values}"
        )
        for recipe, is_kept in ("r.yaml", True), ("demo.yaml --set target=", False):
            self.prune(f"--recipe {recipe} --model net.onnx --data images --set timing=false")
            plan = (self.folder / "out/plan.yaml").read_text()
            self.assertEqual(["preprocess" in plan, "outputs: values" in plan], [is_kept] * 2)

    def test_folders_of_classes(self):
        levels = 20.0 * np.arange(12)
        self.save_model(
            "(float[1, 3, 1, 1] x) => (float[1, 12] y) { f = Flatten (x) y = Gemm (f, w, b) }",
            w=np.tile(levels / 150, (3, 1)),
            b=-(levels**2) / 100,
        )
        for label in 0, 2, 10, 11:
            for folder in f"numbered/{label}", f"named/{'abcdefghijkl'[label]}":
                self.picture(f"{folder}/0.png", np.full((1, 1, 3), 20 * label, "u1"))
        self.assertEqual(self.figures("--data numbered")["top1"], 100)
        self.assertIsNone(self.figures("--data named")["top1"])

    def test_white_is_the_object_only_if_no_mask_has_another(self):
        graph = "(float[1, 3, 4, 4] x) => (float[1, 1, 4, 4] y) { y = Conv (x, w, b) }"
        self.save_model(graph, w=np.ones((1, 3, 1, 1)), b=[-300.0])
        for number in range(2):
            mask = np.eye(4, dtype="u1") * number
            self.picture(f"images/{number}.png", np.dstack([255 * mask] * 3))
            self.picture(f"white/{number}.png", 255 * mask)
            self.picture(f"wide/{number}_mask.png", mask.astype("u2"))
            mask[0, 3] = 255
            self.picture(f"void/{number}.png", mask)
        for labels in "white", "wide", "void":
            self.assertEqual(self.figures(f"--data images --labels {labels}")["mean_iou"], 100)
