"""The preset `best`, and encoders within a run."""

import pandas as pd
import pytest

from pairstack.api import Run, UserError
from tests.samples import pair_rows, thread_rows

CHINESE = pd.DataFrame(
    {"a": [f"借款{n}" for n in range(40)], "b": "怎么还款", "label": [0, 1] * 20}
)


def options_of(run, name):
    return run.pipeline.specs[name].make().options


def key_of(run, name):
    return next(one for one in run.pipeline.members() if one.name == name).jobs[0].model.key


def test_the_defaults_follow_language_and_hardware():
    small, large = (Run(train=CHINESE, preset="best", encoders=size) for size in ("cpu", "gpu"))
    assert options_of(small, "cross-encoder").model.endswith("bert-base-chinese")
    assert [options_of(run, "cross-encoder").both_orders for run in (small, large)] == [False, True]
    assert options_of(large, "cross-encoder").model.endswith("bert-base-chinese")
    assert [options_of(run, "cross-encoder").frozen for run in (small, large)] == [4, 0]
    cut = Run(train=CHINESE, preset="quick", members=["cross-encoder"], encoders="cpu")
    layers = [options_of(run, "cross-encoder").layers for run in (small, large, cut)]
    assert layers == [None, None, 8]
    assert [run.pipeline.specs["cross-encoder"].folds for run in (small, large)] == [5, 10]
    own = Run(train=CHINESE, members=["bi-encoder"], member={"bi-encoder": {"model": "my/own"}})
    assert (options_of(own, "bi-encoder").model, options_of(own, "bi-encoder").layers) == (
        "my/own",
        None,
    )


@pytest.mark.parametrize("layers", [3, 4, 8])
def test_whoever_cuts_the_chinese_bert_keeps_layers_that_learn(layers):
    member = {"cross-encoder": {"layers": layers}}
    run = Run(train=CHINESE, preset="best", encoders="cpu", member=member)
    options = options_of(run, "cross-encoder")
    assert (options.layers, options.frozen) == (layers, 2)


def test_a_folder_of_the_first_release_keeps_its_eight_layers(tmp_path):
    Run(train=CHINESE, preset="quick", work=tmp_path, features={"families": ["overlap"]}).features()
    (tmp_path / "preset.json").unlink()
    (tmp_path / "work.json").write_text('{"format": 1}')
    old = Run(train=CHINESE, preset="best", encoders="cpu", work=tmp_path)
    assert (options_of(old, "cross-encoder").layers, options_of(old, "cross-encoder").frozen) == (
        8,
        2,
    )


def test_only_best_has_encoders_and_it_shares_the_nets_of_full():
    full, best = (Run(train=thread_rows(20), preset=preset) for preset in ("full", "best"))
    assert set(best.pipeline.features.families) - set(full.pipeline.features.families) == {
        "sentence"
    }
    assert "cross-encoder" in set(best.pipeline.specs) - set(full.pipeline.specs)
    assert key_of(full, "qcn") == key_of(best, "qcn")
    bare = Run(train=thread_rows(20), preset="best", features={"without": ["sentence"]})
    assert key_of(full, "lightgbm") == key_of(bare, "lightgbm") != key_of(best, "lightgbm")


def test_anonymised_texts_are_refused():
    rows = pd.DataFrame(
        {"a": [f"W{n} W7 W9" for n in range(40)], "b": "W1 W2", "label": [0, 1] * 20}
    )
    with pytest.raises(UserError, match="anonymised token ids"):
        Run(train=rows, preset="best")


def test_a_run_is_keyed_by_a_folders_content(make_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run():
        return Run(
            train=pair_rows(60),
            test=pair_rows(10).drop(columns="label"),
            members=["linear", "cross-encoder"],
            member={"cross-encoder": {"model": "tiny", "epochs": 1, "folds": 2}},
            features={"families": ["sentence"], "options": {"sentence": {"model": "tiny"}}},
            folds={"count": 2},
            jobs=1,
        )

    make_encoder(tmp_path / "tiny")
    first = run()
    assert len(pd.read_csv(first.blend().submission)) == 10
    keys = [key_of(first, name) for name in first.pipeline.specs]
    assert [key_of(run(), name) for name in first.pipeline.specs] == keys
    make_encoder(tmp_path / "tiny", seed=1)
    assert not {key_of(run(), name) for name in first.pipeline.specs} & set(keys)


KEYWORDS = pd.DataFrame(
    {"a": [f"coated steel screw {n}" for n in range(40)], "b": "wood screw", "label": [0, 1] * 20}
)


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("rows", [CHINESE, KEYWORDS], ids=["Chinese", "English"])
def test_an_encoder_that_is_cut_to_its_frozen_layers_learns_in_them(rows, layers):
    run = Run(
        train=rows, preset="best", encoders="cpu", member={"cross-encoder": {"layers": layers}}
    )
    assert options_of(run, "cross-encoder").frozen == 0


def test_english_keywords_get_the_english_encoders_except_in_an_older_folder(tmp_path):
    def models():
        run = Run(train=KEYWORDS, preset="best", encoders="cpu", work=tmp_path)
        assert run.pipeline.competition.dataset.language == "English keywords"
        return {
            options_of(run, "cross-encoder").model,
            run.pipeline.preset.encoders.sentence()["model"],
        }

    assert models() == {"sentence-transformers/all-MiniLM-L6-v2"}
    (tmp_path / "preset.json").write_text('{"default": "quick", "wide": true}')
    assert models() == {"sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
