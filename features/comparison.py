"""The base of the families that compare two texts, at each level and against each field."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from ..competition.dataset.pairs import LEVELS, Level
from ..competition.runtime.arrays import Floats, Ints
from ..competition.runtime.errors import UserError, unknown
from .batch import Batch, Columns, LeftText
from .family import Dependency, Family, Layout, State

Compare = Callable[[Ints, Ints], Columns]
"""Takes the left and the right text of some rows. Several threads may call it at once."""


@dataclass(frozen=True)
class Measures:
    word: tuple[str, ...] = ()
    """The measures to take on words; "all" stands for each one that the family has."""
    char: tuple[str, ...] = ()
    fields: tuple[LeftText, ...] = ("left", "body", "both")
    """What the right text is compared with, where the left side has several fields."""


MeasuresT = TypeVar("MeasuresT", bound=Measures)


class Comparison(Family[MeasuresT]):
    """Columns are named LEVEL_MEASURE, or with several fields FIELD_LEVEL_MEASURE."""

    reads: tuple[Dependency, ...] = ()
    measures: ClassVar[Mapping[str, str]]
    """Each measure, and what it means."""

    def __init__(self, options: MeasuresT, layout: Layout) -> None:
        super().__init__(options, layout)
        self.wanted: dict[Level, tuple[str, ...]] = {}
        for level in LEVELS:
            names = getattr(options, level)
            for name in names:
                if name != "all" and name not in self.measures:
                    raise unknown("measure", name, ["all", *self.measures])
            if names:
                self.wanted[level] = tuple(self.measures) if "all" in names else names
        if not self.wanted or not options.fields:
            raise UserError(
                "A feature family has no measure or no field left. Give it one, or name the "
                "family in features.without."
            )

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return cls.measures

    @abstractmethod
    def prepare(self, batch: Batch, level: Level, state: State) -> Compare:
        """Do the work that each text needs once. The result yields at least the wanted measures."""

    def transform(self, batch: Batch, state: State) -> Columns:
        columns: dict[str, Floats] = {}
        for level, names in self.wanted.items():
            compare = self.prepare(batch, level, state)
            for field, prefix in self.layout.prefixes(self.options.fields).items():
                values = batch.map(compare, level, batch.side(field), batch.right)
                columns |= {f"{prefix}{level}_{name}": values[name] for name in names}
        return columns
