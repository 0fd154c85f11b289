import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError, load
from pairstack.stacking.ensemble.pair_graph import Edges, around, outranked
from pairstack.stacking.ensemble.second_pass import SecondPass
from tests.samples import CHEAP, pair_rows
from tests.shops import matching_run, shops
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")


def scores_beside(submission):
    return pd.read_csv(submission.with_suffix(".scores.csv"))["prediction"].to_numpy()


@pytest.mark.parametrize("seed", range(3))
def test_the_summaries_equal_a_naive_walk(seed):
    random = np.random.default_rng(seed)
    ends = np.unique(np.sort(random.integers(1, 12, (40, 2))), axis=0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    edges = Edges(*ends.T, random.random(len(ends)))
    weight = {frozenset(pair): w for pair, w in zip(ends.tolist(), edges.weights, strict=True)}
    found = around(edges, edges, triangles=True)
    for row, (a, b) in enumerate(ends.tolist()):
        near = [
            {c: w for c in range(12) if c not in (a, b) and (w := weight.get(frozenset([n, c])))}
            for n in (a, b)
        ]
        paths = [(near[0][c], near[1][c]) for c in near[0].keys() & near[1].keys()] or [(0, 0)]
        assert found["left_best"][row] == pytest.approx(max(near[0].values(), default=0))
        assert found["right_sum"][row] == pytest.approx(np.log1p(sum(near[1].values())))
        assert found["both"][row] == pytest.approx(np.mean([p * q for p, q in paths]))
        assert found["one"][row] == pytest.approx(np.mean([p + q - 2 * p * q for p, q in paths]))


def test_a_record_keeps_its_best_match_only():
    edges = Edges(
        np.array([1, 1, 2, 2, 1]), np.array([5, 6, 5, 6, 5]), np.array([0.9, 0.8, 0.7, 0.6, 0.9])
    )
    assert outranked(edges, np.ones(5, bool)).tolist() == [False, True, True, False, False]


def test_a_row_is_told_no_label_of_its_own_fold(monkeypatch):
    seen, columns = [], SecondPass._columns

    def watched(self, file, known):
        seen.append(
            [set(zip(e.left.tolist(), e.right.tolist(), strict=True)) for e in (file, known)]
        )
        return columns(self, file, known)

    monkeypatch.setattr(SecondPass, "_columns", watched)
    matching_run().blend()
    assert len(seen) == 4  # three folds, and the test file
    assert all(known and not file & known for file, known in seen[:3])


def test_a_bundle_gives_the_runs_scores_for_ids_dicts_and_frames():
    run, (left, right, pairs) = matching_run(), shops(160)
    expected, test = scores_beside(run.blend().submission), pairs[:100].drop(columns="label")
    bundle = load(run.export("bundle").path).with_tables(left, right)
    assert bundle.predict(test) == pytest.approx(expected, abs=1e-5)
    assert bundle.predict(test.to_dict("records")[:3]) == pytest.approx(expected[:3], abs=1e-5)
    assert bundle.predict(test.to_numpy().tolist()[:1]) == pytest.approx(expected[:1], abs=1e-5)
    sides = [
        t.set_index("id").loc[test[c]].reset_index(drop=True)
        for t, c in ((left, "left_id"), (right, "right_id"))
    ]
    dicts = list(zip(*(side.to_dict("records") for side in sides), strict=True))
    assert bundle.predict(dicts) == pytest.approx(expected, abs=1e-5)
    wide = pd.concat([sides[0].add_prefix("left_"), sides[1].add_prefix("right_")], axis=1)
    assert bundle.predict(wide) == pytest.approx(expected, abs=1e-5)

    match = pairs[pairs["label"] == 1].iloc[0]
    record = left.set_index("id").loc[match["left_id"]].to_dict()
    assert match["right_id"] in bundle.index().search(record, top=2)["id"].tolist()
    for wrong, message in (
        ([("a1", "zzz")], "no id 'zzz'"),
        ([({"nam": "x"}, "b1")], "none of the fields"),
    ):
        with pytest.raises(UserError, match=message):
            bundle.predict(wrong)

    left, right, pairs = shops(80, seed=1)
    decided = bundle.decide(bundle.with_tables(left, right).predict(pairs))
    assert (np.array(decided, int) == pairs["label"]).mean() > 0.85


def test_collective_is_announced_and_exported():
    run, test = matching_run(collective=True), shops(160)[2][:100].drop(columns="label")
    result = run.blend()
    assert any("COLLECTIVE" in note for note in result.scores["notes"])
    bundle = load(run.export("bundle").path).with_tables(*shops(160)[:2])
    expected = scores_beside(result.submission)
    assert bundle.predict(test) == pytest.approx(expected, abs=1e-5)
    assert bundle.predict(test[:50]) != pytest.approx(expected[:50], abs=1e-5)


def test_plain_pairs_get_a_second_pass_only_when_asked():
    assert small_run(train=pair_rows(300), **CHEAP).pipeline.plan.second_pass is None
    run = small_run(train=pair_rows(300), collective=True, blend={"method": "stack-linear"})
    assert run.blend().scores["blend"]["second_pass"]["collective"]


def test_folds_keep_apart_the_side_that_is_new():
    pairs = shops(160)[2]
    new = pairs["left_id"].str[1:].astype(int) % 4 == 0
    run = matching_run(train=pairs[~new], test=pairs[new].drop(columns="label"))
    assert run.check()["folds"]["scheme"] == "left"
    assert (
        pd.Series(run.pipeline.competition.folds.fold)
        .groupby(pairs["left_id"][~new].to_numpy())
        .nunique()
        .max()
        == 1
    )
