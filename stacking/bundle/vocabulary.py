"""The training tokens as a bundle holds them: spelled out, as digests, or not at all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import LEVELS, Level, Pairs, Texts, Tokens
from ...competition.dataset.records import Lookups
from ...competition.dataset.tokenising import KnownTokens, encode_rows, vocabularies_of
from ...competition.runtime.arrays import Bools
from ...competition.runtime.digest import digest_number
from ...competition.runtime.files import read_arrays, read_json, write_arrays, write_json
from ...competition.runtime.progress import log
from ...competition.text.tokenizer import Tokenizer
from ...features.primitives.counting import RARE, texts_having

_TOKENS, _DIGESTS = "vocabulary.json", "vocabulary.safetensors"
_MANY_RECORDS = 10
"""A word of fewer records may belong to one person, whom the table has several times."""


@dataclass(frozen=True)
class Vocabulary:
    """A token's id is its place in `tokens`, where None stands for one that is not spelled out."""

    tokens: Mapping[Level, list[str | None]]
    """Without "word" if nothing reads words."""
    digests: Mapping[str, Mapping[int, int]] = field(default_factory=dict)
    """Under a level, ids by their tokens' digests. Under "in record", ids by the digest of a word
    together with a whole record that has it, which cannot be guessed as a date's own digest can.
    Under "records", for the digest of each such record, how many words it gives."""

    @classmethod
    def whole(cls, texts: Texts) -> "Vocabulary":
        return cls({level: [*tokens] for level, tokens in vocabularies_of(texts).items()})

    @classmethod
    def without_data(
        cls, texts: Texts, corpus: Texts | None, tables: Lookups, *, records: bool, rare: bool
    ) -> "Vocabulary":
        """No rare token is held, and no word of `records` is spelled out.

        A token that the `corpus` has often is learnt from, and so is not rare. With `rare`, the
        `tables` unlock their records' rare words too.
        """
        tokens, digests = dict[Level, list[str | None]](), dict[str, dict[int, int]]()
        for level in LEVELS:
            own, times = texts.at(level), texts_having(texts.at(level))
            plain = (times > RARE) & (level == "char" or not records)
            more = 0 if corpus is None else texts_having(corpus.at(level))
            hidden = ~plain & (times + more > RARE)
            if level == "word" and tables:
                digests |= _in_records(texts, (hidden | rare) & (times < _MANY_RECORDS), tables)
                hidden[list(digests["in record"].values())] = False
            tokens[level] = [own.vocabulary[n] if plain[n] else None for n in range(own.known)]
            digests[level] = {
                digest_number(own.vocabulary[n]): n for n in np.flatnonzero(hidden).tolist()
            }
        return cls(tokens, {kind: own for kind, own in digests.items() if own})

    def with_tables(self, tables: Lookups, tokenizer: Tokenizer) -> "Vocabulary":
        """With the words spelled out that these tables' records unlock."""
        if not (ids := self.digests.get("in record")):
            return self
        every = dict.fromkeys(text for table in tables.values() for text in table.texts)
        texts = [text for text in every if digest_number(text) in self.digests["records"]]
        words = list(self.tokens["word"])
        split = tokenizer.words_of_each([*map(tokenizer.normalise, texts)])
        for text, own in zip(texts, split, strict=True):
            for word in set(own):
                if (number := ids.get(digest_number(word, text))) is not None:
                    words[number] = word
        if lost := sum(words[number] is None for number in ids.values()):
            log.warning(
                "These tables lack records that the model was trained on, so %s of its rarer "
                "words count as new ones. A bundle exported with --with-data knows them all.",
                f"{lost:,}",
            )
        return self if not texts else replace(self, tokens={**self.tokens, "word": words})

    def encode(self, rows: pd.DataFrame, tokenizer: Tokenizer) -> Pairs:
        pairs = encode_rows(rows, tokenizer, self._numbered)
        word, char = (_recognised(pairs.texts.at(at), self.digests.get(at)) for at in LEVELS)
        return replace(pairs, texts=replace(pairs.texts, word=word, char=char))

    def save(self, bundle: Path) -> None:
        write_json(bundle / _TOKENS, self.tokens)
        arrays = {kind: np.array(sorted(own.items())) for kind, own in self.digests.items()}
        if arrays:
            write_arrays(bundle / _DIGESTS, arrays)

    @classmethod
    def load(cls, bundle: Path) -> "Vocabulary":
        arrays = read_arrays(bundle / _DIGESTS) if (bundle / _DIGESTS).exists() else {}
        digests = {kind: dict(pairs.tolist()) for kind, pairs in arrays.items()}
        return cls(read_json(bundle / _TOKENS), digests)

    @cached_property
    def _numbered(self) -> dict[Level, KnownTokens]:
        """No token starts with a line end."""
        return {
            level: KnownTokens(f"\n{n}" if token is None else token for n, token in enumerate(own))
            for level, own in self.tokens.items()
        }


def _in_records(texts: Texts, wanted: Bools, tables: Lookups) -> dict[str, dict[int, int]]:
    """Each `wanted` word goes with the first training text that has it and that a table holds."""
    in_tables = {text for table in tables.values() for text in table.texts}
    ids, records = dict[int, int](), dict[int, int]()
    for at, text in enumerate(texts.raw):
        if text in in_tables and (own := set(texts.word[at][wanted[texts.word[at]]].tolist())):
            wanted[list(own)] = False
            ids |= {digest_number(texts.word.vocabulary[number], text): number for number in own}
            records[digest_number(text)] = len(own)
    return {"in record": ids, "records": records}


def _recognised(tokens: Tokens, ids: Mapping[int, int] | None) -> Tokens:
    """New tokens whose digests are known get their ids from training."""
    if not ids or len(tokens.vocabulary) == tokens.known:
        return tokens
    vocabulary, numbers = list(tokens.vocabulary), np.arange(len(tokens.vocabulary), dtype=np.int32)
    for new in range(tokens.known, len(vocabulary)):
        numbers[new] = ids.get(digest_number(vocabulary[new]), new)
        vocabulary[numbers[new]] = vocabulary[new]
    return Tokens(numbers[tokens.ids], tokens.offsets, vocabulary, tokens.known)
