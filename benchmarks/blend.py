"""Our blend beside three usual ones, on the same out-of-fold predictions.

    python benchmarks/blend.py --json --data DIR [--data DIR] [--work DIR]

The members are those of the preset `quick` and enough cheap variants to make ten. They are trained
once, into WORK/NAME; give the folder that holds earlier `quick` runs to reuse their jobs. Times
cover fitting and predicting. Ours includes the cross-fitting, which the others do not attempt.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from pairstack.api import Run
from pairstack.stacking.ensemble.uncertainty import estimate
from pairstack.stacking.stages.blending import apply_blend, fit_blend

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

TREES = {"base": "lightgbm", "learning_rate": 0.15, "tokens": 0}
VARIANTS = {
    "linear-dense": {"base": "linear", "ngrams": 0},
    "linear-sparse": {"base": "linear", "feature_scale": 0.0, "ngrams": 5000, "iterations": 40},
    "linear-small": {"base": "linear", "ngrams": 300, "c": 0.2, "iterations": 30},
    "stumps": TREES | {"trees": 60, "leaves": 2},
    "trees-shallow": TREES | {"trees": 60, "leaves": 8},
    "trees-deep": TREES | {"trees": 40, "leaves": 127},
    "forest-small": {"base": "forest", "trees": 15, "rows": 10_000},
}
GREEDY_ROUNDS = 25


def plain_average(train, valid, labels, metric):
    return valid.mean(axis=1)


def logistic_stacker(train, valid, labels, metric):
    return LogisticRegression().fit(train, labels.truth.targets).predict_proba(valid)[:, 1]


def greedy_selection(train, valid, labels, metric):
    """Caruana's selection with replacement, on the metric itself."""
    scored = np.flatnonzero(labels.scored)
    truth, train = labels.truth.take(scored), train[scored]
    chosen, total = [], np.zeros(len(train))
    for size in range(1, GREEDY_ROUNDS + 1):
        scores = [metric(truth, output((total + one) / size, metric)) for one in train.T]
        chosen.append(int(np.argmax(scores)))
        total += train[:, chosen[-1]]
    return valid[:, chosen].mean(axis=1)


def output(probabilities, metric):
    return 1.0 * (probabilities > 0.5) if metric.wants_labels else probabilities[:, None]


def compare(run):
    competition, features = run.pipeline.competition, run.pipeline.features
    members = run.pipeline.train(renew=True)[0].predictions
    task, metric, labels = competition.task, competition.metric, competition.valid_labels
    train, valid = (np.hstack([m.values[split] for m in members]) for split in ("train", "valid"))
    train = np.where(np.isnan(train), np.nanmean(train, axis=1, keepdims=True), train)

    shutil.rmtree(run.work / "blends", ignore_errors=True)  # a stored blend would take no time
    start = time.perf_counter()
    ensemble = fit_blend(
        competition, features, members, run.pipeline.plan, run.pipeline.hardware.threads
    ).ensemble
    blended = apply_blend(features, members, ensemble, competition.valid)
    ours = ensemble.decoder.output(task, metric, blended)
    seconds = time.perf_counter() - start

    score = metric(labels.truth, ours)
    results = {"pairstack": {"valid": score, "seconds": seconds}}
    print(
        f"{competition.settings.name}: {len(train):,} rows, {len(members)} members, {metric.name}"
    )
    print(f"  {'pairstack':<18}{score:.4f} {seconds:6.2f} s  {ensemble.method}")
    for method in (plain_average, logistic_stacker, greedy_selection):
        start = time.perf_counter()
        theirs = output(method(train, valid, competition.train_labels, metric), metric)
        seconds, score = time.perf_counter() - start, metric(labels.truth, theirs)
        lead = estimate(labels, metric, ours, theirs)
        results[method.__name__] = {"valid": score, "seconds": seconds}
        print(
            f"  {method.__name__:<18}{score:.4f} {seconds:6.2f} s  "
            f"ours minus this: {lead.value:+.4f} [{lead.low:+.4f}, {lead.high:+.4f}]"
        )
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds bq/ or semeval2017/")
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments = parser.parse_args()
    results = {}
    for name in ("bq", "semeval2017"):
        folder = holder_of(name, arguments.data)
        if folder is not None:
            results[name] = compare(
                Run(
                    name,
                    data_dir=folder,
                    work=arguments.work / name,
                    preset="quick",
                    member=VARIANTS,
                )
            )
    if not results:
        parser.error("found neither bq/ nor semeval2017/; name their folder with --data")
    if arguments.json:
        speedup = {
            name: cases["greedy_selection"]["seconds"] / cases["pairstack"]["seconds"]
            for name, cases in results.items()
        }
        print(json.dumps({"speedup": speedup, "results": results}))


if __name__ == "__main__":
    main()
