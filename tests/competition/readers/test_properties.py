"""Seeded properties: what is written is read back, and nothing else fails but by a UserError."""

import json
import os
from contextlib import suppress
from random import Random
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.score_files import score_files
from tests.competition.readers.samples import (
    HEADER,
    cells,
    delimited,
    pairs,
    read,
    thread_xml,
    write,
)

EFFORT = int(os.environ.get("PAIRSTACK_FUZZ", "1"))
seeded = settings(max_examples=60 * EFFORT, derandomize=True, deadline=None, database=None)

AWKWARD = [
    *",;|\t\"'\\\n <>&{}[]#=",
    '""',
    "NA",
    "0",
    "1.5",
    "é",
    "中",
    "😀",
    "\u2028",
    "\x85",
    "ab",
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join).map(str.strip)


@st.composite
def tables(draw):
    rows = pairs(20)
    for row, column, text in draw(
        st.lists(st.tuples(st.integers(0, 19), st.integers(1, 2), texts), max_size=8)
    ):
        rows[row][column] = text
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(
    rows=tables(),
    delimiter=st.sampled_from(",\t;|"),
    quoting=st.sampled_from([0, 1]),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_delimited_text_is_read_back(folder, rows, delimiter, quoting, end, encoding):
    text = delimited([HEADER, *rows], delimiter, quoting=quoting, lineterminator=end)
    assert cells(read(folder, text.encode(encoding)).train) == rows


@seeded
@given(rows=tables())
def test_unquoted_tabs_never_merge_rows(folder, rows):
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    text = "\n".join("\t".join(row) for row in [HEADER, *rows])
    assert cells(read(folder, text, quoting=False).train) == rows
    assert read(folder, text).train["id"].tolist() == [row[0] for row in rows]


@seeded
@given(rows=tables(), ascii_only=st.booleans())
def test_json_lines_are_read_back(folder, rows, ascii_only):
    lines = [json.dumps(dict(zip(HEADER, r, strict=True)), ensure_ascii=ascii_only) for r in rows]
    assert cells(read(folder, "\n".join(lines)).train) == rows


@seeded
@given(text=texts)
def test_xml_is_read_back(folder, text):
    assert read(folder, thread_xml(2).replace("Answer 1", escape(text))).train["right"][0] == text


def mutate(random, content):
    content = bytearray(content)
    for _ in range(random.choice([1, 2, 5, 20])):
        at = random.randrange(len(content) + 1) if random.random() < 0.6 else random.randrange(40)
        piece = random.choice([*(t.encode() for t in AWKWARD), b"\0", b"\r", b"\xff", b"null", b""])
        content[at : at + random.choice([0, 0, 1, 3, 30, 300])] = piece * random.choice([1, 1, 3])
    return bytes(content)


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in pairs(8)]
SEEDS = {
    "csv": delimited([HEADER, *pairs(8)], quoting=1),
    "tsv": delimited([row[1:] for row in pairs(8)], "\t"),
    "jsonl": "\n".join(map(json.dumps, RECORDS)),
    "json": json.dumps({"data": [{"qid": 1, "answers": RECORDS}]}, indent=1),
    "xml": thread_xml(2),
}


@pytest.mark.parametrize("kind", SEEDS)
def test_damaged_files_give_sound_rows_or_a_user_error(folder, kind):
    random, sound, outcomes = Random(kind), SEEDS[kind].encode(), 0
    sample = delimited([["id", "label"], *([row[0], "0"] for row in pairs(8))]).encode()
    for _ in range(120 * EFFORT):
        files = {"train": sound, "valid": sound, "test": sound}
        if kind in ("csv", "jsonl"):
            files["sample_submission"] = sample
        victim = random.choice(list(files))
        files[victim] = mutate(random, files[victim])
        with suppress(UserError):
            dataset = read(folder, **files)
            for rows in dataset.splits.values():
                assert rows["id"].is_unique
                assert rows[["left", "right"]].notna().all(axis=None)
            assert len(dataset.task.encode(dataset.train["label"].tolist())) == len(dataset.train)
            outcomes += 1
    assert outcomes > 3


def test_damaged_predictions_give_scores_or_a_user_error(folder):
    random, outcomes = Random(0), 0
    run = "".join(f"Q{q}_R1\tQ{q}_R1_C{c}\t0\t0.{c}\ttrue\n" for q in (0, 1) for c in (1, 2))
    table = delimited([["id", "label"], *([row[0], "0.25"] for row in pairs(8))])
    for _ in range(150 * EFFORT):
        files = [
            text.encode() for text in random.choice([(SEEDS["xml"], run), (SEEDS["csv"], table)])
        ]
        victim = random.randrange(2)
        files[victim] = mutate(random, files[victim])
        with suppress(UserError):
            outcomes += bool(
                score_files(write(folder / "g", files[0]), write(folder / "p", files[1]))
            )
    assert outcomes > 10
