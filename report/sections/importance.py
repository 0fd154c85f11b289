"""Which feature families and columns the members lean on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...competition.member import Context, FeatureTable, Inputs, Member
from ...competition.runtime.arrays import Floats
from ...competition.scoring.metrics.catalogue import METRICS
from ...competition.scoring.metrics.metric import Metric, Truth
from ...features.families.fields import field_of
from ..blocks import Block, Chart, Figure, Remark
from ..plots import axis, bars, list_plot
from ..report_data import ReportData, sample

TOKENS = "(the tokens themselves)"
_ROWS, _COLUMNS_SHOWN, _MOST_MEMBERS = 1500, 15, 4


def importance(data: ReportData) -> Iterator[Block]:
    members = data.first_fold_models(lambda traits: traits.fast_predict, _MOST_MEMBERS)
    if not members:
        yield Remark("This needs the member linear, lightgbm or forest, trained by this version.")
        return
    competition, rows = data.competition, data.splits[0].rows
    rows = rows[competition.folds.fold[rows] == 0]
    if not len(rows):
        yield Remark("The first fold has no scored row to measure this on.")
        return
    rows = rows[sample(len(rows), _ROWS)]
    inputs = data.features.inputs(competition.train, features=True).take(rows)
    truth = competition.train_labels.truth.take(rows)
    loss = METRICS[data.task.loss_metric]
    specs = {spec for member in members.values() for spec in member.needs().vectors}
    context = Context(threads=data.threads, vectors={s: data.features.vectors(s) for s in specs})
    owners = [name for name, family in data.features.families.items() if family.has_states]
    rises = {
        name: shuffled_losses(member, inputs, truth, loss, context, owners)
        for name, member in members.items()
    }
    yield Chart(
        "By family",
        f"How much {loss.name} rises when a family's columns are shuffled among {len(rows):,} "
        "held-out rows of the first fold. Families that tell the same thing cover for each other.",
        [("", _families(data, rises, loss.name))],
    )
    if data.features.layout.records and "fields" in data.features.families:
        by_field = {
            name: shuffled_losses(member, inputs, truth, loss, context, owner_of=field_of)
            for name, member in members.items()
        }
        for rise in by_field.values():
            del rise[TOKENS]
        yield Chart(
            "By field",
            "The same for each field's own measures. The other families read the whole record, "
            "so this is what comparing the field by itself adds to them.",
            [("", _families(data, by_field, loss.name))],
        )
    assert inputs.features is not None
    views = [
        (name, _columns(gains, inputs.features.names, data.colours[name]))
        for name, member in members.items()
        if (gains := member.gains()) is not None
    ]
    if views:
        yield Chart(
            "The strongest columns",
            "Each one's share of the gain of all splits, in the model of the first fold. "
            "Gain is measured on training rows, and flatters columns with many values.",
            views,
        )


def shuffled_losses(
    member: Member[Any],
    inputs: Inputs,
    truth: Truth,
    loss: Metric,
    context: Context,
    with_states: Sequence[str] = (),
    owner_of: Callable[[str], str] = lambda column: column.partition(".")[0],
) -> dict[str, float]:
    """By family, the rise in `loss`. All shuffles are predicted at once, to share their texts."""
    assert inputs.features is not None
    size, table = len(inputs), inputs.features
    owners = np.array([*map(owner_of, table.names)])
    families = list(filter(None, dict.fromkeys(owners.tolist())))
    shuffle = np.random.default_rng(0).permutation(size)
    tables = [
        np.where(owners == family, table.values[shuffle], table.values) for family in families
    ]
    rows = np.concatenate([np.tile(np.arange(size), len(families) + 1), shuffle])
    values = np.concatenate([table.values, *tables, table.values])
    stacked = replace(inputs.take(rows), features=FeatureTable(table.names, values))
    if (states := inputs.states) is not None:
        blocks = [states[shuffle] if name in with_states else states for name in families]
        stacked = replace(stacked, states=np.concatenate([states, *blocks, states]))
    parts = np.split(member.predict(stacked, context), len(families) + 2)
    base, *losses = (loss(truth, part) for part in parts)
    return {name: one - base for name, one in zip([*families, TOKENS], losses, strict=True)}


def _families(data: ReportData, rises: dict[str, dict[str, float]], loss: str) -> Figure:
    families = list(next(iter(rises.values())))
    families.sort(key=lambda family: -sum(rise[family] for rise in rises.values()))
    traces = [
        bars(
            name,
            [rise[family] for family in families],
            np.arange(len(families)),
            data.colours[name],
            [f"{name} without {family}: {rise[family]:+.4f}" for family in families],
            orientation="h",
        )
        for name, rise in rises.items()
    ]
    return list_plot(traces, families, axis(f"rise in {loss}"), rows_apart=max(32, 12 * len(rises)))


def _columns(gains: Floats, names: list[str], tint: str) -> Figure:
    """Any gains past the named columns are those of tokens."""
    shares = np.append(gains[: len(names)], gains[len(names) :].sum()) / max(gains.sum(), 1e-12)
    best = np.argsort(-shares, kind="stable")[:_COLUMNS_SHOWN]
    shown = [[*names, TOKENS][column] for column in best]
    hover = [f"{name}: {share:.1%}" for name, share in zip(shown, shares[best], strict=True)]
    trace = bars("", shares[best], np.arange(len(best)), tint, hover, orientation="h")
    return list_plot([trace], shown, axis("share of gain", tickformat=".0%"))
