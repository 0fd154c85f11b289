"""The scores of the members and the blend, as `scores.json` holds them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...competition.competition import Competition, Labels
from ...competition.runtime.arrays import Floats
from ...competition.runtime.digest import digest
from ...competition.scoring.decoder import Decoder, fit_decoder
from ...competition.scoring.metrics.catalogue import applying
from ...competition.scoring.metrics.metric import Metric, Skipped, describe_skipped
from ..ensemble.crossfit import CrossFitted, cross_decode, parts_of
from ..ensemble.uncertainty import Estimate, estimate
from .blending import Blend
from .oof import Predictions
from .withholding import reason_for_no_score, without_scores

TITLES = {"cv": "cross-validation", "valid": "validation"}

_VERSION = 2
_OF_SETS, _OF_LISTS = (
    ("f1", "f2", "set-f1", "set-f2"),
    ("ndcg@10", "map", "mrr", "recall@10", "recall"),
)
_MARKS = {
    "tuned": "tuned: its options were chosen on these folds, so its cross-validation is hopeful.",
    "outdated": "outdated: made by an earlier version. `pairstack oof` trains it again.",
    "imported": "imported: made elsewhere, so its cross-validation is only as honest as its maker.",
}


@dataclass(frozen=True)
class ScoredOutput:
    """A member's or the blend's outputs for a split, and which rows they count for."""

    labels: Labels
    outputs: CrossFitted

    def estimate(self, metric: Metric) -> Estimate:
        rows = np.flatnonzero(self.labels.scored)
        return estimate(self.labels.take(rows), metric, self.outputs.output(metric)[rows])

    def score(self, metric: Metric, among: "ScoredOutput | None" = None) -> float:
        rows = np.flatnonzero((among or self).labels.scored)
        return metric(self.labels.truth.take(rows), self.outputs.output(metric)[rows])

    def by_target(self, metric: Metric) -> list[float | None]:
        assert metric.per_target is not None
        rows = np.flatnonzero(self.labels.scored)
        values = metric.per_target(self.labels.truth.take(rows), self.outputs.predictions[rows])
        return [*map(_number, values.tolist())]

    def skipped(self, metrics: Sequence[Metric]) -> dict[str, Skipped]:
        rows = np.flatnonzero(self.labels.scored)
        truth, predictions = self.labels.truth.take(rows), self.outputs.predictions[rows]
        return {m.name: found for m in metrics if (found := m.skipped(truth, predictions))}

    def lead_over(self, rival: "ScoredOutput", metric: Metric) -> Estimate:
        rows = np.flatnonzero(rival.labels.scored)
        ours, theirs = (one.outputs.output(metric)[rows] for one in (self, rival))
        return estimate(self.labels.take(rows), metric, ours, theirs)


def scoreboard(
    competition: Competition,
    members: Sequence[Predictions],
    blend: Blend | None = None,
    blended_valid: Floats | None = None,
) -> dict[str, Any]:
    """Every score with its interval. The best member is the best by cross-validation."""
    metric = competition.metric
    scored = {member.name: member_outputs(competition, member) for member in members}
    board: dict[str, Any] = {
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        "folds": {"scheme": competition.folds.scheme, "count": competition.folds.count},
        "members": {
            member.name: _line(competition, scored[member.name])
            | {"folds": member.folds, "marks": member.marks, "seconds": round(member.seconds, 1)}
            for member in members
        },
    }
    if blend is None:
        board["skipped_groups"] = _skipped_groups(competition, scored)
        return _where_it_holds(board, competition, [one["cv"] for one in scored.values()])
    ours = blend_outputs(competition, blend, blended_valid)
    # The blend is calibrated for such a metric, and one member alone would be as well.
    calibrated = metric.wants_probabilities
    alone = scored
    if calibrated:
        alone = {one.name: member_outputs(competition, one, calibrate=True) for one in members}

    def lead(name: str) -> float:
        rival = alone[name]["cv"]
        return metric.sign * (ours["cv"].score(metric, among=rival) - rival.score(metric))

    best = min(scored, key=lead)
    gains = {
        split: ours[split].lead_over(rival, metric)
        for split, rival in alone[best].items()
        if split in ours
    }
    board["blend"] = _line(competition, ours) | {
        "method": blend.ensemble.method,
        "weights": blend.ensemble.weights,
        "marks": sorted({mark for member in members for mark in member.marks}),
        "against_best_member": {"member": best, "calibrated": calibrated, **_figures(gains)},
        "methods": {name: _number(score) for name, score in blend.method_scores.items()},
    }
    if blend.unprocessed:
        before = blend_outputs(competition, replace(blend, cross_fitted=blend.unprocessed), None)
        board["blend"]["postprocess"] = _figures({"cv": ours["cv"].lead_over(before["cv"], metric)})
    if competition.dataset.retrieval:
        board["blend"]["by_queries"] = _by_queries(competition, ours)
    if metric.per_target:
        board["blend"]["by_target"] = {
            split: dict(zip(competition.task.titles, one.by_target(metric), strict=True))
            for split, one in ours.items()
        }
    if second := blend.ensemble.second_pass:
        uses = {"known_matches": second.plan.known, "collective": second.plan.collective}
        board["blend"]["second_pass"] = uses | {"one_to_one": second.one_to_one}
    board["skipped_groups"] = _skipped_groups(competition, scored | {"blend": ours})
    board["fingerprint"] = fingerprint(competition, members, blend, blended_valid)
    return _where_it_holds(board, competition, [ours["cv"]])


def _where_it_holds(
    board: dict[str, Any], competition: Competition, outputs: Sequence[ScoredOutput]
) -> dict[str, Any]:
    """The board, or the same without any score if the best of `outputs` has none that holds."""
    if not competition.dataset.no_score and "unjudged" not in competition.train.rows:
        return board
    metric = competition.metric
    best = max(outputs, key=lambda one: metric.sign * one.score(metric))
    reason = reason_for_no_score(competition, best.outputs, best.labels.scored)
    return board if reason is None else without_scores(board, reason)


def caveats(scores: Mapping[str, Any]) -> list[str]:
    """What a reader of these members' scores must know."""
    members, notes = scores["members"].values(), []
    if any(line["folds"] < scores["folds"]["count"] for line in members):
        notes.append("A member on fewer folds is cross-validated on those folds' rows only.")
    return notes + [
        note for mark, note in _MARKS.items() if any(mark in m["marks"] for m in members)
    ]


def skipped_notes(scores: Mapping[str, Any], metrics: Collection[str]) -> list[str]:
    """How many groups these metrics skip, for the blend or else for the best member."""
    members, sign = scores["members"], 1 if scores["higher_is_better"] else -1
    merits = {name: sign * line["cv"] for name, line in members.items() if line["cv"] is not None}
    name = "blend" if "blend" in scores else max(merits, key=merits.__getitem__, default="")
    return [
        f"{TITLES[split].capitalize()}: {note[0].lower()}{note[1:]}"
        for split, found in scores.get("skipped_groups", {}).get(name, {}).items()
        for note in describe_skipped({m: found[m] for m in found if m in metrics}, f" for {name}")
    ]


def fingerprint(
    competition: Competition,
    members: Sequence[Predictions],
    blend: Blend,
    blended_valid: Floats | None,
) -> str:
    """A hash of all that the scores depend on, which tells whether stored ones still hold."""
    metric, ensemble = competition.metric, blend.ensemble
    return digest(
        [_VERSION, metric.name, metric.source, competition.folds.scheme, competition.folds.fold],
        [competition.train_labels, competition.valid_labels, members],
        [ensemble.method, ensemble.weights, ensemble.decoder, blend.cross_fitted, blended_valid],
    )


def blend_outputs(
    competition: Competition, blend: Blend, blended_valid: Floats | None
) -> dict[str, ScoredOutput]:
    """Under "cv" and, where there is a validation score, "valid"."""
    size = len(competition.train)
    whole = CrossFitted(np.zeros((size, competition.task.width)), np.zeros(size))
    whole.predictions[blend.rows] = blend.cross_fitted.predictions
    whole.decisions[blend.rows] = blend.cross_fitted.decisions
    covered = np.isin(np.arange(size), blend.rows)
    scored = {"cv": ScoredOutput(_counting(competition.train_labels, covered), whole)}
    if competition.valid_labels is not None and blended_valid is not None:
        scored["valid"] = _decoded(competition.valid_labels, blend.ensemble.decoder, blended_valid)
    return scored


def member_outputs(
    competition: Competition, member: Predictions, *, calibrate: bool = False
) -> dict[str, ScoredOutput]:
    labels, metric, values = competition.train_labels, competition.metric, member.values["train"]
    covered = ~np.isnan(values[:, 0])
    rows, decisions = np.flatnonzero(covered), np.zeros(len(values))
    part = parts_of(competition.folds.fold[rows], labels.unit[rows])
    decoded = cross_decode(labels.take(rows), part, values[rows], metric, calibrate=calibrate)
    predictions = values.astype(decoded.predictions.dtype)
    predictions[rows], decisions[rows] = decoded.predictions, decoded.decisions
    scored = {"cv": ScoredOutput(_counting(labels, covered), CrossFitted(predictions, decisions))}
    if competition.valid_labels is not None and "valid" in member.values:
        rows = np.flatnonzero(covered & labels.scored)
        decoder = fit_decoder(labels.truth.take(rows), values[rows], metric, calibrate=calibrate)
        scored["valid"] = _decoded(competition.valid_labels, decoder, member.values["valid"])
    return scored


def _by_queries(competition: Competition, scored: dict[str, ScoredOutput]) -> dict[str, Any]:
    """By split, apart for the queries with a match that their model had seen, and for the rest."""
    retrieval, folds, found = competition.dataset.retrieval, competition.own_folds, {}
    assert retrieval is not None and folds is not None
    for split, output in scored.items():
        seen = retrieval.have_seen_matches(folds.fold if split == "cv" else None)
        counted = folds.scored if split == "cv" else True
        table = competition.splits[split != "cv"].rows
        rows = seen[np.asarray(table.get("query", output.labels.truth.groups))]
        found[split] = {
            name: {
                "queries": int((queries & counted).sum()),
                "score": _number(
                    ScoredOutput(_counting(output.labels, kept), output.outputs).score(
                        competition.metric
                    )
                ),
            }
            for name, queries, kept in (("seen", seen, rows), ("unseen", ~seen, ~rows))
        }
    return found


def _counting(labels: Labels, covered: Any) -> Labels:
    return Labels(labels.truth, labels.scored & covered, labels.unit)


def _decoded(labels: Labels, decoder: Decoder, predictions: Floats) -> ScoredOutput:
    task = labels.truth.task
    calibrated, decisions = decoder.calibrate(task, predictions), decoder.decide(task, predictions)
    return ScoredOutput(labels, CrossFitted(calibrated, decisions))


def _other_metrics(competition: Competition) -> list[Metric]:
    task, grouped = competition.task, competition.train.schema.grouped
    names = task.reported_metrics
    if competition.dataset.retrieval:
        names = _OF_SETS if competition.metric.wants_labels else _OF_LISTS
    return applying(names, task, grouped=grouped)


def _skipped_groups(
    competition: Competition, scored: dict[str, dict[str, ScoredOutput]]
) -> dict[str, dict[str, dict[str, Skipped]]]:
    """By model, split and metric. Only those that skip a group are listed."""
    metrics = [competition.metric, *_other_metrics(competition)]
    by_model = {
        name: {split: found for split, one in splits.items() if (found := one.skipped(metrics))}
        for name, splits in scored.items()
    }
    return {name: splits for name, splits in by_model.items() if splits}


def _line(competition: Competition, scored: dict[str, ScoredOutput]) -> dict[str, Any]:
    others = _other_metrics(competition)
    line = _figures({split: one.estimate(competition.metric) for split, one in scored.items()})
    line["other_metrics"] = {
        split: {metric.name: _number(one.score(metric)) for metric in others}
        for split, one in scored.items()
    }
    return line


def _figures(estimates: dict[str, Estimate]) -> dict[str, Any]:
    figures: dict[str, Any] = {"cv": None, "valid": None}
    for split, one in estimates.items():
        figures[split] = _number(one.value)
        figures[f"{split}_interval"] = [_number(one.low), _number(one.high)]
    return figures


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return value if np.isfinite(value) else None
