"""Shapes and other short lists. They stay in Python, where PyTorch's exporter can follow them."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

# By operator: the inputs that it takes as lists or as plain numbers.
LISTED = {
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Split", "Expand", "Tile"), (1,)),
    **dict.fromkeys(("Slice", "Pad", "Resize", "Clip"), (1, 2, 3, 4)),
    "ConstantOfShape": (0,),
}


def is_listed(kind: str, place: int) -> bool:
    return place in LISTED.get(kind, ()) or (kind.startswith("Reduce") and place == 1)


def as_list(values: Any) -> Any:
    """Of objects, since a size may be symbolic."""
    return np.array(values, dtype=object)


def sliced(_: Any, x: Any, starts: Any, ends: Any, _axes: Any = None, steps: Any = None) -> Any:
    return x[starts[0] : ends[0] : None if steps is None else steps[0]]


def arithmetic(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda _, *lists: functools.reduce(function, lists)


# What exporters do to shapes. Any other operator gets tensors.
ON_LISTS: dict[str, Callable[..., Any]] = {
    "Add": arithmetic(operator.add),
    "Concat": lambda _, *parts: np.concatenate(parts),
    "Gather": lambda _, x, indices: x[indices.astype(int)],
    "Identity": lambda _, x: x,
    "Mul": arithmetic(operator.mul),
    "Reshape": lambda _, x, shape: x.reshape(shape.tolist()),
    "Slice": sliced,
    "Squeeze": lambda _, x, *axes: x.squeeze(),
    "Sub": arithmetic(operator.sub),
    "Unsqueeze": lambda _, x, *axes: x[None],
}


def stays_a_list(kind: str, attributes: dict[str, Any], inputs: list[Any]) -> bool:
    is_flat = all(isinstance(x, np.ndarray) and x.ndim <= 1 for x in inputs)
    if kind == "Unsqueeze":
        return is_flat and inputs[0].ndim == 0
    return is_flat and kind in ON_LISTS and "starts" not in attributes
