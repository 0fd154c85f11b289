"""Rows as models see them: tokenised texts, each stored once, and indices into them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ..runtime.arrays import Floats, Ints, Strings

Level = Literal["word", "char"]
LEVELS: tuple[Level, ...] = ("word", "char")


@dataclass(frozen=True)
class Tokens:
    """One ragged array of token ids: text `i` is `ids[offsets[i]:offsets[i + 1]]`.

    The first `known` entries of `vocabulary` are the training vocabulary, most frequent first, and
    have the same ids in every split. Later entries occur in these texts only: they are unknown to
    a model, but still equal to themselves. No id is reserved for padding.
    """

    ids: Ints
    offsets: Ints
    vocabulary: list[str]
    known: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, text: int) -> Ints:
        return self.ids[self.offsets[text] : self.offsets[text + 1]]

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def spell(self, text: int) -> list[str]:
        return [self.vocabulary[token] for token in self[text].tolist()]


@dataclass(frozen=True)
class Texts:
    """Distinct texts: as typed, normalised, and as word and character tokens."""

    raw: Sequence[str]
    clean: Sequence[str]
    word: Tokens
    char: Tokens

    def __len__(self) -> int:
        return len(self.raw)

    def at(self, level: Level) -> Tokens:
        return self.word if level == "word" else self.char


@dataclass(frozen=True)
class Pairs:
    """Rows without their labels. Each field is an array of indices into `texts`.

    In a forum, the left fields are a question's subject and body, and the right one is an answer.
    """

    texts: Texts
    left_fields: tuple[Ints, ...]
    right_fields: tuple[Ints, ...]
    group: Ints | None = None
    """Rows with one number belong to one group. The numbers mean nothing else."""
    position: Floats | None = None
    """The row's real place in its group, NaN where unknown."""
    author: Strings | None = None
    """Who wrote `right`; the empty string where unknown."""
    asker: Strings | None = None
    """Who wrote `left`; the empty string where unknown."""
    extra: Mapping[str, Floats | Strings] = field(default_factory=dict)
    """The user's own columns: float64 with NaN for numbers, strings for categories."""
    record: Mapping[str, Strings] = field(default_factory=dict)
    """The fields of records, as `SIDE:KIND:NAME`; the empty string where a value is missing."""
    hidden: Strings | None = None
    """The right records that a row must not know of, as a JSON list of their texts; or empty."""
    originals: Strings | None = None
    """For made-up rows, the left and the right text that each stands in for: (rows, 2)."""

    def __len__(self) -> int:
        return len(self.left)

    @property
    def fields(self) -> tuple[Ints, ...]:
        """Of both sides, in reading order."""
        return (*self.left_fields, *self.right_fields)

    @property
    def left(self) -> Ints:
        """The first field of the left side."""
        return self.left_fields[0]

    @property
    def right(self) -> Ints:
        """The first field of the right side."""
        return self.right_fields[0]

    @property
    def body(self) -> Ints | None:
        """The second field of the left side, if there is one."""
        return self.left_fields[1] if len(self.left_fields) > 1 else None

    def map_fields(self, function: Callable[[Ints], Ints], texts: Texts | None = None) -> "Pairs":
        """With `function` applied to each field. The results index `texts`, if that is given."""
        return replace(
            self,
            texts=self.texts if texts is None else texts,
            left_fields=tuple(map(function, self.left_fields)),
            right_fields=tuple(map(function, self.right_fields)),
        )

    def take(self, rows: Ints) -> "Pairs":
        """Some rows, sharing the texts."""
        return replace(
            self.map_fields(lambda indices: indices[rows]),
            group=None if self.group is None else self.group[rows],
            position=None if self.position is None else self.position[rows],
            author=None if self.author is None else self.author[rows],
            asker=None if self.asker is None else self.asker[rows],
            hidden=None if self.hidden is None else self.hidden[rows],
            originals=None if self.originals is None else self.originals[rows],
            extra={name: values[rows] for name, values in self.extra.items()},
            record={name: values[rows] for name, values in self.record.items()},
        )

    def swapped(self) -> "Pairs":
        """With `left` and `right` exchanged. Further fields stay on their side."""
        return replace(
            self,
            left_fields=(self.right, *self.left_fields[1:]),
            right_fields=(self.left, *self.right_fields[1:]),
        )
