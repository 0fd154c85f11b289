"""Why the blend scored its very worst errors as it did, within a small budget of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..competition.runtime.arrays import Ints
from ..stacking.bundle.reasons.explainer import OTHER_PAIRS, POSTPROCESS, Explainer, all_of
from ..stacking.bundle.unsaved import fold_scorer
from .report_data import ReportData
from .waterfall import steps

_MOST_ERRORS = 10
_ROWS, _ROWS_IF_PRETRAINED = 1500, 60
"""That are scored from their texts, in all."""
_ROWS_PER_FIELD = 24
_MOST_RECORDS = 20_000
"""In the tables, which would be indexed again."""


def error_reasons(
    data: ReportData, rows: Ints, scores: Sequence[float], classes: Ints | None
) -> dict[int, Any]:
    """For the first few of these training rows, by their places among them, a waterfall's steps.

    Their fold's models explain them, and then the final blend. `scores` are the cross-fitted ones.
    With several `classes`, it holds the one to explain for each row.
    """
    competition, ensemble, trained = data.competition, data.blend.ensemble.pruned(), data.trained
    names = [one.name for one in trained.predictions if one.name in ensemble.candidates]
    if not _can_explain(data, names):
        return {}
    train, folds, found = competition.train, competition.folds.fold[rows], {}
    chosen, groups = _within_budget(data, rows, names), train.pairs.group
    states = {name: data.features.state(name) for name in _families(data, names) if len(chosen)}
    for fold in np.unique(folds[chosen]).tolist():
        places = chosen[folds[chosen] == fold]
        own, columns = rows[places], None if classes is None else classes[places]
        among = np.sort(own) if groups is None else np.flatnonzero(np.isin(groups, groups[own]))
        scorer = fold_scorer(
            competition, data.features, states, trained, ensemble, fold, data.threads
        )
        placed = all_of(train.rows.iloc[among], np.searchsorted(among, own))
        for place, reason in zip(
            places.tolist(), Explainer(scorer, placed, columns).parts(), strict=True
        ):
            parts = dict(reason.parts)
            last = next((n for n in (OTHER_PAIRS, POSTPROCESS) if n in parts), "(cross-fitting)")
            parts[last] = parts.get(last, 0) + scores[place] - reason.score
            found[place] = steps(reason.base, parts)
    data.features.release()
    return found


def _can_explain(data: ReportData, names: Sequence[str]) -> bool:
    members, families = data.trained.members, data.features.families.values()
    return (
        not (data.task.has_targets or data.task.picks_one)
        and not (data.task.column_per_class and data.ranks)
        and all(n in members and all(j.model.exists() for j in members[n].jobs) for n in names)
        and not any("outdated" in one.marks for one in data.trained.predictions)
        and not any(family.across_rows and not family.within_groups for family in families)
        and sum(len(one.ids) for one in data.competition.dataset.tables.values()) <= _MOST_RECORDS
    )


def _families(data: ReportData, names: Sequence[str]) -> list[str]:
    needed = any(data.trained.members[name].spec.make().needs().features for name in names)
    return list(data.features.families) if needed or data.blend.ensemble.stackers else []


def _within_budget(data: ReportData, rows: Ints, names: Sequence[str]) -> Ints:
    """Places among the rows. A fine-tuned member is loaded for one fold only."""
    members, competition = [data.trained.members[name] for name in names], data.competition
    is_tuned = any(one.spec.traits.downloads for one in members)
    is_frozen = any(data.features.families[name].downloads() for name in _families(data, names))
    folds = 1 if is_tuned else min(len(one.jobs) for one in members)
    places = np.flatnonzero(competition.folds.fold[rows] < folds)[:_MOST_ERRORS]
    groups, fields = competition.train.pairs.group, len(competition.schema.record) // 2
    costs = np.ones(len(places)) if groups is None else np.bincount(groups)[groups[rows[places]]]
    by_field = fields > 1 and competition.dataset.reading.queries is None
    costs = costs + (_ROWS_PER_FIELD * fields if by_field else 3)
    return places[np.cumsum(costs) <= (_ROWS_IF_PRETRAINED if is_tuned or is_frozen else _ROWS)]
