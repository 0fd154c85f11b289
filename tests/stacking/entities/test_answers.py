"""What dedupe and link find, before the members have their say."""

import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError
from pairstack.api.entities import entity_scores
from pairstack.features.primitives.terms import count_terms
from pairstack.stacking.entities.graph import PairGraph
from pairstack.stacking.entities.telling_words import TellingWords
from tests.firms import answer, f1, firms, judged, links, resolved, run_on, two_tables

pytestmark = pytest.mark.usefixtures("here")


def scores_of(run):
    return entity_scores(run.pipeline.source, resolved(run))


def clusters(table):
    return table.set_index("id")["cluster_id"]


def test_duplicates_are_found_and_no_score_is_claimed():
    table, truth = firms(150)
    run = run_on(table)
    assert f1(resolved(run).answer.table, truth) > 0.93
    scores = scores_of(run)
    assert (scores["estimate"], scores["blend"]["cv"], scores["blend"]["valid"]) == (None,) * 3
    assert scores["summary"][1].startswith("No score")


@pytest.mark.parametrize("columns", [slice(None), slice(1, 3)], ids=["all", "two"])
def test_a_table_without_duplicates_gives_almost_none(columns):
    table = firms(400, entries=(1,))[0].iloc[:, columns]
    assert answer(table)["cluster_id"].nunique() >= 394


def test_tables_that_share_nothing_give_almost_no_link():
    table, _ = firms(400, entries=(1,))
    assert len(answer(table[:200], table[200:])) <= 4


def test_exact_copies_are_one_entity_however_many():
    table, _ = firms(40, entries=(1,))
    table = table.drop(columns="id").iloc[[*range(40), *[3] * 300, 5]]
    found = answer(table)["cluster_id"].tolist()
    assert found[40:] == [found[3]] * 300 + [found[5]]
    assert len(set(found)) == 40


def test_large_clusters_stay_whole_and_apart():
    large, truth = firms(3, seed=1, entries=(150,))
    small, others = firms(100)
    table = pd.concat([large, small]).drop(columns="id")
    assert f1(answer(table), pd.concat([truth, others + 3])) > 0.9


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_tables(size):
    table, _ = firms(size, entries=(1,))
    run = run_on(table)
    assert resolved(run).answer.table["cluster_id"].tolist() == [*map(str, range(size))]
    assert len(run.suggest(5)) <= size * (size - 1) // 2
    assert answer(table.iloc[[0] * size, 1:])["cluster_id"].nunique() == 1
    assert links(answer(table, firms(3, seed=5, entries=(1,))[0])) == set()


def test_a_table_needs_rows_and_values():
    with pytest.raises(UserError, match="has no rows"):
        run_on(firms()[0][:0])
    with pytest.raises(UserError, match="only ids"):
        run_on(pd.DataFrame({"id": [1, 2], "name": ["", None]}))


def test_one_column_of_text_with_blank_rows():
    table, truth = firms(100)
    texts = [*table.drop(columns="id").agg(" ".join, axis=1), "", None, " "]
    found = answer(pd.DataFrame({"text": texts}))
    assert f1(found[:-3], truth) > 0.85
    assert not found["cluster_id"].duplicated(keep=False)[-3:].any()


@pytest.mark.parametrize("seed", range(4))
def test_even_absurd_labels_are_obeyed_transitively(seed):
    table, truth = firms(40)
    table.iloc[1:4, 1:] = table.iloc[0, 1:].to_numpy()
    random = np.random.default_rng(seed)
    meant = np.where(random.random(len(table)) < 0.4, random.integers(8, size=len(table)), truth)
    first, second = np.triu_indices(len(table), 1)
    is_near = (truth.to_numpy()[first] == truth.to_numpy()[second]) | (second < 4)
    asked = random.random(len(first)) < np.where(is_near, 0.7, 0.03)
    first, second, ids = first[asked], second[asked], table["id"].to_numpy()
    same = meant[first] == meant[second]
    run = run_on(table, train=judged(*zip(ids[first], ids[second], same, strict=True)))
    found = resolved(run).answer.table["cluster_id"].to_numpy()
    assert ((found[first] == found[second]) == same).all()
    assert scores_of(run)["contradictions"] == []


def test_entities_in_the_table_are_obeyed_and_blanks_are_found():
    table, truth = firms(80)
    known = truth.where(table.index % 2 == 0)
    known[[0, 2]] = 1000
    run = run_on(table.assign(firm=known), label="firm")
    found = resolved(run).answer.table
    assert f1(found[known.notna()], known.dropna().astype(int)) == 1
    assert f1(found, truth) > 0.85
    assert "firm" not in [field.source for field in run.pipeline.source.reading.records.left.fields]


def test_contradictions_are_listed():
    table, _ = firms(30, entries=(1,))
    labels = judged(
        ("f0", "f1", 1), ("f1", "f2", 1), ("f0", "f2", 0), ("f4", "f5", 1), ("f5", "f4", 0)
    )
    run = run_on(table, train=labels)
    found = clusters(resolved(run).answer.table)
    assert found["f0"] == found["f1"] == found["f2"]
    assert found["f4"] != found["f5"]
    both, joined = scores_of(run)["contradictions"]
    assert both.startswith("f4 and f5 are judged both ways")
    assert joined.startswith("f0 and f2 are judged not to match")


def test_answers_to_the_questions_give_an_estimate():
    table, truth = firms(200)
    run = run_on(table.assign(id=table.index + 100))
    for _ in range(2):
        pairs = run.suggest(50)
        ends = (truth[pairs[f"{side}_id"] - 100].to_numpy() for side in ("left", "right"))
        run.add_labels(pairs.assign(label=np.equal(*ends)))
    verdicts = run.pipeline.source.entities.verdicts
    assert len(set(zip(verdicts.first, verdicts.second, strict=True))) == 100
    _, low, high = scores_of(run)["estimate"]["f1"]
    assert 0 < low <= f1(resolved(run).answer.table, truth) <= high
    (kept,) = run.work.glob("labels-*.csv")
    assert len(pd.read_csv(kept)) == 100


def test_links_are_one_to_one_where_the_data_says_so():
    left, right, pairs = two_tables()
    found = answer(left, right)
    assert len(links(found) ^ pairs) <= 6
    assert found["left_id"].is_unique
    assert found["right_id"].is_unique
    assert list(found)[:5] == ["left_id", "right_id", "score", "left_name", "right_name"]


def test_links_are_many_to_one_where_the_data_says_so():
    left, right, pairs = two_tables(entries=(2, 4, 5))
    assert len(links(answer(left, right)) ^ pairs) <= 0.1 * len(pairs)


def test_judged_links_are_obeyed():
    left, right, pairs = two_tables()
    (a, x), (b, y), (c, z) = sorted(pairs)[:3]
    found = links(answer(left, right, train=judged((a, x, 0), (b, y, 1), (b, z, 1), (c, z, 1))))
    assert (a, x) not in found
    assert {(b, y), (b, z), (c, z)} <= found


def test_suggested_ids_are_each_tables_own():
    left, right, _ = two_tables(30)
    right.to_csv("right.csv", index=False)
    pairs = run_on(left.assign(id=range(30)), "right.csv").suggest(5)
    assert set(pairs["left_id"]) <= set(range(30))
    assert set(pairs["right_id"]) <= set(right["id"])


@pytest.mark.parametrize("only_new", [False, True])
@pytest.mark.parametrize("with_ids", [False, True])
def test_new_rows_join_the_previous_entities(only_new, with_ids):
    table, truth = firms(100)
    table = table if with_ids else table.drop(columns="id")
    old = table[:150].assign(cluster_id=truth[:150] + 500)
    today = (table[150:] if only_new else table)[::-1]
    found = answer(today, previous=old)["cluster_id"].astype(int).set_axis(today.index)
    is_known = truth[today.index].isin(truth[:150])
    assert (found == truth[today.index] + 500)[is_known].mean() > 0.9
    assert (found[~is_known] > old["cluster_id"].max()).mean() > 0.9


def test_merges_and_splits_are_listed():
    table, _ = firms(30, entries=(1,))
    table.iloc[[1, 4, 5], 1:] = table.iloc[[0, 3, 3], 1:].to_numpy()
    old = table.assign(cluster_id=["a", "a", "a", "b", "b", "c", *range(24)])
    found = resolved(run_on(table, previous=old)).answer
    assert found.table["cluster_id"].tolist() == [*"aa", "24", *"bbb", *map(str, range(24))]
    assert found.changes.to_numpy().tolist() == [["split", "a", "24", 1], ["merged", "c", "b", 1]]
    assert found.lines[1] == "Against the previous answer: 1 merged, 1 split."


def test_a_few_wrong_labels_do_not_spoil_the_other_rows():
    table, truth = firms(300)
    slips = judged(("f0", "f1", 1), ("f3", "f4", 1))
    assert f1(answer(table, train=slips), truth) > 0.96


def test_one_mistaken_split_parts_only_its_own_rows():
    table, truth = firms(80)
    first, *others = table["id"][truth == truth.value_counts().idxmax()]
    split = answer(table, train=judged(*((first, other, 0) for other in others)))
    assert split["cluster_id"].nunique() == answer(table)["cluster_id"].nunique() + 1


def test_two_mistaken_refusals_cost_only_their_own_links():
    left, right, pairs = two_tables()
    refused = sorted(pairs)[5:7]
    found = links(answer(left, right, train=judged(*((*pair, 0) for pair in refused))))
    assert found == pairs - set(refused)


def test_a_word_that_matches_always_share_counts_against_a_pair_that_does_not():
    titles = [f"brand{n} suite {kind} pack" for kind in ("upgrade", "full") for n in range(40)]
    records = [*titles, *(title.replace("pack", "box") for title in titles)]
    words = TellingWords(*[count_terms(records, str.split)] * 2)
    first = np.tile(np.arange(80), 2)
    second, matches = 80 + np.append(first[:80], np.roll(first[:80], 40)), np.arange(160) < 80
    graph = PairGraph(first, second, None, np.arange(160), 80)
    evidence = words.evidence(graph, matches, ~matches)
    np.testing.assert_allclose(evidence[matches], 0, atol=1e-9)
    assert (evidence[~matches] < -1).all()
