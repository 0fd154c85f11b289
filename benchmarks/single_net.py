"""Train nets once each, and score them and their mean on the validation set or on one fold.

python benchmarks/single_net.py bq resim-char --data DIR
python benchmarks/single_net.py bq resim-char resim-word --data DIR --paper --random-holdout
python benchmarks/single_net.py semeval2017 qcn --data DIR --ablation subject-only --fold 0
python benchmarks/single_net.py bq bilstm-char --data DIR --paper --set epochs=3 hidden=64

Checkpoints and predictions stay under --work, so an interrupted command goes on.

With --paper, `qcn` can spend half its time on fresh pages. For more memory, GLIBC_TUNABLES=
glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4000000000:glibc.malloc.hugetlb=1 avoids that.
"""

import argparse
import json
import sys
import tomllib
from pathlib import Path

import numpy as np

from pairstack.competition.runtime.progress import show_messages
from pairstack.nets.catalogue import ABLATIONS, NETS, PAPER_FORMS

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import open_competition
from benchmarks.net_fits import NetFits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("competition", help="a recipe or a TOML file")
    parser.add_argument("net", nargs="+", choices=NETS)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    split = parser.add_mutually_exclusive_group()
    split.add_argument("--fold", type=int, help="hold out and score this fold instead")
    split.add_argument("--random-holdout", action="store_true", help="stop early on random rows")
    parser.add_argument("--paper", action="store_true", help="start from the paper's form")
    parser.add_argument("--ablation", choices=ABLATIONS)
    parser.add_argument("--set", nargs="+", default=[], metavar="OPTION=VALUE", help="as in TOML")
    parser.add_argument("--each-epoch", action="store_true", help="print the scores on the way")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    show_messages()

    competition = open_competition(args.competition, args.data, args.work)
    fits = NetFits(
        competition, args.fold, args.threads, args.device, args.random_holdout, args.each_epoch
    )
    predictions = []
    for net in args.net:
        changes = dict(PAPER_FORMS.get(net, {})) if args.paper else {}
        changes |= ABLATIONS.get(args.ablation, {}) | tomllib.loads("\n".join(args.set))
        fit = fits.fit(net, changes, args.seed)
        predictions.append(fit["predictions"])
        line = {"net": net, "changes": changes, **fits.scores(fit["predictions"])}
        line |= {"holdout_losses": fit["stop"].round(4).tolist()}
        print(json.dumps(line | {"cpu_seconds": round(float(fit["seconds"]))}), flush=True)
    if len(predictions) > 1:
        print(json.dumps({"net": "mean", **fits.scores(np.mean(predictions, axis=0))}))


if __name__ == "__main__":
    main()
