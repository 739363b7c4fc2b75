from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from prune._inputs import Inputs

class InputError(Exception): ...  # Its argument is the message, as bytes.

class News(Enum):
    note = 0
    warning = 1
    advanced = 2
    finished = 3
    stopped = 4

class Delivery:
    def onnx(self) -> bytes: ...
    def page(self) -> bytes: ...
    def save(self, folder: Path, /) -> list[bytes]: ...

_Command = Callable[
    [
        dict[str, Any],
        Inputs,
        Callable[[News, bytes, str, float], None],
        Callable[[bytes], float] | None,
    ],
    tuple[bytes, bytes, bool, Delivery],
]

compress: _Command
judge_trained: _Command
info: _Command
test: _Command
time: _Command
explain: _Command

def version() -> str: ...
def is_only_a_flag(keyword: str, /) -> bool: ...
