"""Each kind of output is recognised, and judged as numpy judges ONNX Runtime's answers."""

import json

import numpy as np
import onnxruntime
from harness import InFolder

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(120, 3, 6, 6)).astype("f4")
VECTOR = "f = Flatten (x) v = Gemm (f, w, b)"


class Kinds(InFolder):
    def judged(self, body, shape, weight, bias, noise, flags=""):
        """The output's figures, and the answers of the original and of a noisy copy."""
        np.save(self.folder / "d.npy", IMAGES)
        answers = []
        for name, share in ("original.onnx", 0), ("noisy.onnx", noise):
            noisy = weight + share * weight.std() * RANDOM.normal(size=weight.shape)
            graph = f"(float[N, 3, 6, 6] x) => (float[N, {shape}] y) {{ {body} }}"
            self.save_model(graph, w=noisy, b=bias)
            file = (self.folder / "net.onnx").replace(self.folder / name)
            answers += onnxruntime.InferenceSession(file).run(None, {"x": IMAGES})
        self.prune(
            f"test --model noisy.onnx --baseline original.onnx --data d.npy --json t.json {flags}"
        )
        return json.loads((self.folder / "t.json").read_text())["outputs"][0], *answers

    def test_tags(self):
        weight, bias = RANDOM.normal(size=(108, 6)), np.full(6, -6.0)
        figures, wanted, given = self.judged(VECTOR + " y = Sigmoid (v)", 6, weight, bias, 0.5)
        both, either = (wanted > 0.5) & (given > 0.5), (wanted > 0.5) | (given > 0.5)
        self.assertEqual(figures["kind"], "tags")
        self.assertAlmostEqual(figures["tag_agreement"], 100 * both.sum() / either.sum(), 3)
        self.assertTrue(figures["damage"])

    def test_embeddings(self):
        body = VECTOR + " n = ReduceL2 <axes = [1]> (v) y = Div (v, n)"
        weight = RANDOM.normal(size=(108, 16))
        for noise in 0.1, 1:
            figures, wanted, given = self.judged(body, 16, weight, np.zeros(16), noise)
            self.assertEqual(figures["kind"], "embeddings")
            self.assertAlmostEqual(figures["cosine"], (wanted * given).sum(1).mean(), 4)
            self.assertEqual(bool(figures["damage"]), noise == 1)

    def test_a_regression_is_not_hidden_by_its_means(self):
        weight, bias = RANDOM.normal(size=(108, 4)), np.array([60.0, 70, 160, 300])
        figures, wanted, given = self.judged(VECTOR + " y = Identity (v)", 4, weight, bias, 0.7)
        explained = 1 - (((wanted - given) ** 2).mean(0) / wanted.var(0)).mean()
        self.assertEqual(figures["kind"], "values")
        self.assertAlmostEqual(figures["variance_explained"], 100 * explained, 2)
        self.assertTrue(figures["damage"])

    def test_scores_without_a_softmax(self):
        weight = RANDOM.normal(size=(108, 5)) / 3
        body = VECTOR + " y = Identity (v)"
        figures, wanted, given = self.judged(body, 5, weight, np.zeros(5), 0.3)
        self.assertEqual(figures["kind"], "scores")
        agreement = 100 * (wanted.argmax(1) == given.argmax(1)).mean()
        self.assertAlmostEqual(figures["agreement"], agreement, 3)

    def test_masks_as_logits(self):
        weight, bias = 4 * RANDOM.normal(size=(2, 3, 1, 1)), np.array([0.0, -4])
        figures, wanted, given = self.judged("y = Conv (x, w, b)", "2, 6, 6", weight, bias, 0.5)
        a, b = wanted.argmax(1), given.argmax(1)
        overlaps = [((a == k) & (b == k)).sum() / ((a == k) | (b == k)).sum() for k in (0, 1)]
        self.assertEqual(figures["kind"], "masks")
        self.assertAlmostEqual(figures["mask_iou"], 100 * np.mean(overlaps), 3)

    def test_keypoints(self):
        weight, bias = RANDOM.normal(size=(108, 6)) / 4, np.array([10.0, 10, 50, 20, 30, 60])
        body = VECTOR + " y = Identity (v)"
        figures, wanted, given = self.judged(body, 6, weight, bias, 1, "--outputs keypoints")
        wanted, given = wanted.reshape(-1, 3, 2), given.reshape(-1, 3, 2)
        side = np.ptp(wanted, axis=1).max(1, keepdims=True)
        similarity = np.exp(-((wanted - given) ** 2).sum(2) / (2 * (0.1 * side) ** 2))
        self.assertAlmostEqual(figures["keypoint_similarity"], 100 * similarity.mean(), 2)
