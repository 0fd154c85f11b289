"""The contract of a feature family: fitted on texts, never on labels, it maps rows to columns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

import pandas as pd

from ..competition.dataset.pairs import Level, Pairs, Texts, Tokens
from ..competition.dataset.records import Lookups
from ..competition.dataset.schema import Schema
from ..competition.member import VectorSpec
from ..competition.runtime.arrays import Floats
from .batch import Batch, Columns, LeftText
from .primitives import ragged

State = Mapping[str, Any]
"""What a family has learnt. Each value is a numeric array, or something that JSON can hold."""

STATE = "state_"
"""In a family that `has_states`, the prefix of the columns that hold a net's hidden state."""

Dependency = Literal["corpus", "seed", "metadata", "tables"]
"""What a family's values may depend on, besides the texts and its options."""

_HUGE = 40_000_000
"""Characters in both tables. An index for rivals takes about 60 bytes for each."""
_SYLLABLES = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True)
class Layout:
    """What kind of rows a competition has. The default families and options follow from it."""

    body: bool = False
    """`several_fields`, under the name that pickles and bundles store."""
    groups: bool = False
    extra: bool = False
    rich_characters: bool = False
    """Whether one character carries meaning, as in Chinese or Korean and unlike in English."""
    vector_file: str | None = None
    records: bool = False
    tables: bool = False
    """Whether both sides' records come from tables that are known at prediction time."""
    huge_tables: bool = False

    @classmethod
    def of(
        cls, rows: pd.DataFrame, vector_file: str | None = None, tables: Lookups | None = None
    ) -> "Layout":
        tables = tables or {}
        schema = Schema.of(rows)
        sample = schema.text(rows.iloc[:: len(rows) // 500 + 1], "right").tolist()
        syllabic = sum(bool(_SYLLABLES.search(text)) for text in sample) > len(sample) / 5
        return cls(
            body=len(schema.left) > 1,
            groups=schema.grouped,
            extra=bool(schema.context),
            rich_characters=schema.left[0].characters is not None or syllabic,
            vector_file=vector_file,
            records=bool(schema.record),
            tables=len(tables) == 2,
            huge_tables=sum(len(text) for one in tables.values() for text in one.texts) > _HUGE,
        )

    @property
    def several_fields(self) -> bool:
        """Whether the left side has more than one field, such as a forum's subject and body."""
        return self.body

    def prefixes(self, fields: Iterable[LeftText]) -> dict[LeftText, str]:
        """The left texts to compare under the option `fields`, each with its columns' prefix."""
        return {name: f"{name}_" for name in fields} if self.several_fields else {"left": ""}


@dataclass(frozen=True)
class Training:
    """What a family may learn from."""

    pairs: Pairs
    vectors: Callable[[VectorSpec], Floats]
    """One row per known token, for each spec that the family's `vectors` names."""
    corpus: Texts | None = None
    seed: int = 0
    threads: int = 1
    device: str = "auto"
    tables: Lookups = field(default_factory=dict)

    def documents(self, level: Level) -> Tokens:
        """Each distinct training text once, then the corpus."""
        own = self.pairs.texts.at(level)
        return own if self.corpus is None else ragged.concatenate(own, self.corpus.at(level))


@dataclass(frozen=True)
class NoOptions:
    pass


OptionsT = TypeVar("OptionsT")


class Family(ABC, Generic[OptionsT]):
    """Only `transform` must be written. A family holds its options and nothing that it learnt."""

    version: ClassVar[int] = 1
    """Raised whenever the same options would give other values."""
    reads: tuple[Dependency, ...] = ("corpus", "seed", "metadata")
    """The fewer are named, the less often the family is computed again."""
    across_rows: bool = False
    """Whether a row's values depend on other rows. If so, a batch is always a whole split."""
    within_groups: bool = False
    """Whether those other rows are only the row's own group. If not, it cannot be exported."""
    group_context: ClassVar[bool] = False
    """Whether, while this family is on, stackers too may use a row's neighbours in its group."""
    has_states: ClassVar[bool] = False
    """Whether its columns `state_N` are kept apart from the features, as `Inputs.states`."""
    flag: ClassVar[str | None] = None
    """A sentence to show beside every score that this family had a part in."""

    def __init__(self, options: OptionsT, layout: Layout) -> None:
        self.options = options
        self.layout = layout

    @classmethod
    def defaults(cls, layout: Layout) -> Any:
        """A frozen dataclass of options, which the user's settings override."""
        return NoOptions()

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        """Whether the family is used when the settings do not say."""
        return True

    @classmethod
    def lacks(cls, layout: Layout) -> str | None:
        """What the data would need for this family to work, if it has not got it."""
        return None

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        """For the documentation: each column, and what it holds."""
        return {}

    def vectors(self) -> tuple[VectorSpec, ...]:
        """The token vectors that `fit` will ask for."""
        return ()

    def downloads(self) -> tuple[str, ...]:
        """The pretrained models that `fit` will read, each a name on the hub or a folder."""
        return ()

    def needs_rivals(self, column: str) -> bool:
        """Whether the column loses its meaning for a row that is alone in its group."""
        return self.across_rows

    def release(self) -> None:
        """Free what `transform` keeps at hand. A run calls it once its tables are made."""

    def fit(self, training: Training) -> State:
        return {}

    def without_data(self, state: State) -> State:
        """The state for a bundle: it gives the same values, but holds none of the user's data."""
        return state

    @abstractmethod
    def transform(self, batch: Batch, state: State) -> Columns:
        """The same columns for every batch, each with a finite number per row."""
