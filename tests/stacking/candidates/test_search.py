import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import UserError, load
from pairstack.stacking.candidates.duplicates import find_clusters
from tests.real_data import ROOT
from tests.samples import WORDS, pair_rows
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    run = small_run(train=pair_rows(400), test=None, work=folder / "w", data={"symmetric": True})
    return run.export(folder / "b").path


@pytest.fixture
def texts():
    """Twenty texts without a word in common, then two rewordings of one and a copy of another."""
    texts = [" ".join(WORDS[start::20][:6]) for start in range(20)]
    words = texts[3].split()
    return [*texts, " ".join(words[::-1]), " ".join([*words[:5], "zzz"]), texts[8].upper()]


def test_with_enough_candidates_it_ranks_as_the_model_does(folder):
    bundle, corpus = load(folder), pair_rows(80, seed=3)["question2"].tolist()
    scores = bundle.predict([(corpus[0] + " bar", text) for text in corpus])
    found = bundle.index(corpus).search(corpus[0] + " bar", top=5, candidates=80)
    assert found["score"].tolist() == pytest.approx(sorted(scores)[::-1][:5], abs=1e-6)
    assert found["text"].tolist() == [corpus[place] for place in found["id"]]
    assert bundle.index(corpus).search(corpus[0] + " bar", top=1, candidates=1)["id"][0] == 0


def test_a_file_of_lines_and_a_table(folder, texts, pairstack, capsys):
    Path("corpus.txt").write_text("\n".join(["", *(text.replace(" ", ", ", 1) for text in texts)]))
    pd.DataFrame({"id": [f"q{n}" for n in range(23)], "text": texts}).to_csv(
        "corpus.csv", index=False
    )
    query = WORDS[5]
    lines = pairstack(f"search {folder} corpus.txt {query} --top 2 --candidates 1").splitlines()
    assert len(lines) == 2
    assert any(line.split()[1:3] == ["7", f"{query},"] for line in lines)
    found = json.loads(
        pairstack(f"search {folder} corpus.csv {query} --top 1 --candidates 1 --json")
    )
    assert [(row["id"], row["text"]) for row in found["matches"]] == [("q5", texts[5])]


def test_a_list_called_csv_loses_no_text(folder, caplog):
    texts = ["How do I pay, and when?", "Where is my card", "What is the rate"]
    Path("prose.csv").write_text("\n".join(texts) + "\n")
    pd.DataFrame({"question": texts}).to_csv("column.csv", index=False)
    for name in ("prose.csv", "column.csv"):
        assert sorted(load(folder).index(name).search("card")["text"]) == sorted(texts)
    assert "WARNING" not in caplog.text


def test_duplicates_are_clustered_and_texts_stay_texts(folder, texts, pairstack):
    found = load(folder).index(texts).duplicates()
    assert found.groupby("cluster")["id"].agg(set).tolist() == [{3, 20, 21}, {8, 22}]
    assert found["score"].isna().tolist() == [True, False, False, True, True]
    assert load(folder).index(texts[:20]).duplicates().empty
    assert load(folder).index(texts[:1]).duplicates().empty

    Path("corpus.txt").write_text("=1+1 [red]\x1b[2J\n" * 2)
    assert pairstack(f"search {folder} corpus.txt --duplicates").count("=1+1 [red]\\x1b[2J") == 2
    pairstack(f"search {folder} corpus.txt --duplicates -o out.csv")
    assert pd.read_csv("out.csv")["text"].tolist() == ["'=1+1 [red]\x1b[2J"] * 2


def test_one_wrong_match_chains_nothing_and_large_clusters_come_whole():
    def score(pairs):
        return [0.9 if a // 30 == b // 30 else 0.6 if (a, b) == (29, 30) else 0.1 for a, b in pairs]

    near = [(a, b) for a, b in combinations(range(60), 2) if b - a <= 3]
    clusters = find_clusters(near, score, 0.5)
    assert sorted(sorted([centre, *members]) for centre, members in clusters.items()) == [
        list(range(30)),
        list(range(30, 60)),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test.csv word", "--column"),
        ("test.csv word --column questio", "Did you mean"),
        ("test.csv", "either a query or --duplicates"),
        ("test.csv word --duplicates", "either a query or --duplicates"),
        ("empty.txt word", "holds no text"),
        ("none.txt word", "does not exist"),
        ("test.csv word --column 2 --positive yes", "Unknown label"),
        ("test.csv word -o test.csv", "would overwrite"),
    ],
)
def test_mistakes_are_named(folder, pairstack, arguments, message):
    Path("empty.txt").write_text("\n \n")
    assert message in pairstack(f"search {folder} {arguments}", 2)


def test_several_classes_need_the_one_that_means_a_match(texts):
    run = small_run(train=pair_rows(300, kind="multiclass"), metric="logloss")
    bundle = load(run.export("bundle").path)
    with pytest.raises(UserError, match="--positive"):
        bundle.index(texts)
    best = bundle.index(texts, positive="c").search(texts[0], top=1)
    assert best["id"][0] == 0
    assert np.isclose(best["score"][0], bundle.predict([(texts[0], texts[0])])[0, 2])


def test_a_repeated_id_leaves_the_ids_as_they_are(folder, caplog):
    found = load(folder).index(ROOT / "tests/cases/corpus/corpus.csv").search("velta lamp red 40")
    assert sorted(found["id"]) == ["1", "2", "2", "3"]
    assert found["id"][0] == "3"
    assert "repeated or empty ids in its column id (line 5)" in caplog.text


LAMP, DRILL = "red lamp", "blue drill"


@pytest.mark.parametrize(
    "corpus",
    [
        {"d1": LAMP, "d2": DRILL},
        {"d1": {"text": LAMP}, "d2": {"text": DRILL}},
        [{"id": "d1", "text": LAMP}, {"id": "d2", "text": DRILL}],
        pd.DataFrame({"text": [LAMP, DRILL]}, ["d1", "d2"]),
        pd.DataFrame({"sku": ["d1", "d2", "d2"], "text": [LAMP, DRILL, DRILL]}),
    ],
)
def test_texts_are_found_under_their_ids(folder, corpus):
    found = load(folder).index(corpus).search(LAMP)
    assert dict(zip(found["id"], found["text"], strict=True)) == {"d1": LAMP, "d2": DRILL}


@pytest.mark.parametrize("corpus", [[("d1", LAMP)], [["d1", LAMP]], [LAMP, {"text": DRILL}]])
def test_the_printed_form_of_a_record_is_never_searched(folder, corpus):
    with pytest.raises(UserError, match="which is no text"):
        load(folder).index(corpus)


def test_a_list_of_queries_is_called_that(folder):
    with pytest.raises(UserError, match="one text, not a list"):
        load(folder).index([LAMP]).search([LAMP, DRILL])


@pytest.mark.parametrize("flag", ["", "--json"])
def test_only_what_can_steer_a_terminal_is_escaped(folder, pairstack, flag):
    ordinary = "红\u3000灯 می\u200cروم 👩\u200d🔧"
    Path("corpus.txt").write_text(f"{ordinary} \x1b[2J \x9b \u202e lamp", encoding="utf-8")
    printed = pairstack(f"search {folder} corpus.txt lamp {flag}")
    assert ordinary in printed
    assert not {"\x1b", "\x9b", "\u202e"} & set(printed)
