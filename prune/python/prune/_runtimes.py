"""Tells the native module where this Python's own runtimes are."""

import importlib.util
import os
from pathlib import Path

LIBRARIES = {
    "ORT_DYLIB_PATH": ("onnxruntime", "capi/libonnxruntime.so*"),
    "OPENVINO_DYLIB_PATH": ("openvino", "libs/libopenvino_c.so*"),
}


def name_runtimes() -> None:
    """Nothing is imported, and a library that the user has named stays."""
    for variable, (package, pattern) in LIBRARIES.items():
        spec = importlib.util.find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            for file in sorted(Path(folder).glob(pattern)):
                os.environ.setdefault(variable, str(file))
