"""ONNX Runtime's GPU providers, through the stand-in in pretend_provider.cpp."""

import json
import os
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import onnxruntime.capi
from harness import InFolder

REAL = next(Path(onnxruntime.capi.__file__).parent.glob("libonnxruntime.so*"))
STAND_IN = Path(os.environ["PRUNE_PROGRAM"]).parents[1] / "tests/pretend_provider/libcuda.so.1"
RUN = "--recipe recipe.yaml --out out"


class Providers(InFolder):
    def prepare(self, target: str, more: str = "", activation: str = "Relu") -> None:
        random = np.random.default_rng(1)
        self.save_model(
            f"""(float[1, 3, 8, 8] x) => (float[1, 16, 4, 4] y) {{
                a = Conv (x, w0) b = {activation} (a) y = Conv (b, w1) }}""",
            w0=random.normal(size=(32, 3, 3, 3)),
            w1=random.normal(size=(16, 32, 3, 3)),
        )
        np.save(self.folder / "data.npy", random.normal(size=(20, 3, 8, 8)).astype("f4"))
        (self.folder / "recipe.yaml").write_text(
            f"model: net.onnx\ndata: data.npy\ntarget: {{{target}}}\n{more}"
        )

    def stand_in(self) -> None:
        names = {"LD_LIBRARY_PATH": STAND_IN.parent, "ORT_DYLIB_PATH": STAND_IN, "REAL_ORT": REAL}
        self.enterContext(mock.patch.dict(os.environ, {k: str(v) for k, v in names.items()}))

    def asked(self) -> list[str]:
        return (self.folder / "provider.log").read_text().splitlines()

    def report(self) -> dict:
        return json.loads((self.folder / "out/report.json").read_text())

    @unittest.skipIf("CUDAExecutionProvider" in onnxruntime.get_available_providers(), "it is here")
    def test_a_provider_that_cannot_run_is_refused_before_any_work(self):
        for provider in "cuda", "tensorrt":
            self.prepare(f"latency: 2, provider: {provider}")
            said = self.refusal(RUN)
            self.assertIn(f"the provider '{provider}' cannot run here", said)
            self.assertNotIn("Calibrating", said)

    def test_a_gpu_is_not_enough_without_the_provider(self):
        self.prepare("latency: 2, provider: cuda")
        self.stand_in()
        os.environ["ORT_DYLIB_PATH"] = str(REAL)
        self.assertIn("onnxruntime-gpu", self.refusal(RUN))

    def test_a_provider_goes_only_with_onnx_runtime(self):
        self.prepare("latency: 2, runtime: openvino, provider: cuda")
        self.assertIn("goes with the runtime onnxruntime", self.refusal(RUN))

    def test_cuda_times_bound_inputs_and_its_table_names_the_gpu(self):
        self.prepare("latency: 1, runtime: auto, provider: cuda", "methods: [prune, int8]")
        self.stand_in()
        said = self.prune(RUN)
        self.assertIn("only simulates it", said)
        self.assertNotIn("leaves some nodes", said)
        self.assertLessEqual({"cuda", "bound x", "outputs on Cuda"}, set(self.asked()))
        self.assertNotIn("tensorrt", self.asked())
        self.assertEqual(self.report()["provider"], "cuda")
        (table,) = (self.folder / "prune").glob("*.json")
        self.assertIn("pretend GPU", table.read_text())
        self.assertNotIn("provider", (self.folder / "out/plan.yaml").read_text())

    def test_tensorrt_gets_its_own_int8_and_what_it_leaves_is_named(self):
        self.prepare("provider: tensorrt", "methods: [int8]\nprecision: fp16", "Softsign")
        self.stand_in()
        self.assertIn("the provider 'tensorrt' leaves some nodes", self.prune(RUN))
        asked = self.asked()
        first = asked.index("trt_fp16_enable=1 trt_int8_enable=1 ")
        self.assertEqual(asked[first + 1 : first + 3], ["tensorrt", "cuda"])
        self.assertTrue(self.report()["check"]["passed"])
        graph = onnx.load(next((self.folder / "out").glob("*.onnx"))).graph
        stored = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
        zeros = [stored[node.input[2]] for node in graph.node if node.op_type == "QuantizeLinear"]
        self.assertEqual({(str(zero.dtype), int(zero)) for zero in zeros}, {("int8", 0)})
