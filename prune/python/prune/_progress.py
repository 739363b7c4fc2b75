"""Shows a run's news through tqdm."""

import sys
from typing import Any

from tqdm.auto import tqdm

from prune.lib._native import News

BAR = "{desc:<10} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"


class ProgressBars:
    """A bar for each stage that is under way. Notes go above them."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bars: dict[str, Any] = {}

    def tell(self, kind: News, text: str, stage: str, share: float) -> None:
        if not self._shown:
            return
        if kind == News.note:
            tqdm.write(text, file=sys.stderr)
        elif kind == News.advanced:
            if stage not in self._bars:
                self._bars[stage] = tqdm(desc=stage, total=1, bar_format=BAR, leave=False)
            self._bars[stage].update(share - self._bars[stage].n)
        elif stage in self._bars:
            self._bars.pop(stage).close()

    def close(self) -> None:
        while self._bars:
            self._bars.popitem()[1].close()
