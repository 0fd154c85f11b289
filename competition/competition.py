"""A competition, ready to train on: its splits, task, metric and folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .checks.placeholder import has_placeholder_test
from .dataset.dataset import Dataset
from .dataset.schema import shares_of_rows
from .dataset.splits import Split
from .folds import schemes as folding
from .folds.overlap import TextGraph, key_of_version, repeats_group
from .folds.schemes import Folds, make_folds, units_of
from .outside_rows import describe_outside, with_outside_rows
from .runtime.arrays import Bools, Floats, Ints
from .runtime.digest import digest
from .runtime.errors import UserError
from .runtime.files import read_arrays, read_json, write_arrays, write_json
from .runtime.progress import log
from .scoring.metrics.metric import Judgments, Truth, WeightedJudgments
from .settings.sections import Settings
from .setup import Setup
from .text.tokenizer import VERSION, Tokenizer
from .work.folder import WorkFolder

_MOST_GRADES = 50
_EARLIER_RULES = (
    "Tokens: by the rules that this work folder was made with, which take 100000 for 1000. "
    "A new --work folder gets the corrected ones."
)
_PLACEHOLDER = (
    "The test rows are copies of training rows. The file is taken for a placeholder, and has no "
    "say in the folds."
)
_FOLDED_BY = ("label", "group", "fold", "scored")
"""With the fields, the columns that the fold table depends on."""


@dataclass(frozen=True)
class Labels:
    """The answers to a labelled split."""

    truth: Truth
    scored: Bools
    """The rows that reported scores count."""
    unit: Ints
    """Rows of one unit depend on each other, and are resampled together."""

    def take(self, rows: Ints) -> "Labels":
        return Labels(self.truth.take(rows), self.scored[rows], self.unit[rows])


class Competition(Setup):
    """Making one checks all that can be checked before training, and writes nothing."""

    def __init__(self, settings: Settings, dataset: Dataset, work: WorkFolder) -> None:
        super().__init__(settings, dataset, work)
        self._text_version = settings.tokens_version or VERSION
        self._text_key, schema = key_of_version(self._text_version), self.schema
        rows, valid = dataset.train, dataset.valid
        on_a_scale = self.metric.wants_labels and not self.task.has_classes
        if on_a_scale and (grades := rows["label"].nunique()) > _MOST_GRADES:
            raise UserError(
                f"The metric {self.metric.name} needs a few grades, but the labels take "
                f"{grades:,} values. Round them, or choose a --metric such as pearson."
            )
        rows = rows[~self._to_drop(rows, valid, "valid")].reset_index(drop=True)
        if settings.train_on_valid and self.shape.source is None:
            rows, valid = _joined(rows, valid), None
        self._real_test = None if has_placeholder_test(dataset) else dataset.test
        self.unseen = valid if self._real_test is None else self._real_test
        """The rows that show what new rows are like, if there are any."""
        folded_by = [*(field.column for field in schema.fields), *_FOLDED_BY]
        self._pin = work.artifact(
            "folds",
            "table",
            version=folding.VERSION,
            depends=[
                {name: rows[name].to_numpy() for name in folded_by if name in rows},
                [self.task.kind, self.task.classes, settings.data.drop_repeats],
                [settings.folds.count, settings.folds.scheme, self.fold_seed],
            ],
        )
        self._kept, self._folds_to_pin = self._pinned_folds(rows) or self._new_folds(rows)
        rows = rows[self._kept].reset_index(drop=True)
        rows, self.folds = with_outside_rows(
            rows, self._folds_to_pin, dataset.outside, valid, self._text_key
        )

        text = settings.text
        if dataset.anonymised and text.tokenizer == "auto":
            text = text.model_copy(update={"tokenizer": "whitespace"})
        tokenizer = Tokenizer(text, self._text_version)
        self.train = Split("train", rows, tokenizer, work)
        self.valid, self.test = (
            None if frame is None else Split(name, frame, tokenizer, work, self.train)
            for name, frame in (("valid", valid), ("test", dataset.test))
        )

    @property
    def splits(self) -> list[Split]:
        return [split for split in (self.train, self.valid, self.test) if split is not None]

    @property
    def shown_folds(self) -> Folds:
        return self.own_folds or self.folds

    @cached_property
    def weights(self) -> Floats:
        """The training rows' weights, with mean 1 so that penalties keep their strength."""
        if not self.schema.weighted:
            return np.ones(len(self.train))
        weights = self.train.rows["weight"].to_numpy(dtype=np.float64)
        return np.asarray(weights / weights.mean())

    @cached_property
    def train_labels(self) -> Labels:
        truth = self._truth(self.train.rows)
        return Labels(truth, _scored(self.train.rows) & self.folds.scored, self.folds.unit)

    @cached_property
    def valid_labels(self) -> Labels | None:
        if self.valid is None:
            return None
        rows = self.valid.rows
        truth = self._truth(rows)
        scheme = "group" if self.schema.grouped else self.folds.scheme
        unit = units_of(scheme, rows, self.task.matches(truth.targets), 0, self._text_key)
        return Labels(truth, _scored(rows), unit)

    def describe(self) -> list[str]:
        return [
            *super().describe(),
            *describe_outside(self.folds),
            *([_PLACEHOLDER] if self._real_test is not self.dataset.test else []),
            *([_EARLIER_RULES] if self._text_version < VERSION else []),
        ]

    def data_hashes(self) -> dict[str, str]:
        """A hash of each split's rows as they were understood."""
        return {
            split.name: digest({str(name): split.rows[name].to_numpy() for name in split.rows})
            for split in self.splits
        }

    def pin_folds(self) -> None:
        """Store the fold table, so that another test file or version never changes it."""
        if not self._pin.exists():
            with self._pin.writing() as folder:
                folds = self._folds_to_pin
                arrays = {"kept": self._kept, "fold": folds.fold, "unit": folds.unit}
                optional = {"pair": folds.pair, "crossing": folds.crossing}
                arrays |= {name: rows for name, rows in optional.items() if rows is not None}
                write_arrays(folder / "folds.safetensors", arrays)
                choice = {"scheme": self.folds.scheme, "reason": self.folds.reason}
                write_json(folder / "choice.json", choice)

    def _pinned_folds(self, rows: pd.DataFrame) -> tuple[Bools, Folds] | None:
        pin = self._pin if self._pin.exists() else self._pin.outdated()
        if pin is None:
            return None
        arrays = read_arrays(pin.path / "folds.safetensors")
        kept, choice = arrays.pop("kept"), read_json(pin.path / "choice.json")
        # A row of a table whose pairs were found may be learnt from and predicted too.
        test = None if self.shape.source and "left" in self.dataset.tables else self._real_test
        repeats = repeats_group(rows, test, self._text_key)
        _report_repeats(rows[~kept], "test", dropped=True)
        fix = "Only a new work folder drops them" if self.settings.data.drop_repeats else None
        _report_repeats(rows[kept & repeats], "test", dropped=False, fix=fix)
        graph = TextGraph.of(rows[kept], self._text_key) if choice["scheme"] == "graph" else None
        return kept, Folds(**(choice | arrays), graph=graph)

    def _new_folds(self, rows: pd.DataFrame) -> tuple[Bools, Folds]:
        if (folds := self.own_folds) is not None:
            query = rows["query"].to_numpy() if "query" in rows else pd.factorize(rows["group"])[0]
            return np.ones(len(rows), bool), replace(
                folds, fold=folds.fold[query], unit=folds.unit[query]
            )
        kept = ~self._to_drop(rows, self._real_test, "test")
        rows = rows[kept].reset_index(drop=True)
        targets = self._truth(rows).targets
        wanted, reason = self.settings.folds, "as asked"
        is_open = wanted.scheme == "auto" and "fold" not in rows and "group" not in rows
        if self.shape.fold_scheme and is_open:
            scheme, reason = self.shape.fold_scheme
            wanted = wanted.model_copy(update={"scheme": scheme})
        return kept, make_folds(
            rows,
            targets,
            self.task,
            wanted,
            seed=self.fold_seed,
            unseen=self.unseen,
            key=self._text_key,
            reason=reason,
        )

    def _to_drop(self, rows: pd.DataFrame, other: pd.DataFrame | None, name: str) -> Bools:
        repeats = repeats_group(rows, other, self._text_key)
        drop = self.settings.data.drop_repeats
        if drop and repeats.all():
            raise UserError(f"Every training group repeats a {name} group. Check the files.")
        fix = "Remove those queries from --train" if self.shape.source else None
        _report_repeats(rows[repeats], name, dropped=drop, fix=fix)
        return repeats & drop

    def _truth(self, rows: pd.DataFrame) -> Truth:
        groups = pd.factorize(rows["group"])[0] if self.schema.grouped else None
        targets = self.task.encode(rows["label"].tolist())
        if "missed" not in rows:
            on_a_scale = self.metric.wants_labels and not self.task.has_classes
            truth = Truth(self.task, targets, groups)
            return truth if on_a_scale else truth.with_shares(shares_of_rows(rows))
        grades, missed = rows["grade"].to_numpy(float), rows["missed"].to_numpy(object)
        judged = Judgments(self.task, targets, groups, grades=grades, missed=missed)
        if "count" not in rows:
            return judged
        return WeightedJudgments(**vars(judged), weights=rows["count"].to_numpy(float))


def _scored(rows: pd.DataFrame) -> Bools:
    return rows["scored"].to_numpy(dtype=bool) if "scored" in rows else np.ones(len(rows), bool)


def _joined(train: pd.DataFrame, valid: pd.DataFrame | None) -> pd.DataFrame:
    if valid is None:
        raise UserError("--train-on-valid needs a validation file. Name one with --valid.")
    valid = valid.copy()
    for name in ("id", "group"):
        if name in valid and valid[name].isin(train[name]).any():
            valid[name] = "valid:" + valid[name]
    if "fold" in train:
        valid["fold"] = "valid"
    if "weight" in train:
        valid["weight"] = train["weight"].mean()
    joined = pd.concat([train, valid], ignore_index=True)
    if "scored" in joined:
        joined["scored"] = np.concatenate([_scored(train), _scored(valid)])
    return joined


def _report_repeats(
    rows: pd.DataFrame, split: str, *, dropped: bool, fix: str | None = None
) -> None:
    if rows.empty:
        return
    groups = rows["group"].nunique()
    found = f"{groups:,} training groups ({len(rows):,} rows) repeat a {split} group"
    if dropped:
        log.info("%s, and are left out.", found)
    else:
        log.warning("%s, which flatters its score. %s.", found, fix or "--drop-repeats drops them")
