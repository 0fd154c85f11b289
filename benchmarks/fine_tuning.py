"""Each method of fine-tuning against the same cross-encoder without it, on the same folds' rows.

    python benchmarks/fine_tuning.py --data DIR [--rows 800] [--folds 2] [--only NAME] [--json]

DIR holds patent/ and stsb/. A whole fit takes long on a CPU, so `--rows` samples each fold; that
shows what helps a short fit, and not what ends higher. The intervals resample the scored units, and
leave out the luck of a seed, which the row "another seed" shows. Each fit is stored, so a stopped
command goes on.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairstack.competition.member import Context, Inputs
from pairstack.competition.runtime.digest import digest
from pairstack.features.pretrained.hub import ENGLISH_SMALL
from pairstack.nets.architectures.encoder_options import EncoderOptions
from pairstack.nets.batches.template import Template
from pairstack.nets.encoder_member import FineTuned
from pairstack.stacking.ensemble.uncertainty import estimate

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import examples_of, open_competition, stored
from benchmarks.folders import holder_of

METHODS = {
    "plain": {},
    "another seed": {"seed": 1},
    "layer_decay": {"layer_decay": 0.8},
    "cosine": {"schedule": "cosine"},
    "warmup": {"warmup": 0.2},
    "accumulate": {"accumulate": 2},
    "first pooling": {"pooling": "first"},
    "max pooling": {"pooling": "max"},
    "attention pooling": {"pooling": "attention"},
    "adversarial": {"adversarial": 0.05},
    "lora": {"lora": 8, "learning_rate": 1e-3, "head_rate": 1.0},
    "words": {"template": "first: {left}{sep}second: {right}"},
    "context": {"template": "{left}{sep}{right} ({context})"},
    "siblings": {"template": "{left}{sep}{right} ({siblings})"},
}
SETS = {"patent": None, "stsb": "stsb-en-train.csv"}
"""With the training file of a set that has no recipe."""


def opened(name, data, work):
    if (holder := holder_of(name, data)) is None:
        raise SystemExit(f"No folder of --data holds {name}/.")
    if SETS[name] is None:
        return open_competition(name, holder, work)
    return open_competition(None, None, work, str(holder / name / SETS[name]), "pearson")


def suits(competition, changes):
    names = Template(changes.get("template", "{left}")).names
    pairs = competition.train.pairs
    has_siblings = len(np.unique(pairs.left)) < len(pairs) / 2
    return ("context" not in names or "context" in pairs.extra) and (
        "siblings" not in names or has_siblings
    )


def fitted(competition, options, fold, args):
    """The scored `rows` of a fold, their `values`, and the processor's `seconds` of training."""
    folds, random = competition.folds, np.random.default_rng(fold)
    learn, scored = (
        np.sort(random.permutation(rows)[: args.rows])
        for rows in (folds.training(fold), folds.held_out(fold))
    )

    def fit():
        every, member = examples_of(competition), FineTuned(options, competition.task)
        pairs = every.inputs.pairs  # siblings are the sampled rows with the same left text
        every = replace(every, inputs=Inputs(replace(pairs, group=pairs.left)))
        start, context = time.process_time(), Context(fold, device=args.device)
        member.fit(every.take(learn), context)
        seconds = time.process_time() - start
        values = member.predict(every.inputs.take(scored), context)
        return {"rows": scored, "values": values, "seconds": seconds}

    key = digest(options, learn, scored)
    return stored(competition.work.root / "fine-tuning" / f"{key}.npz", fit)


def measure(competition, changes, args):
    """The score, its paired gain over the plain model, and how many times as long it trains."""
    plain = EncoderOptions(model=args.model, both_orders=False)
    ours, other = (
        [fitted(competition, options, fold, args) for fold in range(args.folds)]
        for options in (replace(plain, **changes), plain)
    )
    labels = competition.train_labels.take(np.concatenate([fit["rows"] for fit in ours]))
    values = [np.concatenate([fit["values"] for fit in fits]) for fits in (ours, other)]
    gain = estimate(labels, competition.metric, *values)
    # The cheapest fold, since the first one also pays for loading the libraries.
    seconds = [min(float(fit["seconds"]) for fit in fits) for fits in (ours, other)]
    score = competition.metric(labels.truth, values[0])
    return {"score": score, "gain": [gain.value, gain.low, gain.high], "cost": np.divide(*seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--only", action="append", choices=METHODS)
    parser.add_argument("--rows", type=int, help="of each fold, to learn from and to score")
    parser.add_argument("--folds", type=int, default=2, help="run on the first so many")
    parser.add_argument("--model", default=ENGLISH_SMALL)
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    results = {}
    print("| set | method | score | against plain | training time |\n" + "| --- " * 5 + "|")
    for name in args.set or SETS:
        competition = opened(name, args.data, args.work)
        for method in (one for one in args.only or METHODS if suits(competition, METHODS[one])):
            results[f"{name}, {method}"] = found = measure(competition, METHODS[method], args)
            gain = "{:+.3f} [{:+.3f}, {:+.3f}]".format(*found["gain"])
            cells = f"{name} | {method} | {found['score']:.3f} | {gain} | {found['cost']:.1f}"
            print(f"| {cells} |", flush=True)
    if args.json:
        speedup = {case: 1 / found["cost"] for case, found in results.items()}
        print(json.dumps({"speedup": speedup, "methods": results}))


if __name__ == "__main__":
    main()
