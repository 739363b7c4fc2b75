"""Makes trained vision models faster, and measures whether they really are.

>>> result = prune.compress(model, loader, target={"latency": 2})
>>> print(result)
>>> result.save("out/")
"""

from prune._commands import compress, explain, info, test, time
from prune._inputs import ImagesLike, ModelLike
from prune._results import (
    Accuracy,
    Compression,
    Explanation,
    Finding,
    Info,
    Layer,
    Quality,
    Result,
    Timing,
)
from prune.lib import _native

__version__: str = _native.version()
__all__ = [
    "Accuracy",
    "Compression",
    "Explanation",
    "Finding",
    "ImagesLike",
    "Info",
    "Layer",
    "ModelLike",
    "Quality",
    "Result",
    "Timing",
    "compress",
    "explain",
    "info",
    "test",
    "time",
]
