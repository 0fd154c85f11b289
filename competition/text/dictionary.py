"""The user's dictionary, in jieba's format: a word a line, then perhaps a frequency and a tag."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import regex

from ..runtime.errors import UserError

HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff]")

_ENTRY = re.compile(r"(.+?)(?: ([0-9]+)(?: [a-z]+)?)?")
_TAG = re.compile(r" (?:[a-z]{1,2}|nrt|nrfg|eng)$")
_JIEBA_FINDS = re.compile(r"[\u4e00-\u9fd5a-zA-Z0-9+#&._%-]+")
"""jieba cuts a text at every other character before it looks up any word."""
_NOT_INSIDE_A_WORD = r"(?!(?<=[\p{Cased}\p{M}\d])[\p{Cased}\p{M}\d])"


class Dictionary:
    """Each entry is one token. jieba gets the `words`; the others are found before it runs."""

    def __init__(self, content: str, normalise: Callable[[str], str]) -> None:
        self.words: list[tuple[str, int | None]] = []
        phrases = set()
        for entry, frequency in _entries(content):
            word = normalise(entry)
            if frequency == 0 or (HAN.search(word) and _JIEBA_FINDS.fullmatch(word)):
                self.words.append((word, frequency))
            elif word:
                phrases.add(word)
        pattern = rf"{_NOT_INSIDE_A_WORD}(\L<phrases>){_NOT_INSIDE_A_WORD}"
        self._phrases = regex.compile(pattern, phrases=phrases) if phrases else None

    def split(self, clean: str) -> list[str]:
        """The text in pieces, of which every second is an entry that jieba would not find."""
        return [clean] if self._phrases is None else list(self._phrases.split(clean))


def read_dictionary(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(f"The dictionary {path} does not exist. Check text.dictionary.") from None
    except UnicodeDecodeError:
        raise UserError(f"The dictionary {path} is not UTF-8. Save it as UTF-8.") from None


def _entries(content: str) -> Iterator[tuple[str, int | None]]:
    for line in content.splitlines():
        if found := _ENTRY.fullmatch(" ".join(line.split())):
            word, frequency = found.groups()
            if frequency is not None:
                yield word, int(frequency)
            else:  # only Chinese words have tags: "vitamin c" is whole
                yield _TAG.sub("", word) if HAN.search(word) else word, None
