"""A change recomputes exactly what depends on it."""

from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import Run
from pairstack.stacking.models.linear import Linear
from tests.samples import CHEAP, pair_rows, thread_rows, unlabelled

pytestmark = pytest.mark.usefixtures("here")

SETTINGS = CHEAP | {
    "train": "train.csv",
    "valid": "valid.csv",
    "test": "test.csv",
    "work": "w",
    "members": ["linear", "forest"],
    "member": {"forest": {"trees": 3}},
    "folds": {"count": 3},
    "blend": {"method": "greedy"},
}


def made_by(**changes):
    """The new artifacts, as kind/name without hashes and fold numbers."""
    before = set(Path("w").glob("*/*/manifest.json"))
    Run(**SETTINGS | changes).blend()
    new = (path.parent for path in set(Path("w").glob("*/*/manifest.json")) - before)
    names = ((path.parent.name, path.name.rsplit("-", 2)[0].split(".")) for path in new)
    return {
        f"{kind}/{'.'.join(part for part in name if not part.isdigit())}" for kind, name in names
    }


def edit(file, column, value):
    rows = pd.read_csv(file)
    rows.loc[0, column] = value(rows.loc[0, column])
    rows.to_csv(file, index=False)


def test_only_what_depends_on_a_change_is_made_again():
    everything = made_by()
    assert made_by() == set()
    assert made_by(metric="auc") == {"blends/blend"}
    assert made_by(member={"forest": {"trees": 4}}) == {
        name for name in everything if "forest" in name or "blend" in name
    }

    edit("valid.csv", "label", lambda label: 1 - label)
    assert made_by() == set()

    unlabelled(pair_rows(25, seed=9)).to_csv("test.csv", index=False)
    assert made_by() == {name for name in everything if name.endswith("test")}

    edit("train.csv", "id", lambda _: "renamed")
    assert made_by() == {"predictions/linear.train", "predictions/forest.train"}

    edit("train.csv", "label", lambda label: 1 - label)
    assert {name.partition("/")[0] for name in made_by()} == {
        "folds",
        "models",
        "predictions",
        "blends",
    }

    edit("train.csv", "question1", lambda text: text + "x")
    assert made_by() == everything


def test_a_test_file_that_would_choose_other_folds_retrains_nothing(caplog):
    train = thread_rows(40)
    settings = {"train": train, "valid": None, "data": {"drop_repeats": True}}
    made_by(**settings, test=unlabelled(thread_rows(5, seed=1)))
    repeating = unlabelled(pd.concat([train[:10], thread_rows(5, seed=1)]))
    assert all(name.endswith("test") for name in made_by(**settings, test=repeating))
    assert "2 training groups (10 rows) repeat a test group, which flatters" in caplog.text


def test_an_older_versions_predictions_still_blend(monkeypatch):
    first = Run(**SETTINGS).blend()
    monkeypatch.setattr(Linear, "version", Linear.version + 1)
    second = Run(**SETTINGS).blend()
    assert second.submission == first.submission
    assert second.scores["members"]["linear"]["marks"] == ["outdated"]
    assert Run(**SETTINGS).oof()["members"]["linear"]["marks"] == []
    assert len(list(Path("w/models").glob("linear.*"))) == 6


@pytest.mark.parametrize("kind", ["predictions", "blends", "folds"])
def test_a_truncated_artifact_is_made_again(kind):
    first = Run(**SETTINGS).blend().submission
    for path in Path("w", kind).glob("*/*"):
        if path.name != "manifest.json":
            path.write_bytes(path.read_bytes()[:10])
    assert Run(**SETTINGS).blend().submission == first
