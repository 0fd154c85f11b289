import numpy as np
import pandas as pd
import pytest

from pairstack.features.transformer import PairFeatures
from tests.competition.readers.samples import labels, read, sentences, table


def frame(values):
    return pd.DataFrame({"left": "a b", "right": "b c", "kind": pd.Series(values, dtype=object)})


def fitted(values):
    return PairFeatures(extra=["kind"], families=["columns"]).fit(
        frame(values).astype({"kind": "category"})
    )


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["True", "False"], ["1", "0"]),
        (["True", "False"], [1.0, 0.0]),
        (["1", "0"], [True, False]),
        (["1.0", "0.0"], ["true", "FALSE"]),
        (["Garden", "10"], ["GARDEN", "10.0"]),
        (["1", "True"], ["1.0", "true"]),
    ],
)
def test_other_spellings_give_the_same_features(caplog, trained, later, format_1):
    features = fitted([trained[0], *trained * 2])
    if format_1:
        del features.states_["columns"]["columns"][0]["once"]
    assert features.transform(frame(later)).tolist() == [[3, 1, 0], [2, 0, 1]]
    assert not caplog.text


def test_what_training_keeps_apart_stays_apart(caplog):
    features = fitted(["US", "US", "US", "us", "007", "007", "7"])
    assert features.transform(frame(["us", "7", "US"])).tolist() == [[1, 0, 0]] * 2 + [[3, 1, 0]]
    assert not caplog.text
    assert features.transform(frame(["Us", "FR", "FR", "US"]))[:, 0].tolist() == [1, 1, 1, 3]
    assert "In 3 of 4 rows, the column kind has a value never seen in training" in caplog.text
    assert "'FR': 2, 'Us': 1" in caplog.text


def rows(values):
    texts = {"text1": sentences(40, 1), "text2": sentences(40, 2)}
    return table({**texts, "kind": values * 20, "label": labels(40)})


def test_a_column_of_numbers_may_say_true(tmp_path):
    dataset = read(tmp_path, rows(["1", "0"]), test=rows(["True", "false"]), extra=["kind"])
    assert np.array_equal(dataset.test["extra:kind"], [1, 0] * 20)


def test_a_second_training_file_is_spelled_as_the_first(tmp_path):
    dataset = read(tmp_path, [rows(["True", "False"]), rows(["1", "0"])], extra=["kind"])
    assert dataset.train["extra:kind"].tolist() == ["True", "False"] * 40
