import numpy as np
import pytest

from pairstack.competition.competition import Labels
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.stacking.ensemble.averages import (
    Average,
    greedy_weights,
    rank_average,
    searched_weights,
)
from pairstack.stacking.ensemble.methods import BlendData, methods_for
from pairstack.stacking.ensemble.uncertainty import Blocks, estimate
from tests.samples import BINARY, NUMBER


def stacked(*members):
    return np.array(members, dtype=float)[:, :, None]


def test_known_averages():
    values = stacked([0.9, 0.2], [0.4, np.nan], [0.4, 0.8])
    assert Average((2, 1, 1))(BINARY, values)[:, 0] == pytest.approx([0.65, 0.4])
    odds = (9 * 4 / 6 * 4 / 6) ** (1 / 3)
    assert Average((1, 1, 1), "logit")(BINARY, values)[:, 0] == pytest.approx(
        [odds / (1 + odds), 0.5]
    )
    assert Average((1, 1, 1), "vote")(BINARY, values)[:, 0] == pytest.approx([1 / 3, 0.5], abs=1e-3)
    assert Average((0, 1, 0))(BINARY, values)[:, 0] == pytest.approx([0.4, 0.5])


def test_a_rank_average_ignores_scale_and_other_rows():
    first, second = np.random.default_rng(0).random((2, 3000))
    values = stacked(first, second**6 / 100)
    average = rank_average(values, np.ones(2))
    blended = average(BINARY, values)
    assert get_metric("spearman")(Truth(NUMBER, first + second), blended) > 0.999
    assert average(BINARY, values[:, :3]) == pytest.approx(blended[:3])


def test_greedy_selection_is_the_naive_one():
    random = np.random.default_rng(0)
    targets = random.normal(size=300)
    values = stacked(*(targets + random.normal(0, noise, 300) for noise in (1, 1.5, 2, 6)))
    values[0, :100] = np.nan

    def error(counts):
        return np.mean((Average(tuple(counts))(NUMBER, values)[:, 0] - targets) ** 2)

    rounds = [np.zeros(4)]
    for _ in range(25):
        rounds.append(min((rounds[-1] + step for step in np.eye(4)), key=error))
    best = min(rounds[1:], key=error)
    weights = greedy_weights(Truth(NUMBER, targets), values)
    assert weights == pytest.approx(best / best.sum())
    assert weights.argmax() == 0  # judged on the rows it has


def test_optuna_weights_follow_the_metric_where_squared_error_misleads():
    random = np.random.default_rng(0)
    truth = Truth(BINARY, 1.0 * (random.random(600) < 0.5))
    sharp_but_shifted = 0.02 + 0.1 * truth.targets + 0.02 * random.random(600)
    noisy = np.clip(0.35 + 0.3 * truth.targets + random.normal(0, 0.25, 600), 0, 1)
    values, auc = stacked(sharp_but_shifted, noisy), get_metric("auc")
    greedy, searched = greedy_weights(truth, values), searched_weights(truth, values, auc, 30, 0)
    scores = [auc(truth, Average(tuple(w))(BINARY, values)) for w in (greedy, searched)]
    assert scores[1] > scores[0] + 0.05


@pytest.mark.parametrize("copies", [1, 10])
def test_intervals_count_units_not_rows(copies):
    random, accuracy = np.random.default_rng(0), get_metric("accuracy")
    targets, said, other = (np.repeat(1.0 * (random.random(400) < 0.5), copies) for _ in range(3))
    labels = Labels(
        Truth(BINARY, targets), np.ones(len(said), bool), np.repeat(np.arange(400), copies)
    )
    found = estimate(labels, accuracy, said)
    assert found.high - found.low == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.2)
    assert vars(estimate(labels, accuracy, said, said)) == {"value": 0, "low": 0, "high": 0}
    assert Blocks(labels).standard_error(accuracy, said, other) == pytest.approx(
        0.5**0.5 / 20, rel=0.35
    )


@pytest.mark.parametrize("method", ["single", "greedy"])
@pytest.mark.parametrize(("noise", "wins"), [(1.3, False), (0.2, True)])
def test_a_member_on_one_fold_gets_no_credit_for_the_others_rows(method, noise, wins):
    random, metric = np.random.default_rng(0), get_metric("rmse")
    truth = Truth(NUMBER, np.zeros(5000))
    values = stacked(*(random.normal(0, spread, 5000) for spread in (1, 1, 1, noise)))
    values[3, 1000:] = np.nan
    data = BlendData(truth, values, (5, 5, 5, 1), metric, 2, 0)
    weights = methods_for(truth, metric, [], 4)[method].fit(data).weights
    assert (weights[3] > 0.5) == wins
