"""A small seeded classifier, and a test case that runs in a folder of its own."""

import contextlib
import os
import tempfile
import unittest
from unittest import mock

import numpy as np
import onnx
import onnx.parser
import onnxruntime

IMAGES = np.random.default_rng(1).normal(size=(120, 3, 12, 12)).astype("f4")
QUICK = {"recipe": "prune2x.yaml", "timing": False, "progress": False}


def classifier():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, 3, 12, 12] image) => (float[N, 5] logits) {
            a = Conv<pads = [1, 1, 1, 1]>(image, first)
            b = Relu(a)
            c = Conv(b, second)
            d = Relu(c)
            e = GlobalMaxPool(d)
            f = Flatten(e)
            logits = Gemm(f, dense)
        }""")
    random = np.random.default_rng(0)
    for name, shape in {"first": (32, 3, 3, 3), "second": (32, 32, 3, 3), "dense": (32, 5)}.items():
        values = random.normal(size=shape).astype("f4") / 8
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def outputs_of(model, *inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(
        None, {one.name: x for one, x in zip(session.get_inputs(), inputs, strict=True)}
    )


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))
        self.enterContext(mock.patch.dict(os.environ, XDG_CACHE_HOME=folder))
