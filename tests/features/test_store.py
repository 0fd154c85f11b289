"""What is computed again, and what is not."""

import subprocess
import sys

import numpy as np
import pytest

from pairstack.competition.dataset.splits import Split
from pairstack.competition.member import VectorSpec
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.runtime.mapped import place_of
from pairstack.competition.scoring.tasks.binary import Binary
from pairstack.competition.settings.sections import Settings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.competition.work.folder import WorkFolder
from pairstack.features import store as store_module
from pairstack.features.store import FeatureStore
from pairstack.features.transformer import PairFeatures
from tests.features.samples import pair_rows, thread_rows
from tests.real_data import ROOT

FAMILIES = ["edit", "tfidf", "wmd", "thread", "graph"]

PLUGIN = """
import numpy as np
from pairstack.features.family import Family

class Longer(Family):
    def fit(self, training):
        return {"mean": training.pairs.texts.word.lengths.mean()}

    def transform(self, batch, state):
        return {"right": batch.texts.word.lengths[batch.right] - state["mean"]}
"""


def open_stage(folder, train=None, test=None, *, seed=0, corpus=(), **features):
    features = {"families": FAMILIES} | features
    settings = Settings(seed=seed, text={"corpus": corpus}, features=features)
    tools = Tokenizer(settings.text), WorkFolder(folder / "work")
    train = Split("train", thread_rows() if train is None else train, *tools)
    test = Split("test", thread_rows(10, 9) if test is None else test, *tools, train)
    return FeatureStore(settings, Binary(("0", "1"), 1), train, threads=1), train, test


def computed(folder, **changes):
    """The artifacts that a run adds, besides tokens."""
    before = set(folder.glob("work/*/*"))
    stage, train, test = open_stage(folder, **changes)
    stage.table(train), stage.table(test)
    added = set(folder.glob("work/*/*")) - before
    return {f"{p.parent.name}/{p.name.rsplit('-', 2)[0]}" for p in added if p.parent.name != "text"}


def test_a_large_table_is_stored_in_batches_and_mapped_from_a_file(tmp_path, monkeypatch):
    stage, train, _ = open_stage(tmp_path / "small", families=["edit", "graph"])
    expected = stage.table(train)
    monkeypatch.setattr("pairstack.features.table_building.ROWS_PER_BATCH", 50)
    monkeypatch.setattr("pairstack.features.storage._ROWS_AT_ONCE", 17)
    monkeypatch.setattr("pairstack.features.storage._BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("pairstack.competition.runtime.mapped._WORTH_RELEASING", 0)
    stage, train, _ = open_stage(tmp_path, families=["edit", "graph"])
    with train.work.held():
        inputs = stage.inputs(train, features=True)
        assert place_of(inputs.features.values) and inputs.states is None
        taken = inputs.take(np.arange(len(train))[::-1]).features
    assert taken.names == expected.names
    assert np.array_equal(taken.values[::-1], expected.values)
    assert np.array_equal(inputs.features.values, stage.table(train).values)


def tables(*families):
    return {f"features/{family}-{split}" for family in families for split in ("train", "test")}


def test_only_what_depends_on_a_change_is_computed(tmp_path):
    computed(tmp_path)
    assert computed(tmp_path) == set()
    assert computed(tmp_path, train=thread_rows().assign(label="1")) == set()
    assert computed(tmp_path, add=["fuzzy"]) == tables("fuzzy")
    assert computed(tmp_path, options={"edit": {"word": ["prefix"]}}) == tables("edit")
    assert computed(tmp_path, test=thread_rows(10, 3)) == {f"features/{f}-test" for f in FAMILIES}
    assert computed(tmp_path, test=thread_rows(10, 9).assign(asker="bo")) == {
        "features/thread-test"
    }
    assert computed(tmp_path, seed=1) == {"vectors/word2vec-word", "fitted/wmd", *tables("wmd")}
    (corpus := tmp_path / "corpus.txt").write_text("a car loan\n\nzebra bank\n")
    learners = ("tfidf", "wmd", "thread")
    assert computed(tmp_path, corpus=[corpus]) == tables(*learners) | {
        "corpus/tokens",
        "vectors/word2vec-word",
        *(f"fitted/{family}" for family in learners),
    }


def test_naming_artifacts_computes_nothing(tmp_path):
    stage, _, test = open_stage(tmp_path)
    assert len({artifact.path for artifact in stage.artifacts(test)}) == len(FAMILIES)
    assert not (tmp_path / "work").exists()


def test_a_cached_run_loads_no_heavy_library(tmp_path):
    computed(tmp_path)
    script = f"""
import sys
from pathlib import Path
from unittest.mock import Mock
sys.modules["pairstack.features.transformer"] = Mock()
from tests.features.test_store import computed
assert not computed(Path({str(tmp_path)!r}))
print(sorted({{"gensim", "numba", "sklearn", "ot", "jieba", "nltk"}} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert run.stdout == "[]\n", run.stderr


def test_the_stage_and_the_transformer_agree(tmp_path):
    stage, train, test = open_stage(tmp_path)
    roles = {name: name for name in ("body", "group", "position", "author", "asker")}
    features = PairFeatures(families=FAMILIES, **roles).fit(train.rows)
    assert stage.table(test).names == features.get_feature_names_out().tolist()
    assert np.array_equal(stage.table(test).values, features.transform(test.rows))


def test_the_defaults_follow_the_data_and_the_graph_is_flagged(tmp_path):
    pairs = open_stage(tmp_path, pair_rows(), families=None)[0]
    assert not {"thread", "graph", "columns", "pinyin"} & set(pairs.families) and not pairs.flags
    assert "thread" in open_stage(tmp_path, families=None)[0].families
    assert "thread" not in open_stage(tmp_path, families=None, without=["thread"])[0].families
    assert "other rows" in open_stage(tmp_path, families=None, add=["graph"])[0].flags[0]


@pytest.mark.parametrize("slow_to_hash", [0, 10**9])
def test_a_changed_vector_file_is_read_again(tmp_path, monkeypatch, slow_to_hash):
    monkeypatch.setattr(store_module, "_SLOW_TO_HASH", slow_to_hash)
    path = tmp_path / "vectors.txt"
    for number in (1, 20):
        path.write_text(f"the {number} 0\n")
        spec = VectorSpec("word", method="file", file=str(path))
        assert open_stage(tmp_path)[0].vectors(spec).sum() == number


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"add": ["tfdif"]}, "Did you mean 'tfidf'"),
        ({"options": {"edit": {"words": []}}}, "Did you mean 'word'"),
        ({"options": {"edit": {"word": ["prefx"]}}}, "Did you mean 'prefix'"),
        ({"options": {"surface": {"left": ["link"]}}}, "Did you mean 'links'"),
        ({"options": {"wmd": {"size": 0}}}, "size = 0"),
        ({"options": {"wmd": {"word": []}}}, "no measure"),
        ({"vectors": "absent.vec"}, "no file absent.vec"),
        ({"families": ["columns"]}, "needs extra columns"),
        ({"families": []}, "No feature family"),
        ({"custom": {"my edit": "mine.py:Edit"}}, "cannot name"),
    ],
)
def test_mistakes_are_found_before_any_work(tmp_path, features, message):
    with pytest.raises(UserError, match=message):
        open_stage(tmp_path, **features)


def own_family(folder, source):
    (folder / "mine.py").write_text(source)
    return {"families": ["edit"], "custom": {"mine": f"{folder / 'mine.py'}:Longer"}}


def test_a_users_family_plugs_in_and_follows_its_file(tmp_path):
    stage, train, _ = open_stage(tmp_path, **own_family(tmp_path, PLUGIN))
    table = stage.table(train)
    assert table.names[-1] == "mine.right"
    lengths = train.rows["right"].str.split().str.len()
    assert np.allclose(np.diff(table.values[:, -1]), np.diff(lengths))
    computed(tmp_path, **own_family(tmp_path, PLUGIN))
    edited = own_family(tmp_path, PLUGIN.replace(" - state", " + state"))
    assert computed(tmp_path, **edited) == {"fitted/mine", *tables("mine")}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('- state["mean"]', "* np.nan", "mine.right is nan in row 1"),
        ("[batch.right]", "[:3]", "must be 60 numbers"),
        ('{"right":', '{f"of{len(batch)}":', "must always give the same"),
        ('{"mean":', '{"model": object(), "mean":', "cannot be stored"),
        ("(Family)", "", "must be a subclass"),
    ],
)
def test_a_faulty_family_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        computed(tmp_path, **own_family(tmp_path, PLUGIN.replace(old, new)))
