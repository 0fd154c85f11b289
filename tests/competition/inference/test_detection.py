"""Working out columns and tasks, and what the user can say instead."""

import json

import pytest

from pairstack.competition.runtime.errors import UserError
from tests.competition.readers.columns import (
    BINARY,
    GROUPS,
    IDS,
    INFERENCE,
    QUERIES,
    SCORES,
    A,
    B,
    C,
    N,
    token_ids,
)
from tests.competition.readers.samples import (
    cells,
    labels,
    numbers,
    read,
    repeated,
    sentences,
    table,
)


@pytest.mark.parametrize(
    ("train", "test", "ids"),
    [
        ([A, B, BINARY], [A, B], IDS),
        ([BINARY, A, B], [A, B], IDS),
        ([A, BINARY, B], [A, B], IDS),
        ([A, B, BINARY], [A, B, ["-1"] * N], IDS),
        ([A, B, BINARY], [A, B, [""] * N], IDS),
        ([BINARY, A, B], [numbers(N, 7), A, B], numbers(N, 7)),
        ([A, B, BINARY], [numbers(N, 7), A, B], numbers(N, 7)),
        ([numbers(N, 1), A, B, BINARY], [numbers(N, 7), A, B], numbers(N, 7)),
        ([GROUPS, A, B, BINARY], [GROUPS, A, B], IDS),
    ],
)
def test_files_without_a_header(tmp_path, train, test, ids):
    train, test = (table(dict(enumerate(t)), header=False, delimiter="\t") for t in (train, test))
    dataset = read(tmp_path, train, test=test)
    assert dataset.train["label"].tolist() == BINARY
    assert cells(dataset.test, ["id", "left", "right"]) == [*map(list, zip(ids, A, B, strict=True))]


def test_a_file_with_a_header_beside_one_without(tmp_path):
    rich = {
        "QuestionID": GROUPS,
        "Question": QUERIES,
        "DocumentID": [f"D{g}" for g in GROUPS],
        "DocumentTitle": repeated(sentences(20, 8, 2), 6),
        "Sentence": B,
        "Label": BINARY,
    }
    plain = table({"q": QUERIES, "a": B, "y": BINARY}, header=False)
    dataset = read(tmp_path, plain, valid=table(rich))
    assert dataset.valid.equals(dataset.train)


@pytest.mark.parametrize("blank", ["", "?", "-1", "0"])
def test_an_empty_label_column_in_the_test_file_shows_the_label(tmp_path, blank):
    columns = {"s1": A, "s2": B, "kind": labels(N, "xyz", 9), "verified": BINARY}
    dataset = read(tmp_path, table(columns), test=table({**columns, "verified": [blank] * N}))
    assert (dataset.columns["label"], dataset.columns["extra"]) == ("verified", ["kind"])


def test_two_labels_stop_the_run_and_the_other_is_no_feature(tmp_path):
    text = table(
        {
            "sentence_A": A,
            "sentence_B": B,
            "relatedness_score": SCORES,
            "entailment_judgment": INFERENCE,
        }
    )
    with pytest.raises(UserError, match="--label relatedness_score or --label entailment_judgment"):
        read(tmp_path, text, test=text)
    assert read(tmp_path, text, test=text, label="ENTAILMENT_JUDGMENT").unused == (
        "relatedness_score",
    )


def test_what_could_leak_is_no_extra_column(tmp_path):
    columns = {
        "text1": A,
        "text2": B,
        "label": BINARY,
        "price": SCORES,
        "colour": [["red", "blue"][int(label)] for label in BINARY],
        "margin": [
            f"{int(label) + float(s) / 10:.3f}" for label, s in zip(BINARY, SCORES, strict=True)
        ],
        "votes": labels(N, "345", 2),
        "n": [str(n % 10) for n in range(N)],
        "shop_id": GROUPS,
    }
    dataset = read(tmp_path, table(columns), test=table(columns, without=["label"]))
    assert dataset.columns["extra"] == ["price"]
    assert dataset.test["extra:price"].tolist() == list(map(float, SCORES))
    assert read(tmp_path, table(columns), test=table(columns)).columns["extra"] == ["price"]
    assert "extra" not in read(tmp_path, table(columns)).columns


def test_a_labelled_test_file_that_lacks_another_column(tmp_path):
    columns = {"a": A, "b": B, "label": BINARY, "origin": labels(N, "xy", 4)}
    dataset = read(tmp_path, table(columns), test=table(columns, without=["origin"]))
    assert dataset.columns == {"left": "a", "right": "b", "label": "label"}


def test_a_first_test_row_that_reads_like_a_header_is_kept(tmp_path):
    train = table({"a": A, "b": B, "label": BINARY}, header=False)
    test = table({"a": ["match result", *A[1:]], "b": ["who won", *B[1:]]}, header=False)
    assert len(read(tmp_path, train, test=test).test) == N


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_token_ids_saved_as_lists(tmp_path, form):
    plain = {"a": token_ids("", 1, 5), "b": token_ids("", 2, 5)}
    listed = {k: [form.format(text.replace(" ", ",")) for text in v] for k, v in plain.items()}
    dataset = read(tmp_path, table({**listed, "label": BINARY}))
    assert (dataset.anonymised, dataset.train["right"].tolist()) == (True, plain["b"])


def test_ids_without_a_header_are_no_labels(tmp_path):
    columns = {1: GROUPS, 2: [f"D{group}" for group in GROUPS], 3: A, 4: BINARY, 5: B}
    assert read(tmp_path, table(columns, header=False)).columns["label"] == "4"


def test_a_few_short_texts_that_recur(tmp_path):
    columns = {
        "a": ["how are you", "who is it"] * 20,
        "b": ["fine", "a dog"] * 20,
        "y": "0110" * 10,
    }
    dataset = read(tmp_path, table(columns, header=False), test="who is it,\nhow are you,\n")
    assert dataset.columns == {"left": "1", "right": "2", "label": "3"}
    assert cells(dataset.test, ["left", "right"]) == [["who is it", ""], ["how are you", ""]]


def test_position_only_on_the_users_word(tmp_path):
    text = table({"question": QUERIES, "answer": B, "position": labels(N, "123"), "label": BINARY})
    assert list(read(tmp_path, text).train) == ["id", "left", "right", "group", "label"]
    assert read(tmp_path, text, position="file-order").train["position"].tolist()[4:8] == [
        5,
        6,
        1,
        2,
    ]
    assert read(tmp_path, text, position="position").train["position"].max() == 3
    assert "group" not in read(tmp_path, text, group="none").train


def test_folds_weights_and_scored_rows(tmp_path):
    columns = {"a": A, "b": B, "label": BINARY, "part": labels(N, "xyz", 1), "w": SCORES}
    dataset = read(tmp_path, table(columns), fold_column="part", weight="w", scored="part=[xy]")
    assert dataset.train["fold"].tolist() == columns["part"]
    assert dataset.train["weight"].tolist() == list(map(float, SCORES))
    assert dataset.train["scored"].sum() == 80
    with pytest.raises(UserError, match=r"missing or below 0 \(line 2\)"):
        read(tmp_path, table({**columns, "w": ["-1", *SCORES[1:]]}), weight="w")


def test_one_label_against_the_rest_or_ranked_among_them(tmp_path):
    text = table({"a": A, "b": B, "label": labels(N, ("Good", "Bad", "Bad", "Useful"))})
    binary = read(tmp_path, text, positive="good")
    assert (binary.task.classes, binary.train["label"].nunique()) == (("Bad", "Good"), 3)
    several = read(tmp_path, text, positive="Good", task="multiclass").task
    assert (several.classes, several.positive) == (("Bad", "Good", "Useful"), 1)


@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        (None, "multiclass"),
        ("macro-f1", "multiclass"),
        ("qwk", "regression"),
        ("rmse", "regression"),
    ],
)
def test_the_metric_decides_whether_whole_numbers_are_classes(tmp_path, metric, kind):
    text = table({"a": A, "b": B, "label": labels(N, "0123")})
    assert read(tmp_path, text, metric=metric).task.kind == kind


def test_identical_texts_under_the_other_label_are_pointed_out(tmp_path, caplog):
    right = [a if label == "0" else b for a, b, label in zip(A, B, BINARY, strict=True)]
    text = table({"a": A, "b": right, "label": BINARY})
    assert read(tmp_path, text, positive="0").task.classes == ("1", "0")
    assert not caplog.text
    read(tmp_path, text)
    assert "pass --positive 0" in caplog.text


def test_json_lines_with_lists_and_undecided_rows(tmp_path):
    records = [
        {
            "annotator_labels": [label, "neutral"],
            "gold_label": "-" if n < 3 else label,
            "sentence1": a,
            "sentence2": b,
        }
        for n, (a, b, label) in enumerate(zip(A, B, INFERENCE, strict=True))
    ]
    dataset = read(tmp_path, "\n".join(map(json.dumps, records)))
    assert (len(dataset.train), dataset.unused) == (N - 3, ("annotator_labels",))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("prefix", ["Q", ""])
def test_pairs_of_ids_with_the_texts_in_a_second_table(tmp_path, prefix, header):
    ids = [f"{prefix}{n}" for n in IDS]
    words, characters = token_ids("W", 1, 4), token_ids("L", 2, 9)
    rows = {"label": BINARY, "q1": ids, "q2": ids[::-1]}
    dataset = read(
        tmp_path,
        table(rows, header=header),
        test=table(rows, without=["label"], header=header),
        texts=table({"qid": ids, "words": words, "chars": characters}),
    )
    assert dataset.anonymised
    assert dataset.test["right"].tolist() == words[::-1]
    assert dataset.test["left_chars"].tolist() == characters
    assert list(dataset.train) == ["id", "left", "right", "left_chars", "right_chars", "label"]


def test_queries_and_documents_in_tables_of_their_own(tmp_path, caplog):
    rows = {"query_id": GROUPS, "doc_id": ["999", *IDS[1:]], "label": BINARY}
    queries = table({"query_id": GROUPS[::6], "query": QUERIES[::6]})
    dataset = read(tmp_path, table(rows), texts=[queries, table({"doc_id": IDS, "text": B})])
    assert cells(dataset.train, ["group", "left", "right"])[0] == ["500", QUERIES[0], B[1]]
    assert "the id '999' is not in" in caplog.text


def test_descriptions_in_a_second_table_join_their_titles(tmp_path):
    uids = numbers(N, 100001)
    rows = {
        "id": IDS,
        "product_uid": uids,
        "product_title": B,
        "search_term": A,
        "relevance": SCORES,
    }
    dataset = read(
        tmp_path, table(rows), texts=table({"product_uid": uids, "product_description": C})
    )
    assert cells(dataset.train, ["left", "right"])[0] == [A[0], f"{B[0]}\n{C[0]}"]
