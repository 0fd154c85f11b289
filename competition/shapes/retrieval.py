"""Queries and a corpus, with known matches. The pairs are each query's candidates."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.form import KEY, SubmissionForm
from ..dataset.retrieval import Retrieval
from ..folds.schemes import Folds, query_folds
from ..io.table import Table
from ..readers.input_tables import InputFiles
from ..readers.retrieval.beir import beir_files
from ..readers.retrieval.reading import read_retrieval
from ..runtime.arrays import Floats
from ..runtime.errors import UserError
from ..scoring.metrics.metric import Metric
from ..scoring.tasks.task import Task
from ..settings.sections import Settings
from ..submission.judgments import are_judgments, score_judgments
from ..submission.scored_files import ScoredFiles
from .shape import Shape


class RetrievalShape(Shape):
    name = "retrieval"
    counted = "Queries"
    source = "retrieval"
    has_lone_pairs = False

    def recognises(self, files: InputFiles) -> bool:
        return bool(beir_files(files.data))

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        data = files.data.model_copy(update=beir_files(files.data))
        return read_retrieval(data, files.frames, metric)

    def check(self, settings: Settings, metric: Metric) -> None:
        if not (metric.counts_unlisted or metric.source):
            raise UserError(
                f"The metric {metric.name} would not count the matches that are never found. For "
                "retrieval, choose ndcg@K, map@K, mrr@K, recall@K, f1, f2, set-f1 or set-f2."
            )

    def with_valid_in_train(self, dataset: Dataset) -> Dataset:
        if "valid" not in _of(dataset).queries:
            return dataset
        return replace(dataset, retrieval=_of(dataset).with_valid_in_train()).with_known_matches()

    def own_folds(self, dataset: Dataset, count: int, seed: int) -> Folds:
        return query_folds(_of(dataset), count, seed)

    def sizes(self, dataset: Dataset) -> dict[str, int]:
        return {name: len(own) for name, own in _of(dataset).queries.items()}

    def describe_task(self, dataset: Dataset) -> str:
        train, corpus = _of(dataset).queries["train"], _of(dataset).corpus
        assert train.matches is not None
        among = "the same table's " if (train.itself >= 0).any() else ""
        return (
            f"retrieval among {among}{len(corpus.ids):,} documents, with "
            f"{len(train.matches.grades):,} matches in train"
        )

    def inferred_settings(self, dataset: Dataset) -> dict[str, Any]:
        """The columns of a file's long form need not be the file's."""
        return {"task": self.name}

    def read_answers(
        self, form: SubmissionForm, task: Task, rows: pd.DataFrame, answers: Table
    ) -> Floats:
        """A pair's id is its query's and then its document's."""
        both = zip(rows["id"], rows["group"], strict=True)
        documents = [pair[len(query) + 1 :] for pair, query in both]
        rows = rows.assign(**{KEY + form.outputs[0]: documents})
        return super().read_answers(form, task, rows, answers)

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        if files.targets or files.are_pairs or files.with_one_label.given.label:
            return None
        both = files.gold, files.predictions, files.metric
        return score_judgments(*both) if are_judgments(*both) else None


def _of(dataset: Dataset) -> Retrieval:
    assert dataset.retrieval is not None
    return dataset.retrieval
