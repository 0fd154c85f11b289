"""An entry in the table of metrics or of tasks is all that reading and scoring need."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from pairstack.competition.score_files import score_files
from pairstack.competition.scoring.metrics.catalogue import METRICS
from pairstack.competition.scoring.metrics.metric import Metric, Need
from pairstack.competition.scoring.tasks.catalogue import TASKS
from pairstack.competition.scoring.tasks.regression import Regression
from tests.competition.readers.samples import labels, read, sentences, table, write


def train(values):
    return table({"s1": sentences(30, 1), "s2": sentences(30, 2), "label": labels(30, values)})


def mae(truth, predictions):
    return np.abs(truth.targets - predictions[:, 0]).mean()


def errors(truth, decisions):
    return np.sum(truth.targets != decisions)


@pytest.fixture(autouse=True)
def new_metrics(monkeypatch):
    monkeypatch.setitem(METRICS, "mae", Metric("mae", mae, (Need.NUMBER,)))
    wrong = Metric("errors", errors, (Need.CLASSES,), wants_labels=True)
    monkeypatch.setitem(METRICS, "errors", wrong)


@pytest.mark.parametrize(
    ("metric", "values", "kind"),
    [("mae", "123", "regression"), ("mae", "12", "regression"), ("errors", "123", "multiclass")],
)
def test_a_new_metric_decides_the_task(tmp_path, metric, values, kind):
    assert read(tmp_path, train(values), metric=metric).task.kind == kind


def test_a_new_metric_is_printed_where_it_applies(tmp_path):
    def score(gold, said):
        files = (f"id,label\na,{a}\nb,{b}\nc,{c}" for a, b, c in (gold, said))
        return score_files(*(write(tmp_path / str(n), text) for n, text in enumerate(files)))

    of_values, of_classes = score((0.5, 1, 2), (1.5, 1, 4)), score("xyz", "xzy")
    assert (of_values["mae"], of_values.get("errors")) == (1, None)
    assert (of_classes.get("mae"), of_classes["errors"]) == (None, 2)


def test_a_new_task_is_chosen_by_name_and_brings_its_metric(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Counts(Regression):
        kind: str = field(default="counts", init=False)

        def default_metric(self, labels, *, ranked, submitted):
            return "mae"

    monkeypatch.setitem(TASKS, "counts", Counts)
    dataset = read(tmp_path, train("012"), task="counts")
    assert (type(dataset.task), dataset.metric) == (Counts, "mae")


def test_a_regression_on_named_grades_is_not_scored_as_classes(tmp_path):
    grades = ["bad", "fair", "good"]
    assert read(tmp_path, train(grades), task="regression", label_order=grades).metric == "pearson"
