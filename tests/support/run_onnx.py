"""Check each N.onnx in a folder, run it on images.npy, and write its first output to N.npy."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

folder = Path(sys.argv[1])
images = np.load(folder / "images.npy")
for file in sorted(folder.glob("*.onnx")):
    try:
        onnx.checker.check_model(file, full_check=True)
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        (fed,) = session.get_inputs()
        batch = images if fed.shape[1] == images.shape[1] else images.transpose(0, 2, 3, 1)
        step = 1 if fed.shape[0] == 1 else len(batch)
        runs = [
            session.run(None, {fed.name: batch[i : i + step]}) for i in range(0, len(batch), step)
        ]
    except Exception as error:
        sys.exit(f"{file.name}: {error}")
    np.save(file.with_suffix(".npy"), np.concatenate([outputs[0] for outputs in runs]))
