"""What each feature family adds to a small LightGBM, on held-out folds of the training rows.

    python benchmarks/feature_ablation.py bq --data DIR --folds 2
    python benchmarks/feature_ablation.py --train FILE

The reference has every family that the data allows except the pair graph, and is the mean of three
seeds. The standard errors come from a paired bootstrap over the folds' units (threads, communities
of texts or rows). The row with a fourth seed shows what chance in training does. Valid is not used.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairstack.competition.competition import Competition
from pairstack.competition.member import Context, FeatureTable
from pairstack.competition.readers.assemble import read_dataset
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.settings.loading import load_settings
from pairstack.competition.settings.sections import FeatureSettings
from pairstack.competition.work.folder import WorkFolder
from pairstack.features.families.catalogue import FAMILIES
from pairstack.features.family import Layout
from pairstack.features.store import FeatureStore
from pairstack.stacking.models.boosting import Boosting, BoostingOptions

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import examples_of

SMALL = BoostingOptions(trees=120, learning_rate=0.1, leaves=24, column_share=0.25, tokens=0)
"""Without the sparse token columns, so that only the families speak."""
RESAMPLES = 100


class Study:
    def __init__(self, competition: Competition, folds: int, threads: int) -> None:
        self.competition, self.threads = competition, threads
        self.folds = range(min(folds, competition.folds.count))
        layout = Layout.of(competition.train.rows)
        self.families = [
            name
            for name, family in FAMILIES.items()
            if not family.lacks(layout) and (name != "pinyin" or layout.rich_characters)
        ]
        self.table = self.stage(self.families).table(competition.train)
        held_out = np.concatenate([competition.folds.held_out(fold) for fold in self.folds])
        self.scored = competition.train_labels.scored[held_out]
        self.key = competition.train_labels.take(held_out[self.scored])
        loss = "logloss" if competition.task.has_classes else "rmse"
        self.metrics = [competition.metric, get_metric(loss)]

    def stage(self, families: list[str] | None) -> FeatureStore:
        c = self.competition
        settings = c.settings.model_copy(update={"features": FeatureSettings(families=families)})
        return FeatureStore(settings, c.task, c.train, threads=self.threads)

    def columns(self, families: set[str]) -> list[int]:
        return [at for at, name in enumerate(self.table.names) if name.split(".")[0] in families]

    def scores(self, families: set[str], seed: int = 0) -> np.ndarray:
        """A column per metric. The first row is on all rows, the others on fixed resamples."""
        c, columns, parts = self.competition, self.columns(families), []
        table = FeatureTable([self.table.names[i] for i in columns], self.table.values[:, columns])
        examples = examples_of(c, table)
        context = Context(seed=seed, threads=self.threads)
        for fold in self.folds:
            member = Boosting(SMALL, c.task)
            member.fit(examples.take(c.folds.training(fold)), context)
            parts.append(member.predict(examples.inputs.take(c.folds.held_out(fold)), context))
        predictions = np.concatenate(parts)[self.scored]
        decisions = c.task.probabilities(predictions).argmax(axis=1)
        return np.array(
            [
                [
                    m.compute(truth, (decisions if m.wants_labels else predictions)[rows])
                    for m in self.metrics
                ]
                for rows, truth in self.resamples()
            ]
        )

    def resamples(self):
        truth, random = self.key.truth, np.random.default_rng(0)
        yield np.arange(len(truth)), truth
        order = np.argsort(self.key.unit, kind="stable")
        units = np.split(order, np.flatnonzero(np.diff(self.key.unit[order])) + 1)
        for _ in range(RESAMPLES):
            drawn = [units[unit] for unit in random.integers(len(units), size=len(units))]
            rows = np.concatenate(drawn)
            sample = truth.take(rows)
            if truth.groups is not None:  # a thread that is drawn twice counts as two
                sample = replace(sample, groups=np.repeat(range(len(drawn)), [*map(len, drawn)]))
            yield rows, sample


def report(study: Study, only: list[str] | None) -> None:
    everything = set(study.families) - {"graph"}
    variants = {"another seed": (everything, 3)}
    variants |= {f"without {f}": (everything - {f}, 0) for f in study.families if f in everything}
    variants["with graph"] = everything | {"graph"}, 0
    variants["the defaults"] = set(study.stage(None).families), 0
    reference = np.mean([study.scores(everything, seed) for seed in range(3)], axis=0)
    print("| families | columns |", " | ".join(metric.name for metric in study.metrics), "|")
    print("| --- | --- | --- | --- |")
    cells = " | ".join(f"{value:.4f}" for value in reference[0])
    print(f"| all but graph | {len(study.columns(everything))} | {cells} |", flush=True)
    for name, (families, seed) in variants.items():
        if only is None or name.split()[-1] in only:
            change = study.scores(families, seed) - reference
            cells = " | ".join(f"{column[0]:+.4f} ± {column[1:].std():.4f}" for column in change.T)
            print(f"| {name} | {len(study.columns(families))} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("competition", nargs="?", help="a recipe or a TOML file")
    parser.add_argument("--train", type=Path, help="a file of labelled rows, instead")
    parser.add_argument("--data", type=Path, help="where the recipe's files are")
    parser.add_argument("--folds", type=int, default=5, help="how many of the folds to run")
    parser.add_argument("--only", nargs="+", help="only the rows whose name ends in these words")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, help="a work folder in which to keep the features")
    arguments = parser.parse_args()
    changes = {"data": {"train": [arguments.train]}} if arguments.train else {}
    settings = load_settings(arguments.competition, arguments.data, changes)
    with tempfile.TemporaryDirectory() as folder:
        work = WorkFolder(arguments.work or Path(folder))
        competition = Competition(settings, read_dataset(settings.data), work)
        report(Study(competition, arguments.folds, arguments.threads), arguments.only)


if __name__ == "__main__":
    main()
