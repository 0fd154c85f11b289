"""What winners do, each trick against the same net without it, by cross-validation alone.

    python benchmarks/tricks.py --data DIR [--net resim-char] [--folds 2] [--jobs 6]

Closure pairs, hard negatives, these pseudo-labels and lower weights for recurring texts exist only
here, until one shows a gain. Each fit is stored, so a stopped command goes on.

On one fold of BQ only the mean of two seeds gained beyond noise, and hard negatives lost a point.
"""

import argparse
import multiprocessing
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from pairstack.competition.member import Context, Examples, Inputs
from pairstack.competition.runtime.digest import digest
from pairstack.competition.runtime.overrides import override
from pairstack.features.store import FeatureStore
from pairstack.nets.catalogue import NETS

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.closure import match_clusters, with_closure
from benchmarks.fits import examples_of, gain_cells, open_competition, stored

HARD_SHARE, SURE = 0.1, 0.9


@dataclass(frozen=True)
class Fit:
    competition: str
    net: str
    fold: int
    changes: dict = field(default_factory=dict)
    trick: str = ""


def with_pairs(examples, left, right, targets):
    pairs = examples.inputs.pairs
    left, right = np.append(pairs.left, left), np.append(pairs.right, right)
    pairs = replace(pairs, left_fields=(left,), right_fields=(right,))
    weights = np.append(examples.weights, np.ones(len(targets)))
    return Examples(Inputs(pairs), np.append(examples.targets, targets), weights)


def with_hard_negatives(examples, seed):
    """Some texts, each with its nearest by TF-IDF that no chain of matches leads to."""
    pairs, random = examples.inputs.pairs, np.random.default_rng(seed)
    texts = np.unique([pairs.left, pairs.right])
    cluster = match_clusters(examples)[texts]
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), dtype=np.float32)
    vectors = vectorizer.fit_transform(pairs.texts.clean[text] for text in texts)
    chosen, nearest = random.permutation(len(texts))[: int(HARD_SHARE * len(examples))], []
    for part in np.array_split(chosen, -(-len(chosen) // 1000)):
        cosines = (vectors[part] @ vectors.T).toarray()
        nearest += np.where(cluster[part, None] == cluster, -1, cosines).argmax(axis=1).tolist()
    return with_pairs(examples, texts[chosen], texts[nearest], np.zeros(len(chosen)))


def with_recurring_weighed_down(examples):
    """By the root of the number of pairs that a row's texts occur in, on average."""
    pairs = examples.inputs.pairs
    counts = np.bincount(np.concatenate([pairs.left, pairs.right]))
    weights = examples.weights / np.sqrt(counts[pairs.left] + counts[pairs.right])
    return replace(examples, weights=(weights / weights.mean()).astype(examples.weights.dtype))


def with_pseudo_labels(examples, unseen, predictions):
    """The held-out rows of which the fold's own first model is sure, with its labels."""
    sure = np.flatnonzero(np.maximum(predictions, 1 - predictions)[:, 0] >= SURE)
    pairs = unseen.pairs.take(sure)
    return with_pairs(examples, pairs.left, pairs.right, predictions[sure, 0].round())


opened = cache(open_competition)


def predictions_of(fit, args):
    """For the held-out rows of the fit's fold."""
    competition = opened(fit.competition, args.data, args.work)
    options = override(NETS[fit.net].options, fit.changes, fit.net)
    key = digest(fit.net, options, fit.trick, fit.fold, competition.folds.fold)
    path = competition.work.root / "tricks" / f"{key}.npz"
    return stored(path, lambda: {"values": predicted(competition, options, fit, args)})["values"]


def predicted(competition, options, fit, args):
    folds, task, every = competition.folds, competition.task, examples_of(competition)
    examples = every.take(folds.training(fit.fold))
    unseen = every.inputs.take(folds.held_out(fit.fold))
    if fit.trick == "hard-negatives":
        examples = with_hard_negatives(examples, fit.fold)
    elif fit.trick == "closure":
        examples = with_closure(examples, 1, fit.fold)
    elif fit.trick == "pseudo-labels":
        first = predictions_of(replace(fit, trick=""), args)
        examples = with_pseudo_labels(examples, unseen, first)
    elif fit.trick == "recurring":
        examples = with_recurring_weighed_down(examples)
    elif fit.trick == "one-order":
        task = replace(task, symmetric=False)
    member = NETS[fit.net].member(options, task)
    store = FeatureStore(competition.settings, task, competition.train, threads=1)
    vectors = {spec: store.vectors(spec) for spec in member.needs().vectors}
    context = Context(fit.fold, device=args.device, vectors=vectors)
    member.fit(examples, context)
    return member.predict(unseen, context)


def cases(epochs):
    """For each row of the table, the (changes, trick) of the nets that it averages."""
    return {
        "plain": [({}, "")],
        "another seed": [({"seed": 1}, "")],
        "mean of two seeds": [({}, ""), ({"seed": 1}, "")],
        "no swapping": [({}, "one-order")],
        "adversarial": [({"adversarial": 0.1}, "")],
        "closure": [({"epochs": epochs / 2}, "closure")],
        "hard negatives": [({}, "hard-negatives")],
        "pseudo-labels": [({}, "pseudo-labels")],
        "recurring": [({}, "recurring")],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--competition", default="bq", help="symmetric pairs of two classes")
    parser.add_argument("--net", choices=NETS, default="resim-char")
    parser.add_argument("--set", nargs="+", default=[], metavar="OPTION=VALUE", help="as in TOML")
    parser.add_argument("--folds", type=int, default=2, help="run on the first so many")
    parser.add_argument("--only", action="append", choices=cases(1), help="beside the plain net")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()

    plain = tomllib.loads("\n".join(args.set))
    table = cases(override(NETS[args.net].options, plain, args.net).epochs)
    table = {name: table[name] for name in ("plain", *args.only)} if args.only else table
    competition, folds = opened(args.competition, args.data, args.work), range(args.folds)

    def fits(changes, trick):
        return [Fit(args.competition, args.net, f, plain | changes, trick) for f in folds]

    todo = [fit for nets in table.values() if len(nets) == 1 for fit in fits(*nets[0])]
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(predictions_of, todo, [args] * len(todo)))

    def outputs(net):
        return np.concatenate([predictions_of(fit, args) for fit in fits(*net)])

    labels = competition.train_labels.take(
        np.concatenate([*map(competition.folds.held_out, folds)])
    )
    without = outputs(({}, ""))
    print("| trick | accuracy | against plain | AUC | against plain |\n" + "| --- " * 5 + "|")
    for name, nets in table.items():
        ours = np.mean([outputs(net) for net in nets], axis=0)
        print(f"| {' | '.join([name, *gain_cells(labels, ours, without)])} |")


if __name__ == "__main__":
    main()
