"""Reasons as DataFrames, which a notebook also draws."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..competition.dataset.form import OPTION
from ..competition.runtime.errors import UserError, unknown
from ..report.waterfall import as_html
from ..stacking.bundle.reasons.explainer import Explainer, Reason, all_of
from ..stacking.bundle.reranking import Placed, Reranker
from ..stacking.bundle.scorer import Scorer

_DRAWN = 4
_TOTALS = ("base", "score")


class Reasons(pd.DataFrame):
    """A row for each pair. Its parts and `base` sum to `score`."""

    @property
    def _constructor(self) -> type["Reasons"]:
        return Reasons

    def _repr_html_(self) -> str | None:
        table = pd.DataFrame(self)._repr_html_()  # type: ignore[operator]
        if not set(_TOTALS) <= set(self.columns) or any(kind.kind != "f" for kind in self.dtypes):
            return str(table)
        drawn = []
        for pair, row in self.head(_DRAWN).iterrows():
            parts = {str(name): part for name, part in row.drop(list(_TOTALS)).dropna().items()}
            if np.isclose(row["base"] + sum(parts.values()), row["score"], atol=0.02):
                title = ": ".join(map(str, pair if isinstance(pair, tuple) else [pair]))
                drawn.append(as_html(f"pair {title}", row["base"], parts))
        return f"<div>{''.join(drawn)}</div>{table}"


class Explained(NamedTuple):
    id: Any
    label: str | None
    """Which class, option or target is explained, where there are several."""
    reason: Reason


def explained(
    scorer: Scorer,
    reranker: Reranker | None,
    frames: Iterable[pd.DataFrame],
    label: str | None,
    *,
    words: bool,
) -> Iterator[Explained]:
    """Pairs without an id are numbered from 0."""
    about, task, done = scorer.about, scorer.about.task, 0
    labels = (
        about.shape.classes(about.form, task, about.reading)
        if task.width > 1 or task.picks_one
        else ()
    )
    if label is not None and not labels:
        raise UserError("This bundle gives a pair one score, so there is no label to choose.")
    if label is not None and label not in labels:
        raise unknown("label", label, labels)
    wanted = labels.index(label) if label is not None else 0 if task.has_targets else None
    for rows in frames:
        for given, placed in _placed(scorer, reranker, rows, wanted if task.picks_one else None):
            columns = None if wanted is None or task.picks_one else np.full(len(given), wanted)
            explainer = Explainer(scorer, placed, columns, reranker)
            reasons = explainer.words() if words else explainer.parts()
            for row, reason in zip(given.to_dict("records"), reasons, strict=True):
                name = labels[row[OPTION] if task.picks_one else reason.column] if labels else None
                yield Explained(row.get("group" if task.picks_one else "id", done), name, reason)
                done += 1


def as_frame(found: Sequence[Explained], index: "pd.Index[Any] | None") -> Reasons:
    """`index` is that of the DataFrame that the pairs came from."""
    parts = pd.DataFrame(
        [one.reason.parts for one in found], pd.RangeIndex(len(found)), dtype=float
    )
    parts = parts.rename(columns={name: f"'{name}'" for name in _TOTALS})
    totals = {name: np.array([getattr(one.reason, name) for one in found]) for name in _TOTALS}
    frame = Reasons(parts.assign(**totals))
    if index is not None and len(index) == len(frame):
        frame.index = index
    if found and found[0].label is not None:
        labels = pd.Index([one.label for one in found], name="label")
        frame.index = pd.MultiIndex.from_arrays([frame.index, labels])
    return frame


def _placed(
    scorer: Scorer, reranker: Reranker | None, rows: pd.DataFrame, option: int | None
) -> Iterator[tuple[pd.DataFrame, Placed]]:
    """The rows to explain: all or, of a question's options, the one asked for or the likeliest."""
    if reranker is not None:
        yield from reranker.in_parts(rows)
    elif not scorer.about.task.picks_one:
        yield rows, all_of(rows)
    else:
        groups = pd.factorize(rows["group"])[0]
        shares = scorer.about.task.shares(scorer.scores(rows), groups)
        shares = shares if option is None else shares + (rows[OPTION].to_numpy() == option)
        own = pd.Series(shares).groupby(groups).idxmax().to_numpy()
        yield rows.iloc[own], all_of(rows, own)
