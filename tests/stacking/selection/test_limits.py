"""What once failed only after the training now works, or is refused when the run is made."""

import os
from dataclasses import replace

import numpy as np
import pytest

from pairstack.api import Run, UserError
from pairstack.competition.runtime import memory_limit
from pairstack.competition.scoring.decoder import fit_decoder
from pairstack.competition.scoring.metrics.catalogue import METRICS
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from pairstack.stacking.ensemble.studies import search
from pairstack.stacking.execution.hardware import Hardware
from pairstack.stacking.models import boosting, linear
from pairstack.stacking.selection import memory
from tests.samples import CHEAP, pair_rows, thread_rows

METRIC_FILE = """
def raises(truth, scores): raise ValueError("no such column")
def nothing(truth, scores): pass
def undefined(truth, scores): return float("nan")
def needs_all_classes(truth, scores):
    assert len(set(truth)) == scores.shape[1]
    return (scores.argmax(axis=1) == truth).mean()
"""


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(METRIC_FILE)


def run(train, **settings):
    base = {"members": ["linear"], "folds": {"count": 2}, "metric": "accuracy"}
    return Run(train=train, work="w", **CHEAP | base | settings)


def many_classes(rows, classes):
    return pair_rows(rows).assign(label=[f"c{row % classes}" for row in range(rows)])


def test_only_a_group_that_is_too_long_is_dealt_into_lists_with_equal_labels():
    groups = np.repeat([7, 3, 9], [10_000, 25_002, 4])
    targets = 1.0 * ((np.arange(len(groups)) >= 10_000) & (np.arange(len(groups)) < 10_006))
    lists = np.unique(boosting._ranking_lists(groups, targets), return_inverse=True)[1]
    assert np.bincount(lists).tolist() == [8334, 8334, 8334, 10_000, 4]
    assert np.bincount(lists, targets).tolist() == [2, 2, 2, 0, 0]


def test_a_group_of_over_ten_thousand_rows_is_ranked():
    rows = thread_rows(100).iloc[np.arange(20_100) % 500].drop(columns="id")
    rows["question_id"] = np.arange(len(rows)) % 2
    rows["question"] += rows["question_id"].map({0: " one", 1: " other"})
    member = {"lightgbm": {"objective": "ranking", "trees": 5}}
    scores = run(rows, metric="map", members=["lightgbm"], member=member).oof()
    assert scores["members"]["lightgbm"]["cv"] > 0.6  # by chance, 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "own.py:raises"}, "raises failed.*no such column"),
        ({"metric": "own.py:nothing"}, "nothing failed.*NoneType"),
        ({"metric": "own.py:undefined"}, "gives NaN"),
        ({"blend": {"method": "stack-linear"}}, "the smallest with 15 rows. Use --method auto"),
        ({"blend": {"method": "greedy-stacked"}}, "each with 50 scored rows"),
        ({"members": ["lightgbm"], "member": {"lightgbm": {"objective": "ranking"}}}, "--group"),
        ({"members": ["lightgbm"], "member": {"lightgbm": {"leaves": 200_000}}}, "131072"),
    ],
)
def test_refused_when_the_run_is_made(settings, message):
    with pytest.raises(UserError, match=message):
        run(pair_rows(60), **settings)


def test_a_member_whose_folds_hold_one_group_is_refused():
    with pytest.raises(UserError, match=r"member\.linear\.folds=3"):
        run(thread_rows(3, 1), metric="map", folds={"count": 3}, member={"linear": {"folds": 1}})


def test_a_prior_is_refused_where_the_predicted_rows_have_one_label():
    rows = pair_rows(60).assign(label=[1, 1] + [0] * 58)
    with pytest.raises(UserError, match="A prior needs both labels"):
        run(rows, blend={"prior": 0.3}, folds={"count": 5}, member={"linear": {"folds": 1}})


def test_a_metric_that_fails_on_resamples_without_a_rare_class_still_scores():
    rows = pair_rows(60, kind="multiclass")
    rows.loc[0, "label"] = "rare"
    line = run(rows, metric="own.py:needs_all_classes").blend().scores["blend"]
    assert line["cv"] == line["other_metrics"]["cv"]["accuracy"]
    assert line["cv_interval"][0] < line["cv"] < line["cv_interval"][1]


def test_many_classes_get_only_the_stackers_that_are_asked_for():
    assert "stack-linear" in run(many_classes(600, 200)).pipeline.plan.stackers
    assert run(many_classes(603, 201)).pipeline.plan.stackers == ()
    asked = run(many_classes(603, 201), blend={"stackers": ["stack-forest"]})
    assert asked.pipeline.plan.stackers == ("stack-forest",)


def test_many_classes_are_not_searched_one_by_one():
    task, calls = Multiclass(tuple(map(str, range(201)))), []
    metric = replace(METRICS["macro-f1"], compute=lambda *given: calls.append(given) or 0.0)
    decoder = fit_decoder(Truth(task, np.arange(201.0)), np.eye(201), metric)
    assert decoder.decide(task, np.eye(201)).tolist() == list(range(201))
    assert not calls


def test_many_classes_bound_the_linear_weights(monkeypatch):
    monkeypatch.setattr(linear, "_MOST_WEIGHTS", 201 * 60)
    started = run(many_classes(402, 201))
    member = started.pipeline.specs["linear"].make()
    tokens = member._choose_tokens(
        started.pipeline.features.inputs(started.pipeline.competition.train, features=False)
    )
    assert [len(codes) for codes in tokens.grams.values()] == [10, 10]


def test_what_cannot_fit_in_memory_is_named(monkeypatch):
    started = run(many_classes(8000, 1000), members=["linear", "forest"])
    light, forest = started.pipeline.specs.values()

    def check(specs, limit, ray=None):
        monkeypatch.setattr(memory, "memory_limit", lambda: limit)
        memory.check_memory(
            started.pipeline.competition, specs, started.pipeline.plan, Hardware(ray=ray)
        )

    with pytest.raises(UserError, match=r"1,000 classes, the member forest .* may use 2.0 GB"):
        check([light, forest], 2e9)
    check([light, forest], 2e9, ray="head:6379")
    check([light], 2e9)
    with pytest.raises(UserError, match="the blend needs at least"):
        check([light] * 10, 2e9)


def test_the_limits_of_control_groups_above_ours_count(tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("6000\n")
    (tmp_path / "ours").write_text("0::/job/step\n")
    assert list(memory_limit._cgroup_limits(tmp_path, tmp_path / "ours")) == [6000]


def test_the_limit_on_address_space_counts(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("resource"), "getrlimit", lambda kind: (6000, -1))
    assert memory_limit.memory_limit() == 6000


def test_a_study_needs_no_symbolic_link(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse)
    outcome = search(tmp_path / "a.journal", lambda trial: {"x": 1}, lambda o: [len(o)], trials=2)
    assert (outcome.options, outcome.trials) == ({"x": 1}, 2)
