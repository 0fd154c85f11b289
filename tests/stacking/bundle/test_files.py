"""Files are predicted in parts, and the parts add up to the submission."""

import gzip
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairstack.api import UserError, load
from pairstack.competition import new_rows as later
from pairstack.competition.io import unpacking
from pairstack.competition.io.detection import read_pieces, read_table
from pairstack.competition.io.table import end_to_end
from pairstack.competition.settings.data import DataSettings
from pairstack.stacking.bundle.scorer import Scorer
from tests.samples import pair_rows, thread_rows, unlabelled
from tests.stacking.bundle.runs import numbers, small_run

pytestmark = pytest.mark.usefixtures("here")

THREADS = {"metric": "map", "features": {"families": ["overlap", "thread"]}}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(later, "ROWS_PER_PART", 13)
    monkeypatch.setattr(unpacking, "_BLOCK", 211)


@pytest.fixture
def parts(monkeypatch):
    """The rows of each call of the model."""
    seen, scores = [], Scorer.scores
    monkeypatch.setattr(
        Scorer, "scores", lambda self, rows: seen.append(rows) or scores(self, rows)
    )
    return seen


def predicted(run, file, **data):
    submission = run.blend("submitted.out").submission
    load(run.export("bundle").path).predict_file(file, "predicted.out", **data)
    return Path("predicted.out").read_text(), submission.read_text()


def test_every_format_is_read_in_parts_to_the_same_scores(parts):
    run, test = small_run(), pd.read_csv("test.csv")
    run.blend("submitted.csv")
    bundle = load(run.export("bundle").path)
    test.to_csv("a.tsv", sep="\t", index=False, encoding="utf-16", lineterminator="\r\n")
    test.to_json("b.jsonl.gz", orient="records", lines=True)
    test.to_parquet("c.parquet")
    test.to_csv("d.zip", index=False)
    test.to_csv("e.csv", index=False, header=False)
    test.to_json("f.json", orient="records", indent=1)
    test.to_excel("g.xlsx", index=False)
    test.set_axis(["id", "left", "right"], axis=1)[["right", "id", "left"]].to_csv(
        "h.csv", index=False
    )
    for path in sorted(Path().glob("?.*")):
        parts.clear()
        assert bundle.predict_file(path, "out.csv") == 40
        assert [len(rows) for rows in parts] == [13, 13, 13, 1]
        assert pd.read_csv("out.csv")["id"].equals(test["id"])
        assert numbers("out.csv") == pytest.approx(numbers("submitted.csv"), abs=1e-6)
        streams = read_pieces(path, DataSettings(), (), 13) is not None
        assert streams == (path.suffix not in (".json", ".xlsx"))


def test_columns_can_be_named(pairstack):
    run, test = small_run(), pd.read_csv("test.csv")
    run.blend("submitted.csv")
    run.export("bundle")
    other = test.set_axis(["ticket", "mine", "yours"], axis=1).assign(note="a third text here")
    other.to_csv("other.csv", index=False)
    pairstack("predict bundle other.csv -o out.csv --left mine --right yours --id ticket")
    assert pd.read_csv("out.csv")["ticket"].equals(test["id"])
    assert numbers("out.csv") == pytest.approx(numbers("submitted.csv"), abs=1e-6)
    assert "Did you mean 'mine'" in pairstack("predict bundle other.csv -o o.csv --left min", 2)


@pytest.mark.parametrize("mixed", [False, True])
def test_no_group_is_ever_cut(parts, mixed):
    test = unlabelled(thread_rows(12, seed=1))
    if mixed:
        test = pd.concat([test[:30].sample(frac=1, random_state=0), test[30:]])
    test.to_csv("test.csv", index=False)
    run = small_run(train=thread_rows(60), data={"position": "file-order"}, **THREADS)
    predicted(run, "test.csv")
    assert numbers("predicted.out") == pytest.approx(numbers("submitted.out"), abs=1e-6)
    assert [len(rows) for rows in parts] == ([30, 15, 15] if mixed else [15] * 4)
    assert all((rows.groupby("group").size() == 5).all() for rows in parts)


def test_a_top_k_submission():
    unlabelled(thread_rows(8, seed=1)).to_csv("test.csv", index=False)
    ours, theirs = predicted(
        small_run(train=thread_rows(60), data={"top_k": 2}, **THREADS), "test.csv"
    )
    assert ours == theirs


@pytest.mark.parametrize("sample", [None, "sample.json", "sample.tsv"])
def test_rows_without_ids_are_numbered_on_in_the_samples_form(sample):
    pd.read_csv("test.csv").drop(columns="id").to_csv("test.csv", index=False)
    records = [{"row": number, "label": 0} for number in range(1, 41)]
    Path("sample.json").write_text(json.dumps(records))
    pd.DataFrame(records).to_csv("sample.tsv", sep="\t", index=False)
    ours, theirs = predicted(small_run(metric="accuracy", sample_submission=sample), "test.csv")
    assert ours == theirs
    assert ("40" in ours) == bool(sample)


def test_texts_are_looked_up_by_id():
    rows = pair_rows(240)
    texts = pd.concat([rows["question1"], rows["question2"]], ignore_index=True)
    pd.DataFrame({"qid": "t" + texts.index.astype(str), "text": texts}).to_csv(
        "texts.csv", index=False
    )
    ids = pd.DataFrame({f"qid{n + 1}": [f"t{240 * n + r}" for r in range(240)] for n in (0, 1)})
    ids.assign(label=rows["label"])[:200].to_csv("train.csv", index=False)
    ids[200:].to_csv("test.csv", index=False)
    run = small_run(metric="accuracy", data={"texts": ["texts.csv"]})
    ours, theirs = predicted(run, "test.csv", texts="texts.csv")
    assert ours == theirs
    with pytest.raises(UserError, match="--texts"):
        load("bundle").predict_file("test.csv", "out.csv")


CELLS = st.text('ab 你,"\n\t', max_size=8)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=40),
    delimiter=st.sampled_from(",\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    packing=st.sampled_from(["", "gz", "zip"]),
    quoted=st.booleans(),
    size=st.integers(1, 9),
)
def test_pieces_add_up_to_the_whole_file(
    tmp_path_factory, rows, delimiter, ending, encoding, packing, quoted, size
):
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if quoted else text

    lines = [("id", "text1", "text2"), *((f"r{n}", *map(cell, r)) for n, r in enumerate(rows))]
    content = "\n".join(map(delimiter.join, lines)).replace("\n", ending).encode(encoding)
    path = tmp_path_factory.getbasetemp() / "pieces"
    path.write_bytes(gzip.compress(content) if packing == "gz" else content)
    if packing == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("rows.csv", content)
    # Without quotes, a few rows may hold more of the other delimiter.
    settings = DataSettings(delimiter=None if quoted else delimiter)
    whole = read_table(path, settings)
    pieces = list(read_pieces(path, settings, (), size))
    assert max(map(len, pieces)) <= size
    joined = end_to_end(pieces)
    assert joined.lines.tolist() == whole.lines.tolist()
    assert all(joined[name].tolist() == whole[name].tolist() for name in whole.columns)
    assert {line for piece in pieces for line in piece.broken} == set(whole.broken)
