"""What each feature family adds to a small LightGBM.

    python benchmarks/feature_ablation.py --data DIR [--data DIR] [--only bq paws] [--work DIR]
    python benchmarks/feature_ablation.py --train FILE [--metric NAME] [--folds 2]
    python benchmarks/feature_ablation.py RECIPE_OR_TOML

The reference has every family that the data allows, except the pair graph and those that download
a model, and is the mean of three seeds. Scores are in points, on held-out folds of the training
rows. The standard errors come from a paired bootstrap over the folds' units (groups, communities of
texts or rows). The row with a fourth seed shows what chance in training does. Features and scores
stay in the work folder, so a second run goes on where the first stopped.

On the four sets `topics` adds nothing, and `matching` and `pinyin` half a point at most, so the
default preset has none of them. With a body, `edit`, `fuzzy` and `wmd` add nothing.
"""

import argparse
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pairstack.competition.member import Context, FeatureTable
from pairstack.competition.runtime.cores import limited_to
from pairstack.competition.runtime.files import read_json, write_json
from pairstack.competition.scoring.decoder import fit_decoder
from pairstack.competition.settings.sections import FeatureSettings
from pairstack.features.families.catalogue import FAMILIES
from pairstack.features.family import Layout
from pairstack.features.store import FeatureStore
from pairstack.stacking.models.boosting import Boosting, BoostingOptions

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import examples_of, open_competition
from benchmarks.folders import holder_of

SMALL = BoostingOptions(trees=120, learning_rate=0.1, leaves=24, column_share=0.25, tokens=0)
"""Without the sparse token columns, so that only the families count."""
RESAMPLES = 100
REFERENCE = "all but graph"
ROWS = [REFERENCE, "another seed", *(f"without {name}" for name in FAMILIES)]
ROWS += ["with graph", "the defaults"]


@dataclass(frozen=True)
class DataSet:
    title: str
    folds: int = 5
    train: str | None = None
    """A file in the set's folder. Without one, the set's name is a recipe."""
    metric: str | None = None


SETS = {
    "bq": DataSet("BQ accuracy", folds=2),
    "semeval2017": DataSet("SemEval 2017 MAP"),
    "paws": DataSet("PAWS accuracy", train="dev.tsv", metric="accuracy"),
    "stsb": DataSet("STS-B Pearson", train="stsb-en-train.csv", metric="pearson"),
}


class Ablation:
    def __init__(self, competition, folds, threads):
        self.competition, self.threads = competition, threads
        self.folds = range(min(folds, competition.folds.count))
        layout = Layout.of(competition.train.rows)
        self.families = [
            name
            for name, family in FAMILIES.items()
            if not family.lacks(layout)
            and not family(family.defaults(layout), layout).downloads()
            and (name != "pinyin" or layout.rich_characters)
        ]
        held_out = np.concatenate([competition.folds.held_out(fold) for fold in self.folds])
        self.scored = competition.train_labels.scored[held_out]
        self.labels = competition.train_labels.take(held_out[self.scored])

    def column(self):
        """The table's cells, by row."""
        every = [name for name in self.families if name != "graph"]
        variants = {"another seed": (every, 3)}
        variants |= {f"without {out}": ([n for n in every if n != out], 0) for out in every}
        variants["with graph"] = self.families, 0
        variants["the defaults"] = [n for n in self.store(None).families if n in self.families], 0
        reference = np.mean([self.scores(every, seed) for seed in range(3)], axis=0)
        cells = {REFERENCE: f"{100 * reference[0]:.1f}"}
        for row, variant in variants.items():
            change = self.scores(*variant) - reference
            cells[row] = cell(change[0], change[1:].std())
            print(f"{self.competition.settings.name}, {row}: {cells[row]}", file=sys.stderr)
        return cells

    def store(self, families):
        c = self.competition
        settings = c.settings.model_copy(update={"features": FeatureSettings(families=families)})
        return FeatureStore(settings, c.task, c.train, threads=self.threads)

    def scores(self, families, seed):
        """On all rows, and then on each resample."""
        c = self.competition
        artifact = c.work.artifact(
            "ablations",
            "scores",
            version=Boosting.version,
            depends=[
                [SMALL, seed, RESAMPLES, c.metric.name, c.metric.source],
                [c.train_labels, c.weights, c.folds.fold, len(self.folds)],
            ],
            parents=self.store(families).artifacts(c.train),
        )
        if not artifact.exists():
            output = self.output(self.predict(families, seed))
            scores = [float(c.metric.compute(truth, output[at])) for at, truth in self.resamples]
            with artifact.writing() as folder:
                write_json(folder / "scores.json", scores)
        return np.array(read_json(artifact.path / "scores.json"))

    def predict(self, families, seed):
        c, names, values, parts = self.competition, self.table.names, self.table.values, []
        columns = [at for at, name in enumerate(names) if name.split(".")[0] in families]
        examples = examples_of(c, FeatureTable([names[at] for at in columns], values[:, columns]))
        context = Context(seed=seed, threads=self.threads)
        for fold in self.folds:
            member = Boosting(SMALL, c.task)
            member.fit(examples.take(c.folds.training(fold)), context)
            parts.append(member.predict(examples.inputs.take(c.folds.held_out(fold)), context))
        return np.concatenate(parts)[self.scored]

    def output(self, predictions):
        """What the metric takes. The likeliest class, since a fitted threshold would add noise."""
        task, metric = self.competition.task, self.competition.metric
        if not metric.wants_labels:
            return predictions
        if task.has_classes:
            return task.probabilities(predictions).argmax(axis=1)
        return fit_decoder(self.labels.truth, predictions, metric).output(task, metric, predictions)

    @cached_property
    def table(self):
        return self.store(self.families).table(self.competition.train)

    @cached_property
    def resamples(self):
        """Rows with their truth. The first is all rows."""
        truth, unit, random = self.labels.truth, self.labels.unit, np.random.default_rng(0)
        resamples = [(np.arange(len(truth)), truth)]
        order = np.argsort(unit, kind="stable")
        units = np.split(order, np.flatnonzero(np.diff(unit[order])) + 1)
        for _ in range(RESAMPLES):
            drawn = [units[at] for at in random.integers(len(units), size=len(units))]
            rows = np.concatenate(drawn)
            sample = truth.take(rows)
            if truth.groups is not None:  # a group that is drawn twice counts as two
                sample = replace(sample, groups=np.repeat(range(len(drawn)), [*map(len, drawn)]))
            resamples.append((rows, sample))
        return resamples


def cell(change, error):
    points = f"{100 * change:+.1f}"
    text = f"{points if float(points) else '0.0'} ± {100 * error:.1f}"
    return f"**{text}**" if abs(change) > 2 * error else text


def markdown(columns):
    """`columns` holds each title's cells by row. A row that no data set has is left out."""
    lines = [["families", *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(cells.get(row, "") for cells in columns.values())] for row in ROWS]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines if any(line[1:]))


def competitions(arguments):
    """Each column's title, competition and folds. One at a time, for the memory's sake."""
    work = arguments.work
    if arguments.competition or arguments.train:
        home = arguments.data[0] if arguments.data else None
        own = open_competition(arguments.competition, home, work, arguments.train, arguments.metric)
        yield f"{own.settings.name} {own.metric.name}", own, 5
        return
    for name in arguments.only:
        home, one = holder_of(name, arguments.data), SETS[name]
        source = (None, None) if one.train else (name, home)
        train = one.train and home / name / one.train
        yield one.title, open_competition(*source, work, train, one.metric), one.folds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("competition", nargs="?", help="a recipe or a TOML file, instead of SETS")
    parser.add_argument("--train", type=Path, help="a file of labelled rows, instead of SETS")
    parser.add_argument("--metric", help="for your own competition or file")
    parser.add_argument("--data", type=Path, action="append", help="holds the sets' folders")
    parser.add_argument("--only", nargs="+", action="extend", choices=SETS, metavar="SETS")
    parser.add_argument("--folds", type=int, help="how many folds to run: 2 on bq, 5 elsewhere")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=Path("work/ablation"))
    arguments, columns = parser.parse_args(), {}
    if not (arguments.competition or arguments.train):
        arguments.only = arguments.only or list(SETS)
        if absent := [f"{n}/" for n in arguments.only if not holder_of(n, arguments.data)]:
            parser.error(f"no --data folder holds {', '.join(absent)}. Choose sets with --only.")
    with limited_to(arguments.threads):
        for title, competition, folds in competitions(arguments):
            ablation = Ablation(competition, arguments.folds or folds, arguments.threads)
            columns[title] = ablation.column()
    print(markdown(columns))


if __name__ == "__main__":
    main()
