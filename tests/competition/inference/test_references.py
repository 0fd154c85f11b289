"""Rows that hold ids of texts, and ids that were written as floats."""

import pytest

from pairstack.competition.io.table import strings
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.text.respelling import IdIndex
from tests.competition.readers.samples import (
    cells,
    labels,
    numbers,
    read,
    repeated,
    sentences,
    table,
    write,
)
from tests.real_data import ROOT

CASES = ROOT / "tests" / "cases"
N = 30
IDS, A, B = numbers(N), sentences(N, 1), sentences(N, 2)
RIGHT = [[a, b] for a, b in zip(A, B[::-1], strict=True)]


def two_tables(folder, columns, files, *, keys=("id", "id"), texts=("title", "title"), swap=False):
    rows = {columns[0]: IDS, columns[1]: IDS[::-1], "label": labels(N)}
    paths = [
        write(folder / f"{file}.csv", table({key: IDS, text: own}))
        for file, key, text, own in zip(files, keys, texts, (A, B), strict=True)
    ]
    train = write(folder / "train.csv", table(rows))
    data = DataSettings(train=[train], texts=paths[::-1] if swap else paths)
    return read_dataset(data).train


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_each_side_comes_from_its_own_table(order):
    folder = CASES / "two-tables"
    texts = [folder / f"table{letter}.csv" for letter in order]
    train = read_dataset(DataSettings(train=[folder / "train.csv"], texts=texts)).train
    assert train["left"][0] == "red lamp from shop A, model 00"
    assert train["left"].str.contains("shop A").all()
    assert train["right"].str.contains("sold by B").all()


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("texts", [("title", "title"), ("title", "name")])
@pytest.mark.parametrize(
    ("columns", "files", "keys"),
    [
        (("ltable_id", "rtable_id"), ("tableA", "tableB"), ("id", "id")),
        (("id_a", "id_b"), ("left", "right"), ("id", "id")),
        (("id_a", "id_b"), ("shop", "store"), ("id_a", "id_b")),
        (("idAbt", "idBuy"), ("Abt", "Buy"), ("id", "id")),
        (("query-id", "doc-id"), ("queries", "corpus"), ("_id", "_id")),
    ],
)
def test_names_tell_the_tables_apart(tmp_path, caplog, columns, files, keys, texts, swap):
    train = two_tables(tmp_path, columns, files, keys=keys, texts=texts, swap=swap)
    assert cells(train, ["left", "right"]) == RIGHT
    assert "share ids" not in caplog.text


@pytest.mark.parametrize("texts", [("title", "title"), ("title", "name")])
def test_else_the_order_does_with_a_warning(tmp_path, caplog, texts):
    train = two_tables(tmp_path, ("id1", "id2"), ("shop", "store"), texts=texts)
    assert cells(train, ["left", "right"]) == RIGHT
    assert "Reading id1 from the first and id2 from the second" in caplog.text


def test_the_ids_themselves_outweigh_the_order(tmp_path):
    rows = {"id1": IDS, "id2": [*IDS[:-1], "30"], "label": labels(N)}
    longer = table({"id": numbers(N + 1), "title": [*B, "the last one"]})
    train = read(tmp_path, table(rows), texts=[longer, table({"id": IDS, "title": A})]).train
    assert cells(train, ["left", "right"])[-1] == [A[-1], "the last one"]


def test_shared_ids_are_refused_where_nothing_tells(tmp_path):
    with pytest.raises(UserError, match=r"share 30 ids \(0, 1, 2, 3, 4\).* offer_id, item_id"):
        two_tables(tmp_path, ("offer_id", "item_id"), ("shop", "store"))


def test_two_tables_about_the_same_texts_both_serve_both_sides(tmp_path):
    rows = table({"q1": IDS, "q2": IDS[::-1], "label": labels(N)})
    texts = [table({"qid": IDS, "text": A}), table({"qid": IDS, "note": B})]
    for name, own in (("text", A), ("note", B)):
        folder = tmp_path / name
        folder.mkdir()
        paths = [write(folder / f"{n}s.csv", t) for n, t in zip("tn", texts, strict=True)]
        train = write(folder / "train.csv", rows)
        data = DataSettings(train=[train], texts=paths, left=f"q1.{name}", right=f"q2.{name}")
        assert cells(read_dataset(data).train, ["left", "right"])[0] == [own[0], own[-1]]


@pytest.mark.parametrize(
    "parts", [[(0, 20), (20, N)], [(20, N), (0, 20)], [(0, 9), (9, 22), (18, N)]], ids=str
)
def test_a_table_of_texts_may_come_in_several_files(tmp_path, parts):
    def part(name, columns, start, end):
        return write(tmp_path / name, table({n: own[start:end] for n, own in columns.items()}))

    rows = {"headline": A, "body_id": IDS, "label": labels(N)}
    texts = [part(f"bodies{at[0]}.csv", {"body_id": IDS, "body": B}, *at) for at in parts]
    train, test = part("train.csv", rows, 0, 20), part("test.csv", rows, 20, N)
    dataset = read_dataset(DataSettings(train=[train], test=test, texts=texts))
    assert [*dataset.train["right"], *dataset.splits["test"]["right"]] == list(B)


def test_one_blank_id_made_the_others_floats(caplog):
    folder = CASES / "float-ids"
    data = DataSettings(train=[folder / "train.csv"], texts=[folder / "texts.csv"])
    train = read_dataset(data).train
    assert len(train) == 11
    assert train["left"][3] == train["right"][3]
    assert "line 7; the first: qid2 is empty" in caplog.text


@pytest.mark.parametrize(
    ("ids", "wanted", "rows"),
    [
        (["112.0", "", "113.0", ""], ["113", "112", ""], [2, 0, -1]),
        (["007", "7"], ["7", "007", "7.0", "07"], [1, 0, 1, -1]),
        (["007", "008"], ["7", "8.0"], [0, 1]),
        (["7"], ["7", "007"], [0, -1]),
        (["1", "1.0", "1.1", "1.10"], ["1.0", "1", "1.10"], [1, 0, 3]),
        (["100000", "1001", "123457000000"], ["1e+05", "1.001E+03", "1.23457E+11"], [0, 1, -1]),
        (["1", "1000", "1001"], ["1,000", "1,001"], [1, 2]),
        (["1", "1000"], ["1.000"], [-1]),
        (["9007199254740992", "9007199254740993"], ["9007199254740993.0"], [1]),
    ],
)
def test_spellings_of_an_id(ids, wanted, rows):
    assert IdIndex(strings(ids)).rows(strings(wanted)).tolist() == rows


def test_groups_and_people_written_as_floats(tmp_path):
    def threads(suffix):
        return table(
            {
                "qid": [name + suffix for name in repeated(numbers(10), 3)],
                "question": repeated(A[:10], 3),
                "answer": B,
                "asker": ["7"] * N,
                "author": ["7.0", "", "007"] * 10,
                "label": labels(N),
            }
        )

    train = read(tmp_path, [threads(""), threads(".0")]).train
    assert train["group"].tolist() == repeated(numbers(10), 3) * 2
    assert (train["author"] == train["asker"]).tolist() == [True, False, False] * 20
    assert read(tmp_path, threads(".0")).train["group"][0] == "0.0"
