"""However a table is saved, it is read the same."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pandas as pd
import pytest

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from tests.competition.readers.samples import (
    HEADER,
    cells,
    delimited,
    pairs,
    read,
    thread_xml,
    write,
)

ROWS = [
    ["007", "NA", "null", "1"],
    ["8", 'He said "no", twice; why | not', "café – it’s 5,5 €", "0"],
    ["9", "two\nlines", "", "1"],
    ["10", '"Quoted" at the start', "None", "0"],
    *pairs(),
]
CSV = delimited([HEADER, *ROWS])
FRAME = pd.DataFrame(ROWS, columns=HEADER)
RECORDS = FRAME.to_dict("records")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**options):
    content = io.BytesIO()
    FRAME.to_excel(content, **options)
    return content.getvalue()


VARIANTS = {
    "comma": lambda: CSV,
    "tab": lambda: delimited([HEADER, *ROWS], "\t"),
    "semicolon": lambda: delimited([HEADER, *ROWS], ";"),
    "pipe": lambda: delimited([HEADER, *ROWS], "|"),
    "all quoted": lambda: delimited([HEADER, *ROWS], quoting=1),
    "no header": lambda: delimited(ROWS),
    "crlf": lambda: CSV.replace("\n", "\r\n"),
    "cr": lambda: CSV.replace("\n", "\r"),
    "doubled cr": lambda: delimited([HEADER, *ROWS], lineterminator="\r\r\n"),
    "bom": lambda: CSV.encode("utf-8-sig"),
    "utf-16": lambda: CSV.encode("utf-16"),
    "utf-16 unmarked": lambda: CSV.encode("utf-16-be"),
    "cp1252": lambda: CSV.encode("cp1252"),
    "separate accents": lambda: CSV.replace("é", "e\u0301").replace("said ", "said\xa0"),
    "title": lambda: "Question pairs, exported today\n\n" + CSV,
    "padded title": lambda: "Question pairs,,,\nLabel,0 or 1,,\n,,,\n" + CSV,
    "excel hint": lambda: "sep=;\n" + delimited([HEADER, *ROWS], ";"),
    "blank rows": lambda: delimited([[], HEADER, *ROWS[:9], [], [""] * 4, *ROWS[9:], []]),
    "trailing separators": lambda: delimited([[*row, "", ""] for row in [HEADER, *ROWS]]),
    "trailing in rows only": lambda: delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "trailing in header only": lambda: delimited([[*HEADER, ""], *ROWS]),
    "pandas index": lambda: FRAME.to_csv(),
    "pandas index twice": lambda: FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "r row names": lambda: FRAME.to_csv(index_label=False),
    "header spelling": lambda: delimited([[" ID", "Question 1 ", "QUESTION2", " Label"], *ROWS]),
    "repeated header": lambda: delimited([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "other order": lambda: FRAME[["label", "question2", "id", "question1"]].to_csv(index=False),
    "json lines": lambda: "\n".join(map(json.dumps, RECORDS)),
    "json lines, fenced": lambda: "\n".join(["```json", *map(json.dumps, RECORDS), "```"]),
    "json": lambda: json.dumps(RECORDS, indent=1),
    "json wrapped": lambda: json.dumps({"version": 1, "data": RECORDS}),
    "json indented records": lambda: "\n".join(json.dumps(r, indent=1) for r in RECORDS),
    "json columns": lambda: FRAME.to_json(),
    "json lists": lambda: json.dumps(FRAME.to_dict("list")),
    "json split": lambda: FRAME.to_json(orient="split"),
    "json arrays": lambda: json.dumps([HEADER, *ROWS]),
    "json by id": lambda: FRAME.set_index("id").to_json(orient="index"),
    "parquet": lambda: FRAME.to_parquet(),
    "parquet index": lambda: FRAME.set_index("id").to_parquet(),
    "xlsx": lambda: workbook(index=False),
    "xlsx offset": lambda: workbook(startrow=2, startcol=1),
    "gzip": lambda: gzip.compress(CSV.encode()),
    "bzip2": lambda: bz2.compress(CSV.encode()),
    "xz": lambda: lzma.compress(CSV.encode()),
    "zip": lambda: zipped({"d/train.csv": CSV, "__MACOSX/d/._train.csv": "", "README.md": "Hi"}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, variant, caplog):
    dataset = read(tmp_path, VARIANTS[variant]())
    assert cells(dataset.train) == ROWS
    assert list(dataset.train) == ["id", "left", "right", "label"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_quotes_escaped_by_backslashes(tmp_path):
    text = delimited([HEADER, *ROWS], quoting=1, doublequote=False, escapechar="\\")
    assert cells(read(tmp_path, text).train) == ROWS


@pytest.mark.parametrize("inner", "\t|;")
def test_another_separator_inside_every_text(tmp_path, inner):
    rows = [[n, left.replace(" ", inner), right, label] for n, left, right, label in pairs()]
    assert cells(read(tmp_path, delimited([HEADER, *rows])).train) == rows


def test_bare_quotes_in_tab_separated_text_are_characters(tmp_path):
    rows = pairs()
    rows[3][1], rows[4][2], rows[9][1] = '"never closed', 'a 5" disk', '"A title" and more'
    rows[7][2], rows[12][2] = 'closed later"', '"A whole quotation"'
    text = "\n".join("\t".join(row) for row in [HEADER, *rows])
    assert cells(read(tmp_path, text).train) == rows


@pytest.mark.parametrize(
    ("no", "yes"),
    [("0.0", "1.0"), ("false", "true"), ("No", "Yes"), ("-1", "1"), ("different", "same"),
     ("not_entailment", "entailment"), ("unrelated", "related"), ("不相似", "相似")],
)  # fmt: skip
def test_the_affirming_label_is_positive_and_keeps_its_spelling(tmp_path, no, yes):
    rows = [[*row[:3], yes if n % 4 else no] for n, row in enumerate(pairs())]
    assert read(tmp_path, delimited([HEADER, *rows])).task.classes == (no, yes)


def test_spellings_of_one_label_are_merged_across_files(tmp_path):
    rows = pairs()
    other = [[*row[:3], {"0": "FALSE", "1": "1.0"}[row[3]]] for row in rows]
    dataset = read(tmp_path, delimited([HEADER, *rows]), valid=delimited([HEADER, *other]))
    assert cells(dataset.valid) == rows


def test_a_row_of_totals_is_no_class(tmp_path, caplog):
    assert cells(read(tmp_path, CSV + "Total,,,22\n").train) == ROWS
    assert "row of totals (line 47)" in caplog.text


@pytest.mark.parametrize(
    "start", ["[Help] my card", "[[wiki]] link", "<b>bold</b> text", "{x} or y"]
)
def test_a_bracket_at_the_start_makes_no_json_or_xml(tmp_path, start):
    rows = [[start, "some text", "1"], *(row[1:] for row in pairs())]
    assert cells(read(tmp_path, delimited(rows, "\t")).train, ["left", "right", "label"]) == rows


def test_half_an_emoji_in_json(tmp_path):
    lines = "\n".join(map(json.dumps, RECORDS)).replace('"NA"', '"cut \\ud83d"')
    assert read(tmp_path, lines).train["left"][0] == "cut \ufffd"


def test_decimal_commas(tmp_path):
    rows = [[*row[1:3], f"{n % 5},{n % 7}5"] for n, row in enumerate(pairs())]
    dataset = read(tmp_path, delimited(rows, ";"))
    assert dataset.task.kind == "regression"
    assert dataset.train["label"].tolist()[:3] == ["0.05", "1.15", "2.25"]


def test_a_file_inside_an_archive_is_named_by_its_path(tmp_path):
    archive = write(tmp_path / "all.zip", zipped({"train.csv.zip": zipped({"t": CSV}), "x": CSV}))
    assert cells(read_dataset(DataSettings(train=[archive / "train.csv.zip"])).train) == ROWS
    with pytest.raises(UserError, match=r"several files .* as in .*all.zip/train.csv.zip"):
        read_dataset(DataSettings(train=[archive]))


def test_dataframes_keep_their_missing_texts_and_whole_numbers():
    train = FRAME.assign(label=FRAME["label"].astype(float), question2=FRAME["question2"].shift())
    dataset = read_dataset(DataSettings(), {"train": train, "test": FRAME.drop(columns="label")})
    assert dataset.task.classes == ("0", "1")
    assert dataset.train["right"][0] == ""
    assert cells(dataset.test, ["id", "left", "right"]) == [row[:3] for row in ROWS]


def test_a_question_with_a_list_of_answers_gives_a_row_for_each(tmp_path):
    records = [
        {
            "qid": n,
            "question": q,
            "answers": [{"text": f"{a} {k}", "label": k % 2} for k in range(3)],
        }
        for n, (_, q, a, _) in enumerate(pairs())
    ]
    train = read(tmp_path, json.dumps(records)).train
    assert cells(train, ["group", "right", "label"])[4] == ["1", f"{pairs()[1][2]} 1", "1"]


def test_semeval_threads(tmp_path):
    dataset = read(tmp_path, thread_xml(3), test=thread_xml(2, labelled=False))
    assert dataset.train.iloc[3].to_dict() == {
        "id": "Q1_R1_C2", "left": "Subject 1", "body": "Fish & chips?", "right": "Answer 2",
        "group": "Q1_R1", "author": "U2", "asker": "U1", "position": 2, "label": "Bad",
    }  # fmt: skip
    assert (dataset.task.classes, dataset.metric) == (("Bad", "Good"), "semeval-map")
    assert "label" not in dataset.test


def test_semeval_2015_titles_count_only_where_they_add_words(tmp_path):
    comments = [("RE: Oil", "Here"), ("Try the ma...", "Try the mall"), ("Mall", "It is open")]
    text = "".join(
        f'<Comment CID="Q1_C{n}" CGOLD="{label}"><CSubject>{title}</CSubject><CBody>{body}</CBody>'
        "</Comment>"
        for n, (label, (title, body)) in enumerate(
            zip(["Good", "Dialogue", "Bad"], comments, strict=True)
        )
    )
    dataset = read(
        tmp_path, f'<root><Question QID="Q1"><QSubject>Oil</QSubject>{text}</Question></root>'
    )
    assert dataset.train["right"].tolist() == ["Here", "Try the mall", "Mall\nIt is open"]
    assert dataset.train["label"].tolist() == ["Good", "Dialogue", "Bad"]
    assert dataset.task.classes == ("Bad", "Good")


def test_files_that_reuse_ids_for_other_threads_stay_apart(tmp_path):
    train = read(tmp_path, [thread_xml(2), thread_xml(2).replace("Subject 1", "Other")]).train
    assert train["id"].is_unique
    assert train["group"].unique().tolist() == ["Q0_R1", "Q1_R1", "Q1_R1#2"]
