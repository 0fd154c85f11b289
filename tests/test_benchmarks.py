"""The benchmarks reach into the package, so each one's work is run here on a few rows."""

import json
import runpy
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import (
    ablations,
    blend,
    ensembles,
    feature_ablation,
    features,
    fine_tuning,
    gpu_check,
    nets,
    papers,
    peers,
    predict,
    quick,
    reading,
    single_net,
    tricks,
)
from benchmarks.fits import examples_of, open_competition
from pairstack.api import Run, load
from pairstack.features.families.catalogue import FAMILIES
from tests.samples import CHEAP, pair_rows

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = sorted(path.name for path in FOLDER.glob("*.py") if "argparse" in path.read_text())
TINY_NET = {"epochs": 1, "hidden": 8, "vector_size": 8}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A folder in which the recipe bq finds made-up pairs."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "bq").mkdir()
    for seed, (name, count) in enumerate({"train": 200, "dev": 80, "test": 20}.items()):
        rows = pair_rows(count, seed)[["question1", "question2", "label"]]
        rows.to_csv(folder / "bq" / f"{name}.tsv", sep="\t", header=False, index=False)
    return folder


@pytest.fixture(scope="module")
def run(data):
    members = {"members": ["linear", "lightgbm"], "member": {"lightgbm": {"trees": 10}}}
    settings = CHEAP | members | {"folds": {"count": 3}, "blend": {"method": "mean"}}
    return Run("bq", data_dir=data, work=data / "run", **settings)


@pytest.fixture
def printed(monkeypatch, capsys):
    def lines(script, *flags):
        monkeypatch.setattr(sys, "argv", [script.__name__, *map(str, flags)])
        script.main()
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(FOLDER / name), run_name="__main__")
    assert capsys.readouterr().out.startswith("usage:")
    if "from benchmarks" in (FOLDER / name).read_text():
        assert sys.path[0] == str(FOLDER.parent), "outside pytest, it would not find the others"


def test_a_benchmark_starts_from_another_folder(tmp_path):
    command = [sys.executable, FOLDER / "quora_size.py", "--help"]
    assert subprocess.check_output(command, cwd=tmp_path).startswith(b"usage:")


def test_the_ablation_leaves_out_pretrained_families_and_resumes(data, printed, monkeypatch):
    few = {name: FAMILIES[name] for name in ("overlap", "sentence", "surface", "graph")}
    monkeypatch.setattr(feature_ablation, "FAMILIES", few)
    flags = "--data", data, "--only", "bq", "--work", data / "work", "--threads", 1
    table = printed(feature_ablation, *flags)
    assert table[0] == "| families | BQ accuracy |"
    assert [line.split(" | ")[0][2:] for line in table[2:]] == [
        *("all but graph", "another seed", "without overlap", "without surface"),
        *("with graph", "the defaults"),
    ]
    assert table[4].startswith("| without overlap | **-")
    monkeypatch.delattr(feature_ablation.Ablation, "predict")
    assert printed(feature_ablation, *flags) == table


def test_the_ablations_cells_are_in_points_and_bold_beyond_two_errors():
    cells = [feature_ablation.cell(change, 0.002) for change in (-0.0004, 0.004, -0.0047)]
    assert cells == ["0.0 ± 0.2", "+0.4 ± 0.2", "**-0.5 ± 0.2**"]
    table = feature_ablation.markdown({"a": {"with graph": "1"}, "b": {"another seed": "2"}})
    assert table.splitlines()[2:] == ["| another seed |  | 2 |", "| with graph | 1 |  |"]


def test_the_benchmarks_of_the_blend_give_the_runs_own_score(run, tmp_path):
    score = run.blend(tmp_path / "plain.csv").scores["blend"]["valid"]
    assert blend.compare(run)["pairstack"]["valid"] == pytest.approx(score)
    _, valid, _, accuracy, method = papers.measure(run, tmp_path / "papers.csv")
    assert [valid.split()[0], accuracy, method] == [f"{score:.4f}", f"{score:.4f}", "mean"]


def test_a_bundle_is_timed(run, tmp_path):
    run.export(tmp_path / "bundle")
    valid = run.pipeline.competition.valid.rows[:10]
    result = predict.measure(load(tmp_path / "bundle"), valid, valid["right"].tolist(), 1)
    assert result["score"] > 0.5


def test_the_baselines_read_every_field(tmp_path):
    forum = open_competition("demo-forum", None, tmp_path)
    table, first = peers.table_of(forum.valid), forum.valid.rows.iloc[0]
    assert list(table) == ["left", "right"]
    assert table["left"][0] == f"{first['left']} {first['body']}"
    assert quick.cosine_baseline(forum) == pytest.approx(0.6117, abs=1e-4)


def test_one_net_is_scored(data, printed):
    options = [f"{name}={value}" for name, value in TINY_NET.items()]
    flags = "--data", data, "--work", data / "work", "--fold", 0, "--device", "cpu"
    result = json.loads(printed(single_net, "bq", "bilstm-char", *flags, "--set", *options)[-1])
    assert result["changes"] == TINY_NET
    assert result["logloss"] == pytest.approx(np.log(2), abs=0.1)


def test_papers_forms_stop_early_and_their_mean_is_scored(data, printed):
    flags = "--data", data, "--work", data / "work", "--paper", "--random-holdout", "--each-epoch"
    command = "bq", "cnn-char", "cnn-word", *flags, "--set", "epochs=2", "hidden=8"
    lines = [*map(json.loads, printed(single_net, *command))]
    assert [line.get("epoch") for line in lines] == [1, None, 1, None, None]
    assert len(lines[1]["holdout_losses"]) == 2
    assert lines[4]["logloss"] <= (lines[1]["logloss"] + lines[3]["logloss"]) / 2 + 1e-4
    again = [*map(json.loads, printed(single_net, *command))]
    assert again == [lines[1], lines[3], lines[4]]


def test_an_ablation_is_compared_over_seeds(data, printed):
    flags = "--data", data, "--work", data / "work", "--size", 10, "--seeds", 2, "--only", "qcn"
    table = printed(ablations, "bq", *flags, "--only", "scalar-attention")
    whole, ablated = (line.split(" | ") for line in table[2:])
    gap = float(ablated[3].split()[0])
    assert gap == pytest.approx(float(ablated[1]) - float(whole[1]), abs=0.0016)
    assert float(whole[2]) > 0


def test_no_model_of_an_ensemble_learns_from_the_scored_fold(data):
    folds = open_competition("bq", data, data / "work", folds={"count": 10}).folds
    schemes, allowed = ensembles.rows_to_learn(folds, 9), folds.training(0)
    for scheme, times in {"graph folds": 8, "random folds": 8, "all rows": 9}.items():
        rows, counts = np.unique(np.concatenate(schemes[scheme]), return_counts=True)
        assert rows.tolist() == allowed.tolist()
        assert counts.max() == times


def test_ensembles_are_compared_with_that_of_the_folds(data, printed):
    options = [f"{name}={value}" for name, value in TINY_NET.items()]
    flags = "--data", data, "--work", data / "work", "--models", 2, "--set", *options
    table = [line.split(" | ") for line in printed(ensembles, "rows", *flags)[2:]]
    assert [table[row][0] for row in (1, 5)] == ["| graph folds, 2", "| all rows, 2"]
    gap = float(table[5][3]) - float(table[1][3])
    assert float(table[5][4].split()[0]) == pytest.approx(gap, abs=2e-4)


def test_rows_whose_texts_recur_weigh_less(data):
    examples = examples_of(open_competition("bq", data, data / "work"))
    weights = tricks.with_recurring_weighed_down(examples.take(np.array([0, 0, 0, 0, 1]))).weights
    assert weights == pytest.approx(np.array([1, 1, 1, 1, 2]) / 1.2)


def test_each_trick_changes_the_predictions(data):
    flags = Namespace(data=data, work=data / "work", device="cpu")
    names = ["", "one-order", "closure", "hard-negatives"]
    fits = [tricks.Fit("bq", "bilstm-char", 0, TINY_NET, trick) for trick in names]
    assert len({tricks.predictions_of(fit, flags).tobytes() for fit in fits}) == len(names)


def test_a_method_of_fine_tuning_is_paired_with_the_plain_model(data, bert):
    competition = open_competition("bq", data, data / "work", metric="auc")
    flags = Namespace(model=bert, layers=2, steps=2, folds=2, device="cpu")
    plain, other = (
        fine_tuning.measure(competition, fine_tuning.METHODS[name], flags)
        for name in ("plain", "siblings")
    )
    assert (plain["gain"], plain["cost"]) == ([0, 0, 0], 1)
    assert other["gain"][0] == pytest.approx(other["score"] - plain["score"]) != 0
    assert not fine_tuning.suits(competition, fine_tuning.METHODS["context"])


@pytest.mark.parametrize("name", ["qcn", "resim", "bilstm"])
def test_a_net_and_its_baseline_take_steps(name, data):
    options = TINY_NET | {"epochs": 2, "batch_size": 8, "vectors": "random"}
    case = replace(nets.CASES[name], baseline_batch=4, baseline_steps=1, steps=6, options=options)
    examples, flags = (
        nets.load("bq", data),
        Namespace(device="cpu", threads=1, random_batches=False),
    )
    for side in ("ours", "baseline"):
        assert nets.measure(case, side, *examples, flags)["pairs_per_s"] > 0


def test_the_script_and_pairstack_must_agree_on_the_features():
    ours = pd.DataFrame({"edit": np.arange(100.0)})
    assert features.check_agreement(ours, ours + 1e-6) == {"edit": 1}
    with pytest.raises(SystemExit, match=r"only 99\.0%"):
        features.check_agreement(ours, ours.clip(upper=98))


def test_the_synthetic_files_are_read_whole(tmp_path):
    reading.write_files(tmp_path, 200, list(reading.WRITERS))
    assert [reading.measure(path)["rows"] for path in tmp_path.glob("whole.*")] == [200] * 4


@pytest.mark.parametrize(
    ("code", "seconds", "result"),
    [
        ("", 60, "passed"),
        ("exit(3)", 60, "failed"),
        ("__import__('time').sleep(99)", 0, "out of time"),
    ],
)
def test_a_step_of_the_gpu_check_tells_how_it_ended(code, seconds, result):
    found = gpu_check.outcome(["-c", f"print('said'); {code}"], seconds)
    assert found["result"] == result
    assert found["printed"] == ["said"] or not seconds
