"""Whole graphs are run, narrowed and written as ONNX Runtime runs them."""

import json

import numpy as np
import onnx
import onnxruntime
from blocks import BLOCKS, SIZE, Net, shared_head, split_block, unknown_operator
from harness import InFolder

RANDOM = np.random.default_rng(2)


def images(count, size=SIZE, channels=3):
    return RANDOM.normal(size=(count, channels, size, size)).astype("f4")


def error(wanted, got):
    """Of the worst output."""
    return max(np.sum((a - b) ** 2) / np.sum(a**2) for a, b in zip(wanted, got, strict=True))


class Graphs(InFolder):
    def save(self, net, outputs):
        self.net = net
        model = net.model(*outputs)
        onnx.save(model, self.folder / "net.onnx")
        for declared, array in zip(
            model.graph.output, self.answers("net.onnx", **self.feed(4)), strict=True
        ):
            declared.type.tensor_type.shape.dim.extend(
                [onnx.TensorShapeProto.Dimension()] * array.ndim
            )
        onnx.save(model, self.folder / "net.onnx")

    def feed(self, count):
        return {name: images(count, channels=dims[1]) for name, dims in self.net.inputs.items()}

    def answers(self, model, **feed):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(self.folder / model, options)
        step = 4 if isinstance(self.net.batch, str) else self.net.batch
        parts = [
            session.run(
                None, {name: x[at : at + step].astype(self.net.dtype) for name, x in feed.items()}
            )
            for at in range(0, len(feed["x"]), step)
        ]
        return [np.concatenate(one).astype("f8") for one in zip(*parts, strict=True)]

    def stored(self, stem, feed):
        for name, array in feed.items():
            np.save(self.folder / f"{stem}-{name}.npy", array)
        return {name: f"{stem}-{name}.npy" for name in feed} if len(feed) > 1 else f"{stem}-x.npy"

    def assert_runs_alike(self, model="net.onnx"):
        feed = self.feed(4)
        data = json.dumps(self.stored("own", feed), separators=(",", ":")).strip('"')
        notes = self.prune(f"test --model {model} --data {data} --save-outputs own.npy")
        self.assertNotIn("cannot be run", notes)
        wanted, own = self.answers(model, **feed)[0], np.load(self.folder / "own.npy")
        self.assertEqual(own.size, wanted.size)
        margin = (1e-2 if self.net.dtype == "f2" else 1e-5) * np.abs(wanted).max()
        np.testing.assert_allclose(own.reshape(wanted.shape), wanted, atol=margin)

    def assert_compresses_as_reported(self, **settings):
        """Returns the error, which the report and a run of our own agree on."""
        feed = self.feed(8)
        recipe = {"model": "net.onnx", "outputs": "values", "timing": False, "refit": "all"}
        recipe |= {
            "data": self.stored("fit", self.feed(40)),
            "test_data": self.stored("test", feed),
        }
        (self.folder / "r.yaml").write_text(json.dumps(recipe | settings))
        self.assertNotIn("failed the check", self.prune("--recipe r.yaml --threads 1"))
        before, after = (onnx.load(self.folder / name) for name in ("net.onnx", "out/pruned.onnx"))
        onnx.checker.check_model(after, full_check=True)
        self.assertEqual(
            (after.graph.input, after.graph.output), (before.graph.input, before.graph.output)
        )
        report = json.loads((self.folder / "out/report.json").read_text())
        self.assertLess(report["compressed"]["total_macs"], report["original"]["total_macs"])
        found = error(self.answers("net.onnx", **feed), self.answers("out/pruned.onnx", **feed))
        self.assertAlmostEqual(
            found, report["compressed"]["output_error"], delta=0.01 * found + 1e-5
        )
        return found

    def test_blocks_of_every_kind(self):
        forms = [{}, {"batch": 2}, {"batch": "N"}, {"batch": "N", "size": "S"}, {"dtype": "f2"}]
        for block in BLOCKS:
            for form in forms:
                with self.subTest(block.__name__, **form):
                    net = Net(**form)
                    outputs, rules = block(net)
                    self.save(net, outputs)
                    self.assert_runs_alike()
                    found = self.assert_compresses_as_reported(layers=rules)
                    self.assertLess(found, 0.5)
                    self.assert_runs_alike("out/pruned.onnx")
                    if "size" in form:
                        x = images(4, SIZE + 4)
                        larger = [
                            self.answers(name, x=x) for name in ("net.onnx", "out/pruned.onnx")
                        ]
                        self.assertLess(error(*larger), 2 * found + 0.05)

    def test_a_plan_meets_its_target_and_gives_the_same_model_again(self):
        for block in BLOCKS:
            with self.subTest(block.__name__):
                net = Net("N")
                self.save(net, block(net)[0])
                self.assert_compresses_as_reported(target={"macs": 1.4}, round_to=2)
                self.prune("--recipe out/plan.yaml --out again --threads 1")
                first, again = (
                    json.loads((self.folder / name / "report.json").read_text())
                    for name in ("out", "again")
                )
                macs = first["compressed"]["repeated_macs"]
                self.assertGreaterEqual(first["original"]["repeated_macs"] / macs, 1.4)
                self.assertEqual(again["compressed"]["repeated_macs"], macs)

    def test_every_block_can_be_timed_in_onnx_runtime_at_another_batch(self):
        for block in BLOCKS:
            with self.subTest(block.__name__):
                net = Net("N" if block is unknown_operator else 1)
                self.save(net, block(net)[0])
                self.prune("time --model net.onnx --runtime onnxruntime --batch 2 --iterations 1")

    def test_a_shared_head_is_written_once(self):
        net = Net()
        outputs, rules = shared_head(net)
        self.save(net, outputs)
        self.assert_compresses_as_reported(layers=rules)
        weights = [one.dims for one in onnx.load(self.folder / "out/pruned.onnx").graph.initializer]
        self.assertCountEqual(
            [dims[:2] for dims in weights if len(dims) == 4], [[12, 3], [10, 12], [6, 10]]
        )

    def test_one_width_is_shared_out_among_a_layers_parts(self):
        net = Net()
        self.save(net, split_block(net)[0])
        self.assert_compresses_as_reported(layers={"a": {"keep": 20}})
        self.assertIn('"a": {keep: [10, 10]}', (self.folder / "out/plan.yaml").read_text())

    def test_early_opsets(self):
        for opset in range(7, 12):
            with self.subTest(opset=opset):
                net = Net(opset=opset)
                x = net.conv("x", 3, 16, "a")
                x = (
                    net.op("Clip", x, min=0.0, max=1.5)
                    if opset < 11
                    else net.op("Clip", x, 0.0, 1.5)
                )
                x = net.op(
                    "Concat",
                    *reversed(net.op("Split", x, split=[6, 10], axis=1, outputs=2)),
                    axis=1,
                )
                scales = np.array([1, 1, 2, 2], "f4")
                if opset < 9:
                    x = net.op("Upsample", x, scales=scales, mode="linear")
                elif opset < 11:
                    x = net.op("Upsample" if opset == 9 else "Resize", x, scales)
                pooled = net.op("Flatten", net.op("GlobalMaxPool", net.head(x, 16)))
                self.save(net, [net.op("MatMul", pooled, net.normal(4, 3))])
                self.assert_runs_alike()
                self.assert_compresses_as_reported(layers={"a": {"keep": [4, 6]}, "y": {"keep": 3}})

    def test_each_input_has_its_own_data(self):
        net = Net("N")
        net.inputs["mask"] = ["N", 1, SIZE, SIZE]
        self.save(net, [net.head(net.op("Concat", net.stem(), "mask", axis=1), 17)])
        self.assert_runs_alike()
        self.assert_compresses_as_reported(target={"macs": 1.3}, round_to=2, finetune={"epochs": 1})
        self.prune("--recipe out/plan.yaml --out again")
        self.assertIn("{x: PATH, mask: PATH}", self.prune("test --model net.onnx --data fit-x.npy"))
        for data, cause in [
            ('{"x":"fit-x.npy"}', "mask: PATH"),
            ('{"x":"fit-x.npy","mask":"test-mask.npy"}', "cannot be paired"),
        ]:
            self.assertIn(cause, self.refusal(f"test --model net.onnx --data {data}"))

    def test_info_says_what_is_held_and_what_that_costs(self):
        net = Net()
        self.save(net, unknown_operator(net)[0])
        self.assertIn("ONNX Runtime runs 1", self.prune("info --model net.onnx --json info.json"))
        held = json.loads((self.folder / "info.json").read_text())["held"]
        self.assertEqual(held[0]["reason"], "'wave' is not understood")
        self.assertAlmostEqual(held[0]["percent"], 100 * 16 * 8 / (3 * 16 + 2 * 16 * 8 + 16 * 4))

    def test_a_model_of_integer_operators_is_refused_as_quantised(self):
        net = Net()
        bytes_ = net.op("DynamicQuantizeLinear", net.stem(), name="q", outputs=3)[0]
        self.save(net, [net.head(net.op("DequantizeLinear", bytes_, 0.1), 16)])
        self.assertIn("already quantised ('q'", self.refusal("info --model net.onnx"))

    def test_random_chains_of_views_and_operators(self):
        for seed in range(60):
            with self.subTest(seed=seed):
                net = Net(1 if seed % 2 else "N", seed=seed)
                x, dims = net.stem(12), [12, SIZE, SIZE]
                for _ in range(6):
                    x, dims = random_step(net, x, dims)
                flat = net.reshape(x, -1, int(np.prod(dims)))
                self.save(net, [net.linear(flat, int(np.prod(dims)), 3)])
                self.assert_runs_alike()
                self.assert_compresses_as_reported(target={"macs": 1.1}, round_to=1)


def random_step(net, x, dims):
    """`dims` are those after the batch."""
    pick = net.random.integers
    axis = int(pick(len(dims)))

    def resized(extent):
        return [*dims[:axis], extent, *dims[axis + 1 :]]

    match pick(11):
        case 0 | 1:
            order = net.random.permutation(len(dims)).tolist()
            return net.op("Transpose", x, perm=[0, *(i + 1 for i in order)]), [
                dims[i] for i in order
            ]
        case 2 | 3:
            new, left = [], int(np.prod(dims))
            for _ in range(pick(1, 4)):
                new.append(int(net.random.choice([d for d in (1, 2, 3, 4, 6, 8) if left % d == 0])))
                left //= new[-1]
            return net.reshape(x, -1, *new, left), [*new, left]
        case 4:
            return net.op("Softmax", x, axis=axis + 1), dims
        case 5:
            return net.op("Sub", x, net.op("ReduceMean", x, axes=[axis + 1])) if dims[
                axis
            ] > 1 else x, dims
        case 6 if dims[axis] > 2:
            return net.op("Slice", x, [1], [-1], [axis + 1]), resized(dims[axis] - 2)
        case 7:
            return net.op("Concat", net.op("Tanh", x), x, axis=axis + 1), resized(2 * dims[axis])
        case 8:
            return net.op("Gather", x, pick(dims[axis], size=4), axis=axis + 1), resized(4)
        case 9:
            return net.linear(x, dims[-1], 6), [*dims[:-1], 6]
    return net.op("Mul", x, net.normal(*(extent if pick(2) else 1 for extent in dims))), dims
