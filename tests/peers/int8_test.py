"""QDQ models, as ONNX Runtime and OpenVINO run them, and latency by a command."""

import collections
import json
import sys

import detectors
import numpy as np
import onnx
import onnxruntime
import openvino
from blocks import Net
from harness import InFolder
from onnxruntime import quantization

SIZE = 16


def classifier(opset=17):
    """With a residual sum, a depthwise layer of very uneven channels, and a concatenation."""
    net = Net(size=SIZE, opset=opset)
    stem = net.stem()
    x = net.op("Relu", net.op("Add", stem, net.conv(stem, 16, 16, "b")))
    uneven = np.geomspace(0.02, 1, 16).reshape(16, 1, 1, 1)
    x = net.op("Relu", net.op("Conv", x, uneven * net.normal(16, 16, 1, 1, fan_in=8), name="c"))
    taps = net.normal(16, 1, 3, 3, fan_in=4) / uneven
    x = net.op("Relu", net.op("Conv", x, taps, name="d", group=16, pads=[1] * 4))
    x = net.op("MaxPool", net.op("Concat", x, stem, axis=1), kernel_shape=[2, 2], strides=[2, 2])
    x = net.op("Flatten", net.op("GlobalAveragePool", net.silu(net.conv(x, 32, 32, "e"))))
    return net.model(net.op("Gemm", x, net.normal(32, 10), net.normal(10), name="y"))


class WithModel(InFolder):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(0)
        tints = random.normal(size=(200, 3, 1, 1))
        self.images = (tints + random.normal(size=(200, 3, SIZE, SIZE))).astype("f4")
        np.save(self.folder / "images.npy", self.images)
        onnx.save(classifier(), self.folder / "net.onnx")

    def write_recipe(self, **keys):
        files = dict(model="net.onnx", data="images.npy", test_data="images.npy", outputs="values")
        (self.folder / "r.yaml").write_text(json.dumps(files | {"timing": False} | keys))

    def compress(self, **keys):
        self.write_recipe(**keys)
        self.notes = self.prune("--recipe r.yaml --allow-command")
        return self.report("out")

    def report(self, folder):
        return json.loads((self.folder / folder / "report.json").read_text())

    def answers(self, model):
        session = onnxruntime.InferenceSession(self.folder / model)
        return np.concatenate([session.run(None, {"x": one[None]})[0] for one in self.images])

    def error(self, given):
        wanted = self.answers("net.onnx")
        return ((given - wanted) ** 2).sum() / (wanted**2).sum()

    def kernels(self):
        """How many of each operator ONNX Runtime is left with."""
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(self.folder / "optimised.onnx")
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        onnxruntime.InferenceSession(self.folder / "out/pruned.onnx", options)
        nodes = onnx.load(self.folder / "optimised.onnx").graph.node
        return collections.Counter(node.op_type for node in nodes)

    def quantise_by_onnx_runtime(self):
        class Reader(quantization.CalibrationDataReader):
            feeds = iter([{"x": one[None]} for one in self.images])

            def get_next(self):
                return next(self.feeds, None)

        files = self.folder / "net.onnx", self.folder / "theirs.onnx"
        bytes_ = quantization.QuantType.QUInt8
        with self.assertLogs():  # It advises steps that this model does not need.
            quantization.quantize_static(
                *files, Reader(), per_channel=True, reduce_range=True, activation_type=bytes_
            )


class Int8(WithModel):
    def test_both_runtimes_run_it_in_integers_with_the_reported_error(self):
        for opset in 9, 12, 17:
            with self.subTest(opset=opset):
                onnx.save(classifier(opset), self.folder / "net.onnx")
                reported = self.compress(methods=["int8"])["compressed"]["output_error"]
                self.assertLess(reported, 1e-3)
                error = self.error(self.answers("out/pruned.onnx"))
                self.assertAlmostEqual(error / reported, 1, delta=0.1)
                kernels = self.kernels()
                self.assertEqual((kernels["QLinearConv"], kernels["QGemm"]), (5, 1))
                self.assertEqual((kernels["QuantizeLinear"], kernels["DequantizeLinear"]), (1, 0))
        compiled = openvino.compile_model(self.folder / "out/pruned.onnx", "CPU")
        about = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
        layers = [one for one in about if one["layerType"].astype(str) == "Convolution"]
        self.assertEqual({one["runtimePrecision"].astype(str) for one in layers}, {"u8"})
        theirs = np.concatenate([compiled(one[None])[0] for one in self.images])
        self.assertLess(self.error(theirs), 1.5 * reported)

    def test_it_beats_onnx_runtimes_quantiser_whose_models_we_read(self):
        self.quantise_by_onnx_runtime()
        theirs = self.error(self.answers("theirs.onnx"))
        self.assertLess(self.compress(methods=["int8"])["compressed"]["output_error"], theirs / 2)
        flags = "--model theirs.onnx --baseline net.onnx"
        self.prune(f"test {flags} --data images.npy --outputs values --json t.json")
        measured = json.loads((self.folder / "t.json").read_text())["output_error"]
        self.assertAlmostEqual(measured / theirs, 1, delta=0.05)
        self.prune("info --model theirs.onnx --json t.json")
        layers = json.loads((self.folder / "t.json").read_text())["layers"]
        self.assertEqual([one["name"] for one in layers if one["int8"]], [*"abcdey"])
        self.assertIn("only simulates", self.prune("time --model theirs.onnx --whole-only"))
        for runtime in "onnxruntime", "openvino":
            self.prune(f"time --model theirs.onnx --runtime {runtime} --iterations 3")
        self.write_recipe(model="theirs.onnx", target=2)
        self.assertIn("already quantised", self.refusal("--recipe r.yaml"))

    def test_weights_cannot_saturate_unless_that_is_asked_for(self):
        def stored(name):
            tensors = onnx.load(self.folder / "out/pruned.onnx").graph.initializer
            return [onnx.numpy_helper.to_array(one) for one in tensors if one.name.endswith(name)]

        for settings, most in ({}, 64), ({"weight_bits": 8}, 127), ({"symmetric": True}, 127):
            self.compress(methods=["int8"], int8=settings)
            self.assertEqual(np.abs(stored("b.weight")[0]).max(), most)
        self.assertEqual({one.dtype for one in stored("zero_point")}, {np.dtype("i1")})
        self.assertFalse(any(one.any() for one in stored("zero_point")))

    def test_a_plan_with_every_method_replays(self):
        layers = {"*": {"int8": True}, "b": {"spatial": 12, "int8": True}, "c": {"int8": False}}
        layers["e"] = {"keep": 24, "channel": 16, "int8": True}
        report = self.compress(layers=layers, resolution=12, finetune={"epochs": 1})
        self.assertEqual([one["name"] for one in report["layers"] if not one["int8"]], ["c"])
        self.assertEqual(self.kernels()["QLinearConv"], 6)
        error = self.error(self.answers("out/pruned.onnx"))
        self.assertAlmostEqual(error / report["compressed"]["output_error"], 1, delta=0.02)
        self.prune("--recipe out/plan.yaml --out again")
        first, second = (self.folder / name / "pruned.onnx" for name in ("out", "again"))
        self.assertEqual(first.read_bytes(), second.read_bytes())

    def test_detectors_keep_their_outputs_and_their_layout(self):
        self.images = np.random.default_rng(0).normal(size=(20, 3, 64, 64)).astype("f4")
        np.save(self.folder / "images.npy", self.images)
        for head in detectors.LAYOUTS:
            with self.subTest(head.__name__):
                onnx.save(detectors.detector(head)[0], self.folder / "net.onnx")
                report = self.compress(methods=["int8"], outputs="auto")
                self.assertGreater(report["compressed"]["detection_agreement"], 85)
                self.assertLess(self.error(self.answers("out/pruned.onnx")), 0.1)
                self.assertEqual(self.kernels()["Conv"], 0)
                self.assertIn(f"'{head.__name__}'", self.prune("info --model out/pruned.onnx"))

    def test_explain_names_the_conversions_around_a_float_layer(self):
        self.compress(methods=["int8"], layers={"b": {"int8": False}})
        self.prune("explain --model out/pruned.onnx --baseline net.onnx")
        findings = self.report("explain")["findings"]
        converted = [one["layer"] for one in findings if one["cause"] == "conversion"]
        self.assertEqual(converted, ["b", "b"])

    def test_a_max_pooling_between_float_layers_and_an_int8_one_stays_in_floats(self):
        self.compress(layers={"e": {"int8": True}})
        self.assertEqual(self.kernels()["QLinearConv"], 1)
        nodes = onnx.load(self.folder / "optimised.onnx").graph.node
        makers = {name: node.op_type for node in nodes for name in node.output}
        pooled = [makers[node.input[0]] for node in nodes if node.op_type == "MaxPool"]
        self.assertEqual(pooled, ["Concat"])
        self.assertLess(self.error(self.answers("out/pruned.onnx")), 1e-3)

    def test_it_is_left_out_where_it_cannot_serve(self):
        settings = dict(methods=["prune", "int8"], int8={"only_for_time": True}, round_to=1)
        self.assertFalse(
            any(one["int8"] for one in self.compress(target=1.2, **settings)["layers"])
        )
        self.prune("convert --model net.onnx --out net.prototxt")
        self.write_recipe(model="net.prototxt", methods=["int8"])
        self.assertIn("Caffe has no int8", self.refusal("--recipe r.yaml"))


# A board on which time goes by the size of the file.
BOARD = """import os, sys
print("loaded in 3 ms", sys.argv[2:])
print(f"median = {os.path.getsize(sys.argv[1]) / 1000} ms")
"""


class Command(WithModel):
    def target(self, code, **keys):
        command = [sys.executable, "-S", "-c", code, "{model}", "$(touch oops); {batch}"]
        return {"latency": 1.5, "runtime": "command", "command": command} | keys

    def test_a_target_is_met_by_the_times_that_it_prints(self):
        target = self.target(BOARD, pattern=r"median = ([\d.]+)")
        report = self.compress(target=target, methods=["prune"], round_to=1)
        before, after = report["original"]["file_bytes"], report["compressed"]["file_bytes"]
        # Our own table would ask for a file of a third of the size.
        self.assertTrue(1.5 <= before / after < 2.5, self.notes)
        self.assertFalse((self.folder / "oops").exists())

    def test_one_that_cannot_serve_is_named_with_its_output(self):
        for target, *parts in (
            (self.target("print('no' + 'board'); raise SystemExit(7)"), "status 7", "noboard"),
            (self.target("print('all' + 'done')"), "printed no time", "alldone"),
            (self.target(BOARD), "several times", "$(touch oops); 1"),
            (
                self.target("import time; print(3 * 7, flush=True); time.sleep(60)", timeout=2),
                "did not end",
                "21",
            ),
            (self.target("", pattern="("), "no regular expression"),
            (self.target("", command=["./absent", "{model}"]), "'./absent' cannot be run"),
            (self.target("", command="trtexec --onnx={model}"), "no shell runs it"),
            (self.target("", command=["true"]), "{model}"),
        ):
            self.write_recipe(target=target)
            refusal = self.refusal("--recipe r.yaml --allow-command")
            for part in parts:
                self.assertIn(part, refusal)
