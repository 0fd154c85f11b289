import html
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

from pairstack.api import Run, load
from pairstack.report.weak_slices import weak_slices
from tests.overlapping import overlapping_pairs
from tests.samples import WORDS

pytestmark = pytest.mark.usefixtures("here")

CHEAP = {
    "preset": "quick",
    "members": ["probe"],
    "features": {"families": ["overlap"]},
    "blend": {"stackers": []},
    "folds": {"count": 3},
    "jobs": 1,
    "work": "w",
}
ROWS = overlapping_pairs(300).assign(label=lambda rows: 1 * (rows["label"] > 0))


def run_of(**changes):
    return Run(**{"train": ROWS, **CHEAP} | changes)


def test_the_example_notebook_runs():
    book = nbformat.read(Path(__file__).parents[2] / "docs/example.ipynb", as_version=4)
    nbclient.NotebookClient(book, timeout=600).execute()
    *_, blended, joined, report = (cell.outputs for cell in book.cells if cell.cell_type == "code")
    assert sum(one.output_type == "display_data" for one in blended) == 1
    assert "<td>blend</td>" in blended[-1].data["text/html"]
    assert "lightgbm" in joined[-1].data["text/html"]
    page = html.unescape(report[-1].data["text/html"])
    assert "<iframe" in page and "same_start" in page and "could not be made" not in page


SCRIPT = """
from dataclasses import dataclass
import numpy as np
import pandas as pd
from pairstack.api import Member, Run

@dataclass(frozen=True)
class Options:
    scale: float = 1.0

def shifted(value):
    return value * SHARE

class Guess(Member[Options]):
    def fit(self, examples, context):
        self.value = shifted(examples.targets.mean())
    def predict(self, inputs, context):
        return np.full((len(inputs), 1), self.value, np.float32)
    def save(self, folder):
        (folder / "value").write_text(str(self.value))
    def load(self, folder):
        self.value = float((folder / "value").read_text())

SHARE = %s
run = Run(train="rows.csv", members=[Guess], metric=lambda y, p: p.mean(), jobs=2)
print(run.oof()["members"]["guess"]["cv"])
"""


def test_a_member_of_a_script_needs_no_guard_and_is_outdated_only_by_an_edit():
    ROWS.to_csv("rows.csv", index=False)

    def ran(text):
        done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return float(done.stdout), "fold 1" in done.stderr

    mean = ROWS["label"].mean()
    assert ran(SCRIPT % 1) == (pytest.approx(mean, abs=0.01), True)
    assert ran("# moved down\n" + SCRIPT % 1) == (pytest.approx(mean, abs=0.01), False)
    assert ran(SCRIPT % 0.5) == (pytest.approx(mean / 2, abs=0.01), True)


def test_predictions_have_the_users_index():
    train = ROWS[:250].set_axis(np.arange(250)[::-1] // 2).astype({"label": object})
    train.iloc[3, -1] = None
    run = run_of(train=train, test=ROWS[250:].drop(columns="label"), metric="auc")
    frame, test = run.predictions(), run.predictions("test")
    assert frame.index.equals(train.index) and list(frame) == ["probe", "blend"]
    assert np.flatnonzero(frame["blend"].isna()).tolist() == [3]
    assert ((frame["blend"] > 0.5).to_numpy() == train["label"].to_numpy()).mean() > 0.95
    assert test.index.equals(ROWS.index[250:])
    submitted = pd.read_csv(run.blend().submission)["prediction"]
    assert test["blend"].tolist() == pytest.approx(submitted.tolist())


def test_compare_pairs_the_same_rows(pairstack):
    first = run_of(metric="logloss").blend().scores["blend"]["cv"]
    blind = {"probe": {"feature_scale": 0}}
    second = run_of(metric="logloss", member=blind, work="v").blend().scores["blend"]["cv"]
    run_of(metric="logloss", train=ROWS[:200], work="u").blend()
    found = json.loads(pairstack("compare w v u --json").splitlines()[-1])
    assert found["settings"] == {"member.probe.feature_scale": [None, 0, None]}
    paired, apart = (one["difference"]["cv"] for one in found["runs"][1:])
    assert paired["value"] == pytest.approx(second - first)
    assert 0 < paired["interval"][0] < paired["value"] < paired["interval"][1]
    assert (apart["interval"], apart["note"]) == (None, "the rows differ")
    Path("v/last-blend.json").unlink()
    assert "blend again" in pairstack("compare w v")
    assert "holds no blend" in pairstack("compare w nowhere", 2)


def test_flipped_labels_and_their_slice_are_found():
    rows = overlapping_pairs(900).assign(label=lambda rows: 1 * (rows["label"] > 0))
    rows["shop"] = np.array(["north", "south", "east"])[np.arange(900) % 3]
    flipped = np.arange(900) % 15 == 0
    rows.loc[flipped, "label"] = 1 - rows["label"]
    rows.loc[0, "id"] = "=1+1"
    page = run_of(train=rows, metric="accuracy").report().read_text(encoding="utf-8")
    assert "shop = north" in page and "shop = south" not in page
    assert set(pd.read_csv("w/suspect-labels.csv")["id"]) == {"'=1+1", *rows["id"][flipped][1:]}


def test_slices_are_seldom_weak_by_chance():
    random, units, alarms = np.random.default_rng(0), np.arange(1200) // 4, 0
    for _ in range(100):
        errors = 1.0 * (random.random(300) < 0.3)[units]
        slices = {str(n): (random.random(300) < 0.25)[units] for n in range(30)}
        alarms += bool(weak_slices(slices, errors, units))
    assert alarms <= 10


def test_a_lone_pair_is_scored_without_its_group():
    """Within a group the best overlap always wins, so the trees lean on the rank alone."""
    random, rows = np.random.default_rng(0), []
    for _ in range(130):
        words = random.choice(WORDS, 20, replace=False).tolist()
        for number, shared in enumerate((random.integers(2, 5), random.integers(3), 0)):
            answer = [*words[:shared], *words[5 * number + 5 : 5 * number + 10 - shared]]
            rows.append((" ".join(words[:5]), " ".join(answer), int(number == 0)))
    rows = pd.DataFrame(rows, columns=["question", "answer", "label"])
    features, unseen = {"families": ["overlap", "thread"]}, rows[300:]
    test = unseen[::4].drop(columns="label")
    run = run_of(train=rows[:300], test=test, members=["lightgbm"], features=features, metric="auc")
    bundle, pairs = load(run.export("b").path), unseen[["question", "answer"]].to_numpy().tolist()
    with ThreadPoolExecutor(4) as threads:
        alone = np.concatenate([*threads.map(bundle.predict, ([pair] for pair in pairs))])
    assert ((alone > 0.5) == unseen["label"]).mean() > 0.85
    assert run.predictions("test")["blend"].tolist() == pytest.approx(alone[::4].tolist(), abs=1e-5)
    run.blend()
    assert run.clean(dry_run=True) == {}


@pytest.mark.parametrize("symmetric", [True, False])
def test_one_pair_takes_a_short_cut_to_the_same_score(symmetric):
    members = ["linear", "lightgbm", "bilstm-word"]
    small = {"lightgbm": {"trees": 30, "min_leaf": 2}, "bilstm-word": {"epochs": 1, "hidden": 8}}
    rows = ROWS.assign(label=1 * ROWS["title"].str.contains("a"))
    blend = {"method": "mean", "stackers": []}
    run = run_of(train=rows, members=members, member=small, symmetric=symmetric, blend=blend)
    bundle = load(run.export("b").path)
    pairs = [*ROWS[["query", "title"]].to_numpy()[:20].tolist(), ["", "unseen"], ["a", "a"]]
    alone = np.concatenate([bundle.predict([pair]) for pair in pairs])
    assert alone == pytest.approx(bundle.predict(pairs), abs=1e-5)
