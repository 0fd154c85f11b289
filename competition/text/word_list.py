"""jieba's dictionary as sorted lines. Its own table of prefixes takes a second to make."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np


class WordList:
    """Answers as jieba's `FREQ` does: a word has its frequency, and any other prefix has 0."""

    def __init__(self, content: bytes) -> None:
        """Each line holds a word, its frequency and its part of speech."""
        self._lines = sorted(content.splitlines())
        letters = np.frombuffer(content, np.uint8)
        before, after = np.flatnonzero(letters == ord(" ")).reshape(-1, 2).T
        self.total = sum(
            10 ** (back - 1) * int((letters[(after - back)[after - back > before]] - 48).sum())
            for back in range(1, (after - before).max())
        )
        self.get = lru_cache(maxsize=1024)(self._find)  # jieba asks several times for each

    def _find(self, word: str) -> int | None:
        start = word.encode()
        at = bisect_left(self._lines, start)
        if at == len(self._lines) or not self._lines[at].startswith(start):
            return None
        found, frequency, _ = self._lines[at].split()
        return int(frequency) if found == start else 0

    def __getitem__(self, word: str) -> int | None:
        return self.get(word)

    def __contains__(self, word: str) -> bool:
        return self.get(word) is not None
