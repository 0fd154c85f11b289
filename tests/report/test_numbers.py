"""The report's own arithmetic, against scikit-learn and known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from pairstack.competition.dataset.pairs import Pairs
from pairstack.competition.io.spreadsheet import as_text, as_typed
from pairstack.competition.member import Context, FeatureTable, Inputs
from pairstack.competition.scoring.metrics.catalogue import METRICS
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.report.curves import ThresholdCurve, binned_means, confusion
from pairstack.report.report_data import sample
from pairstack.report.sections.diversity import correlations
from pairstack.report.sections.importance import TOKENS, shuffled_losses
from pairstack.report.sections.tuning_history import read_trials
from pairstack.report.text import label, visible
from pairstack.stacking.ensemble.studies import search
from tests.samples import NUMBER


@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_of_thresholds_with_ties(seed):
    random = np.random.default_rng(seed)
    scores = random.random(300).round(1)
    positive = random.random(300) < scores
    curve = ThresholdCurve(scores, positive)
    assert curve.average_precision == pytest.approx(
        metrics.average_precision_score(positive, scores)
    )
    for at, threshold in enumerate(curve.thresholds):
        said = scores >= threshold
        for name in ("precision", "recall", "f1", "accuracy"):
            expected = getattr(metrics, f"{name}_score")(positive, said)
            assert getattr(curve, name)[at] == pytest.approx(expected)


def test_bins_keep_equal_values_together():
    x, y, sizes = binned_means(np.array([1.0, 1, 1, 1, 2, 4]), np.array([0.0, 0, 1, 1, 1, 0]), 3)
    assert (x.tolist(), y.tolist(), sizes.tolist()) == ([1, 3], [0.5, 0.5], [4, 2])


def test_confusion_gathers_the_rare_labels():
    targets, said = np.array([5.0, 5, 5, 9, 9, 7, 1]), np.array([5.0, 9, 5, 9, 7, 5, 9])
    assert (confusion(targets, said, 4)[1] == metrics.confusion_matrix(targets, said)).all()
    labels, counts = confusion(targets, said, 2)
    assert labels.tolist() == [5, 9]
    assert counts.tolist() == [[2, 1, 0], [0, 1, 1], [1, 1, 0]]


def test_a_sample_keeps_groups_whole():
    groups = np.random.default_rng(0).permutation(np.arange(1000) // 10)
    rows = sample(1000, 200, groups)
    assert set(np.unique(groups[rows], return_counts=True)[1]) == {10}
    assert len(rows) == 200
    assert sample(5, 200).tolist() == [0, 1, 2, 3, 4]


def test_members_are_correlated_on_the_rows_that_both_have():
    one = np.arange(6.0)[:, None]
    other = np.where(one < 3, -one, np.nan)
    assert correlations({"a": one, "b": other})[0, 1] == pytest.approx(-1)


def test_only_the_family_that_a_member_reads_matters():
    class Reader:
        def predict(self, inputs, context):
            return inputs.features.values[:, 1:2]

    values, rows = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000)
    inputs = Inputs(Pairs(None, (rows,), (rows,)), FeatureTable(["a.x", "b.x", "a.y"], values))
    truth = Truth(NUMBER, values[:, 1])
    rises = shuffled_losses(Reader(), inputs, truth, METRICS["rmse"], Context())
    assert rises == {"a": 0, "b": pytest.approx(2**0.5, rel=0.05), TOKENS: 0}


def test_a_hidden_state_counts_for_its_family():
    class Reader:
        def predict(self, inputs, context):
            return inputs.states

    values, rows = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000)
    table = FeatureTable(["a.x", "b.x"], values[:, :2])
    inputs, truth = (
        Inputs(Pairs(None, (rows,), (rows,)), table, values[:, 2:]),
        Truth(NUMBER, values[:, 2]),
    )
    rises = shuffled_losses(Reader(), inputs, truth, METRICS["rmse"], Context(), ["b"])
    assert rises == {"a": 0, "b": pytest.approx(2**0.5, rel=0.05), TOKENS: 0}


def test_trials_are_read_on_the_metrics_scale_with_the_pruned_and_the_failed(tmp_path):
    losses = iter([0.5, np.nan, 0.3, 0.9, 0.2])
    journal = tmp_path / "study.journal"
    search(journal, lambda t: {"x": t.suggest_int("x", 1, 9)}, lambda _: [-next(losses)], trials=5)
    trials = read_trials(journal, sign=-1)
    assert [one.score for one in trials] == pytest.approx([0.5, np.nan, 0.3, 0.9, 0.2], nan_ok=True)
    assert [one.pruned for one in trials] == [False, False, False, True, False]
    assert [list(one.options) for one in trials[:2]] == [[], ["x"]]


def test_only_characters_that_mislead_are_spelled_out():
    kept = "a\tb\n你好\u3000می\u200cخواهم 👩\u200d💻"
    assert visible(kept + "\0\x1b\x85\u202e\ud800") == kept + r"\x00\x1b\x85\u202e\ud800"
    assert label("<b>&lt;\n") == "&lt;b&gt;&amp;lt; "


@given(st.text("='+-@ \t5a.", max_size=5))
def test_a_cell_is_no_formula_and_can_be_restored(cell):
    text = as_text(cell)
    assert as_typed(text) == cell
    if text.lstrip().startswith(tuple("=+-@")):
        assert float(text) < 0
