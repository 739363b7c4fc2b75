"""Whatever a method does, the file runs wherever its original does, in ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
from blocks import Net
from harness import InFolder
from onnx import TensorProto, helper

WIDTH = 8
SIDE = 24
SIZES = [(1, SIDE, SIDE), (3, 16, 40), (1, 48, 32), (2, 26, 30), (1, 17, 23), (1, 7, 9)]
METHODS = {
    "resolution": {"resolution": 16},
    "planned resolution": {"methods": ["resolution", "prune"], "target": 1.5},
    "depth": {"methods": ["depth", "prune"], "target": 1.3},
    "prune": {"methods": ["prune"], "target": 1.3},
    "spatial": {"methods": ["spatial"], "target": 1.3},
    "channel": {"methods": ["channel"], "target": 1.3},
    "int8": {"methods": ["int8"]},
}


def resized_like(net, x, other):
    own = net.op("Slice", net.op("Shape", x), [0], [2])
    sizes = net.op("Concat", own, net.op("Slice", net.op("Shape", other), [2], [4]), axis=0)
    return net.op("Resize", x, "", "", sizes, mode="linear")


def random_model(seed):
    """Of a symbolic batch and size. Later layers may read the shape of any earlier map."""
    net = Net("N", "S", seed=seed)
    maps = [net.stem(WIDTH)]

    def layer(x):
        return net.op("Relu", net.conv(x, WIDTH, WIDTH))

    def halved(x):
        return layer(net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))

    def residual(x):
        maps.append(layer(x))
        return net.op("Add", x, net.op("Mul", net.conv(maps[-1], WIDTH, WIDTH), 0.05))

    def doubled_back(x):
        return net.op("Add", x, net.op("Resize", halved(x), "", [1.0, 1.0, 2.0, 2.0]))

    def sized_back(x):
        return resized_like(net, halved(x), maps[net.random.integers(len(maps))])

    def gated(x):
        mean = net.op("GlobalAveragePool", x)
        return net.op("Mul", x, net.op("Sigmoid", net.conv(mean, WIDTH, WIDTH, size=1)))

    def as_tokens(x):
        n, h, w = net.nhw(x)
        tokens = net.op("Transpose", net.reshape(x, n, WIDTH, -1), perm=[0, 2, 1])
        mixed = net.op("Transpose", net.linear(tokens, WIDTH, WIDTH), perm=[0, 2, 1])
        return net.reshape(mixed, n, WIDTH, h, w)

    x = residual(maps[0])
    for step in net.random.choice([layer, residual, doubled_back, sized_back, gated, as_tokens], 3):
        maps.append(x := step(x))
    y = net.conv(layer(x), WIDTH, 4, size=1)
    is_map = seed % 2 == 0
    y = y if is_map else net.op("Flatten", net.op("GlobalAveragePool", y))
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 3, "H", "W"])
    result = helper.make_tensor_value_info(y, TensorProto.FLOAT, ["N", 4, *"hw" * is_map])
    graph = helper.make_graph(net.nodes, "net", [source], [result], net.tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def shapes_given(file):
    """By size, wherever it runs."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(file, options)
    shapes = {}
    for n, h, w in SIZES:
        try:
            shapes[n, h, w] = session.run(None, {"x": np.ones((n, 3, h, w), "f4")})[0].shape
        except Exception:  # Its errors have no base of their own.
            continue
    return shapes


class Promises(InFolder):
    def compress(self, **keys):
        recipe = {"model": "net.onnx", "data": "d.npy", "timing": False, "round_to": 2} | keys
        (self.folder / "r.yaml").write_text(json.dumps(recipe))
        notes = self.prune("--recipe r.yaml")
        self.assertNotIn("failed the check", notes)
        onnx.checker.check_model(self.folder / "out/pruned.onnx", full_check=True)
        return json.loads((self.folder / "out/report.json").read_text())

    def setUp(self):
        super().setUp()
        images = np.random.default_rng(0).normal(size=(20, 3, SIDE, SIDE))
        np.save(self.folder / "d.npy", images.astype("f4"))

    def test_every_method_on_random_graphs(self):
        for seed in range(8):
            model = random_model(seed)
            onnx.save(model, self.folder / "net.onnx")
            wanted = shapes_given(self.folder / "net.onnx")
            self.assertGreater(len(wanted), 3)
            for name, keys in METHODS.items():
                if name == "resolution" and any(n.op_type == "Reshape" for n in model.graph.node):
                    continue
                with self.subTest(seed=seed, method=name):
                    report = self.compress(**keys)
                    given = shapes_given(self.folder / "out/pruned.onnx")
                    self.assertEqual(report["check"]["runtime"], "onnxruntime")
                    if name == "resolution" and "only 24x24" in str(report["warnings"]):
                        self.assertEqual(given, {SIZES[0]: wanted[SIZES[0]]})
                    else:
                        self.assertEqual({size: given.get(size) for size in wanted}, wanted)
                        self.assertGreater(len(report["check"]["shapes"]), 2)

    def test_the_declared_size_and_its_metadata_follow_the_model(self):
        self.save_model(
            "(float[1, 3, 32, 32] x) => (float[1, 2, 32, 32] y) { y = Conv (x, w) }",
            w=np.ones((2, 3, 1, 1)),
        )
        model = onnx.load(self.folder / "net.onnx")
        helper.set_model_props(model, {"imgsz": "[32, 32]", "stride": "32"})
        onnx.save(model, self.folder / "net.onnx")
        for keys, side in ({}, SIDE), ({"resolution": 16, "input": "shrink"}, 16):
            self.compress(input_shape="3x24x24", **keys)
            written = onnx.load(self.folder / "out/pruned.onnx")
            self.assertEqual(written.graph.input[0].type.tensor_type.shape.dim[3].dim_value, side)
            metadata = {entry.key: entry.value for entry in written.metadata_props}
            self.assertEqual(metadata, {"imgsz": str([side, side]), "stride": "32"})

    def test_both_runtimes_judge_a_file_alike(self):
        onnx.save(random_model(1), self.folder / "net.onnx")
        errors = {}
        for runtime in "native", "onnxruntime", "openvino":
            report = self.compress(target={"macs": 2, "runtime": runtime}, outputs="values")
            self.assertEqual(report["check"]["runtime"], runtime)
            self.assertIn([1, 3, 13, 15], report["check"]["shapes"])
            errors[runtime] = report["compressed"]["output_error"]
        np.testing.assert_allclose(list(errors.values()), errors["native"], 0.01)
