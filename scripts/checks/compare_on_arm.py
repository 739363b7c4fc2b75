"""The comparisons of scripts/arm64-check.

Usage: compare_on_arm.py reports HERE.json ARM.json
       compare_on_arm.py int8 REPORT.json ORIGINAL.onnx QUANTISED.onnx
"""

import gzip
import json
import platform
import sys
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parents[2] / "recipes/example"


def divergence_in(report: str) -> float:
    figures = json.loads(Path(report).read_text())
    return float(figures.get("compressed", figures)["kl"])


def divergence_in_onnx_runtime(original: str, quantised: str) -> float:
    import numpy as np
    import onnxruntime

    packed = gzip.decompress((EXAMPLE / "test-images-idx3-ubyte.gz").read_bytes())
    images = (
        np.frombuffer(packed, "u1", offset=16).astype("f4").reshape(-1, 1, 1, 28, 28) - 73
    ) / 90

    def log_probabilities(model: str) -> Any:
        session = onnxruntime.InferenceSession(model)
        name = session.get_inputs()[0].name
        answers = np.concatenate([session.run(None, {name: image})[0] for image in images])
        return np.log(answers.astype("f8") + 1e-30)

    wanted, given = log_probabilities(original), log_probabilities(quantised)
    return float((np.exp(wanted) * (wanted - given)).sum(1).mean())


def main() -> int:
    here = divergence_in(sys.argv[2])
    if sys.argv[1] == "reports":
        there, tolerance = divergence_in(sys.argv[3]), 0.1
    else:
        assert platform.machine() == "aarch64"
        # Two runtimes round the same model independently.
        there, tolerance = divergence_in_onnx_runtime(*sys.argv[3:5]), 0.25
    print(f"KL from the original: {here:.5f} here, {there:.5f} on arm64")
    return int(abs(there - here) > tolerance * here)


if __name__ == "__main__":
    sys.exit(main())
