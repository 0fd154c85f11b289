"""Pairs of texts or records that the files give, each alone or in groups that are ranked."""

from typing import Any

from ..dataset.dataset import Dataset
from ..dataset.schema import share_columns
from ..readers.assemble import assemble
from ..readers.input_tables import InputFiles
from ..readers.records.joining import TEXT
from ..readers.reshaping import Reshaped, with_one_label, with_record_fields
from ..submission.pair_scores import score_pairs
from ..submission.scored_files import ScoredFiles
from ..submission.target_scores import score_targets
from .shape import Shape


class PairsShape(Shape):
    name = "pairs"

    def recognises(self, files: InputFiles) -> bool:
        return True

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        pairs = with_record_fields(Reshaped(files.tables, files.data), files.records, metric)
        return assemble(with_one_label(pairs), metric)

    def inferred_settings(self, dataset: Dataset) -> dict[str, Any]:
        task = dataset.task
        if task.has_targets:
            return super().inferred_settings(dataset)
        # Naming a positive label would set it against all other chances.
        are_chances = share_columns(dataset.train.columns).keys() == {
            "0",
            "1",
        } and task.classes == ("0", "1")
        positive = None if are_chances else task.positive
        return {
            **{role: name for role, name in dataset.columns.items() if name not in TEXT.values()},
            "task": task.kind,
            "symmetric": task.symmetric,
            **({} if positive is None else {"positive": task.classes[positive]}),
            **({"anonymised": True} if dataset.anonymised else {}),
        }

    def score(self, files: ScoredFiles) -> dict[str, float]:
        if files.targets:
            return score_targets(files.gold, files.predictions, files.targets, files.metric)
        return score_pairs(files.with_one_label)
