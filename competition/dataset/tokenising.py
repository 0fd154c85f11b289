"""From a table of rows to `Pairs`: each distinct text is tokenised once."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Ints, Strings
from ..runtime.files import read_json, write_arrays, write_json
from ..runtime.mapped import map_arrays
from ..runtime.packed import pack, unpack
from ..text.tokenizer import Tokenizer
from .pairs import LEVELS, Level, Pairs, Texts, Tokens
from .schema import Schema

Vocabularies = Mapping[Level, Sequence[str]]


class KnownTokens(list[str]):
    """A vocabulary that serves many calls, and so is numbered only once."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self)}


class _Numbers(dict[str, int]):
    """Gives each token that is not `known` the next number."""

    def __init__(self, known: KnownTokens) -> None:
        self.vocabulary, self._known = list(known), known.numbers

    def __missing__(self, token: str) -> int:
        self[token] = number = self._known.get(token, len(self.vocabulary))
        if number == len(self.vocabulary):
            self.vocabulary.append(token)
        return number


_CHARS_FOLLOW = "\x00\x1f"
"""Joins a text to its separately given character tokens, so that the two are one distinct text."""


def distinct_texts(rows: pd.DataFrame) -> tuple[list[str], dict[str, Ints]]:
    """The distinct texts in order of appearance, and for each field its indices into them."""
    numbers: defaultdict[str, int] = defaultdict()
    numbers.default_factory = numbers.__len__
    indices: dict[str, Ints] = {}
    schema = Schema.of(rows)
    # This order numbers the texts, and so is part of every stored key.
    for field in (schema.left[0], schema.right[0], *schema.left[1:], *schema.right[1:]):
        texts = rows[field.column].tolist()
        if field.characters:
            texts = [*map(_CHARS_FOLLOW.join, zip(texts, rows[field.characters], strict=True))]
        indices[field.column] = np.fromiter(map(numbers.__getitem__, texts), np.int32, len(texts))
    return list(numbers), indices


def encode_texts(
    distinct: Sequence[str], tokenizer: Tokenizer, vocabularies: Vocabularies | None = None
) -> Texts:
    """Tokenise texts. Without `vocabularies` they are training texts, and define them.

    Vocabularies without "word" are those of a model that reads none, so no text is split into any.
    """
    raw = [text.partition(_CHARS_FOLLOW)[0] for text in distinct]
    clean = [tokenizer.normalise(text) for text in raw]
    parts = (text.partition(_CHARS_FOLLOW) for text in distinct)
    characters = (
        chars.split() if given else tokenizer.characters(text)
        for text, (_, given, chars) in zip(clean, parts, strict=True)
    )
    wordless = vocabularies is not None and "word" not in vocabularies
    words = (list[str]() for _ in clean) if wordless else tokenizer.words_of_each(clean)
    return Texts(
        raw=raw,
        clean=clean,
        word=_number(words, vocabularies.get("word", ()) if vocabularies else None),
        char=_number(characters, vocabularies["char"] if vocabularies else None),
    )


def vocabularies_of(texts: Texts) -> Vocabularies:
    return {level: texts.at(level).vocabulary[: texts.at(level).known] for level in LEVELS}


def make_pairs(rows: pd.DataFrame, texts: Texts, indices: Mapping[str, Ints]) -> Pairs:
    schema = Schema.of(rows)
    dtypes = schema.dtypes

    def column(name: str) -> Any:
        return rows[name].to_numpy(dtype=dtypes[name]) if name in dtypes else None

    return Pairs(
        texts,
        tuple(indices[field.column] for field in schema.left),
        tuple(indices[field.column] for field in schema.right),
        group=pd.factorize(rows["group"])[0] if schema.grouped else None,
        position=column("position"),
        author=column("author"),
        asker=column("asker"),
        hidden=column("hidden"),
        extra={field.name: column(field.column) for field in schema.context},
        record={field.column: _shared(rows[field.column]) for field in schema.record},
    )


def _shared(cells: "pd.Series[str]") -> Strings:
    """A record stands in many rows, and its values are kept once."""
    if len(cells) == 1:
        return cells.to_numpy(dtype=object)
    codes, distinct = pd.factorize(cells)
    return distinct.to_numpy(dtype=object)[codes]


def encode_rows(
    rows: pd.DataFrame, tokenizer: Tokenizer, vocabularies: Vocabularies | None = None
) -> Pairs:
    distinct, indices = distinct_texts(rows)
    return make_pairs(rows, encode_texts(distinct, tokenizer, vocabularies), indices)


def save_texts(texts: Texts, folder: Path) -> None:
    arrays, about = dict[str, Any](), {}
    for name, strings in (("raw", texts.raw), ("clean", texts.clean)):
        arrays[f"{name}.bytes"], arrays[f"{name}.offsets"] = pack(strings)
    for level in LEVELS:
        tokens = texts.at(level)
        arrays |= {f"{level}.ids": tokens.ids, f"{level}.offsets": tokens.offsets}
        about[level] = {"vocabulary": tokens.vocabulary, "known": tokens.known}
    write_arrays(folder / "tokens.safetensors", arrays)
    write_json(folder / "texts.json", about)


def load_texts(folder: Path) -> Texts:
    """Mapped from the file, not read. Strings may also stand in the JSON file, as lists."""
    arrays, about = map_arrays(folder / "tokens.safetensors"), read_json(folder / "texts.json")
    word, char = (
        Tokens(arrays[f"{level}.ids"], arrays[f"{level}.offsets"], **about[level])
        for level in LEVELS
    )
    raw, clean = (
        about[name] if name in about else unpack(arrays[f"{name}.bytes"], arrays[f"{name}.offsets"])
        for name in ("raw", "clean")
    )
    return Texts(raw, clean, word, char)


def _number(sequences: Iterable[list[str]], known: Sequence[str] | None) -> Tokens:
    numbers = _Numbers(known if isinstance(known, KnownTokens) else KnownTokens(known or ()))
    flat, ends = array("i"), array("q", [0])
    for tokens in sequences:
        flat.extend(map(numbers.__getitem__, tokens))
        ends.append(len(flat))
    ids, offsets = np.frombuffer(flat, np.int32), np.frombuffer(ends, np.int64)
    vocabulary = numbers.vocabulary
    if known is not None:
        return Tokens(ids, offsets, vocabulary, len(known))
    counts = np.bincount(ids, minlength=len(vocabulary)).tolist()
    order = sorted(range(len(vocabulary)), key=lambda old: (-counts[old], vocabulary[old]))
    renumbered = np.argsort(order).astype(np.int32)[ids]
    return Tokens(renumbered, offsets, [vocabulary[old] for old in order], len(order))
