import json

import numpy as np
import pandas as pd
import pytest

from pairstack.api import load
from pairstack.stacking.candidates.calibration import KnownPairs, Thresholds, calibrate
from tests.real_data import ROOT
from tests.samples import WORDS
from tests.stacking.bundle.runs import small_run


def duplicates(count, random):
    return np.stack([random.uniform(0.7, 1, count), random.uniform(0.5, 0.9, count)])


def strangers(count, random):
    """Many are above 0.5, but they lack either the score of a duplicate or its similarity."""
    alike = [random.uniform(0, 0.68, count), random.uniform(0, 0.9, count)]
    confident = [random.uniform(0, 1, count), random.uniform(0, 0.48, count)]
    return np.hstack([alike, confident])


KNOWN = KnownPairs(
    **dict(zip(KnownPairs.model_fields, duplicates(500, np.random.default_rng(9)), strict=True))
)


@pytest.mark.parametrize("count", [0, 30, 300, 3000])
def test_the_duplicates_are_told_from_the_strangers_however_many_they_are(count):
    random = np.random.default_rng(count)
    true, false = duplicates(count, random), strangers(5000, random)
    thresholds = calibrate(KNOWN, *np.hstack([true, false]), 0.5)
    assert Thresholds(0.5).passed(*false).sum() > 3000
    assert thresholds.passed(*false).sum() <= 3 + 0.05 * count
    assert thresholds.passed(*true).sum() >= 0.75 * count


@pytest.mark.parametrize("count", [1, 3, 300])
def test_without_strangers_no_duplicate_is_lost(count):
    true = duplicates(count, np.random.default_rng(count))
    assert calibrate(KNOWN, *true, 0.5).passed(*true).all()


def test_a_model_that_finds_no_known_match_keeps_its_threshold():
    known = KnownPairs(scores=[0.1, 0.2], similarities=[0.5, 0.6])
    assert calibrate(known, np.array([0.9]), np.array([0.5]), 0.5) == Thresholds(0.5)


def reworded(words, random):
    return " ".join([*random.permutation(words[:6]), *random.choice(WORDS, 2)])


@pytest.fixture(scope="module", params=["1", "0"])
def model(request, tmp_path_factory):
    """It has seen only rewordings and random pairs, so a few shared words convince it."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("calibration")
    match, rows = request.param, []
    for _ in range(200):
        words = random.permutation(WORDS)
        rows.append((" ".join(words[:8]), reworded(words, random), match))
        rows.append((" ".join(words[8:16]), " ".join(words[16:24]), str(1 - int(match))))
    train = pd.DataFrame(rows, columns=["question1", "question2", "label"])
    run = small_run(train=train, test=None, work=folder / "work", data={"symmetric": True})
    return run.export(folder / "bundle").path, match


def test_a_crowded_corpus_gives_its_duplicates_and_no_strangers(model):
    random = np.random.default_rng(1)
    lists = [random.permutation(WORDS[:90])[:8] for _ in range(200)]
    texts, bundle = [*map(" ".join, lists)], load(model[0])
    clean = bundle.index(texts, positive=model[1])
    assert len(clean.duplicates(threshold=0.5)) > 100
    assert len(clean.duplicates()) <= 12  # by chance, a few texts share most of their words

    copies = [reworded(words, random) for words in lists[:30]]
    found = bundle.index([*texts, *copies], positive=model[1]).duplicates()
    clusters = found.groupby("cluster")["id"].agg(set).tolist()
    right = sum({n, 200 + n} in clusters for n in range(30))
    assert right >= 24
    assert len(clusters) - right <= 3


def test_only_numbers_are_stored(model):
    stored = json.loads((model[0] / "calibration.json").read_text())
    assert set(stored) == {"0", "1"}
    assert np.array([*stored[model[1]].values()], float).shape == (2, 200)


def test_a_bundle_without_calibration_still_searches_and_says_so(caplog):
    texts = [" ".join(words) for words in (WORDS[:6], [*WORDS[:5], "zzz"], WORDS[50:56])]
    index = load(ROOT / "tests/fixtures/format-2/pairs").index(texts)
    assert set(index.duplicates()["id"]) == {0, 1}
    assert "Export it again" in caplog.text
    caplog.clear()
    assert index.duplicates(threshold=1).empty
    assert "Export it again" not in caplog.text
