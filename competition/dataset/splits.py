"""A split of a competition: its rows, and their tokens on demand."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..runtime.arrays import Ints
from ..runtime.digest import digest, digest_strings
from ..runtime.progress import log
from ..text.tokenizer import Tokenizer
from ..work.folder import Artifact, WorkFolder
from .pairs import Pairs
from .schema import Schema
from .tokenising import (
    distinct_texts,
    encode_texts,
    load_texts,
    make_pairs,
    save_texts,
    vocabularies_of,
)


@dataclass(frozen=True)
class Split:
    """Train, valid or test. `train` is the split whose vocabulary it uses, or None for train."""

    name: str
    rows: pd.DataFrame
    tokenizer: Tokenizer
    work: WorkFolder
    train: "Split | None" = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(self.rows)

    @cached_property
    def tokens(self) -> Artifact:
        """The parent of whatever is made from this split's texts."""
        settings = self.tokenizer.settings
        how = [settings.tokenizer, settings.lowercase, self.tokenizer.dictionary]
        return self.work.artifact(
            "text",
            self.name,
            version=self.tokenizer.version,
            depends=[how, *self._distinct],
            parents=[] if self.train is None else [self.train.tokens],
        )

    @cached_property
    def metadata_key(self) -> str:
        """A hash of what `pairs` holds besides texts: groups, people, context and fields."""
        schema = self.schema
        names = [*schema.metadata, *(field.column for field in (*schema.context, *schema.record))]
        return digest({name: self.rows[name].to_numpy() for name in names})

    @cached_property
    def pairs(self) -> Pairs:
        if not self.tokens.exists():
            self._tokenise()
        return make_pairs(self.rows, load_texts(self.tokens.path), self._distinct[1])

    def _tokenise(self) -> None:
        known = None if self.train is None else vocabularies_of(self.train.pairs.texts)
        distinct, _ = distinct_texts(self.rows)
        if len(distinct) > 100_000:
            log.info("Tokenising %s distinct %s texts.", f"{len(distinct):,}", self.name)
        with self.tokens.writing() as folder:
            save_texts(encode_texts(distinct, self.tokenizer, known), folder)

    @cached_property
    def _distinct(self) -> tuple[str, dict[str, Ints]]:
        """A hash of the distinct texts, which are too big to keep, and the rows' indices."""
        distinct, indices = distinct_texts(self.rows)
        return digest_strings(distinct), indices
