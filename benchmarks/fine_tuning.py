"""Each method of fine-tuning against the same cross-encoder without it, on the same folds' rows.

    python benchmarks/fine_tuning.py --data DIR [--layers 3] [--steps 400] [--only NAME] [--json]

DIR holds patent/ and stsb/. A whole fit takes long on a CPU, so `--layers` cuts the model and
`--steps` ends the epoch early; that shows what helps a small model soon, and not what ends higher.
The intervals resample the scored units, and leave out the luck of a seed, which the rows of other
seeds show. Each fit is stored, so a stopped command goes on.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pairstack.competition.member import PRETRAINED, Context, Examples, Inputs
from pairstack.competition.runtime.digest import digest
from pairstack.competition.runtime.files import read_arrays
from pairstack.features.pretrained.encoder_spec import read_pretrained
from pairstack.features.pretrained.hub import ENGLISH_SMALL
from pairstack.features.store import FeatureStore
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
    "a third seed": {"seed": 2},
    "layer_decay": {"layer_decay": 0.8},
    "cosine": {"schedule": "cosine"},
    "warmup": {"warmup": 0.2},
    "first pooling": {"pooling": "first"},
    "max pooling": {"pooling": "max"},
    "attention pooling": {"pooling": "attention"},
    "adversarial": {"adversarial": 0.05},
    "lora": {"lora": 8, "learning_rate": 1e-3, "head_rate": 1.0},
    "masked": {"masked_epochs": 1},
    "context": {"template": "{left}{sep}{right} ({context})"},
    "siblings": {"template": "{right}{sep}{left}: {siblings}", "max_tokens": 32},
}
SETS = {"patent": None, "stsb": "stsb-en-train.csv"}
"""With the training file of a set that has no recipe. It is small, so half of it is scored."""
BATCH = 16


def opened(name, data, work):
    if (holder := holder_of(name, data)) is None:
        raise SystemExit(f"No folder of --data holds {name}/.")
    if SETS[name] is None:
        return open_competition(name, holder, work)
    train = str(holder / name / SETS[name])
    return open_competition(None, None, work, train, "pearson", folds={"count": 2})


def suits(competition, changes):
    names = Template(changes.get("template", "{left}")).names
    pairs = competition.train.pairs
    has_siblings = len(np.unique(pairs.left)) < len(pairs) / 2
    return ("context" not in names or "context" in pairs.extra) and (
        "siblings" not in names or has_siblings
    )


def with_siblings(examples):
    """A row's siblings are those with its left text and its context."""
    pairs = examples.inputs.pairs
    group = pd.MultiIndex.from_arrays([pairs.left, *pairs.extra.values()]).factorize()[0]
    return replace(examples, inputs=Inputs(replace(pairs, group=group)))


def pretrained(model, competition, context):
    """As a run makes it. Here one fold bears all of its cost."""
    store = FeatureStore(competition.settings, competition.task, competition.train, threads=1)
    texts = Inputs(store.unlabelled_texts())
    model.fit(Examples(texts, np.zeros(len(texts)), np.ones(len(texts))), context)
    with TemporaryDirectory() as folder:
        model.save(Path(folder))
        return read_arrays(Path(folder, PRETRAINED))


def fitted(competition, options, fold, args):
    """The scored `rows` of a fold, their `values`, and the processor's `seconds` of training."""
    learn, scored = competition.folds.training(fold), competition.folds.held_out(fold)
    options = replace(options, epochs=min(args.steps * BATCH / len(learn), 1))

    def fit():
        every = with_siblings(examples_of(competition))
        member = FineTuned(options, competition.task)
        start, context = time.process_time(), Context(fold, device=args.device)
        if (first := member.pretraining()) is not None:
            context = replace(context, pretrained=pretrained(first, competition, context))
        member.fit(every.take(learn), context)
        seconds = time.process_time() - start
        values = member.predict(every.inputs.take(scored), context)
        return {"rows": scored, "values": values, "seconds": seconds}

    key = digest(options, learn, scored)
    return stored(competition.work.root / "fine-tuning" / f"{key}.npz", fit)


def measure(competition, changes, args):
    """The score, its paired gain over the plain model, and how many times as long it trains."""
    plain = EncoderOptions(
        model=args.model, layers=args.layers, batch_size=BATCH, both_orders=False
    )
    ours, other = (
        [fitted(competition, options, fold, args) for fold in range(args.folds)]
        for options in (replace(plain, **changes), plain)
    )
    labels = competition.train_labels.take(np.concatenate([fit["rows"] for fit in ours]))
    values = [np.concatenate([fit["values"] for fit in fits]) for fits in (ours, other)]
    gain = estimate(labels, competition.metric, *values)
    seconds = [sum(float(fit["seconds"]) for fit in fits) for fits in (ours, other)]
    score = competition.metric(labels.truth, values[0])
    return {"score": score, "gain": [gain.value, gain.low, gain.high], "cost": np.divide(*seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--only", action="append", choices=METHODS)
    parser.add_argument("--layers", type=int, default=3, help="of the model, from the lowest")
    parser.add_argument("--steps", type=int, default=400, help="of a fit, at most")
    parser.add_argument("--folds", type=int, default=1, help="run on the first so many")
    parser.add_argument("--model", default=ENGLISH_SMALL)
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    read_pretrained(args.model, 1)  # so that no fit pays for loading the libraries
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
