"""What would fail only after the training, tried before it."""

from collections.abc import Sequence

import numpy as np

from ...competition.competition import Competition, Labels
from ...competition.dataset.tokenising import encode_rows
from ...competition.runtime.arrays import Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.plugins import load_plugin, split_reference
from ...competition.scoring.decoder import Decoder
from ..ensemble.crossfit import check_rows_to_stack, parts_of
from ..ensemble.postprocess import Postprocess
from ..ensemble.stackers import STACKERS
from ..models.specs import MemberSpec

_TRIED_ROWS = 100


def check_before_training(
    competition: Competition, specs: Sequence[MemberSpec], imported: int, method: str
) -> None:
    """Each of the `imported` members counts as one that predicts all folds."""
    if competition.settings.refit and competition.settings.limit_in_seconds:
        raise UserError("--refit comes after all folds, so no --time-limit can hold it. Drop one.")
    if len(competition.folds.unlabelled) and competition.settings.limit_in_seconds:
        raise UserError("--pseudo-labels takes two rounds, which no --time-limit holds. Drop one.")
    _check_own_metric(competition)
    _check_postprocess(competition)
    _check_members(competition, specs)
    _check_blend(
        competition, [*(one.folds for one in specs), *[competition.folds.count] * imported], method
    )


def _check_own_metric(competition: Competition) -> None:
    """A user's metric must give a number for made-up predictions that are mostly right."""
    metric = competition.metric
    for labels in (competition.train_labels, competition.valid_labels) if metric.source else ():
        if labels is None or not labels.scored.any():
            continue
        truth, random = labels.truth.take(np.flatnonzero(labels.scored)), np.random.default_rng(0)
        task, output = truth.task, truth.targets.copy()
        output[::5] = random.permutation(output[::5])
        if not metric.wants_labels and task.has_classes:
            margins = random.random((len(output), len(task.classes)))
            margins[np.arange(len(output)), output.astype(np.int64)] += 2
            output = task.from_probabilities(margins / margins.sum(axis=1, keepdims=True))
        elif not metric.wants_labels:
            output = task.ideal(output)
        if np.isnan(metric(truth, output)):
            raise UserError(
                f"The metric {metric.name} gives NaN for trial predictions that are mostly right. "
                "Make it return a number, or choose another --metric."
            )


def _check_postprocess(competition: Competition) -> None:
    """A user's function must give scores for some rows with made-up ones."""
    if (reference := competition.settings.postprocess) is None:
        return
    task, train = competition.task, competition.train
    rows = np.arange(min(len(train), _TRIED_ROWS))
    if train.schema.grouped:
        rows = np.flatnonzero(train.rows["group"].isin(train.rows["group"].iloc[rows]))
    scores = competition.train_labels.truth.take(rows).ideal()
    if task.has_classes:
        scores = task.from_margins(np.random.default_rng(0).normal(scores))
    step = Postprocess(split_reference(reference)[1], load_plugin(reference), Decoder())
    step(task, scores, encode_rows(train.rows.iloc[rows], train.tokenizer))


def _check_members(competition: Competition, specs: Sequence[MemberSpec]) -> None:
    """Each member's options must fit the data, and its folds must hold enough to score it on."""
    labels, folds = competition.train_labels, competition.folds
    for one in specs:
        one.make().check_schema(competition.train.schema)
        if competition.settings.limit_in_seconds and one.make().pretraining():
            raise UserError(
                f"The masked_epochs of {one.name} come before all folds, so no --time-limit can "
                "hold them. Drop one."
            )
        if one.traits.ranks and not can_rank(competition):
            raise UserError(
                f'{one.name} has objective = "ranking", which needs groups and a binary task. '
                "Name the group column with --group, or remove that option."
            )
        rows = folds.first(one.folds)
        if not can_score(labels.take(rows), parts_of(folds.fold[rows], labels.unit[rows])):
            fix = "Add scored rows"
            if one.folds < folds.count:
                fix = f"Give it more folds: --set member.{one.name}.folds={folds.count}"
            raise UserError(
                f"{one.name} runs on {one.folds} of {folds.count} folds, which hold too "
                f"few rows or groups to score it on. {fix}."
            )


def _check_blend(competition: Competition, member_folds: Sequence[int], method: str) -> None:
    """`member_folds` has, for each member, the number of folds that it predicts."""
    fold = competition.folds.fold
    rows = competition.folds.first(max(member_folds))
    labels = competition.train_labels.take(rows)
    if competition.settings.blend.prior is not None and not np.ptp(
        labels.truth.targets[labels.scored]
    ):
        raise UserError(
            "A prior needs both labels among the scored rows that the members predict, and those "
            "have one. Run a member on all folds, or remove the prior."
        )
    if method in (*STACKERS, "greedy-stacked"):
        present = [fold[rows] < count for count in member_folds]
        check_rows_to_stack(method, labels, parts_of(fold[rows], labels.unit, present))


def can_rank(competition: Competition) -> bool:
    return competition.task.has_threshold and competition.train.schema.grouped


def can_score(labels: Labels, part: Ints) -> bool:
    """Each part is scored with what the others chose, so there must be two."""
    return len(np.unique(part[labels.scored])) > 1
