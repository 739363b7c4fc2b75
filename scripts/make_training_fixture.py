"""Write tests/data/training: seeded images, and the weights that stock Caffe trains from them.

Run it with a Python that has pycaffe.
"""

import tempfile
from pathlib import Path

import caffe
import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "data" / "training"


def main() -> None:
    random = np.random.RandomState(1)
    images = random.randn(12, 2, 5, 5).astype(np.float32)
    labels = (np.arange(12) * 5 % 7 % 4).astype(np.float32)
    np.save(str(FOLDER / "images.npy"), images)
    np.save(str(FOLDER / "labels.npy"), labels)
    layers = (FOLDER / "net.prototxt").read_text().splitlines()
    # Caffe reads no .npy files, so it gets the same batches from memory.
    layers[0] = """layer { name: "data" type: "MemoryData" top: "data" top: "label"
        memory_data_param { batch_size: 4 channels: 2 height: 5 width: 5 } }"""
    for kind in ("SGD", "Nesterov", "Adam"):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write((FOLDER / "solver.prototxt").read_text())
            file.write(f'type: "{kind}" net_param {{ {" ".join(layers)} }}')
            file.flush()
            solver = caffe.get_solver(file.name)
        solver.net.save(str(FOLDER / "start.caffemodel"))
        solver.net.set_input_arrays(images, labels)
        solver.step(8)
        blobs = [blob.data.ravel() for layer in solver.net.params.values() for blob in layer]
        np.save(str(FOLDER / f"{kind}.npy"), np.concatenate(blobs))


if __name__ == "__main__":
    main()
