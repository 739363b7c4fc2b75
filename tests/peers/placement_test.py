"""Each placement of quantisers, against the kernels that its runtime executes."""

import collections
import json

import numpy as np
import onnx
import openvino
from blocks import Net
from int8_test import SIZE, WithModel

WIDTH = 32


def mobile(batch=1, gains=1.0):
    """A hard swish around a depthwise layer, squeeze-and-excite, a split, a sum and a concat."""
    net = Net(batch, SIZE)
    by_filter = np.broadcast_to(gains, WIDTH).reshape(-1, 1, 1, 1)
    stem = net.stem(WIDTH)
    x = net.op("Conv", stem, by_filter * net.normal(WIDTH, WIDTH, 1, 1, fan_in=WIDTH), name="b")
    taps = net.normal(WIDTH, 1, 3, 3, fan_in=9) / by_filter
    x = net.op("Conv", net.op("HardSwish", x), taps, name="c", group=WIDTH, pads=[1] * 4)
    x = net.op("HardSwish", x)
    squeezed = net.conv(net.op("ReduceMean", x, axes=[2, 3]), WIDTH, WIDTH, "d", size=1)
    x = net.op("Mul", x, net.op("HardSigmoid", squeezed, alpha=1 / 6))
    x = net.op("Add", stem, net.conv(x, WIDTH, WIDTH, "e", size=1))
    left, right = net.op("Split", net.silu(net.conv(x, WIDTH, WIDTH, "f")), axis=1, outputs=2)
    x = net.op("Concat", left, net.silu(net.conv(right, 16, 16, "g")), axis=1)
    return net.model(net.conv(x, WIDTH, 8, "y", size=1))


def transformer(batch=1):
    net = Net(batch, SIZE)
    weight = net.normal(WIDTH, 3, 4, 4, fan_in=48)
    patches = net.op("Conv", "x", weight, net.normal(WIDTH), name="a", strides=[4, 4])
    x = net.op("Transpose", net.op("Reshape", patches, [0, WIDTH, -1]), perm=[0, 2, 1])
    normal = net.layer_norm(x, WIDTH)
    queries, keys, values = (net.linear(normal, WIDTH, WIDTH, name) for name in "qkv")
    scores = net.op("MatMul", queries, net.op("Transpose", keys, perm=[0, 2, 1]))
    mixed = net.op("MatMul", net.op("Softmax", net.op("Mul", scores, 0.1)), values)
    x = net.op("Add", x, net.linear(mixed, WIDTH, WIDTH, "b"))
    hidden = net.gelu(net.linear(net.layer_norm(x, WIDTH), WIDTH, 64, "c"))
    return net.model(net.op("Add", x, net.linear(hidden, 64, WIDTH, "d")))


class Placements(WithModel):
    def quantised(self, model, **keys):
        onnx.save(model, self.folder / "net.onnx")
        return self.compress(methods=["int8"], **keys)

    def written(self):
        return onnx.load(self.folder / "out/pruned.onnx").graph

    def test_onnx_runtime_stays_in_integers_through_a_mobile_block(self):
        self.quantised(mobile())
        kernels = self.kernels()
        self.assertEqual((kernels["QuantizeLinear"], kernels["DequantizeLinear"]), (1, 1))
        for name in "Conv", "HardSwish", "HardSigmoid", "ReduceMean", "Mul", "Clip":
            self.assertEqual(kernels[name], 0, name)
        self.assertLess(self.error(self.answers("out/pruned.onnx")), 2e-3)

    def test_onnx_runtime_leaves_in_floats_each_layer_that_we_do(self):
        net = Net(1, SIZE)
        x = net.op("Relu", net.conv(net.stem(WIDTH), WIDTH, WIDTH, "b", group=WIDTH))
        x = net.conv(net.conv(x, WIDTH, WIDTH, "c"), WIDTH, WIDTH, "d")
        for name in "bc":
            with self.subTest(name):
                self.quantised(net.model(x), layers={name: {"int8": False}})
                kernels = self.kernels()
                self.assertEqual(kernels["QLinearConv"], 3, kernels)

    def test_onnx_runtime_multiplies_tokens_in_integers(self):
        for batch in 1, "N":
            self.quantised(transformer(batch))
            kernels = self.kernels()
            self.assertEqual((kernels["QGemm"], kernels["Gemm"], kernels["Conv"]), (6, 0, 0))
            self.assertLess(self.error(self.answers("out/pruned.onnx")), 2e-3)

    def test_openvino_runs_every_layer_in_integers_and_hardly_a_quantiser_alone(self):
        for model, layers in (mobile, 8), (transformer, 7):
            for batch in 1, "N":
                with self.subTest(model.__name__, batch=batch):
                    report = self.quantised(model(batch), target={"runtime": "openvino"})
                    self.assertEqual(report["check"]["runtime"], "openvino")
                    exact = {"INFERENCE_PRECISION_HINT": "f32"}
                    compiled = openvino.compile_model(self.folder / "out/pruned.onnx", "CPU", exact)
                    about = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
                    alone = {
                        one["originalLayersNames"].astype(str)
                        for one in about
                        if one["layerType"].astype(str) == "FakeQuantize"
                    }
                    # Attention's two products are in floats. Unless one kernel does
                    # them both, nothing can round what the second gives.
                    products = sum(one["layerType"].astype(str) == "MatMul" for one in about)
                    self.assertEqual(len(alone - {"x_int8/QuantizeLinear"}), products / 2, alone)
                    precisions = [
                        one["runtimePrecision"].astype(str)
                        for one in about
                        if one["layerType"].astype(str) in ("Convolution", "FullyConnected")
                    ]
                    self.assertEqual(precisions, ["u8"] * layers)
                    given = np.concatenate([compiled(one[None])[0] for one in self.images])
                    self.assertLess(self.error(given), 2e-3)
        self.prune("--recipe out/plan.yaml --out again")
        first, second = (self.folder / name / "pruned.onnx" for name in ("out", "again"))
        self.assertEqual(first.read_bytes(), second.read_bytes())

    def test_tensorrt_gets_signed_inputs_and_shortcuts_and_biases_in_floats(self):
        self.quantised(mobile(), target={"runtime": "tensorrt"})
        graph = self.written()
        stored = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
        makers = {node.output[0]: node for node in graph.node}
        readers = collections.defaultdict(set)
        for node in graph.node:
            for name in node.input:
                readers[name].add(node.op_type)
        for node in graph.node:
            if node.op_type.endswith("izeLinear"):
                self.assertEqual(stored[node.input[2]].dtype, "i1")
                self.assertFalse(stored[node.input[2]].any())
            if node.op_type == "DequantizeLinear":
                self.assertTrue(readers[node.output[0]] & {"Conv", "Add"})
            if node.op_type == "Conv":
                self.assertEqual({makers[x].op_type for x in node.input[:2]}, {"DequantizeLinear"})
                self.assertTrue(all(stored[bias].dtype == "f4" for bias in node.input[2:]))
            if node.op_type == "Add":
                kinds = [makers[name].op_type for name in node.input]
                self.assertEqual(kinds, ["DequantizeLinear", "Conv"])

    def test_uneven_channels_cost_little_more_under_a_hard_swish(self):
        for runtime in "onnxruntime", "openvino":
            even, uneven = (
                self.quantised(mobile(gains=gains), target={"runtime": runtime})["compressed"]
                for gains in (1.0, np.geomspace(1, 100, WIDTH))
            )
            self.assertLess(uneven["output_error"], 2 * even["output_error"])

    def test_each_processor_gets_the_bytes_that_suit_it(self):
        net = Net(size=SIZE)
        x = net.conv(net.stem(), 16, 32, "b", group=16)
        model = net.model(net.conv(net.op("Relu", x), 32, 8, "y"))
        for processor, most, kind in ("any", 64, "u1"), ("vnni", 127, "u1"), ("arm64", 127, "i1"):
            self.quantised(model, target={"processor": processor})
            stored = {
                one.name: onnx.numpy_helper.to_array(one) for one in self.written().initializer
            }
            self.assertEqual({abs(stored[f"{name}.weight"]).max() for name in "by"}, {most})
            self.assertEqual(stored["x_int8.zero_point"].dtype, kind)
            self.assertIn(
                processor.replace("any", "int8"), (self.folder / "out/plan.yaml").read_text()
            )

    def test_a_file_for_other_hardware_is_judged_without_this_ones_overflow(self):
        net = Net(size=SIZE)
        bright = net.op("Sigmoid", net.op("Add", net.stem(), np.array(3.0)))
        largest = np.ones((16, 16, 3, 3)) / 144
        model = net.model(net.conv(net.op("Conv", bright, largest, name="b"), 16, 8, "y"))
        for target in (
            {"processor": "arm64"},
            {"processor": "vnni", "runtime": "openvino"},
            {"runtime": "tensorrt"},
        ):
            self.quantised(model, target=target, layers={"*": {"int8": True}})
            report = json.loads((self.folder / "out/report.json").read_text())
            self.assertTrue(report["check"]["passed"])
            self.assertLess(report["compressed"]["output_error"], 1e-3)

    def test_a_faint_filter_keeps_its_bias_in_every_form(self):
        net = Net(size=SIZE)
        weight = net.normal(16, 16, 3, 3, fan_in=144) * np.r_[1e-7, np.ones(15)].reshape(
            -1, 1, 1, 1
        )
        x = net.op("Conv", net.stem(), weight, np.r_[3.0, np.zeros(15)], name="b")
        model = net.model(net.conv(net.op("Relu", x), 16, 8, "y"))
        for symmetric in False, True:
            self.quantised(model, int8={"symmetric": symmetric})
            self.assertLess(self.error(self.answers("out/pruned.onnx")), 2e-3)

    def test_one_wild_image_sets_no_range(self):
        wild = self.images.copy()
        wild[7, 0, 3, 3] = -9999
        np.save(self.folder / "wild.npy", wild)
        report = self.compress(methods=["int8"], data="wild.npy")
        self.assertIn("image 7 reaches 9999", self.notes)
        self.assertLess(report["compressed"]["output_error"], 1e-3)

    def test_a_layer_that_rounding_would_ruin_stays_in_floats_and_the_report_says_so(self):
        net = Net(size=SIZE)
        # It takes differences of numbers that lie far from zero.
        x = net.op("Conv", "x", net.normal(8, 3, 1, 1), np.full(8, 500.0), name="a")
        taps = np.tile([1.0, -1.0], (8, 1, 1, 1))
        x = net.op("Conv", x, taps, name="b", group=8)
        for inputs, name in zip((8, 32, 32, 32, 32), "cdefg", strict=True):
            x = net.op("Relu", net.conv(x, inputs, 32, name))
        for runtime in "onnxruntime", "openvino":
            report = self.quantised(net.model(x), target={"runtime": runtime})
            reasons = {one["name"]: one["float_because"] for one in report["layers"]}
            self.assertEqual("".join(name for name in reasons if reasons[name]), "ab")
            self.assertLess(report["compressed"]["output_error"], 5e-3)
            self.prune("--recipe out/plan.yaml --out again")
            first, second = (self.folder / name / "pruned.onnx" for name in ("out", "again"))
            self.assertEqual(first.read_bytes(), second.read_bytes())
