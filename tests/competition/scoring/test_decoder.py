import numpy as np
import pytest

from pairstack.competition.scoring.decoder import fit_decoder
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.scoring.metrics.metric import Metric, Truth
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from tests.samples import BINARY, NUMBER, THREE


def decoded(truth, predictions, name, **options):
    metric = get_metric(name)
    decoder = fit_decoder(truth, predictions, metric, **options)
    return metric(truth, decoder.output(truth.task, metric, predictions))


def calibrated(count, share, seed=0):
    """Targets with that share of positives, and their true probabilities under a share of 0.37."""
    random = np.random.default_rng(seed)
    targets = 1.0 * (random.random(count) < share)
    margins = 2 * random.normal(2 * targets - 1) + np.log(0.37 / 0.63)
    return Truth(BINARY, targets), BINARY.from_margins(margins[:, None])


@pytest.mark.parametrize("name", ["accuracy", "f1", "macro-f1", "qwk"])
@pytest.mark.parametrize("seed", range(10))
def test_the_threshold_is_the_best_that_keeps_ties_together(name, seed):
    random = np.random.default_rng(seed)
    scores = (random.integers(6, size=(40, 1)) / 5).astype(np.float32)
    truth = Truth(BINARY, 1.0 * (random.random(40) < 0.2 + 0.5 * scores[:, 0]))
    best = max(get_metric(name)(truth, 1.0 * (scores[:, 0] > cut)) for cut in [-1, *scores[:, 0]])
    assert decoded(truth, scores, name) == pytest.approx(best)


def test_a_users_label_metric_moves_the_threshold():
    def cost(truth, said):
        return np.mean(np.where(truth.targets > said, 9, said - truth.targets))

    truth, predictions = calibrated(20_000, 0.37)
    metric = Metric("cost", cost, higher_is_better=False, wants_labels=True, source="own")
    assert fit_decoder(truth, predictions, metric).cuts[0] == pytest.approx(0.1, abs=0.04)


def test_calibration_undoes_overconfidence():
    truth, predictions = calibrated(20_000, 0.37)
    bold = BINARY.from_margins(1.5 * BINARY.to_margins(predictions) + 0.6)
    decoder = fit_decoder(truth, bold, get_metric("logloss"))
    assert np.abs(decoder.calibrate(BINARY, bold) - predictions).max() < 0.02


def test_a_stated_prior_moves_probabilities_and_threshold_to_the_test_set():
    (truth, predictions), (test, raw) = calibrated(30_000, 0.37), calibrated(30_000, 0.17, seed=1)
    for name in ("logloss", "accuracy"):
        metric = get_metric(name)
        plain, shifted = (fit_decoder(truth, predictions, metric, prior=p) for p in (None, 0.17))
        before, after = (metric(test, d.output(BINARY, metric, raw)) for d in (plain, shifted))
        assert metric.sign * (after - before) > 0.01
        assert shifted.calibrate(BINARY, raw).mean() == pytest.approx(0.17, abs=0.01)


def test_cut_points_recover_levels_from_shrunken_predictions():
    targets = np.random.default_rng(0).choice([1.0, 2, 3, 4], 500, p=[0.1, 0.2, 0.3, 0.4])
    assert decoded(Truth(NUMBER, targets), 2.5 + 0.1 * targets[:, None], "qwk") == 1
    four = Multiclass(tuple("1234"))
    assert (
        decoded(Truth(four, targets - 1), 0.2 + 0.2 * np.eye(4)[targets.astype(int) - 1], "qwk")
        == 1
    )


def test_offsets_let_a_rare_class_win_under_macro_f1():
    truth = Truth(THREE, np.repeat([0.0, 1, 2], [50, 45, 5]))
    predictions = np.array([[0.8, 0.15, 0.05], [0.15, 0.8, 0.05], [0.4, 0.3, 0.3]])
    assert decoded(truth, predictions[truth.targets.astype(int)], "macro-f1") == 1
