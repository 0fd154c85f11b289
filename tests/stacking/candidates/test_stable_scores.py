"""A hit's score is about the query and the hit, not about how they were asked for."""

import numpy as np
import pandas as pd
import pytest

from pairstack.api import load
from tests.samples import pair_rows, thread_rows
from tests.shops import known_matches, linking_run, shops
from tests.stacking.bundle.runs import small_run

LEFT, RIGHT, PAIRS = shops()
TABLE = pd.concat([LEFT, RIGHT.rename(columns={"title": "name"})])[["id", "name", "price"]]
TEXTS = pair_rows(40, seed=3)[["question1", "question2"]].to_numpy().ravel().tolist()


def pairs_run(work, *, symmetric=True):
    return small_run(train=pair_rows(300), test=None, work=work, data={"symmetric": symmetric})


def threads_run(work):
    features = {"families": ["overlap", "thread"]}
    return small_run(train=thread_rows(60), test=None, work=work, features=features)


def table_run(work):
    train = known_matches(LEFT, PAIRS)[:90]
    return linking_run(train=train, left_table=TABLE, right_table=TABLE, work=work)


RUNS = {
    "pairs": pairs_run,
    "ordered pairs": lambda work: pairs_run(work, symmetric=False),
    "groups": threads_run,
    "one table": table_run,
    "two tables": lambda work: linking_run(work=work),
}


@pytest.fixture(scope="module", params=RUNS)
def case(request, tmp_path_factory):
    """A kind of model, its bundle, and a corpus that it has not seen as such."""
    folder, kind = tmp_path_factory.mktemp("stable"), request.param
    bundle = load(RUNS[kind](folder / "work").export(folder / "bundle").path)
    if "table" in kind:
        given = {"left": LEFT} if kind == "two tables" else {"known_queries": TABLE}
        bundle = bundle.with_tables(**given)
    corpus = TEXTS if "table" not in kind else [*LEFT["name"][:50], *RIGHT["title"]]
    return kind, bundle, pd.Series(corpus, [f"d{n}" for n in range(len(corpus))])


def scores(found):
    return dict(zip(found["id"], found["score"], strict=True))


def test_neither_top_nor_candidates_moves_a_score(case):
    _, bundle, corpus = case
    index, query = bundle.index(corpus), corpus.iloc[0]
    everything = scores(index.search(query, top=len(corpus)))
    assert len(everything) == len(corpus)
    for options in ({"top": 1}, {"top": 30}, {"top": 70}, {"top": 2, "candidates": 3}):
        some = scores(index.search(query, **options))
        assert len(some) == options["top"]
        assert some == pytest.approx({id_: everything[id_] for id_ in some}, abs=1e-5)


def test_other_queries_do_not_move_a_score(case):
    _, bundle, corpus = case
    index, query = bundle.index(corpus), corpus.iloc[0]
    found = index.search_all([corpus.iloc[1], query, query])
    for number in (1, 2):
        own = scores(found[found["query"] == number])
        assert own == pytest.approx(scores(index.search(query)), abs=1e-5)


def test_the_order_of_the_corpus_changes_nothing(case, tmp_path):
    _, bundle, corpus = case
    index, shuffled = bundle.index(corpus), bundle.index(corpus.sample(frac=1, random_state=0))
    shuffled.save(tmp_path / "index")
    queries = corpus[:5].tolist()
    for other in (shuffled, bundle.index(tmp_path / "index")):
        pd.testing.assert_frame_equal(other.search_all(queries), index.search_all(queries))
    joined = index.duplicates(threshold=0.1)
    assert len(joined)
    pd.testing.assert_frame_equal(shuffled.duplicates(threshold=0.1), joined)


@pytest.mark.parametrize("case", ["pairs", "one table"], indirect=True)
def test_no_row_is_its_own_match(case):
    _, bundle, corpus = case
    corpus = pd.concat([corpus.drop_duplicates(), pd.Series({"copy": corpus.iloc[0]})])
    index = bundle.index(corpus)
    found = index.search_all(pd.concat([corpus[20::-1], pd.Series({"new": "red lamp"})]), top=3)
    assert (found["query"] != found["id"]).all()
    assert (found.groupby("query").size() == 3).all()
    assert "copy" in set(found["id"][found["query"] == "d0"])

    texts = corpus[:-1].tolist()
    found = bundle.index(texts).search_all(texts[::-1], top=3)
    assert (np.array(texts[::-1])[found["query"]] != found["text"]).all()


@pytest.mark.parametrize("case", ["pairs"], indirect=True)
def test_a_query_on_the_line_of_its_copy_still_finds_it(case):
    found = case[1].index(TEXTS).search_all([TEXTS[0], TEXTS[5]], top=1)
    assert found["id"].tolist() == [0, 5]


@pytest.mark.parametrize("case", ["ordered pairs"], indirect=True)
def test_duplicates_are_scored_in_both_orders(case):
    pair = ("bar bas bat bap", "bar bas bat bap ber bes")
    found = case[1].index(pair).duplicates(threshold=0)
    assert found["score"][1] == pytest.approx(case[1].predict([pair, pair[::-1]]).mean(), abs=1e-6)
