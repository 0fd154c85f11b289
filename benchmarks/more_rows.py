"""What `--train-only` and `--pseudo-labels` gain on the same folds, and what they cost.

    python benchmarks/more_rows.py --data DIR [--data DIR] [--only NAME] [--members A,B]

Each set is cut to 1,000 training rows. Its next 2,000 get pseudo-labels. For training
only, Quora gets those with their labels, and STS-B gets 2,000 pairs of another set, SICK.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from pairstack.api import Run
from pairstack.stacking.stages.comparing import compare

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

OWN, MORE = 1000, 2000
COLUMNS = ["sentence1", "sentence2", "label"]


def shuffled(rows):
    return rows.set_axis(COLUMNS, axis=1).dropna().sample(frac=1, random_state=0)


def quora(file):
    rows = pd.read_csv(file("quora_cs224n/quora-dev.csv"), sep="\t")
    rows = shuffled(rows[["sentence1", "sentence2", "is_duplicate"]])
    return "logloss", rows, rows[OWN : OWN + MORE]


def stsb(file):
    sick = shuffled(pd.read_csv(file("sick/SICK_train.txt"), sep="\t").iloc[:, 1:4])[:MORE]
    sick["label"] = (sick["label"] - 1) * 5 / 4  # from SICK's scale of 1 to 5
    return "pearson", shuffled(pd.read_csv(file("stsb/stsb-en-train.csv"), header=None)), sick


SETS = {"quora": quora, "stsb": stsb}


def blend(work, **settings):
    """Seconds of this process, which trains all members."""
    start = time.process_time()
    Run(preset="quick", jobs=1, threads=1, work=work, **settings).blend()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", choices=SETS)
    parser.add_argument("--members", type=lambda names: names.split(","))
    arguments = parser.parse_args()

    def file(path):
        if (home := holder_of(path.partition("/")[0], arguments.data)) is None:
            parser.error(f"no {path} under --data.")
        return home / path

    members = {"members": arguments.members} if arguments.members else {}
    for name in [arguments.only] if arguments.only else SETS:
        metric, rows, outside = SETS[name](file)
        unlabelled = rows[OWN : OWN + MORE].drop(columns="label")
        ways = {"plain": {}, "train-only": {"train_only": outside}}
        ways["pseudo-labels"] = {"pseudo_labels": unlabelled}
        with tempfile.TemporaryDirectory() as folder:
            # So that no timed run loads the libraries.
            blend(Path(folder, "first"), train=rows[:60], metric=metric, folds=2, **members)
            works = [Path(folder, way) for way in ways]
            seconds = [
                blend(work, train=rows[:OWN], metric=metric, **members, **more)
                for work, more in zip(works, ways.values(), strict=True)
            ]
            for way, run, took in zip(ways, compare(works)["runs"], seconds, strict=True):
                line = f"{name}, {way}: {metric} {run['cv']:.4f} in {took:.0f} s"
                if gain := run["difference"].get("cv"):
                    low, high = gain["interval"]
                    line += f", {gain['value']:+.4f} [{low:+.4f}, {high:+.4f}]"
                print(line, flush=True)


if __name__ == "__main__":
    main()
