"""What makes the CCKS ensemble better, scored on the first of ten graph folds and never on valid.

    python benchmarks/ensembles.py rows --data DIR [--net bilstm-char] [--models 5]
    python benchmarks/ensembles.py members --data DIR [--only cnn-char]

`rows` averages models that learn from graph folds, from random folds or from all of the other rows.
`members` adds one model to the mean of both R-ESIMs, and shares its jobs with papers.py.

Random folds gain about 0.2 points, within noise, so the presets predict with their graph folds'
models. Of the third models, only `lightgbm` adds accuracy beyond noise.
"""

import argparse
import sys
import tomllib
from pathlib import Path

import numpy as np

from pairstack.api import Run
from pairstack.competition.runtime.progress import show_messages
from pairstack.nets.catalogue import NETS

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import gain_cells, open_competition
from benchmarks.net_fits import NetFits
from benchmarks.papers import RESIM

FOLDS = 10
ADDED = {
    "resim-char-again": {"base": "resim-char", "seed": 1},
    **{name: {} for name in ("bilstm-char", "bilstm-word", "cnn-char", "cnn-word")},
    "cnn-bilstm-char": {},
    "lightgbm": {},
}


def rows_to_learn(folds, models):
    """For each scheme, each model's rows. None has a text of the first fold."""
    rows = folds.training(0)
    part = np.random.default_rng(0).permutation(len(rows)) % (folds.count - 1)
    return {
        "graph folds": [np.intersect1d(rows, folds.training(k + 1)) for k in range(models)],
        "random folds": [rows[part != k] for k in range(models)],
        "all rows": [rows] * models,
    }


def compare_rows(arguments):
    competition = open_competition("bq", arguments.data, arguments.work, folds={"count": FOLDS})
    fits, changes = NetFits(competition, fold=0), tomllib.loads("\n".join(arguments.set))
    schemes = rows_to_learn(competition.folds, arguments.models)

    def outputs(scheme):
        own = enumerate(schemes[scheme])
        return [fits.fit(arguments.net, changes, *one)["predictions"] for one in own]

    for scheme in schemes:
        for count in sorted({1, arguments.models}):
            pair = (np.mean(outputs(one)[:count], axis=0) for one in (scheme, "graph folds"))
            yield f"{scheme}, {count}", *gain_cells(fits.labels, *pair)


def compare_members(arguments):
    added = {name: ADDED[name] for name in arguments.only or ADDED}
    member = {name: added.get(name, {}) | {"folds": 1} for name in (*RESIM, *added)}
    settings = {"preset": "paper", "members": [*member], "member": member}
    run = Run("bq", data_dir=arguments.data, work=arguments.work / "bq", **settings)
    rows = run.pipeline.competition.folds.held_out(0)
    labels, outputs = run.pipeline.competition.train_labels.take(rows), run.predictions().iloc[rows]

    def mean(names):
        return outputs[names].to_numpy().mean(axis=1, keepdims=True)

    for names in (*([name] for name in RESIM), *([*RESIM, name] for name in added)):
        yield " + ".join(names), *gain_cells(labels, mean(names), mean(RESIM))


TABLES = {"rows": (compare_rows, "graph folds"), "members": (compare_members, "both R-ESIMs")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--net", choices=NETS, default="bilstm-char")
    parser.add_argument("--set", nargs="+", default=[], metavar="OPTION=VALUE", help="as in TOML")
    parser.add_argument("--models", type=int, default=5, choices=range(1, FOLDS))
    parser.add_argument("--only", action="append", choices=ADDED)
    arguments = parser.parse_args()
    show_messages()

    compare, other = TABLES[arguments.table]
    lines = [f"| {' | '.join(cells)} |" for cells in compare(arguments)]
    print(f"| models | accuracy | against {other} | AUC | against {other} |")
    print("| --- " * 5 + "|", *lines, sep="\n")


if __name__ == "__main__":
    main()
