"""QCN's tables 4 and 5 on validation: each row is trained on all rows, once for each seed.

    python benchmarks/ablations.py semeval2017 --data DIR [--size 80] [--seeds 3] [--only qcn]

A score is the mean of the seeds' scores. The intervals are of its paired difference from `qcn`, and
resample whole threads. Checkpoints and predictions stay under --work.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairstack.competition.runtime.progress import show_messages
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.nets.architectures.net_options import QcnOptions
from pairstack.nets.catalogue import ABLATIONS
from pairstack.stacking.ensemble.uncertainty import estimate

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import open_competition
from benchmarks.net_fits import NetFits

DEFAULT_SIZE = QcnOptions.vector_size + QcnOptions.char_size


def rows_of(size):
    """The net and the changes to its options, for d = `size`."""
    letters = size * QcnOptions.char_size // DEFAULT_SIZE
    whole = {"vector_size": size - letters, "char_size": letters}
    changes = ABLATIONS | {
        "general-vectors": {"vectors": "random"},  # GloVe's are a download of their own
        "no-characters": {"vector_size": size, "char_size": 0},
    }
    lstms = {
        name: (name, {"vector_size": size - letters})
        for name in ("lstm-concat", "lstm-subject-body")
    }
    return {"qcn": ("qcn", whole), **lstms} | {
        name: ("qcn", whole | own) for name, own in changes.items()
    }


def over_seeds(metric):
    """The mean of `metric` over outputs whose second axis is the seed."""

    def mean_of(measure):
        return lambda truth, output: np.mean([measure(truth, o) for o in output.swapaxes(0, 1)], 0)

    per_group = metric.per_group and mean_of(metric.per_group)
    return replace(metric, compute=mean_of(metric.compute), per_group=per_group)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("competition", help="a recipe or a TOML file")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--size", type=int, default=DEFAULT_SIZE, help="the paper's d")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=rows_of(DEFAULT_SIZE))
    arguments = parser.parse_args()
    show_messages()

    competition = open_competition(arguments.competition, arguments.data, arguments.work)
    fits, rows = NetFits(competition), rows_of(arguments.size)
    metrics = [competition.metric, get_metric("accuracy")]

    def outputs_of(row, metric):
        fitted = [fits.fit(*rows[row], seed)["predictions"] for seed in range(arguments.seeds)]
        return np.stack([fits.output(one, metric) for one in fitted], axis=1)

    print("| model |", *(f"{m.name} | its seeds' range | minus `qcn` |" for m in metrics))
    print("| --- " * (1 + 3 * len(metrics)) + "|")
    for row in arguments.only or rows:
        cells = [f"`{row}`"]
        for metric in metrics:
            own, whole = outputs_of(row, metric), outputs_of("qcn", metric)
            scores = [metric(fits.truth, one) for one in own.swapaxes(0, 1)]
            gap = estimate(fits.labels, over_seeds(metric), own, whole)
            cells += [f"{np.mean(scores):.3f}", f"{np.ptp(scores):.3f}"]
            cells.append(f"{gap.value:+.3f} [{gap.low:+.3f}, {gap.high:+.3f}]" * (row != "qcn"))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
