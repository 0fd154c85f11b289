"""The presets on the papers' data: the tables of docs/results.md, and the published submissions.

    python benchmarks/papers.py --data DIR [--data DIR] [--only semeval2017] [--row paper]

Each data set has one work folder, so rows share their jobs and an interrupted command goes on.
"""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from pairstack.api import Run
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.stacking.stages.blending import apply_blend
from pairstack.stacking.stages.scoreboard import blend_outputs

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

CHEAP = {"members": ["linear", "lightgbm"]}
FOREST = {"method": "stack-forest-features", "stackers": ["stack-forest-features"]}
RANDOM = {"folds": {"scheme": "random"}}
RESIM = ["resim-word", "resim-char"]
PRESETS = {name: {"preset": name} for name in ("paper", "full", "best")}


def nets(*names, folds=1, **settings):
    """Some nets on the first folds of `paper`, and so on jobs that it shares."""
    member = {name: {"folds": folds} for name in names}
    return {"preset": "paper", "members": list(names), "member": member} | settings


THREADS = PRESETS | {
    "paper-refit": {"preset": "paper", "refit": True},
    "paper-refits": {"preset": "paper", "refit": True, "member": {"qcn": {"refits": 5}}},
    "full-refit": {"preset": "full", "refit": True},
    "best-one-fold": {"preset": "best", "member": {"cross-encoder": {"folds": 1}}},
    "cheap": CHEAP,
    "cheap-text-only": CHEAP | {"features": {"without": ["thread", "columns"]}},
}
SINGLE = ["cnn-word", "cnn-char", "bilstm-char", "cnn-bilstm-char", *RESIM]
PAIRS = PRESETS | {
    **{f"table1-{name}": nets(name) for name in SINGLE},
    "table1-resim-both": nets(*RESIM),
    "table1-resim-both-features": nets(*RESIM, blend=FOREST),
    "table1-resim-char-cv": nets("resim-char", folds=10),
    "table1-resim-both-cv": nets(*RESIM, folds=10),
    "cheap": CHEAP,
    "cheap-graph-features": CHEAP | {"features": {"add": ["graph"]}},
    "cheap-random-folds": CHEAP | RANDOM,
    "cheap-forest": CHEAP | {"blend": FOREST},
    "cheap-forest-random-folds": CHEAP | RANDOM | {"blend": FOREST},
}
SETS = {"semeval2017": THREADS, "semeval2015": THREADS, "bq": PAIRS}


def cell(estimate):
    return f"{estimate.value:.4f} [{estimate.low:.3f}, {estimate.high:.3f}]"


def measure(run, out):
    """The table's cells: the blend by its own metric, then its F1 and accuracy on validation."""
    scores = run.blend(out, renew=True).scores
    competition, (trained, blend, _) = run.pipeline.competition, run.pipeline.whole_blend()
    valid = apply_blend(
        run.pipeline.features, trained.predictions, blend.ensemble, competition.valid
    )
    scored = blend_outputs(competition, blend, valid)
    cells = [cell(scored[split].estimate(competition.metric)) for split in ("cv", "valid")]
    cells += [f"{scored['valid'].score(get_metric(name)):.4f}" for name in ("f1", "accuracy")]
    for name, line in scores["members"].items():
        figures = f"cross-validation {line['cv']:.4f}, validation {line['valid']:.4f}"
        print(f"  {name}: {figures}, {line['seconds']:.0f} s")
    return [*cells, scores["blend"]["method"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds the sets' folders")
    parser.add_argument("--only", action="append", choices=SETS)
    parser.add_argument("--row", action="append", help="a name, or a pattern such as 'table1-*'")
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--out", type=Path, default=Path("submissions/published"))
    parser.add_argument("--encoders", choices=["cpu", "gpu"], default="cpu", help="for `best`")
    parser.add_argument("--jobs", type=int)
    arguments, table = parser.parse_args(), []
    for name in arguments.only or SETS:
        home = holder_of(name, arguments.data)
        if home is None:
            print(f"{name}: no folder {name}/ under --data")
            continue
        for row, settings in SETS[name].items():
            if not any(fnmatch(row, pattern) for pattern in arguments.row or ["*"]):
                continue
            work, encoders = arguments.work / name, arguments.encoders
            run = Run(
                name, data_dir=home, work=work, jobs=arguments.jobs, encoders=encoders, **settings
            )
            file = f"{name}-{row}{'.csv' if name == 'bq' else '.txt'}"
            cells = measure(run, (arguments.out if row in PRESETS else work) / file)
            table.append(f"| {' | '.join([name, row, *cells])} |")
            print(table[-1], flush=True)
    if not table:
        parser.error("no row matches.")
    print("\n| data | run | cross-validation | validation | F1 | accuracy | blend |")
    print("| --- " * 7 + "|", *table, sep="\n")


if __name__ == "__main__":
    main()
