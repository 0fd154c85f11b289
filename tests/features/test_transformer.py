import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pairstack.competition.runtime.errors import UserError
from pairstack.features import transformer
from pairstack.features.transformer import PairFeatures
from tests.features.samples import pair_rows


def test_the_example_in_the_docstring():
    result = doctest.testmod(transformer)
    assert result.attempted and not result.failed


def test_it_learns_in_a_pipeline():
    rows, labels = pair_rows(80).set_axis(["q1", "q2"], axis=1), np.arange(80) % 2
    rows["q2"] = rows["q2"].where(labels == 0, rows["q1"] + " please")
    features = PairFeatures("q1", "q2", families=["overlap", "edit"])
    pipeline = make_pipeline(features, StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, rows, labels, cv=2).mean() > 0.9


def test_it_clones_and_pickles_with_the_default_families():
    rows = pair_rows(20).assign(right=["微粒贷怎么还款", "如何还款"] * 10)
    features = PairFeatures(symmetric=True)
    expected = features.fit_transform(rows)
    assert np.array_equal(pickle.loads(pickle.dumps(features)).transform(rows), expected)
    with pytest.raises(NotFittedError):
        clone(features).transform(rows)


def test_pandas_output_keeps_the_index_and_a_missing_text_is_empty():
    rows = pd.DataFrame({"left": [None, ""], "right": ["none", "none"]}, index=[7, 3])
    table = PairFeatures(families=["edit"]).set_output(transform="pandas").fit_transform(rows)
    assert table["edit.char_levenshtein"].to_dict() == {7: 4, 3: 4}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"left": "lefty"}, "Unknown column 'lefty'. Did you mean 'left'"),
        ({"text": {"tokeniser": "nltk"}}, "tokeniser"),
        ({"text": {"corpus": ["absent.txt"]}}, "no file absent.txt"),
        ({"families": ["thread"]}, "needs a group column"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(UserError, match=message):
        PairFeatures(**arguments).fit(pair_rows())
