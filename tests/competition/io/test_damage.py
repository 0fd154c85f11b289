"""No row is lost or merged silently, and limits are refused at once."""

import gzip
import json
import pickle

import pytest

from pairstack.competition.io import limits
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.competition.readers.samples import HEADER, cells, delimited, pairs, read, thread_xml

ROWS = pairs(100)


def with_lines(changes, rows=(HEADER, *ROWS)):
    """The file, with the given lines (from 1) replaced."""
    return "\n".join(changes.get(n, ",".join(row)) for n, row in enumerate(rows, 1)) + "\n"


def test_broken_training_rows_are_named_and_left_out(tmp_path, caplog):
    dataset = read(tmp_path, with_lines({5: "1,only one text", 9: "2,a,b,c,1"}))
    assert cells(dataset.train) == ROWS[:3] + ROWS[4:7] + ROWS[8:]
    assert "2 broken rows of 100 (lines 5, 9; the first: 2 fields instead of 4)" in caplog.text


@pytest.mark.parametrize("later", ["plain", 'closes here"', '"quoted"'])
def test_a_stray_quote_swallows_no_row(tmp_path, caplog, later):
    dataset = read(tmp_path, with_lines({5: '1,"never closed,text,1', 6: f"2,{later},text,0"}))
    assert len(dataset.train) == len(ROWS)
    assert dataset.train["left"][3] == '"never closed'
    assert "stray quotes in line 5" in caplog.text


def test_every_test_row_is_kept(tmp_path, caplog):
    rows = [row[:3] for row in (HEADER, *ROWS)]
    test = with_lines({3: "101,one text", 4: "102,an, unquoted, comma", 5: "103,,"}, rows)
    dataset = read(tmp_path, with_lines({}), test=test)
    assert dataset.test["id"].tolist() == [row[0] for row in ROWS]
    assert cells(dataset.test, ["left", "right"])[1] == ["one text", ""]
    assert "lines 3, 4" in caplog.text


def test_two_empty_texts_without_an_id_are_a_test_row(tmp_path):
    train = delimited([row[1:] for row in ROWS], "\t")
    test = read(tmp_path, train, test="\t\nsome text\tmore text\n\n\t\nlast one\t\n").test
    assert test["left"].tolist() == ["", "some text", "", "last one"]


def test_a_broken_json_test_row_takes_the_id_that_the_sample_has_left(tmp_path):
    lines = [json.dumps(dict(zip(HEADER[:3], row, strict=False))) for row in ROWS]
    lines[4] = lines[4][:20]
    sample = delimited([["id", "label"], *([row[0], "0"] for row in ROWS)])
    dataset = read(tmp_path, with_lines({}), test="\n".join(lines), sample_submission=sample)
    assert dataset.test["key:id"].tolist() == [row[0] for row in ROWS]


def test_widespread_damage_stops_the_run(tmp_path):
    text = with_lines(dict.fromkeys(range(10, 30), "1,too,many,fields,0"))
    with pytest.raises(UserError, match=r"20 broken rows of 100 \(lines 10, 11, .* --delimiter"):
        read(tmp_path, text)


def test_rows_without_a_label(tmp_path, caplog):
    dataset = read(
        tmp_path, with_lines({5: "1,a,b,", 6: "2,a,b,?", 7: "3,a,b,-1", 8: "4,a,b,oops"})
    )
    assert (len(dataset.train), dataset.task.classes) == (96, ("0", "1"))
    assert "4 rows of 100 without a label in the column label (lines 5, 6, 7, 8" in caplog.text
    with pytest.raises(UserError, match="50 rows of 100 without a label"):
        read(tmp_path, with_lines({line: f"{line},a b,c d," for line in range(2, 52)}))


def test_repeated_test_ids_are_kept_for_the_submission(tmp_path, caplog):
    dataset = read(tmp_path, with_lines({}), test=with_lines({3: "100,a,b,1"}))
    assert dataset.test["id"].is_unique
    assert dataset.test["key:id"].tolist()[:2] == ["100", "100"]
    assert "repeats ids (line 3)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        (",".join(HEADER), "has no rows"),
        ("just\none\ncolumn", "--delimiter"),
        (
            delimited([HEADER, *([*row[:3], "1"] for row in ROWS)]),
            "Every training row has the label",
        ),
        (delimited([row[:3] for row in (HEADER, *ROWS)]), "no column of labels"),
        (pickle.dumps(ROWS), "a pickle"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old Excel"),
        (b"<!DOCTYPE html><html>Sign in</html>", "a web page"),
        (b"PAR1 and no more", "not sound Parquet"),
        (b"PK\x03\x04 and no more", "cannot be unpacked"),
        (gzip.compress(with_lines({}).encode())[:-30], "cannot be unpacked"),
        ('[{"a": "b"},\n{"a": ', "line 2: not valid JSON"),
        (thread_xml(2)[:-40], "not well formed"),
        ("<root><row>1</row></root>", "no SemEval"),
        (with_lines({4: f"1,{'x' * 1_000_001},b,1"}), "line 4, has a field of more than 1,000,000"),
        ("a," * 3000 + "a\n", "more than 2,000 columns"),
        ("<a>" * 60 + "</a>" * 60, "more than 50 deep"),
        ('{"b": 1, "a":' * 60 + "1" + "}" * 60, "more than 50 deep"),
        ("[" * 100_000, "more than 50 deep"),
        (
            '<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r>&b;</r>',
            "entity 'a' is not expanded",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_external_entities_are_never_loaded(tmp_path):
    (tmp_path / "other.txt").write_text("elsewhere")
    declaration = (
        f'<!DOCTYPE xml [<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>\n<xml '
    )
    with pytest.raises(UserError, match="entity 'x'"):
        read(tmp_path, thread_xml(2).replace("<xml ", declaration).replace("Answer 1", "&x;"))


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        read(tmp_path, gzip.compress(bytes(8 << 20)))


def test_missing_files_and_columns(tmp_path):
    with pytest.raises(UserError, match=r"absent.csv does not exist"):
        read_dataset(DataSettings(train=[tmp_path / "absent.csv"]))
    with pytest.raises(UserError, match="Did you mean 'label'"):
        read(tmp_path, with_lines({}), label="lable")
    with pytest.raises(UserError, match=r"test.csv lacks the column 'question2'"):
        read(tmp_path, with_lines({}), test=delimited([row[:2] for row in (HEADER, *ROWS)]))
    with pytest.raises(UserError, match=r"valid.csv has the label '2' \(line 3\)"):
        read(tmp_path, with_lines({}), valid=with_lines({3: "1,a,b,2"}))


def test_lines_of_prose_in_one_field_may_have_a_rows_commas(tmp_path):
    from pairstack.competition.io.detection import read_table
    from pairstack.competition.settings.data import DataSettings

    prose = "One, two\nred, green, blue\nleft, up, down\nthen, last"
    rows = [f'{n},title {n},"text {n}"' for n in range(9)]
    (tmp_path / "a.csv").write_text("\n".join(["id,title,text", *rows, f'9,"{prose}",end']))
    assert read_table(tmp_path / "a.csv", DataSettings())["title"][-1] == prose
