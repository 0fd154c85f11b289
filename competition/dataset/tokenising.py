"""From a table of rows to `Pairs`: each distinct text is tokenised once."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Ints
from ..runtime.files import read_json, write_json
from ..runtime.mapped import map_arrays, write_mappable
from ..runtime.packed import pack, unpack
from ..text.tokenizer import Tokenizer
from .pairs import LEVELS, Level, Pairs, Texts, Tokens
from .schema import Schema

Vocabularies = Mapping[Level, Sequence[str]]

EXTRA = "extra:"
"""The prefix of the user's own columns in a table of rows."""

_FIELDS = ("left", "right", "body")
_CHARS_FOLLOW = "\x00\x1f"
"""Joins a text to its separately given character tokens, so that the two are one distinct text."""


def distinct_texts(rows: pd.DataFrame) -> tuple[list[str], dict[str, Ints]]:
    """The distinct texts in order of appearance, and for each text column its indices into them."""
    numbers: defaultdict[str, int] = defaultdict()
    numbers.default_factory = numbers.__len__
    indices: dict[str, Ints] = {}
    for name in _FIELDS:
        if name in rows:
            column = rows[name].tolist()
            if f"{name}_chars" in rows:
                column = [*map(_CHARS_FOLLOW.join, zip(column, rows[f"{name}_chars"], strict=True))]
            indices[name] = np.fromiter(map(numbers.__getitem__, column), np.int32, len(column))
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
    def column(name: str, dtype: Any) -> Any:
        return rows[name].to_numpy(dtype=dtype) if name in rows else None

    schema = Schema.of(rows)
    return Pairs(
        texts,
        tuple(indices[field.column] for field in schema.left),
        tuple(indices[field.column] for field in schema.right),
        group=pd.factorize(rows["group"])[0] if "group" in rows else None,
        position=column("position", np.float64),
        author=column("author", object),
        asker=column("asker", object),
        extra={
            name.removeprefix(EXTRA): column(name, np.float64 if dtype.kind == "f" else object)
            for name, dtype in zip(rows.columns, rows.dtypes, strict=True)
            if name.startswith(EXTRA)
        },
    )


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
    write_mappable(folder / "tokens.safetensors", arrays)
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
    numbers = defaultdict(None, {token: number for number, token in enumerate(known or ())})
    numbers.default_factory = numbers.__len__
    flat, ends = array("i"), array("q", [0])
    for tokens in sequences:
        flat.extend(map(numbers.__getitem__, tokens))
        ends.append(len(flat))
    ids, offsets = np.frombuffer(flat, np.int32), np.frombuffer(ends, np.int64)
    vocabulary = list(numbers)
    if known is not None:
        return Tokens(ids, offsets, vocabulary, len(known))
    counts = np.bincount(ids, minlength=len(vocabulary)).tolist()
    order = sorted(range(len(vocabulary)), key=lambda old: (-counts[old], vocabulary[old]))
    renumbered = np.argsort(order).astype(np.int32)[ids]
    return Tokens(renumbered, offsets, [vocabulary[old] for old in order], len(order))
