from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pairstack.competition.competition import Labels
from pairstack.competition.dataset.tokenising import encode_rows
from pairstack.competition.member import FeatureTable, Inputs
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.scoring.metrics.metric import Truth
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.stacking.ensemble.crossfit import Blender, BlendPlan, parts_of
from pairstack.stacking.ensemble.ensemble import Ensemble
from pairstack.stacking.ensemble.prediction_table import PredictionTable
from pairstack.stacking.ensemble.stackers import STACKERS, level_two
from pairstack.stacking.ensemble.uncertainty import estimate
from tests.samples import BINARY


def table_of(margins, features=None, **columns):
    rows = pd.DataFrame({"left": [""] * len(margins[0]), "right": "", **columns})
    features = np.zeros(len(rows)) if features is None else features
    table = FeatureTable(["feature"], features[:, None].astype(np.float32))
    values = BINARY.from_margins(np.array(margins)[:, :, None]).astype(np.float32)
    inputs = Inputs(encode_rows(rows, Tokenizer(TextSettings())), table)
    return PredictionTable(
        tuple(f"m{n}" for n in range(len(values))), values, inputs, (3,) * len(values)
    )


def blend(table, targets, tmp_path, metric="accuracy", **plan):
    count, groups = len(targets), table.inputs.pairs.group
    unit = np.arange(count) if groups is None else groups
    labels = Labels(Truth(BINARY, targets, groups), np.ones(count, bool), unit)
    plan = BlendPlan(**{"weight_trials": 4} | plan)
    blender = Blender(
        table, labels, unit % 3, np.ones(count), get_metric(metric), plan, studies=tmp_path
    )
    return labels, *blender.run()


def signal(count, noises, seed=0):
    random = np.random.default_rng(seed)
    targets = 1.0 * (random.random(count) < 0.5)
    return targets, [2 * targets - 1 + random.normal(0, noise, count) for noise in noises]


def test_noise_members_score_at_chance(tmp_path):
    accuracy, reported, naive, covered = get_metric("accuracy"), [], [], 0
    for seed in range(8):
        random = np.random.default_rng(seed)
        targets = random.permutation(np.repeat([0.0, 1], 300))
        table = table_of(random.normal(size=(20, 600)))
        labels, ensemble, fitted, _ = blend(table, targets, tmp_path, stackers=("stack-linear",))
        found = estimate(labels, accuracy, fitted.decisions)
        covered += found.low <= 0.5 <= found.high
        reported.append(found.value)
        naive.append(
            accuracy(labels.truth, ensemble.decoder.decide(BINARY, ensemble.predict(table)))
        )
    assert covered >= 7
    assert np.mean(reported) == pytest.approx(0.5, abs=0.015)
    assert np.mean(naive) > 0.53  # what scoring on the fitted rows would have claimed


@pytest.mark.parametrize("metric", ["accuracy", "logloss"])
def test_a_rows_own_label_changes_nothing_about_its_prediction(tmp_path, metric):
    targets, margins = signal(300, [1, 2, 5])
    hidden = np.arange(300) % 3 == 1
    plan = {"stackers": ("stack-linear", "stack-lightgbm"), "stacker_trials": 2}
    first, second = (
        blend(table_of(margins), labels, tmp_path, metric, **plan)[2]
        for labels in (targets, np.where(hidden, 1 - targets, targets))
    )
    assert np.array_equal(first.predictions[hidden], second.predictions[hidden])
    assert np.array_equal(first.decisions[hidden], second.decisions[hidden])
    assert not np.array_equal(first.predictions[~hidden], second.predictions[~hidden])


def test_the_mean_wins_where_nothing_beats_it_beyond_noise(tmp_path):
    targets, (margins,) = signal(900, [1])
    _, ensemble, _, scores = blend(table_of([margins] * 3), targets, tmp_path, "auc")
    assert ensemble.method == "mean"
    assert {"logit-mean", "rank-mean", "single", "greedy", "optuna"} <= set(scores)


def test_useless_members_lose_their_weight(tmp_path):
    targets, margins = signal(1500, [1, 1, 30, 30, 30])
    weights = blend(table_of(margins), targets, tmp_path)[1].weights
    assert weights["m0"] + weights["m1"] > 0.85


def test_a_member_on_one_part_is_weighted_on_its_rows(tmp_path):
    targets, (weak, strong) = signal(900, [3, 0.5])
    table = table_of([weak, strong])
    table.values[1, np.arange(900) % 3 != 0] = np.nan
    assert blend(table, targets, tmp_path, method="greedy")[1].weights["m1"] > 0.7
    by_models = blend(replace(table, models=(10, 2)), targets, tmp_path, method="model-mean")
    assert by_models[1].weights == pytest.approx({"m0": 10 / 12, "m1": 2 / 12})


def test_a_stacker_is_chosen_where_a_feature_knows_more_than_the_members(tmp_path):
    targets, (margins, feature) = signal(1200, [2, 0.6])
    table = table_of([margins / 2], features=feature)
    _, ensemble, fitted, _ = blend(table, targets, tmp_path, stackers=("stack-lightgbm-features",))
    assert ensemble.method == "stack-lightgbm-features"
    assert np.mean(fitted.decisions == targets) > 0.85


@pytest.mark.parametrize("method", [*STACKERS, "rank-mean", "optuna"])
def test_a_stored_blend_predicts_as_it_did(tmp_path, method):
    targets, margins = signal(240, [1, 2])
    table = table_of(margins, group=np.arange(240) // 4, position=np.arange(240.0) % 4)
    stackers = (method,) if method in STACKERS else ()
    labels, ensemble, fitted, _ = blend(
        table, targets, tmp_path, "map", method=method, stackers=stackers
    )
    assert get_metric("map")(labels.truth, fitted.predictions) > 0.85
    ensemble.save(tmp_path)
    assert Ensemble.load(tmp_path, BINARY).predict(table) == pytest.approx(ensemble.predict(table))


def test_context_follows_positions_not_the_order_of_rows():
    table = table_of(
        [[3.0, 1, 2, 5]], group=list("aaab"), position=[3.0, 1, 2, 1], author=["x", "x", "", ""]
    )
    scores = level_two(table, BINARY, neighbours=True)
    columns = dict(zip(scores.names, scores.values.T.round(3).tolist(), strict=True))
    assert columns["m0.group_mean"] == [2, 2, 2, 5]
    assert columns["m0.below_best"] == [0, 2, 1, 0]
    assert columns["m0.previous"] == [2, 2, 1, 5]
    assert columns["m0.next"] == [2, 2, 3, 5]
    assert columns["m0.author_mean"] == [2, 2, 2, 5]
    assert "m0.next" not in level_two(table, BINARY, neighbours=False).names


@pytest.mark.parametrize(("folds", "parts"), [(1, 5), (2, 4), (3, 3), (10, 5)])
def test_parts_never_split_a_unit(folds, parts):
    unit = np.arange(400) // 4
    part = parts_of(unit % folds, unit)
    assert len(set(part)) == parts
    assert (part.reshape(-1, 4) == part[::4, None]).all()


@pytest.mark.parametrize(("folds", "own"), [(2, 1), (5, 1), (10, 2)])
def test_a_member_on_few_folds_is_in_every_part(folds, own):
    unit = np.arange(800) // 4
    fold, everywhere = unit % folds, np.ones(800, bool)
    part = parts_of(fold, unit, [everywhere, fold < own])
    assert set(part[fold < own]) == set(range(5))
    assert (part.reshape(-1, 4) == part[::4, None]).all()
    assert np.array_equal(parts_of(fold, unit, [everywhere]), parts_of(fold, unit))
