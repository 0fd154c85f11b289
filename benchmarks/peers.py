"""The default preset against what a user would pick instead, each run to its end on one core.

    python benchmarks/peers.py --data DIR [--data DIR] [--only stsb] [--tool fine_tuned] [--json]

Every tool gets the training file and the texts of the judged file. The time is that of the
processor, for the whole process from its start to the last prediction, so models must be downloaded
already. Peers that need more libraries are installed under --work. Results stay there, and only
the missing ones are computed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run
from pairstack.competition.dataset.schema import SIDES
from pairstack.stacking.ensemble.uncertainty import estimate
from pairstack.stacking.selection.encoder_choice import EncoderChoice

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.papers import cell
from benchmarks.quick import CASES

OURS = "pairstack"
_LEARNERS = "lightgbm,catboost,xgboost"
PEERS = {
    "frozen_sentence": None,
    "frozen_cross": None,
    "autogluon_tabular": f"autogluon.tabular[{_LEARNERS}] sentence-transformers",
    "fine_tuned": "sentence-transformers[train]",
}
"""A script in peer_scripts/, and what it needs that pairstack does not bring."""

FINE_TUNING = {
    "sick-entailment": (2, 6e-5),
    "stsb": (4, 6e-5),
    "wikiqa": (2, 2e-5),
    "korean": (4, 5e-5),
    "paws": (3, 6e-5),
    "sick-relatedness": (4, 6e-5),
}
"""The epochs and the learning rate, from the checkpoint of our own family `cross`. The library's
examples make four passes over a set of this size, and lower the rate for rerankers. The PAWS paper
makes three, and a checkpoint that knows entailment already needs two."""
ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def python_with(needs, folder, *, torch=True):
    if needs is None:
        return sys.executable
    python, ready = folder.absolute() / "bin" / "python", folder / "installed"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", *needs.split(), *["torch"] * torch], check=True
        )
        ready.touch()
    return python


def core_seconds(command, folder):
    """Of the process, and of those that it waited for."""
    before = os.times()
    subprocess.run(command, cwd=folder, env=os.environ | ONE_CORE, stdout=sys.stderr, check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def table_of(split):
    return pd.DataFrame({side: split.schema.text(split.rows, side) for side in SIDES})


def files_of(case, home):
    """The training file, and the one to predict."""
    judged = case.files[1 if case.judged_on == "valid" else 2]
    return [(home / case.folder / name).absolute() for name in (case.files[0], judged)]


def run_ours(case, home, competition, folder):
    train, judged = files_of(case, home)
    options = {"train": train, "test": judged, "metric": case.metric, "out": "submission.csv"}
    flags = [
        part for pair in (options | dict(case.data)).items() for part in (f"--{pair[0]}", pair[1])
    ]
    seconds = core_seconds([sys.executable, "-m", "pairstack.cli", "run", *flags], folder)
    cells = pd.read_csv(folder / "submission.csv", dtype=str).iloc[:, -1].tolist()
    if competition.metric.wants_labels:
        return competition.task.encode(cells), seconds
    return np.array(cells, float)[:, None], seconds


def run_peer(peer, name, competition, folder):
    task, python = competition.task, python_with(PEERS[peer], folder.parent / peer)
    train = table_of(competition.train).assign(label=competition.train_labels.truth.targets)
    train.to_json(folder / "train.json", orient="records")
    table_of(competition.valid).to_json(folder / "judged.json", orient="records")
    frozen = EncoderChoice(competition.dataset, "cpu", "cpu").frozen(competition.settings.features)
    order = dict(zip(("epochs", "learning_rate"), FINE_TUNING[name], strict=True))
    order |= {family: options["model"] for family, options in frozen.items()}
    order |= {"classes": len(task.classes) if task.has_classes else 0}
    order["names"] = [name.lower() for name in task.classes]
    (folder / "order.json").write_text(json.dumps(order))
    seconds = core_seconds(
        [python, Path(__file__).resolve().parent / f"peer_scripts/{peer}.py"], folder
    )
    values = np.array(json.loads((folder / "predictions.json").read_text()))
    if competition.metric.wants_labels:
        return values.argmax(axis=1).astype(float), seconds
    return (task.from_probabilities(values) if task.has_classes else values[:, None]), seconds


def result_of(tool, name, home, competition, work):
    """What the metric is computed on, and the core-seconds."""
    folder = work / f"{name}-{tool}"
    stored = folder / "result.json"
    if not stored.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        output, seconds = (
            run_ours(CASES[name], home, competition, folder)
            if tool == OURS
            else run_peer(tool, name, competition, folder)
        )
        stored.write_text(json.dumps([output.tolist(), seconds]))
    output, seconds = json.loads(stored.read_text())
    return np.array(output), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds the sets' folders")
    parser.add_argument("--only", action="append", choices=FINE_TUNING)
    parser.add_argument("--tool", action="append", choices=[OURS, *PEERS])
    parser.add_argument("--work", type=Path, default=Path("work/peers"))
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, table, speedup = parser.parse_args(), [], {}
    for name in arguments.only or FINE_TUNING:
        case = CASES[name]
        if (home := holder_of(case.folder, arguments.data)) is None:
            parser.error(f"no folder {case.folder}/ under --data.")
        train, judged = files_of(case, home)
        competition = Run(
            train=train,
            valid=judged,
            data=dict(case.data),
            metric=case.metric,
            preset="quick",
            work=arguments.work / name,
        ).pipeline.competition
        results = {
            tool: result_of(tool, name, home, competition, arguments.work)
            for tool in arguments.tool or [OURS, *PEERS]
        }
        judging = competition.valid_labels, competition.metric
        for tool, (output, seconds) in results.items():
            lead = ""
            if tool != OURS and OURS in results:
                lead = cell(estimate(*judging, results[OURS][0], output))
                speedup[f"{name}/{tool}"] = round(seconds / results[OURS][1], 2)
            table.append([name, tool, cell(estimate(*judging, output)), lead, f"{seconds:.0f}"])
    columns = ["data", "tool", "score", "pairstack minus it", "core-seconds"]
    print(pd.DataFrame(table, columns=columns).to_string(index=False))
    if arguments.json:
        print(json.dumps({"speedup": speedup}))


if __name__ == "__main__":
    main()
