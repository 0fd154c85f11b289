"""The preset `standard`, and when a run gets it unasked."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from pairstack.api import Run, UserError, load
from pairstack.features import frozen_family
from pairstack.features.pretrained import speedups
from pairstack.features.pretrained.frozen import FrozenModel
from pairstack.nets.architectures.encoder_options import EncoderOptions
from tests.samples import pair_rows

pytestmark = pytest.mark.usefixtures("here")

SLOW = ["vectors", "coordinates", "wmd"]


@pytest.fixture
def run(bert, scorer):
    def make(models=True, **settings):
        options = {"sentence": {"model": bert}, "cross": {"model": scorer}} if models else {}
        features = {"without": SLOW, "options": options}
        given = {"train": "train.csv", "work": "w", "jobs": 1, "device": "cpu"}
        given["member"] = {"resim-word": {"epochs": 0.1, "folds": 1}}
        return Run(features=features, **given | settings)

    return make


def as_of_the_first_release():
    Path("w/preset.json").unlink()
    Path("w/work.json").write_text('{"format": 1}')


def frozen(run):
    return [name for name in run.check()["features"] if name in ("sentence", "cross")]


def test_a_new_run_gets_standard_and_its_folder_keeps_it(run):
    first = run()
    assert frozen(first) == ["sentence", "cross"]
    assert not Path("w").exists()
    first.features()
    assert frozen(run(members=["linear"])) == ["sentence", "cross"]
    assert frozen(run(preset="quick")) == []


def test_top_layers_are_tuned_given_enough_rows_and_a_folder_of_today(run):
    def tunes(**settings):
        return "top-layers" in run(**settings).check()["members"]

    assert not tunes()
    pair_rows(600).to_csv("train.csv", index=False)
    assert tunes() and tunes(preset="best")
    assert not tunes(preset="frozen") and not tunes(preset="full")
    run(preset="quick").features()
    as_of_the_first_release()
    assert not tunes(preset="standard") and not tunes(preset="best")


@pytest.mark.parametrize("own", [{"members": ["linear"]}, {"preset": "quick"}, {"preset": "full"}])
def test_a_folder_that_began_without_the_models_stays_so(own, run):
    first = run(**own)
    assert frozen(first) == []
    first.features()
    assert frozen(run()) == []
    assert frozen(run(preset="standard")) == frozen(run(preset="best")) == ["sentence", "cross"]


def test_an_earlier_releases_folder_keeps_quick_and_its_best(run):
    run(preset="quick").features()
    as_of_the_first_release()
    run().features()
    assert frozen(run()) == []
    assert frozen(run(preset="best")) == ["sentence"]


@pytest.mark.parametrize("preset", ["full", "best"])
def test_topics_and_matching_are_for_new_folders(preset, run, monkeypatch):
    def added():
        return {"topics", "matching"} & set(run(preset=preset).check()["features"])

    run(preset="quick").features()
    assert added() == {"topics", "matching"}
    monkeypatch.setitem(sys.modules, "Levenshtein", None)
    assert added() == {"topics"}
    as_of_the_first_release()
    assert added() == set()


def test_the_encoder_gets_five_folds_on_few_rows_in_a_new_folder(run, monkeypatch):
    def folds():
        return (
            run(preset="best", encoders="cpu", folds={"count": 10})
            .pipeline.specs["cross-encoder"]
            .folds
        )

    run(preset="quick").features()
    assert folds() == 5
    with monkeypatch.context() as patch:
        patch.setattr("pairstack.stacking.selection.encoder_choice._ROWS_FOR_FOLDS", 10)
        assert folds() == 1
    as_of_the_first_release()
    assert folds() == 1


def test_without_the_hub_the_default_is_quick_and_standard_is_refused(run, capsys):
    offline = run(models=False)
    assert "The preset is `quick`, not `standard`, whose model" in capsys.readouterr().err
    offline.features()
    assert frozen(run()) == []
    with pytest.raises(UserError, match=r"`standard` needs .*MiniLM.*access to huggingface\.co"):
        run(models=False, preset="standard").features()
    assert frozen(run(models=False, preset="best", work="other")) == ["sentence"]


def test_a_time_limit_that_cannot_hold_the_models_gives_quick(run, capsys):
    assert frozen(run(time_limit="10m")) == ["sentence", "cross"]
    assert frozen(run(time_limit="20s")) == []
    assert "of the time limit" in capsys.readouterr().err


def test_the_features_go_on_after_a_kill(run, monkeypatch):
    monkeypatch.setattr(frozen_family, "ROWS_PER_PART", 100)
    read, real = [], FrozenModel.run

    def spy(model, inputs, *arguments, **options):
        if inputs and isinstance(inputs[0], tuple):
            read.append(len(inputs))
            if len(read) == 3:
                raise KeyboardInterrupt
        return real(model, inputs, *arguments, **options)

    whole = run(work="whole", symmetric=False).features()
    monkeypatch.setattr(FrozenModel, "run", spy)
    with pytest.raises(KeyboardInterrupt):
        run(symmetric=False).features()
    assert run(symmetric=False).clean() == {}
    pd.testing.assert_frame_equal(run(symmetric=False).features(), whole)
    assert read == [100, 100, read[2], read[2]]
    assert not list(Path("w/checkpoints").iterdir())


@pytest.mark.parametrize("grouped", [False, True])
def test_a_bundle_scores_as_the_run_does_and_only_linear_reads_the_state(grouped, run, pairstack):
    for name in ("train.csv", "test.csv") if grouped else ():
        rows = pd.read_csv(name)
        rows.assign(topic=[f"{name}{n // 5}" for n in range(len(rows))]).to_csv(name, index=False)
    data = {"group": "topic"} if grouped else {}
    made = run(test="test.csv", metric="auc", blend={"method": "mean"}, **data)
    made.blend("run.csv")
    columns = made.features().columns
    assert ("cross.logit_1_gap" in columns) == grouped and "cross.state_1" not in columns
    made.export("bundle")
    pairstack("predict bundle test.csv -o bundle.csv")
    scores = (pd.read_csv(name).iloc[:, -1] for name in ("run.csv", "bundle.csv"))
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert len(load("bundle")._scorer.members["linear"][0].arrays["mean"]) == len(columns) + 32
    assert "cross" in made.report().read_text(encoding="utf-8")


def test_a_run_is_exported_where_the_models_round_differently(run, monkeypatch, capsys):
    monkeypatch.setattr(speedups, "has_fast_integers", lambda: True)
    run(test="test.csv", blend={"method": "mean"}).blend("run.csv")
    monkeypatch.setattr(speedups, "has_fast_integers", lambda: False)
    monkeypatch.setattr("pairstack.stacking.bundle.export.TOLERANCE", 1e-5)
    run(test="test.csv", blend={"method": "mean"}).export("bundle")
    assert "Exported, probe scores up to" in capsys.readouterr().err


def test_the_set_of_models_stays_when_the_device_changes(run, monkeypatch):
    run().features()
    monkeypatch.setattr(
        "pairstack.competition.runtime.devices.choose_device", lambda *_, **__: torch.device("cuda")
    )
    models = [
        run(models=False, device="auto", preset="standard", work=work).pipeline.features.families[
            "cross"
        ]
        for work in ("w", "new")
    ]
    assert ["MiniLM" in family.options.model for family in models] == [True, False]


def test_best_goes_on_offline_after_quick(run):
    run(models=False).features()
    assert frozen(run(models=False, preset="best")) == ["sentence"]


def test_a_first_command_that_is_refused_leaves_the_default_as_it_was(run, bert, scorer, pairstack):
    models = f"features.options.sentence.model={bert} --set features.options.cross.model={scorer}"
    pairstack(f"run --train train.csv --test test.csv --work w --set {models} -o train.csv", 2)
    assert Path("w/run.json").exists() and frozen(run()) == ["sentence", "cross"]


def test_a_users_own_family_keeps_the_name_cross(bert):
    Path("mine.py").write_text(
        "from pairstack.api import Family\n"
        "class Mine(Family):\n"
        "    def transform(self, batch, state): return {'state_1': batch.left}"
    )
    options = {"sentence": {"model": bert}}
    features = {"without": SLOW, "custom": {"cross": "mine.py:Mine"}, "options": options}
    assert Run(train="train.csv", features=features).features().columns[-1] == "cross.state_1"


def test_only_english_goes_without_the_net(run):
    rows = pd.read_csv("train.csv")
    english = rows.assign(
        question1="what is " + rows["question1"], question2="the " + rows["question2"]
    )
    assert run(train=english).check()["members"] == ["probe", "linear", "lightgbm"]
    assert run().check()["members"] == ["probe", "linear", "lightgbm", "resim-word"]


@pytest.mark.parametrize("content", ["", '{"default": "stan', "{}", "[]", '{"default": "x"}'])
def test_a_damaged_choice_is_refused_and_its_deletion_drops_no_family(content, run):
    run(preset="quick").features()
    families = run(preset="best").check()["features"]
    Path("w/preset.json").write_text(content)
    with pytest.raises(UserError, match=r"preset\.json is damaged\. Delete it"):
        run(preset="best")
    Path("w/preset.json").unlink()
    assert run(preset="best").check()["features"] == families
    assert {"cross", "topics"} <= set(families)


def test_the_time_that_a_run_foretells_is_that_of_its_members(run, bert, monkeypatch, caplog):
    monkeypatch.setattr("pairstack.api.pipeline._WORTH_SAYING", 0)

    def seconds(*members, **options):
        caplog.clear()
        member = {"cross-encoder": {"model": bert, "epochs": 1} | options}
        with monkeypatch.context() as patch, caplog.at_level("INFO", "pairstack"):
            patch.setattr("pairstack.api.pipeline.duration", float)
            run(preset="standard", members=[*members], member=member).pipeline.announce()
        return sum(one.args[0] for one in caplog.records if "will take" in one.msg)

    frozen_alone = seconds("linear")
    once, thrice = (seconds("linear", "cross-encoder", epochs=n) - frozen_alone for n in (1, 3))
    assert frozen_alone > 0 and once > 0 and thrice == pytest.approx(3 * once)
    for saving in ({"frozen": 1}, {"layers": 1}, {"max_tokens": 2}, {"left_tokens": 1}):
        assert 0 < seconds("linear", "cross-encoder", **saving) - frozen_alone < 0.9 * once
    assert not seconds("cross-encoder")  # which reads no features


def test_less_time_is_foretold_only_where_training_has_bfloat16(run, bert, monkeypatch):
    encoders = run(encoders="cpu").pipeline.preset.encoders

    def seconds(has_it, **options):
        monkeypatch.setattr(
            "pairstack.competition.runtime.devices.has_instructions", lambda _: has_it
        )
        return encoders.fine_tuning_seconds(EncoderOptions(model=bert, **options), 1, threads=1)

    assert seconds(True) < seconds(False)
    assert seconds(True, precision="float32") == seconds(True, checkpointing=True) == seconds(False)


def test_the_time_foretold_for_retrieval_is_that_of_candidates_not_of_known_matches(run, bert):
    corpus = pd.DataFrame(
        [(f"d{n}", f"offer {100 + n}") for n in range(99)], columns=["id", "text"]
    )
    options = EncoderOptions(model=bert)

    def seconds(queries, matches):
        rows = [(f"q {100 + n}", f"d{n + m}") for n in range(queries) for m in range(matches)]
        train = pd.DataFrame(rows, columns=["question", "doc_id"])
        encoders = run(task="retrieval", train=train, right_table=corpus).pipeline.preset.encoders
        return encoders.fine_tuning_seconds(options, folds=1, threads=1)

    assert seconds(30, 3) == pytest.approx(seconds(30, 1))
    assert seconds(60, 1) == pytest.approx(2 * seconds(30, 1))
