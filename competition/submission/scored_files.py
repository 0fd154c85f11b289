"""What `pairstack score` is given."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ..inference.roles import find_label_columns
from ..io.table import Table
from ..readers.merged_labels import LabelColumns
from ..readers.options.finding import beside, find_option_columns
from ..runtime.errors import UserError
from ..settings.data import DataSettings


@dataclass(frozen=True)
class ScoredFiles:
    gold: Table
    predictions: Table
    given: DataSettings
    """What the user says of the gold file."""
    metric: str | None = None
    prediction: str | None = None
    """The column of predictions, if the user names it."""

    @property
    def are_pairs(self) -> bool:
        """Whether the user gave a flag that only labelled pairs have a use for."""
        given = self.given
        return bool(given.positive or self.prediction or given.group or given.label_order)

    @property
    def options(self) -> list[str]:
        """The gold file's columns that hold a question's options."""
        with suppress(UserError):  # it is no file to train on, but may be one to score against
            named = DataSettings(choice=self.given.choice)
            return [] if self.gold.convention else find_option_columns(self.gold, named)
        return []

    @property
    def targets(self) -> list[str]:
        """The gold file's columns of labels, if there are several and they are no classes."""
        labels = self._label_columns
        return [*labels.columns] if labels and not labels.are_classes else []

    @cached_property
    def with_one_label(self) -> "ScoredFiles":
        """With a column for each class made one."""
        if not (labels := self._label_columns) or not labels.are_classes:
            return self
        gold = labels.as_soft_as([self.gold]).merged(self.gold, labelled=True)
        return replace(self, gold=gold, given=self.given.model_copy(update={"label": labels.name}))

    @cached_property
    def _label_columns(self) -> LabelColumns | None:
        taken = [] if self.gold.header is None or self.given.label else self.options
        # Such as `model_a`, after which a column of predictions may be named.
        taken += [name for name in beside(self.gold, taken) if self.gold.columns[name].is_wordy]
        columns = find_label_columns(self.gold, None, self.given, self.predictions, taken)
        return LabelColumns.of(self.gold, columns, None) if len(columns) > 1 else None
