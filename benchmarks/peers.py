"""The preset `quick` against what a user would pick instead, in the same time on the same cores.

    python benchmarks/peers.py --data DIR [--data DIR] [--only bq] [--seconds N]

Each peer is installed into an environment of its own under --work, and may train for as long as
`quick` took from an empty work folder. Its downloads and its predicting come on top.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run
from pairstack.competition.dataset.schema import SIDES
from pairstack.stacking.ensemble.uncertainty import Estimate, estimate

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.papers import cell

PEERS = {
    "cross_encoder": "sentence-transformers[train]",
    "autogluon_tabular": "autogluon.tabular[lightgbm,catboost,xgboost] jieba",
}
"""A script in rivals/, and what it needs besides torch."""
MODELS = {
    "semeval2017": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "bq": "google-bert/bert-base-chinese",
}


def python_with(needs, folder):
    python, ready = folder / "bin" / "python", folder / "installed"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", *needs.split(), "torch"], check=True)
        ready.touch()
    return python


def table_of(split):
    """A text for each side, and the metadata that our own features read."""
    rows = split.rows
    table = pd.DataFrame({side: split.schema.text(rows, side) for side in SIDES})
    if "position" in rows:
        table["position"] = rows["position"]
    if "author" in rows and "asker" in rows:
        table["by_asker"] = rows["author"] == rows["asker"]
    return table


def run_quick(name, home, work):
    """Its validation score, and its seconds from reading the files to the report."""
    shutil.rmtree(work, ignore_errors=True)
    start, run = (
        time.perf_counter(),
        Run(name, data_dir=home, work=work, device="cpu", preset="quick"),
    )
    blend = run.blend(work / "submission.csv").scores["blend"]
    run.report()
    return Estimate(blend["valid"], *blend["valid_interval"]), time.perf_counter() - start


def run_peer(peer, name, competition, seconds, work):
    """Its validation score, and its seconds of training and of predicting."""
    python, folder = python_with(PEERS[peer], work / peer), work / f"{name}-{peer}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    train = table_of(competition.train)
    train["label"] = competition.train_labels.truth.targets.astype(int)
    train.to_json(folder / "train.json", orient="records")
    table_of(competition.valid).to_json(folder / "valid.json", orient="records")
    (folder / "order.json").write_text(json.dumps({"seconds": seconds, "model": MODELS[name]}))
    script = Path(__file__).resolve().parent / "rivals" / f"{peer}.py"
    subprocess.run([python.absolute(), script], cwd=folder, stdout=sys.stderr, check=True)
    result, metric = json.loads((folder / "result.json").read_text()), competition.metric
    scores = np.array(result["probabilities"])[:, None]
    output = scores[:, 0].round() if metric.wants_labels else scores
    return estimate(competition.valid_labels, metric, output), result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds the sets' folders")
    parser.add_argument("--only", action="append", choices=MODELS)
    parser.add_argument("--peer", action="append", choices=PEERS)
    parser.add_argument("--seconds", type=float, help="give the peers this, and skip `quick`")
    parser.add_argument("--work", type=Path, default=Path("work/peers"))
    arguments, table = parser.parse_args(), []
    for name in arguments.only or MODELS:
        home = holder_of(name, arguments.data)
        if home is None:
            parser.error(f"no folder {name}/ under --data.")
        if (seconds := arguments.seconds) is None:
            score, seconds = run_quick(name, home, arguments.work / name)
            table.append([name, "pairstack quick", cell(score), f"{seconds:.0f}", "included"])
        competition = Run(
            name, data_dir=home, work=arguments.work / name, preset="quick"
        )._competition
        for peer in arguments.peer or PEERS:
            score, result = run_peer(peer, name, competition, seconds, arguments.work)
            times = (f"{result[part]:.0f}" for part in ("training", "predicting"))
            table.append([name, result["name"], cell(score), *times])
            print(*table[-1], file=sys.stderr)
    columns = ["data", "tool", "validation", "training (s)", "predicting (s)"]
    print(pd.DataFrame(table, columns=columns).to_string(index=False))


if __name__ == "__main__":
    main()
