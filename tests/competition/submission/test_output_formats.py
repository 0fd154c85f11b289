"""A file holds what its name says."""

import gzip
import io
import json
import time
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from pairstack.competition.dataset.form import SubmissionForm
from pairstack.competition.io.output_formats import check_length, table_bytes
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.submission.file import SubmissionFile

CSV = b'id,prediction\n007,0.25\n=1+1,1\n"a,b",1e-05\nNA,0\n'
ROWS = [["007", 0.25], ["=1+1", 1], ["a,b", 1e-5], ["NA", 0]]
PLAIN, SEMEVAL = SubmissionForm(), SubmissionForm(kind="semeval2016", suffix=".txt")
HEADERLESS = SubmissionForm(header=("1", "2"), outputs=("2",), copied=True, has_header=False)


def written(name, form=PLAIN, content=CSV):
    SubmissionFile(Path(name), form).write([content], sink := io.BytesIO())
    return sink.getvalue()


def sheet(content):
    return list(openpyxl.load_workbook(io.BytesIO(content)).active.rows)


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a", "a.pred", "a.0.85"])
def test_other_names_get_the_submission_as_it_is(name):
    assert written(name) == CSV


def test_tables_keep_ids_as_text_and_predictions_as_numbers():
    records = [{"id": id_, "prediction": value} for id_, value in ROWS]
    assert written("a.tsv") == b"id\tprediction\n007\t0.25\n=1+1\t1\na,b\t1e-05\nNA\t0\n"
    assert json.loads(written("a.json")) == records
    assert [*map(json.loads, written("a.jsonl").splitlines())] == records
    assert pd.read_parquet(io.BytesIO(written("a.parquet"))).to_dict("records") == records
    rows = sheet(written("a.XLSX"))
    assert [[cell.value for cell in row] for row in rows] == [["id", "prediction"], *ROWS]
    assert {row[0].data_type for row in rows} == {"s"}


@pytest.mark.parametrize("archive", ["gz", "bz2", "xz", "zip"])
def test_archives_open(tmp_path, archive):
    (path := tmp_path / f"a.tsv.{archive}").write_bytes(written(path.name))
    assert pd.read_csv(path, sep="\t", na_filter=False).to_numpy().tolist() == ROWS


def test_a_bare_archive_holds_the_submission():
    assert gzip.decompress(written("a.gz")) == CSV
    assert zipfile.ZipFile(io.BytesIO(written("a.zip"))).read("a.csv") == CSV


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.gz", "a.zip", "a.parquet"])
def test_the_bytes_do_not_depend_on_the_time(name, monkeypatch):
    first = written(name)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert written(name) == first


def test_a_workbook_states_no_time_and_escapes_what_xml_cannot_hold():
    content = table_bytes(pd.DataFrame({"text": ["a\x1bb", "#N/A"]}), Path("a.xlsx"))
    assert openpyxl.load_workbook(io.BytesIO(content)).properties.modified.year == 1980
    assert [(c.value, c.data_type) for (c,) in sheet(content)[1:]] == [
        ("a_x001B_b", "s"),
        ("#N/A", "s"),
    ]


def test_what_a_sheet_cannot_hold_is_refused():
    with pytest.raises(UserError, match="a sheet ends at"):
        check_length(Path("a.xlsx"), 1_048_576)
    with pytest.raises(UserError, match=r"Row 2 of a\.xlsx has a text of 40,000"):
        table_bytes(pd.DataFrame({"text": ["a" * 40_000]}), Path("a.xlsx"))


def test_a_form_wins_under_its_own_ending():
    lines = SubmissionForm(copied=True, file_format="jsonl", suffix=".json")
    assert written("a.json", lines, b'{"id": 1}\n') == b'{"id": 1}\n'
    assert written("a.tsv", SEMEVAL, b"Q1\tC1\n") == b"Q1\tC1\n"
    assert written("a.tsv", HEADERLESS, b"1,2\n007,1\n") == b"007\t1\n"


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.xls", PLAIN), ("a.tar.gz", PLAIN), ("a.xlsx", SEMEVAL), ("a.json", HEADERLESS)],
)
def test_a_name_that_cannot_be_honoured_is_refused(name, form):
    with pytest.raises(UserError, match="End the name in"):
        written(name, form)
