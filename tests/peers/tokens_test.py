"""Transformers with fewer tokens, against NumPy and ONNX Runtime."""

import json
from typing import Any

import numpy as np
import onnx
import onnxruntime
from harness import InFolder
from PIL import Image

WIDTH, HEADS, BLOCKS, PATCH, SIDE = 12, 2, 3, 4, 24
TOKENS = 1 + (SIDE // PATCH) ** 2
DEPTH = WIDTH // HEADS
START = """grid = Conv <strides = [4, 4]> (x, patches) flat = Reshape (grid, channels)
    list = Transpose <perm = [0, 2, 1]> (flat) size = Shape <end = 1> (x)
    each = Concat <axis = 0> (size, one, one) first = Expand (token, each)
    all = Concat <axis = 1> (first, list) x0 = Add (all, positions)"""
SPELLED = """t# = Transpose <perm = [0, 1, 3, 2]> (k#) s# = MatMul (q#, t#) u# = Mul (s#, scale)
    p# = Softmax <axis = -1> (u#) o# = MatMul (p#, v#)"""
FUSED = "o# = Attention (q#, k#, v#)"
HEAD_KINDS = {
    "class": ("c = Gather <axis = 1> (z, zero) y = MatMul (c, classes)", "N, 5"),
    "mean": ("c = ReduceMean <keepdims = 0> (z, one) y = MatMul (c, classes)", "N, 5"),
    "list": ("y = Identity (z)", f"N, {TOKENS}, {WIDTH}"),
    "embedding": ("y = Gather <axis = 1> (z, zero)", f"N, {WIDTH}"),
}


def block(index: int, attention: str) -> str:
    heads = " ".join(
        f"""{x}a# = MatMul (n#, w{x}#) {x}b# = Reshape ({x}a#, apart)
        {x}# = Transpose <perm = [0, 2, 1, 3]> ({x}b#)"""
        for x in "qkv"
    )
    return f"""n# = LayerNormalization (x#, ones) {heads} {attention}
        r# = Transpose <perm = [0, 2, 1, 3]> (o#) j# = Reshape (r#, joined) a# = MatMul (j#, wo#)
        m# = Add (x#, a#) l# = LayerNormalization (m#, ones) f# = MatMul (l#, wf#) g# = Relu (f#)
        h# = MatMul (g#, wh#) x{index + 1} = Add (m#, h#)""".replace("#", str(index))


def normalised(x: Any) -> Any:
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def homes_of(x: Any, importance: Any, count: int, leading: int) -> Any:
    """By token: the place of the kept one that it joins."""
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    cosines = unit @ unit.T
    worth = {}
    for i in range(leading, len(x)):
        above = [cosines[i, j] for j in range(leading, len(x)) if importance[j] > importance[i]]
        worth[i] = importance[i] * (1 - max([0, *above])) ** 2
    kept = sorted(worth, key=lambda i: -worth[i])[: count - leading]
    return np.r_[np.arange(leading), leading + cosines[kept][:, leading:].argmax(0)]


class Tokens(InFolder):
    def save(self, head: str = "class", attention: str = SPELLED) -> None:
        random = np.random.default_rng(1)
        self.weights = {
            f"w{name}{index}": random.normal(size=(WIDTH, WIDTH)) / 4
            for name in "qkvofh"
            for index in range(BLOCKS)
        } | {
            "patches": random.normal(size=(WIDTH, 3, PATCH, PATCH)) / 7,
            "token": random.normal(size=(1, 1, WIDTH)),
            "positions": random.normal(size=(1, TOKENS, WIDTH)),
            "classes": random.normal(size=(WIDTH, 5)),
        }
        blocks = " ".join(block(index, attention) for index in range(BLOCKS))
        ending, output = HEAD_KINDS[head]
        self.save_model(
            f"""(float[N, 3, {SIDE}, {SIDE}] x) => (float[{output}] y) {{ {START} {blocks}
            z = LayerNormalization (x{BLOCKS}, ones) {ending} }}""",
            opset=23 if attention == FUSED else 18,
            **self.weights,
            channels=[0, WIDTH, -1],
            apart=[0, TOKENS, HEADS, DEPTH],
            joined=[0, TOKENS, WIDTH],
            ones=np.ones(WIDTH),
            scale=DEPTH**-0.5,
            zero=0,
            one=[1],
        )
        self.images = random.normal(size=(30, 3, SIDE, SIDE)).astype("f4")
        np.save(self.folder / "images.npy", self.images)

    def expected(self, image: Any, shares: dict[int, float], leading: int) -> Any:
        """The last list, with every token in its first place."""
        w = self.weights
        cells = image.reshape(3, SIDE // PATCH, PATCH, -1, PATCH)
        grid = np.einsum("cypxq,ocpq->yxo", cells, w["patches"]).reshape(-1, WIDTH)
        x = np.r_[w["token"][0], grid] + w["positions"][0]
        places = np.arange(TOKENS)
        for i in range(BLOCKS):
            sizes = np.bincount(places)
            q, k, v = (
                (normalised(x) @ w[f"w{name}{i}"]).reshape(-1, HEADS, DEPTH).swapaxes(0, 1)
                for name in "qkv"
            )
            scores = q @ k.swapaxes(1, 2) / DEPTH**0.5 + np.log(sizes)
            x = x + (softmax(scores) @ v).swapaxes(0, 1).reshape(-1, WIDTH) @ w[f"wo{i}"]
            if i + 1 in shares:
                importance = softmax(scores[:, 0] if leading else scores.mean(1)).mean(0)
                homes = homes_of(x, importance, round(shares[i + 1] * TOKENS), leading)
                groups = [homes == home for home in range(homes.max() + 1)]
                x = np.stack([np.average(x[own], 0, sizes[own]) for own in groups])
                places = homes[places]
            x = x + np.maximum(normalised(x) @ w[f"wf{i}"], 0) @ w[f"wh{i}"]
        return normalised(x)[places]

    def compress(self, keys: str, out: str = "out") -> Any:
        (self.folder / "r.yaml").write_text(f"{{{keys}, timing: false}}")
        self.prune(
            f"--recipe r.yaml --model net.onnx --data images.npy --test-data images.npy --out {out}"
        )
        onnx.checker.check_model(self.folder / out / "pruned.onnx", full_check=True)
        return json.loads((self.folder / out / "report.json").read_text())

    def answer(self, model: str, images: Any) -> Any:
        return onnxruntime.InferenceSession(self.folder / model).run(["y"], {"x": images})[0]

    def test_merging_gives_what_numpy_does(self) -> None:
        shares = {1: 0.7, 2: 0.3}
        for attention in SPELLED, FUSED:
            for head in "class", "mean", "list":
                with self.subTest(head=head, fused=attention == FUSED):
                    self.save(head, attention)
                    self.compress(f"tokens: {shares}")
                    images = self.images[:5]
                    lists = np.stack([self.expected(x, shares, head == "class") for x in images])
                    pooled = lists[:, 0] if head == "class" else lists.mean(1)
                    wanted = lists if head == "list" else pooled @ self.weights["classes"]
                    for batch in 1, 5:
                        given = self.answer("out/pruned.onnx", images[:batch])
                        np.testing.assert_allclose(given, wanted[:batch], atol=2e-4)
                    kinds = [
                        n.op_type for n in onnx.load(self.folder / "out/pruned.onnx").graph.node
                    ]
                    self.assertEqual(kinds.count("Attention"), BLOCKS * (attention == FUSED))

    def test_the_trim_is_exact(self) -> None:
        for attention in SPELLED, FUSED:
            self.save("class", attention)
            report = self.compress("methods: [tokens]")
            np.testing.assert_allclose(
                self.answer("out/pruned.onnx", self.images),
                self.answer("net.onnx", self.images),
                atol=1e-5,
            )
            macs = report["compressed"]["covered_macs"] / report["original"]["covered_macs"]
            self.assertLess(macs, 0.8)

    def test_a_plan_meets_its_target_and_gives_the_same_model_again(self) -> None:
        self.save()
        report = self.compress("methods: [tokens], target: {macs: 1.8}")
        gain = report["original"]["repeated_macs"] / report["compressed"]["repeated_macs"]
        self.assertGreaterEqual(gain, 1.8)
        self.assertLess(gain, 2.3)
        self.assertRegex((self.folder / "out/plan.yaml").read_text(), r"tokens: \{\d: 0\.")
        self.prune("--recipe out/plan.yaml --out again")
        np.testing.assert_array_equal(
            self.answer("again/pruned.onnx", self.images),
            self.answer("out/pruned.onnx", self.images),
        )

    def test_a_thinner_one_with_fewer_tokens_is_finetuned(self) -> None:
        for attention in SPELLED, FUSED:
            self.save("class", attention)
            report = self.compress(
                "layers: {'*': {channel: 4}}, tokens: {2: 0.9}, outputs: scores,"
                " finetune: {epochs: 8, batch: 4, augment: false}"
            )
            self.assertLess(report["compressed"]["kl"], report["before_finetuning"]["kl"])

    def test_blank_images_are_safe_though_their_tokens_tie(self) -> None:
        self.save()
        model = onnx.load(self.folder / "net.onnx")
        positions = next(t for t in model.graph.initializer if t.name == "positions")
        positions.raw_data = bytes(len(positions.raw_data))
        onnx.save(model, self.folder / "net.onnx")
        self.compress("tokens: {1: 0.5}")
        blank = np.ones_like(self.images[:1])
        np.testing.assert_allclose(
            self.answer("out/pruned.onnx", blank), self.answer("net.onnx", blank), atol=1e-4
        )

    def test_a_coarser_grid_has_the_positions_that_pillow_resamples(self) -> None:
        self.save()
        self.compress("resolution: 16, input: shrink")
        model = onnx.load(self.folder / "out/pruned.onnx")
        (given,) = (
            onnx.numpy_helper.to_array(t)
            for t in model.graph.initializer
            if np.prod(t.dims) == 17 * WIDTH
        )
        first, *rest = self.weights["positions"][0].astype("f4")
        grids = np.transpose(rest).reshape(WIDTH, 6, 6)
        small = [np.ravel(Image.fromarray(g).resize((4, 4), Image.BICUBIC)) for g in grids]
        np.testing.assert_allclose(given.reshape(WIDTH, 17), np.c_[first, small], atol=1e-5)

    def test_an_embedding_is_judged_by_its_neighbours(self) -> None:
        self.save("embedding")
        (output,) = self.compress("tokens: {1: 0.2}")["compressed"]["outputs"]
        nearest = []
        for model in "net.onnx", "out/pruned.onnx":
            vectors = self.answer(model, self.images)
            unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            nearest.append([set(row[1:6]) for row in np.argsort(-unit @ unit.T)])
        kept = np.mean([len(a & b) / 5 for a, b in zip(*nearest, strict=True)])
        self.assertEqual(output["kind"], "embeddings")
        self.assertLess(kept, 1)
        self.assertAlmostEqual(output["neighbour_agreement"], 100 * kept, 4)

    def test_what_cannot_be_cut_is_refused_with_the_cause(self) -> None:
        self.save("list")
        for keys, cause in {
            "tokens: {4: 0.5}": "there is no block 4",
            "tokens: {1: 0.5, 2: 0.6}": "the share of block 2",
            "tokens: {first: 0.5}": "each block's number",
            "resolution: 16": "it is a list of tokens",
        }.items():
            (self.folder / "r.yaml").write_text(keys)
            self.assertIn(cause, self.refusal("--recipe r.yaml --model net.onnx --data images.npy"))
