"""A run says how many groups its metric skips."""

from pathlib import Path

import pytest

from pairstack.api import Run
from pairstack.cli.printing import print_scores
from tests.competition.readers.samples import repeated, sentences, table, write

pytestmark = pytest.mark.usefixtures("here")


def test_the_scores_the_table_and_the_report_count_skipped_groups(tmp_path, capsys):
    columns = {
        "qid": repeated([f"q{number}" for number in range(20)], 4),
        "question": repeated(sentences(20, 1), 4),
        "answer": sentences(80, 2),
        "label": "0100" * 15 + "0000" * 5,
    }
    train = write(tmp_path / "train.csv", table(columns))
    run = Run(
        train=train,
        work=tmp_path / "w",
        metric="map@3",
        members=["linear"],
        folds={"count": 2},
        jobs=1,
    )
    print_scores(run.oof())
    assert "skipped 5 of 20 groups" in capsys.readouterr().out

    scores = run.blend().scores
    as_zero = scores["blend"]["cv"] * 15 / 20
    found = scores["skipped_groups"]["blend"]["cv"]
    assert list(found) == ["map@3", "map", "mrr"]
    assert found["map@3"] == {"skipped": 5, "groups": 20, "counted_as_0": pytest.approx(as_zero)}
    print_scores(scores)
    assert f"for blend: map@3 {as_zero:.4f}." in capsys.readouterr().out
    assert "5 of 20 groups skipped" in Path(run.report()).read_text()
