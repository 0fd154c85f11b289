"""Labels as people have them: matches alone, a few reviewed pairs, and chains within one table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, UserError, load, score_files
from pairstack.stacking.candidates.unjudged import Logistic

CASES = Path(__file__).parents[2] / "cases"
STRANGER = {"name": "Qiwyx jhoz trombone", "brand": "Qiwyx", "price": "17.00"}

pytestmark = pytest.mark.usefixtures("here")


def run_on(case, left="a.csv", right="b.csv", **changes):
    home = CASES / case
    usual = {"train": home / "matches.csv", "metric": "f1", "members": ["fusion", "probe"]}
    usual |= {"blend": {"method": "mean", "stackers": []}, "folds": {"count": 3}, "jobs": 1}
    tables = {"left_table": home / left, "right_table": home / right}
    return Run(task="retrieval", preset="quick", **{"work": "w"} | tables | usual | changes)


def links(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return {(query, one) for query, own in table.to_numpy() for one in own.split()}


def best_score(run, query):
    index = load(run.export("bundle", with_data=True).path).index(CASES / "only-matches" / "b.csv")
    return index.search(query, top=1)["score"][0]


def test_rows_without_a_match_get_none_and_the_score_says_so():
    run = run_on("only-matches", members=None, blend={})
    printed = run.blend("links.csv").scores["blend"]["cv"]
    true = score_files(CASES / "only-matches" / "gold.csv", "links.csv")["f1"]
    assert true > 0.9
    assert printed == pytest.approx(true, abs=0.05)
    assert best_score(run, STRANGER) < 0.1


def test_a_ranking_model_gives_a_stranger_a_low_score():
    run = run_on("only-matches", metric="mrr@3")
    known = pd.read_csv(CASES / "only-matches" / "a.csv", dtype=str).iloc[120].drop("id")
    assert best_score(run, STRANGER) < 0.1 < 0.7 < best_score(run, known.to_dict())


def test_chains_within_one_table_are_closed():
    run_on("dedup-clusters", "table.csv", "table.csv").blend("links.csv")
    true = {
        (a + str(n), b + str(n)) for n in range(70, 100) for a in "abc" for b in "abc" if a != b
    }
    found = links("links.csv")
    assert len(found & true) > 170
    assert sum(query[1:] != one[1:] for query, one in found) < 5


def test_duplicates_that_nobody_reviewed_are_not_trained_as_non_matches():
    reviewed = [(f"a{n}", f"b{n}", 1) for n in range(40)]
    reviewed += [(f"a{n}", f"b{n + 1}", 0) for n in range(40)]
    train = pd.DataFrame(reviewed, columns=["left_id", "right_id", "label"])
    run = run_on("dedup-clusters", "table.csv", "table.csv", train=train)
    scores = run.blend("links.csv").scores
    true = {
        (a + str(n), b + str(n)) for n in range(41, 100) for a in "abc" for b in "abc" if a != b
    }
    assert len(links("links.csv") & true) > 0.9 * len(true)
    assert scores["blend"]["cv"] is None
    assert "list every match" in scores["no_score"]
    page = run.report().read_text(encoding="utf-8")
    assert "No score" in page
    assert "could not be made" not in page
    with pytest.raises(UserError, match="Tuning needs a score"):
        run.tune(trials=1)


def test_rows_marked_no_match_are_no_matches(pairstack):
    home = CASES / "match-status"
    tables = f"--left-table {home}/a.csv --right-table {home}/b.csv"
    assert "40 matches" in pairstack(f"check --task retrieval {tables} --train {home}/matches.csv")


def test_no_row_matches_itself_in_any_row_order():
    run_on("query-subset", "sorted.csv", "table.csv", metric="mrr@3").blend("links.csv")
    found = links("links.csv")
    assert len(found) > 100
    assert not any(query == one for query, one in found)


def test_matches_that_are_listed_by_chance_are_learnt_as_if_all_were():
    random = np.random.default_rng(0)
    values = random.uniform(size=(4000, 1))
    matches = values[:, 0] > 0.7
    model = Logistic.fit(values, matches & (random.random(4000) < 0.3), listed=0.3)
    assert np.mean((model.margins(values) > 0) == matches) > 0.97
