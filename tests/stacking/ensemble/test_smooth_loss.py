"""Blends are compared by a loss that hears every row."""

import numpy as np
import pytest

from pairstack.competition.scoring.metrics.catalogue import METRICS
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.stacking.ensemble.smooth_loss import smooth_loss
from tests.samples import BINARY
from tests.stacking.ensemble.test_crossfit import blend, table_of


@pytest.mark.parametrize("seed", range(3))
def test_two_alike_members_do_not_outvote_a_better_one(seed, tmp_path):
    random = np.random.default_rng(seed)
    targets = 1.0 * (random.random(1500) < 0.1)
    seen = 2 * targets - 1 + random.normal(0, 0.6, 1500)
    strong, weak = 5.6 * seen - 2.2, 3.8 * (seen + random.normal(0, 0.4, 1500)) - 2.2
    _, ensemble, *_ = blend(table_of([weak, weak, strong]), targets, tmp_path, "f1", smooth=True)
    assert ensemble.average.weights[2] > 0.6


def test_a_ranking_is_judged_within_its_groups():
    truth = Truth(BINARY, np.array([1.0, 0, 1, 0, 0, 0]), np.array([0, 0, 1, 1, 1, 2]))
    loss, margins = smooth_loss(truth, METRICS["map"]).metric, np.log([[3.0, 1, 2, 1, 1, 9]]).T
    assert loss(truth, margins) == pytest.approx((np.log(4 / 3) + np.log(2)) / 2)
    assert loss(truth, margins + 5 * truth.groups[:, None]) == pytest.approx(loss(truth, margins))
    assert smooth_loss(truth, METRICS["logloss"]) is None
