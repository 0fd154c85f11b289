"""Single fits of a net outside a run, which go on after an interruption and are kept."""

import json
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchmarks.fits import examples_of, stored
from pairstack.competition.competition import Competition
from pairstack.competition.member import Context, Inputs
from pairstack.competition.runtime.digest import digest
from pairstack.competition.runtime.overrides import override
from pairstack.competition.runtime.progress import progress
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.features.store import FeatureStore
from pairstack.nets.catalogue import NETS


@dataclass
class NetFits:
    competition: Competition
    fold: int | None = None
    """The fold to hold out and score. Without one, all rows train and validation is scored."""
    threads: int = 1
    device: str = "auto"
    random_holdout: bool = False
    each_epoch: bool = False

    def fit(self, net, changes, seed, rows=None):
        """The predictions, the holdout's loss by epoch, and the seconds since the last start.

        `rows` are those to learn from, if not all that may be.
        """
        entry = NETS[net]
        member = entry.member(override(entry.options, changes, net), self.competition.task)
        data = [split.tokens.key for split in self.competition.splits]
        data += [self.competition.train_labels.truth.targets, self.competition.folds.fold]
        data += [] if rows is None else [rows]
        key = digest(member.version, member.options, seed, self.fold, self.random_holdout, data)
        path = self.competition.work.root / "single-nets" / f"{net}-{key}.npz"
        fit = stored(path, lambda: self._train(net, member, seed, rows, path.with_suffix("")))
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
        return fit

    def scores(self, predictions):
        task = self.competition.task
        names = ["accuracy", "logloss"] * task.has_classes + ["f1"] * (len(task.classes) == 2)
        return {
            metric.name: round(metric(self.truth, self.output(predictions, metric)), 4)
            for metric in (self.competition.metric, *map(get_metric, names))
        }

    def output(self, predictions, metric):
        """What `metric` is computed on. The likeliest class is decided for."""
        task = self.competition.task
        if not metric.wants_labels:
            return predictions
        return task.probabilities(predictions).argmax(1) if task.has_classes else predictions[:, 0]

    @cached_property
    def training(self):
        if self.fold is None:
            return np.arange(len(self.competition.train))
        return self.competition.folds.training(self.fold)

    @cached_property
    def labels(self):
        if self.fold is None:
            return self.competition.valid_labels
        return self.competition.train_labels.take(self._held_out)

    @property
    def truth(self):
        return self.labels.truth

    @cached_property
    def _held_out(self):
        rows = self.competition.folds.held_out(self.fold)
        return rows[self.competition.train_labels.scored[rows]]

    def _train(self, net, member, seed, rows, checkpoints):
        competition, needs = self.competition, member.needs()
        store = FeatureStore(
            competition.settings, competition.task, competition.train, threads=self.threads
        )
        table = store.table if needs.features else lambda split: None
        examples = examples_of(competition, table(competition.train))
        rows = self.training if rows is None else rows
        if self.fold is None:
            judged = Inputs(competition.valid.pairs, table(competition.valid))
        else:
            judged = examples.inputs.take(self._held_out)
        vectors = {spec: store.vectors(spec) for spec in needs.vectors}
        holdout = self._holdout(rows, seed) if member.options.patience else None
        context, epoch = Context(seed, self.threads, self.device, vectors, holdout), None

        def report(done):
            nonlocal epoch  # None at first, since a resumed fit starts within an epoch
            show(done)
            before, epoch = epoch, int(done * member.options.epochs)
            if self.each_epoch and done < 1 and before not in (None, epoch):
                scores = self.scores(member.predict(judged, context))
                print(json.dumps({"net": net, "epoch": epoch, **scores}), flush=True)

        checkpoints.mkdir(parents=True, exist_ok=True)
        with progress(f"Training {net}", 1) as show:
            start = time.process_time()
            member.fit(
                examples.take(rows), replace(context, checkpoints=checkpoints, report=report)
            )
            seconds = time.process_time() - start
        stop = np.array([loss for _, loss in member.curve.stop])
        return {"predictions": member.predict(judged, context), "stop": stop, "seconds": seconds}

    def _holdout(self, rows, seed):
        if not self.random_holdout:
            return self.competition.folds.holdout(rows, seed)
        stop, learn = np.split(
            np.random.default_rng(seed).permutation(len(rows)), [len(rows) // 10]
        )
        return np.sort(learn), np.sort(stop)
