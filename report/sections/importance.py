"""Which feature families and columns the members lean on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...competition.member import Context, FeatureTable, Inputs, Member
from ...competition.runtime.arrays import Floats
from ...competition.scoring.metrics.catalogue import METRICS
from ...competition.scoring.metrics.metric import Metric, Truth
from ...stacking.models.boosting import Boosting
from ...stacking.models.forest import Forest
from ...stacking.models.linear import Linear
from ..blocks import Block, Chart, Figure, Remark
from ..data import ReportData, sample
from ..figures import axis, bars, list_plot

TOKENS = "(the tokens themselves)"
_ROWS, _COLUMNS_SHOWN, _MOST_MEMBERS = 1500, 15, 4


def importance(evidence: ReportData) -> Iterator[Block]:
    members = _first_fold_models(evidence)
    if not members:
        yield Remark("This needs the member linear, lightgbm or forest, trained by this version.")
        return
    competition, rows = evidence.competition, evidence.sheets[0].rows
    rows = rows[competition.folds.fold[rows] == 0]
    if not len(rows):
        yield Remark("The first fold has no scored row to measure this on.")
        return
    rows = rows[sample(len(rows), _ROWS)]
    inputs = evidence.features.inputs(competition.train, features=True).take(rows)
    truth = competition.train_labels.truth.take(rows)
    loss = METRICS["logloss" if evidence.task.has_classes else "rmse"]
    context = Context(threads=evidence.threads)
    rises = {n: shuffled_losses(one, inputs, truth, loss, context) for n, one in members.items()}
    yield Chart(
        "By family",
        f"How much {loss.name} rises when a family's columns are shuffled among {len(rows):,} "
        "held-out rows of the first fold. Families that tell the same thing cover for each other.",
        [("", _families(evidence, rises, loss.name))],
    )
    assert inputs.features is not None
    views = [
        (name, _columns(member, inputs.features.names, evidence.colours[name]))
        for name, member in members.items()
        if isinstance(member, Boosting)
    ]
    if views:
        yield Chart(
            "The strongest columns",
            "Each one's share of the gain of all splits, in LightGBM's model of the first fold. "
            "Gain is measured on training rows, and flatters columns with many values.",
            views,
        )


def shuffled_losses(
    member: Member[Any], inputs: Inputs, truth: Truth, loss: Metric, context: Context
) -> dict[str, float]:
    """By family, the rise in `loss`. All shuffles are predicted at once, to share their texts."""
    assert inputs.features is not None
    size, table = len(inputs), inputs.features
    owners = np.array([name.partition(".")[0] for name in table.names])
    families, shuffle = (
        list(dict.fromkeys(owners.tolist())),
        np.random.default_rng(0).permutation(size),
    )
    tables = [
        np.where(owners == family, table.values[shuffle], table.values) for family in families
    ]
    rows = np.concatenate([np.tile(np.arange(size), len(families) + 1), shuffle])
    values = np.concatenate([table.values, *tables, table.values])
    stacked = replace(inputs.take(rows), features=FeatureTable(table.names, values))
    parts = np.split(member.predict(stacked, context), len(families) + 2)
    base, *losses = (loss(truth, part) for part in parts)
    return {name: one - base for name, one in zip([*families, TOKENS], losses, strict=True)}


def _first_fold_models(evidence: ReportData) -> dict[str, Member[Any]]:
    """Of the members that read features and predict fast."""
    found: dict[str, Member[Any]] = {}
    for name, recruit in evidence.trained.members.items():
        member = recruit.spec.make()
        if isinstance(member, Linear | Boosting | Forest) and len(found) < _MOST_MEMBERS:
            model = recruit.jobs[0].model
            if model.exists():
                member.load(model.path)
                found[name] = member
    return found


def _families(evidence: ReportData, rises: dict[str, dict[str, float]], loss: str) -> Figure:
    families = list(next(iter(rises.values())))
    families.sort(key=lambda family: -sum(rise[family] for rise in rises.values()))
    traces = [
        bars(
            name,
            [rise[family] for family in families],
            np.arange(len(families)),
            evidence.colours[name],
            [f"{name} without {family}: {rise[family]:+.4f}" for family in families],
            orientation="h",
        )
        for name, rise in rises.items()
    ]
    return list_plot(traces, families, axis(f"rise in {loss}"), rows_apart=max(32, 12 * len(rises)))


def _columns(member: Boosting, names: list[str], tint: str) -> Figure:
    gains: Floats = member.booster.feature_importance("gain")
    shares = np.append(gains[: len(names)], gains[len(names) :].sum()) / max(gains.sum(), 1e-12)
    best = np.argsort(-shares, kind="stable")[:_COLUMNS_SHOWN]
    shown = [[*names, TOKENS][column] for column in best]
    hover = [f"{name}: {share:.1%}" for name, share in zip(shown, shares[best], strict=True)]
    trace = bars("", shares[best], np.arange(len(best)), tint, hover, orientation="h")
    return list_plot([trace], shown, axis("share of gain", tickformat=".0%"))
