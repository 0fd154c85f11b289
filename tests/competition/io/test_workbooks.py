import io
import re
import zipfile

import openpyxl
import pytest

from pairstack.competition.runtime.errors import UserError
from tests.competition.readers.samples import HEADER, cells, pairs, read
from tests.real_data import ROOT

ROWS = pairs()
TABLE = [HEADER, *ROWS]
NOTES = [["A line of notes"]] * 100


def workbook(sheets, hidden=(), edit=lambda xml: xml):
    book, saved, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()))
    return edited.getvalue()


def with_text(text, stored=None):
    """`stored` is the type and the value that a spreadsheet would keep for a formula."""
    rows = [HEADER, ROWS[0], [ROWS[1][0], text, *ROWS[1][2:]], *ROWS[2:]]

    def edit(xml):
        cell = '<c r="B3" t="{}"><f>A1</f><v>{}</v></c>'
        return re.sub(r'<c r="B3".*?</c>', cell.format(*stored), xml) if stored else xml

    return workbook({"data": rows}, edit=edit)


def test_sheets_that_do_not_state_their_size(tmp_path):
    dataset = read(tmp_path, (ROOT / "tests/cases/sheets/train.xlsx").read_bytes())
    assert dataset.task.kind == "regression"


def test_longer_notes_and_hidden_sheets_are_passed_over(tmp_path):
    content = workbook({"notes": NOTES, "old": [HEADER, *pairs(60)], "new": TABLE}, hidden=["old"])
    assert cells(read(tmp_path, content).train) == ROWS
    assert len(read(tmp_path, content, sheet="old").train) == 60


def test_the_test_sheet_is_told_by_its_columns(tmp_path):
    test = workbook({"log": [["day", "count"], *[[1, 2]] * 9], "rows": [r[:3] for r in TABLE[:2]]})
    dataset = read(tmp_path, workbook({"data": TABLE}), test=test)
    assert cells(dataset.test, ["id", "left", "right"]) == [ROWS[0][:3]]


def test_several_tables(tmp_path, caplog):
    assert len(read(tmp_path, workbook({"few": TABLE[:9], "all": TABLE})).train) == len(ROWS)
    assert "'few', 'all'. Reading the longest, 'all'" in caplog.text
    with pytest.raises(UserError, match=r"several sheets: 'a', 'b'.*--sheet"):
        read(tmp_path, workbook({"a": TABLE, "b": TABLE}))


@pytest.mark.parametrize(
    ("text", "stored", "expected", "warning"),
    [
        ("=) thanks a lot", None, "=) thanks a lot", "without a stored value in row 3"),
        ("=A1", ("n", "0"), "=A1", "without a stored value in row 3"),
        ("=A1", ("str", "its value"), "its value", None),
        ("=A1", ("str", ""), "", None),
        ("=A1", ("e", "#NAME?"), "#NAME?", "in row 3"),
        ("#REF!", None, "#REF!", "error cells"),
        ("one_x000D_\ntwo_x000B_three _x0041_", None, "one\ntwo\vthree _x0041_", None),
    ],
)
def test_formulas_errors_and_escapes(tmp_path, caplog, text, stored, expected, warning):
    assert read(tmp_path, with_text(text, stored)).train["left"][1] == expected
    assert warning in caplog.text if warning else "row 3" not in caplog.text
