"""Normalising a text and splitting it into words and characters."""

import html
import logging
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from io import BytesIO
from typing import Any

from ..runtime.lone_module import import_alone
from ..settings.sections import TextSettings
from .dictionary import HAN, Dictionary, read_dictionary
from .segmenter import Segmenter
from .word_list import WordList

VERSION = 2
"""Of the rules for tokens and keys. Whatever was trained under version 1 keeps that version, which
shortens runs of one character, splits "c++", and heeds only the entries that jieba finds."""

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_POWER = re.compile("(?<=[0-9])(?=[⁺⁻⁰¹²³⁴-⁹])")
_SMALL_NUMBER = re.compile("(?<=[0-9])(?=[¼-¾⅐-⅞₀-₉①-⑳])")
"""NFKC alone would make 102 of 10², and 11⁄2 of 1½."""
_WITH_SIGNS = re.compile(
    r"((?<!\w)[a-zA-Z]+(?:\+\+|[+#](?![\w+#]))|(?<![\w.)-])[-.]\d+(?![\w,/.:-]?\w))"
)
"""Such as c++, c#, -5 and .5, which NLTK would split."""
_ENTITY = re.compile(r"&[^&;\s]+;")
_LONGEST_CHUNK = 200
"""Longer runs without a space are cut, because the tokenizer's patterns are not linear."""
_LONGEST_KEPT, _MOST_KEPT = 40, 1 << 15
"""Of the chunks whose words are remembered. A server meets new ones for ever."""
_TEXTS_PER_STEP = 20_000
_WORTH_COMPILING, _WORTH_A_TABLE = 3_000, 30


class Tokenizer:
    """Splits by jieba where a text holds Chinese characters, and by NLTK elsewhere."""

    def __init__(self, settings: TextSettings, version: int = VERSION) -> None:
        self.settings, self.version = settings, version
        self.dictionary = read_dictionary(settings.dictionary) if settings.dictionary else ""

    def __reduce__(self) -> tuple[Any, ...]:
        """jieba cannot be pickled, so a copy builds its own."""
        plain = self.settings.model_copy(update={"dictionary": None})
        return Tokenizer, (plain,), {"dictionary": self.dictionary, "version": self.version}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.dictionary, self.version = state["dictionary"], state.get("version", 1)

    def normalise(self, text: str) -> str:
        """NFKC, plain quotes, no invisible characters, single spaces, lower case if so set."""
        if self.version > 1 and not text.isascii():
            text = _SMALL_NUMBER.sub(" ", _POWER.sub("^", text))
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        text = text.replace("‘", "'").replace("’", "'").replace("“", '"').replace("”", '"')
        return " ".join((text.lower() if self.settings.lowercase else text).split())

    def words(self, clean: str, *, is_among_few: bool = False) -> list[str]:
        words: list[str] = []
        by_jieba = self.is_for_jieba(clean)
        for number, piece in enumerate(self._entries.split(clean)):
            if number % 2:
                words.append(piece)
            elif self.settings.tokenizer == "whitespace":
                words += piece.split()
            elif by_jieba:
                cutter = _light_jieba() if is_among_few else self._jieba
                words += [word for word in cutter.cut(piece) if word != " "]
            else:
                for chunk in piece.split():
                    split = _split_short_chunk if len(chunk) <= _LONGEST_KEPT else _split_chunk
                    words += split(chunk, self.version)
        return words

    def words_of_each(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """`words` of each normalised text, several times faster where many are Chinese."""
        few = len(texts) < _WORTH_A_TABLE and not self.dictionary and "_jieba" not in vars(self)
        for start in range(0, len(texts), _TEXTS_PER_STEP):
            some = texts[start : start + _TEXTS_PER_STEP]
            chinese = [t for t in some if self.is_for_jieba(t) and len(self._entries.split(t)) == 1]
            spaced = {}
            if len(chinese) >= _WORTH_COMPILING and self._segmenter is not None:
                spaced = dict(zip(chinese, self._segmenter.spaced(chinese), strict=True))
            for text in some:
                yield spaced[text].split() if text in spaced else self.words(text, is_among_few=few)

    def characters(self, clean: str) -> list[str]:
        """Anonymised tokens have no spelling, so each counts as one character."""
        return clean.split() if self.settings.tokenizer == "whitespace" else list(clean)

    def is_for_jieba(self, clean: str) -> bool:
        tokenizer = self.settings.tokenizer
        return tokenizer == "jieba" or (tokenizer == "auto" and HAN.search(clean) is not None)

    @cached_property
    def _entries(self) -> Dictionary:
        return Dictionary(self.dictionary if self.version > 1 else "", self.normalise)

    @cached_property
    def _segmenter(self) -> Segmenter | None:
        """None where a dictionary forbids words by a frequency of 0, which only jieba heeds."""
        cutter = self._jieba
        from jieba.finalseg import Force_Split_Words

        return None if Force_Split_Words else Segmenter(cutter)

    @cached_property
    def _jieba(self) -> Any:
        jieba = _library()
        cutter = jieba.Tokenizer()
        # `initialize` would trust a cache in the shared temporary folder, and is no faster.
        frequencies, cutter.total = _jieba_frequencies(jieba)
        cutter.FREQ = dict(frequencies) if self.dictionary else frequencies
        cutter.initialized = True
        if self.version == 1:
            lines = [self.normalise(line) for line in self.dictionary.splitlines()]
            cutter.load_userdict(BytesIO("\n".join(lines).encode()))
        for word, frequency in self._entries.words:
            cutter.add_word(word, frequency)
        return cutter


def _library() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import jieba
    jieba.setLogLevel(logging.ERROR)
    return jieba


@lru_cache(maxsize=1)
def _light_jieba() -> Any:
    """Starts sooner, and cuts more slowly."""
    cutter = _library().Tokenizer()
    with cutter.get_dict_file() as file:
        cutter.FREQ = WordList(file.read())
    cutter.total, cutter.initialized = cutter.FREQ.total, True
    return cutter


@lru_cache(maxsize=1)
def _jieba_frequencies(jieba: Any) -> tuple[dict[str, int], int]:
    frequencies, total = jieba.Tokenizer.gen_pfdict(jieba.Tokenizer().get_dict_file())
    return frequencies, total


@lru_cache(maxsize=2)
def _nltk(version: int) -> Any:
    casual = import_alone("nltk.tokenize.casual", {"nltk.tokenize.api": {"TokenizerI": object}})
    return casual.TweetTokenizer(reduce_len=version == 1, match_phone_numbers=False)


def _split_chunk(chunk: str, version: int) -> tuple[str, ...]:
    if chunk.isalpha() and chunk.isascii() and len(set(chunk)) > len(chunk) - 3:
        return (chunk,)  # a plain word, in which no letter can repeat four times
    pieces = [chunk]
    if version > 1:
        chunk = _ENTITY.sub(_escaped_if_unknown, chunk)
        pieces = [chunk] if "://" in chunk else _WITH_SIGNS.split(chunk)
    words: list[str] = []
    for number, piece in enumerate(pieces):
        if number % 2:
            words.append(piece)
        else:
            for at in range(0, len(piece), _LONGEST_CHUNK):
                words += _nltk(version).tokenize(piece[at : at + _LONGEST_CHUNK])
    return tuple(words)


_split_short_chunk = lru_cache(_MOST_KEPT)(_split_chunk)


def _escaped_if_unknown(entity: re.Match[str]) -> str:
    """NLTK deletes whatever only looks like an HTML entity, as in "at&t;"."""
    return html.escape(entity[0]) if html.unescape(entity[0]) == entity[0] else entity[0]
