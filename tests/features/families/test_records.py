import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array

from pairstack.api import Run
from pairstack.features.primitives.nearest import SparseIndex
from tests.shops import matching_run, shops

pytestmark = pytest.mark.usefixtures("here")


def measures(kind, cases):
    """The columns about one field, for rows that hold these pairs of values."""
    left, right = zip(*(cases * 12)[:12], strict=True)
    titles = {f"title_{n}": [f"lamp number {row} {n}" for row in range(12)] for n in (1, 2)}
    rows = pd.DataFrame({**titles, "x_1": left, "x_2": right, "label": [0, 1] * 6})
    options = {"field_kind": {"x": kind}, "missing": "n/a", "features": {"families": ["fields"]}}
    table = Run(
        train=rows, symmetric=False, folds={"count": 2}, members=["linear"], **options
    ).features()
    return table.filter(like="fields.x:").rename(columns=lambda name: name[9:])[: len(cases)]


@pytest.mark.parametrize("kind", ["text", "name", "code", "number", "date", "category"])
def test_a_gap_is_never_agreement(kind):
    value = {"number": "12", "date": "2001-02-03"}.get(kind, "ab12")
    table = measures(kind, [("", ""), ("n/a", "N/A"), ("-", "-"), (value, ""), (value, value)])
    assert table.pop("missing").tolist() == [2, 2, 2, 1, 0]
    assert (table.drop(columns="left_anywhere")[:4] == -1).all().all()
    assert table.iloc[4]["equal" if "equal" in table else "ratio"] == 1


def test_a_categorys_sign_counts():
    cases = [("A+", "A-"), ("C#", "C++"), ("A", "A+"), ("a +", "A+"), ("Sci-Fi", "sci fi")]
    assert measures("category", cases)["equal"].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("kind", "same", "other"),
    [
        ("number", ("2 kg", "2,000 g"), ("2 kg", "2 lb")),
        ("code", ("KX-TG 6700", "kxtg6700"), ("KX-6700", "KX-6701")),
        ("code", ("00112", "112.0"), ("112", "1120")),
        ("date", ("2001-02-03", "3 Feb 2001"), ("2001-02-03", "2001-03-02")),
    ],
)
def test_spellings_of_one_value_are_equal(kind, same, other):
    assert measures(kind, [same, other])["equal"].tolist() == [1, 0]


def test_a_value_in_the_wrong_column_is_found():
    assert measures("text", [("lamp", ""), ("drill", "")])["left_anywhere"].tolist() == [1, 0]


def test_rivals_equal_a_naive_search_of_the_whole_table():
    left, right, _ = shops(16)
    every = left[["id"]].merge(right[["id"]], how="cross").set_axis(["left_id", "right_id"], axis=1)
    run = matching_run(
        train=every.assign(label=np.arange(len(every)) % 2),
        test=None,
        left_table=left,
        right_table=right,
        blend={},
    )
    table = run.features()
    cosines = table["rivals.record_gram_cosine"].to_numpy().reshape(len(left), -1)
    for side, matrix in (("left", cosines), ("right", cosines.T)):
        gaps = [[one - np.delete(row, at).max() for at, one in enumerate(row)] for row in matrix]
        found = table[f"rivals.record_gram_{side}_gap"].to_numpy().reshape(cosines.shape)
        assert (found if side == "left" else found.T) == pytest.approx(np.array(gaps), abs=1e-5)


def test_the_sparse_index_equals_the_whole_product():
    documents, queries = (
        random_array((n, 300), density=0.05, random_state=n, dtype=np.float32).tocsr()
        for n in (200, 30)
    )
    found, products = (
        SparseIndex(documents).search(queries, 5, 2),
        (queries @ documents.T).toarray(),
    )
    assert found.scores == pytest.approx(-np.sort(-products, axis=1)[:, :5], abs=1e-6)
    assert np.take_along_axis(products, found.documents, 1) == pytest.approx(found.scores, abs=1e-6)
