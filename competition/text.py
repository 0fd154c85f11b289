"""Normalising a text and splitting it into words and characters."""

import logging
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

from .errors import UserError
from .segmenter import Segmenter
from .settings import TextSettings

VERSION = 1

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_LONGEST_CHUNK = 200
"""Longer runs without a space are cut, because the tokenizer's patterns are not linear."""
_TEXTS_PER_STEP = 20_000
_WORTH_COMPILING = 3_000


class Tokenizer:
    """Splits by jieba where a text holds Chinese characters, and by NLTK elsewhere."""

    def __init__(self, settings: TextSettings, version: int = VERSION) -> None:
        self.settings, self.version = settings, version
        self.dictionary = _read_dictionary(settings.dictionary) if settings.dictionary else ""

    def __reduce__(self) -> tuple[Any, ...]:
        """jieba cannot be pickled, so a copy builds its own."""
        plain = self.settings.model_copy(update={"dictionary": None})
        return Tokenizer, (plain,), {"dictionary": self.dictionary}

    def normalise(self, text: str) -> str:
        """NFKC, plain quotes, no invisible characters, single spaces, lower case if so set."""
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        text = text.replace("‘", "'").replace("’", "'").replace("“", '"').replace("”", '"')
        return " ".join((text.lower() if self.settings.lowercase else text).split())

    def words(self, clean: str) -> list[str]:
        if self.settings.tokenizer == "whitespace":
            return clean.split()
        if self.is_for_jieba(clean):
            return [word for word in self._jieba.cut(clean) if word != " "]
        return [word for chunk in clean.split() for word in _split_chunk(chunk)]

    def words_of_each(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """`words` of each normalised text, several times faster where many are Chinese."""
        for start in range(0, len(texts), _TEXTS_PER_STEP):
            some = texts[start : start + _TEXTS_PER_STEP]
            chinese = list(filter(self.is_for_jieba, some))
            spaced = {}
            if len(chinese) >= _WORTH_COMPILING and self._segmenter is not None:
                spaced = dict(zip(chinese, self._segmenter.spaced(chinese), strict=True))
            for text in some:
                yield spaced[text].split() if text in spaced else self.words(text)

    def characters(self, clean: str) -> list[str]:
        """Anonymised tokens have no spelling, so each counts as one character."""
        return clean.split() if self.settings.tokenizer == "whitespace" else list(clean)

    def is_for_jieba(self, clean: str) -> bool:
        tokenizer = self.settings.tokenizer
        return tokenizer == "jieba" or (tokenizer == "auto" and _HAN.search(clean) is not None)

    @cached_property
    def _segmenter(self) -> Segmenter | None:
        """None where a dictionary forbids words by a frequency of 0, which only jieba heeds."""
        cutter = self._jieba
        from jieba.finalseg import Force_Split_Words

        return None if Force_Split_Words else Segmenter(cutter)

    @cached_property
    def _jieba(self) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import jieba
        jieba.setLogLevel(logging.ERROR)
        cutter = jieba.Tokenizer()
        # `initialize` would trust a cache in the shared temporary folder, and is no faster.
        frequencies, cutter.total = _jieba_frequencies(jieba)
        cutter.FREQ = dict(frequencies) if self.dictionary else frequencies
        cutter.initialized = True
        entries = [self.normalise(line) for line in self.dictionary.splitlines()]
        cutter.load_userdict(BytesIO("\n".join(entries).encode()))
        return cutter


@lru_cache(maxsize=1)
def _jieba_frequencies(jieba: Any) -> tuple[dict[str, int], int]:
    frequencies, total = jieba.Tokenizer.gen_pfdict(jieba.Tokenizer().get_dict_file())
    return frequencies, total


@lru_cache(maxsize=1)
def _nltk() -> Any:
    from nltk.tokenize import TweetTokenizer

    return TweetTokenizer(reduce_len=True, match_phone_numbers=False)


@lru_cache(maxsize=1 << 18)
def _split_chunk(chunk: str) -> tuple[str, ...]:
    if chunk.isalpha() and chunk.isascii() and len(set(chunk)) > len(chunk) - 3:
        return (chunk,)  # a plain word, in which no letter can repeat four times
    pieces = (chunk[at : at + _LONGEST_CHUNK] for at in range(0, len(chunk), _LONGEST_CHUNK))
    return tuple(word for piece in pieces for word in _nltk().tokenize(piece))


def _read_dictionary(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(f"The dictionary {path} does not exist. Check text.dictionary.") from None
    except UnicodeDecodeError:
        raise UserError(f"The dictionary {path} is not UTF-8. Save it as UTF-8.") from None
