"""Runs the program in a folder of its own. PRUNE_PROGRAM names it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def prune(self, arguments: str) -> str:
        """Returns its notes and warnings. A compression may be rejected, as its report says."""
        return self.run_program(arguments, 0, 3)

    def refusal(self, arguments: str) -> str:
        return self.run_program(arguments, 2)

    def run_program(self, arguments: str, *statuses: int) -> str:
        command = [os.environ["PRUNE_PROGRAM"], *arguments.split()]
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder)}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        self.assertIn(done.returncode, statuses, done.stderr)
        return done.stderr

    def save_model(self, graph: str, opset: int = 17, **weights: Any) -> None:
        """Writes net.onnx from ONNX's text form."""
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> net {graph}')
        for name, values in weights.items():
            array = np.asarray(values)
            array = array.astype("f4") if array.dtype == "f8" else array
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        onnx.save(model, self.folder / "net.onnx")
