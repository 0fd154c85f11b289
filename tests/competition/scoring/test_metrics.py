from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.scoring.metrics.catalogue import get_metric, metric_for
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.scoring.metrics.semeval import semeval_scores
from tests.samples import BINARY, NUMBER, THREE


@pytest.mark.parametrize("seed", range(5))
def test_metrics_agree_with_scikit_learn_and_scipy(seed):
    random = np.random.default_rng(seed)
    two, three, said = (random.integers(k, size=60).astype(float) for k in (2, 3, 3))
    scores = random.integers(1, 10, size=(60, 1)) / 10  # with ties
    spread, values = random.dirichlet([1, 1, 1], 60), random.normal(size=60).round(1)
    flat, guess = scores[:, 0], 1.0 * (scores[:, 0] > 0.5)
    cases = [
        ("accuracy", THREE, three, said, reference.accuracy_score(three, said)),
        ("f1", BINARY, two, guess, reference.f1_score(two, guess)),
        ("macro-f1", THREE, three, said, reference.f1_score(three, said, average="macro")),
        ("qwk", THREE, three, said, reference.cohen_kappa_score(three, said, weights="quadratic")),
        ("logloss", BINARY, two, scores, reference.log_loss(two, flat)),
        ("logloss", THREE, three, spread, reference.log_loss(three, spread)),
        ("auc", BINARY, two, scores, reference.roc_auc_score(two, flat)),
        ("rmse", NUMBER, values, scores, reference.root_mean_squared_error(values, flat)),
        ("pearson", NUMBER, values, scores, stats.pearsonr(values, flat)[0]),
        ("spearman", NUMBER, values, scores, stats.spearmanr(values, flat)[0]),
    ]
    for name, task, targets, output, expected in cases:
        assert get_metric(name)(Truth(task, targets), output) == pytest.approx(expected), name


def naive(name, ranked):
    hits = [rank for rank, right in enumerate(ranked, start=1) if right]
    if name == "mrr":
        return 1 / hits[0]
    cut = 2 if name == "map@2" else len(ranked)
    return sum(n / rank for n, rank in enumerate(hits, start=1) if rank <= cut) / min(
        len(hits), cut
    )


@pytest.mark.parametrize("name", ["map", "mrr", "map@2"])
@pytest.mark.parametrize("seed", range(8))
def test_ranking_metrics_are_the_mean_over_all_orders_of_ties(name, seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(6), [1, 2, 3, 4, 5, 5]))
    targets, scores = 1.0 * (random.random(20) < 0.45), random.integers(3, size=20) / 2
    expected = [
        np.mean(
            [
                naive(name, [targets[row] for row in sorted(order, key=lambda r: -scores[r])])
                for order in permutations(np.flatnonzero(groups == group))
            ]
        )
        for group in range(6)
        if targets[groups == group].any()
    ]
    score = get_metric(name)(Truth(BINARY, targets, groups), scores[:, None])
    assert score == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("cut", [None, 3])
def test_ndcg_agrees_with_scikit_learn(cut):
    random = np.random.default_rng(0)
    gains, scores = random.integers(1, 4, (8, 6)).astype(float), random.integers(4, size=(8, 6))
    truth = Truth(NUMBER, gains.ravel(), np.repeat(np.arange(8), 6))
    score = get_metric(f"ndcg@{cut}" if cut else "ndcg")(truth, 1.0 * scores.reshape(-1, 1))
    assert score == pytest.approx(reference.ndcg_score(gains, scores, k=cut))


def test_only_the_official_map_rewards_a_constant_where_right_answers_come_first():
    truth, constant = Truth(BINARY, np.array([1.0, 0, 0]), np.zeros(3, int)), np.ones((3, 1))
    assert get_metric("semeval-map")(truth, constant) == 1
    assert get_metric("map")(truth, constant) == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)


def test_semeval_cuts_at_ten_and_counts_threads_without_a_good_answer():
    targets = np.array([0, 1, *[0] * 8, 1, 0, 0], dtype=float)
    truth = Truth(BINARY, targets, np.array([0] * 11 + [1] * 2))
    scores = semeval_scores(truth, -np.arange(13.0)[:, None], np.ones(13))
    assert (scores["semeval-map"], scores["mrr"], scores["recall"]) == (0.25, 0.25, 1)
    assert scores["avgrec"] == pytest.approx(0.45)


def test_a_users_metric_sets_its_direction(tmp_path):
    code = "def mae(y, p):\n    return abs(y - p).mean()\nmae.higher_is_better = False\n"
    (tmp_path / "mine.py").write_text(code)
    metric = get_metric(f"{tmp_path}/mine.py:mae")
    assert (metric.name, metric.sign) == ("mae", -1)
    assert metric(Truth(NUMBER, np.array([1.0, 3])), np.array([[2.0], [0]])) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("acuracy", BINARY, "Did you mean 'accuracy'"),
        ("map", BINARY, "--group"),
        ("f1", THREE, "--positive"),
        ("logloss", NUMBER, "class labels"),
        ("rmse", THREE, "--task regression"),
    ],
)
def test_a_metric_that_does_not_apply_is_refused(name, task, message):
    with pytest.raises(UserError, match=message):
        metric_for(name, task, grouped=False)
