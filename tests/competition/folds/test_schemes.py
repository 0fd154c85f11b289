from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.competition.competition import Competition
from pairstack.competition.folds.schemes import make_folds
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.loading import load_settings
from pairstack.competition.settings.sections import FoldSettings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.work.folder import WorkFolder
from tests.real_data import real
from tests.samples import BINARY, NUMBER


def clustered(count=4000, seed=0, prefix="t"):
    """Like BQ: clusters of paraphrases, and negatives mostly between neighbouring clusters."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        cluster, label = random.integers(240), random.integers(2)
        other = cluster if label else cluster ^ (random.integers(1, 4))
        other = random.integers(240) if not label and random.random() < 0.01 else other
        texts = [f"{prefix} {c} x {random.integers(6)}" for c in (cluster, other)]
        rows.append([*texts, float(label)])
    return pd.DataFrame(rows, columns=["left", "right", "label"])


def folds_of(rows, task=BINARY, unseen=None, seed=0, **settings):
    targets = rows["label"].to_numpy(dtype=float)
    return make_folds(rows, targets, task, FoldSettings(**settings), seed=seed, unseen=unseen)


def texts(rows, positions):
    return {*rows["left"].iloc[positions], *rows["right"].iloc[positions]}


def groups(count):
    group = np.repeat(np.arange(count), 4).astype(str)
    answers = np.arange(4 * count).astype(str)
    return pd.DataFrame(
        {
            "left": np.char.add("q", group),
            "right": answers,
            "group": group,
            "label": [0, 1] * 2 * count,
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_graph_folds_share_no_text_with_their_training_rows(seed):
    rows = clustered(seed=seed)
    folds = folds_of(rows, unseen=clustered(100, prefix="new"), seed=seed)
    assert folds.scheme == "graph"
    for fold in range(5):
        training, held_out = folds.training(fold), folds.held_out(fold)
        assert not texts(rows, training) & texts(rows, held_out)
        assert len(training) > 0.7 * len(rows)
        assert rows["label"].iloc[held_out].mean() == pytest.approx(0.5, abs=0.06)
        learn, stop = folds.holdout(training, seed)
        assert not texts(rows, training[learn]) & texts(rows, training[stop])


@pytest.mark.parametrize("spans", [False, True])
def test_a_huge_cluster_is_split_only_where_clusters_span_train_and_test(spans):
    rows = clustered()
    links = [[f"t {c} x 0", f"t {c + 1} x 0", 1.0] for c in range(39)]
    rows = pd.concat([rows, pd.DataFrame(links, columns=rows.columns)], ignore_index=True)
    unseen = pd.concat([clustered(100, prefix="new"), rows[: 10 * spans]])
    folds = folds_of(rows, unseen=unseen)
    assert (len(set(folds.fold[-39:])) > 1) == spans
    assert not texts(rows, folds.training(0)) & texts(rows, folds.held_out(0))


def test_folds_are_stratified_where_test_texts_occur_in_training():
    rows = clustered()
    folds = folds_of(rows, unseen=clustered(200, seed=1))
    assert folds.scheme == "stratified"
    assert np.ptp(np.bincount(folds.fold, rows["label"])) <= 1


def test_a_graph_that_cannot_be_cut_falls_back_with_a_warning(caplog):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(30, size=(600, 2)).astype(str), columns=["left", "right"])
    rows["label"] = random.random(600)
    assert folds_of(rows, NUMBER).scheme == "stratified"
    assert "too hopeful" in caplog.text
    with pytest.raises(UserError, match="Graph folds cannot be made"):
        folds_of(rows, NUMBER, scheme="graph")


@pytest.mark.parametrize("classes", [2, 3])
def test_topics_stay_apart_where_texts_were_paired_with_strangers_at_random(classes, tmp_path):
    random = np.random.default_rng(0)
    topic, label = random.integers(40, size=3000), random.integers(1, classes, size=3000)
    other = np.where(random.random(3000) < 0.3, topic, random.integers(40, size=3000))
    rows = pd.DataFrame(
        {
            "left": [f"headline {one} x {random.integers(2)}" for one in topic],
            "right": [f"article {one} x {random.integers(2)}" for one in other],
            "label": label * (topic == other),
        }
    )
    rows.to_csv(tmp_path / "train.csv", index=False)
    settings = load_settings(None, None, {"data": {"train": [tmp_path / "train.csv"]}})
    (work := WorkFolder(tmp_path / "work")).create()
    for _ in ("new", "pinned"):
        competition = Competition(settings, read_dataset(settings.data), work)
        competition.pin_folds()
        folds = competition.folds
        assert folds.scheme == "graph"
        for fold in range(5):
            training, held_out = folds.training(fold), folds.held_out(fold)
            assert not {*topic[training], *other[training]} & {*topic[held_out]}
            assert len(training) > 0.6 * len(rows)


def test_groups_stay_whole_and_with_their_repeats():
    rows = groups(40)
    rows.loc[rows["group"].isin(["1", "2", "3", "4"]), "left"] = "Q0!"
    folds = folds_of(rows)
    assert folds.scheme == "group"
    assert (pd.Series(folds.fold).groupby(rows["group"]).nunique() == 1).all()
    assert len(set(folds.fold[:20])) == 1


def test_groups_with_one_subject_and_other_bodies_are_no_repeats():
    rows = groups(6).assign(left="Help", body=np.repeat(["a", "b", "c", "A!", "d", "e"], 4))
    assert folds_of(rows).unit[::4].tolist() == [0, 1, 2, 0, 3, 4]


def test_each_fold_gets_its_share_of_a_regressions_values_and_of_the_scored_rows():
    rows = clustered(100).assign(label=np.arange(100.0), scored=[True, False] * 50)
    fold = folds_of(rows, NUMBER, scheme="stratified").fold
    for tenth in fold.reshape(10, 10):
        assert sorted(tenth[::2]) == sorted(tenth[1::2]) == [0, 1, 2, 3, 4]


def test_a_fold_column_is_followed_in_numeric_order():
    rows = clustered(90).assign(fold=["10", "2", "1"] * 30)
    assert folds_of(rows).fold.tolist() == [2, 1, 0] * 30


def test_random_folds_follow_the_seed():
    first, again, other = (
        folds_of(clustered(), scheme="random", count=10, seed=s) for s in (0, 0, 1)
    )
    assert np.bincount(first.fold).tolist() == [400] * 10
    assert np.array_equal(first.fold, again.fold)
    assert not np.array_equal(first.fold, other.fold)


def test_impossible_folds_are_refused():
    with pytest.raises(UserError, match=r"fewer groups \(3\) than folds \(5\)"):
        folds_of(groups(3))
    with pytest.raises(UserError, match="single label"):
        folds_of(groups(10).assign(label=[1] + [0] * 39))
    with pytest.raises(UserError, match="--group"):
        folds_of(clustered(), scheme="group")


def from_recipe(name, tmp_path):
    settings = load_settings(name, Path(real(name)), {})
    return Competition(settings, read_dataset(settings.data), WorkFolder(tmp_path))


def test_bq_gets_balanced_graph_folds(tmp_path):
    competition = from_recipe("bq", tmp_path)
    folds, targets = competition.folds, competition.train_labels.truth.targets
    assert folds.scheme == "graph"
    assert min(len(folds.training(fold)) for fold in range(5)) > 73_000
    assert np.bincount(folds.fold, targets) == pytest.approx([10_000] * 5, rel=0.02)


def test_semeval_drops_the_threads_that_valid_or_test_repeat(tmp_path):
    competition = from_recipe("semeval2017", tmp_path)

    def questions(split):
        both = (split.rows["left"] + split.rows["body"]).str.lower()
        return {"".join(filter(str.isalnum, text)) for text in set(both)}

    assert 38_000 < len(competition.train) < len(competition.dataset.train) == 38_638
    assert not questions(competition.train) & (
        questions(competition.valid) | questions(competition.test)
    )
