"""Linking two tables: a record's candidates compete, unless the data shows that they need not."""

import numpy as np

from ...competition.runtime.arrays import Bools, Floats, Ints
from .comparing import COSINE, UNIT
from .distinct import DistinctRecords
from .graph import Known, PairGraph
from .pair_model import PairModel
from .resolver import FEWEST_MATCHES, SURE, Guess, Resolution, Resolver, calibrated_shift

Sole = tuple[bool, bool]

_ROUNDS = 3
_LEAST_LIKENESS = 0.2
_CLEAR_LEAD, _UNCLEAR = 10, 0.4
_OFTEN = 0.25
"""If so many good pairs share a record with a better one, that record may have several."""
_NONE = -99.0


class Links(Resolver):
    neighbours = 5

    def guess(self, graph: PairGraph, first: PairModel, known: Known) -> Guess:
        """The clearer of the mutually best pairs match, and their records' other pairs do not."""
        agreement, judged = graph.agreement, np.flatnonzero(known.judged)
        labelled = agreement, judged, known.labels[judged] == 1
        sole, model = _sole(graph, known), first.adjusted(*labelled)
        margins, guess = model.margins(agreement), Guess(model, judged, labelled[2], sole)
        if any(sole):
            margins = (margins + 20 * agreement.measures[1, :, COSINE] / UNIT) / 2
        for _ in range(_ROUNDS):
            matches, others = _clear(graph, _obeying(margins, known), sole)
            matches = np.where(known.judged, known.labels == 1, matches)
            rows = np.flatnonzero(matches | others | known.judged)
            if min(matches.sum(), len(rows) - matches.sum()) < FEWEST_MATCHES:
                break
            guess = Guess(PairModel.fit(agreement, rows, matches[rows]), rows, matches[rows], sole)
            margins = guess.model.margins(agreement)
        if guess.model is model or not len(judged):
            return guess
        usual = self.threshold(graph, guess, margins, Known.nothing(graph))
        decided = self.resolve(graph, margins, usual, Known.nothing(graph), sole).margins[judged]
        model = guess.model.shifted(-usual).adjusted(*labelled, decided).shifted(usual)
        return Guess(model, guess.rows, guess.matches, sole)

    def margins(
        self, records: DistinctRecords, graph: PairGraph, model: PairModel, known: Known, sole: Sole
    ) -> Floats:
        margins = model.margins(graph.agreement)
        if records.telling_words is None:
            return margins
        matches, others = _clear(graph, _obeying(margins, known), sole)
        matches = np.where(known.judged, known.labels == 1, matches)
        others = (others | known.judged) & ~matches
        return margins + records.telling_words.evidence(graph, matches, others)

    def threshold(self, graph: PairGraph, guess: Guess, margins: Floats, known: Known) -> float:
        won, usual = _winners(graph, margins, guess.sole), 0.0
        if any(guess.sole) and guess.matches.sum() >= FEWEST_MATCHES:
            usual = _against_runners_up(graph, margins, won, guess)
        judged = known.judged & won
        return usual + calibrated_shift(margins[judged] - usual, known.labels[judged] == 1, 1.5)

    def resolve(
        self, graph: PairGraph, margins: Floats, threshold: float, known: Known, sole: Sole
    ) -> Resolution:
        """A pair's margin is at most its lead over the best pair that it competes with."""
        margins = _obeying(margins - threshold, known)
        won = _winners(graph, margins, sole)
        held = np.full(graph.size, _NONE)
        for records in _competing(graph, sole):
            np.maximum.at(held, records[won], margins[won])
        behind = margins - np.maximum(held[graph.first], held[graph.second])
        joint = np.where(won, margins, np.minimum(margins, behind - 0.01))
        ahead = _leads(graph, np.where(won | (joint > -SURE), margins, _NONE), sole)
        joint = np.where(won & (ahead > 0), np.minimum(joint, ahead), joint)
        return Resolution(np.where(known.judged, np.where(known.labels == 1, SURE, -SURE), joint))


def _obeying(margins: Floats, known: Known) -> Floats:
    return np.where(known.judged, np.where(known.labels == 1, -_NONE, _NONE), margins)


def _competing(graph: PairGraph, sole: Sole) -> list[Ints]:
    return [own for own, is_sole in zip((graph.first, graph.second), sole, strict=True) if is_sole]


def _sole(graph: PairGraph, known: Known) -> Sole:
    likeness, sole = graph.agreement.likeness, []
    best = [_lead(own, likeness, graph.size) >= 0 for own in (graph.first, graph.second)]
    mutual = likeness[best[0] & best[1] & (likeness > _LEAST_LIKENESS)]
    good = likeness >= (np.quantile(mutual, 0.25) if len(mutual) >= FEWEST_MATCHES else np.inf)
    for side, records in enumerate((graph.first, graph.second)):
        offered, matched = records[good & best[1 - side]], records[known.labels == 1]
        repeats = [len(own) - len(np.unique(own)) for own in (offered, matched)]
        sole.append(repeats[0] <= _OFTEN * len(offered) and repeats[1] <= max(len(matched) / 20, 2))
    return sole[0], sole[1]


def _lead(records: Ints, margins: Floats, size: int) -> Floats:
    """Of each pair over its record's best other pair."""
    best, next_best = np.full((2, size), _NONE)
    np.maximum.at(best, records, margins)
    is_best = margins >= best[records]
    is_best &= np.bincount(records[is_best], minlength=size)[records] == 1
    np.maximum.at(next_best, records[~is_best], margins[~is_best])
    return np.asarray(margins - np.where(is_best, next_best[records], best[records]))


def _leads(graph: PairGraph, margins: Floats, sole: Sole) -> Floats:
    leads = [_lead(records, margins, graph.size) for records in _competing(graph, sole)]
    return np.asarray(np.min([*leads, np.full(len(margins), -_NONE)], axis=0))


def _clear(graph: PairGraph, margins: Floats, sole: Sole) -> tuple[Bools, Bools]:
    """The pairs that clearly match, and those that clearly do not."""
    if not any(sole):
        return margins > 1, margins < -1
    leads = _leads(graph, margins, sole)
    clarity = leads.clip(max=_CLEAR_LEAD) + margins / 2
    matches = (leads > 0) & (graph.agreement.likeness > _LEAST_LIKENESS)
    matches &= clarity >= np.quantile(clarity[leads > 0], _UNCLEAR) if matches.any() else False
    others = np.any([np.isin(own, own[matches]) for own in _competing(graph, sole)], axis=0)
    return matches, others & ~matches


def _winners(graph: PairGraph, margins: Floats, sole: Sole) -> Bools:
    """Greedily, the best pairs that share no record which has one partner at most."""
    won, open_rows, sides = (
        np.zeros(len(graph), bool),
        np.arange(len(graph)),
        _competing(graph, sole),
    )
    rank = np.argsort(np.argsort(margins, kind="stable"))
    while len(open_rows):
        best, taken = np.full(graph.size, -1), np.zeros(graph.size, bool)
        leading = np.ones(len(open_rows), bool)
        for records in sides:
            np.maximum.at(best, records[open_rows], rank[open_rows])
            leading &= best[records[open_rows]] == rank[open_rows]
        won[open_rows[leading]] = True
        for records in sides:
            taken[records[open_rows[leading]]] = True
        open_rows = open_rows[
            ~(leading | taken[graph.first[open_rows]] | taken[graph.second[open_rows]])
        ]
    return won


def _against_runners_up(graph: PairGraph, margins: Floats, won: Bools, guess: Guess) -> float:
    """The threshold with the best expected F1.

    Without its match, a sure record would take its runner-up. That shows what a record without a
    partner gets, and so how many of those there are.
    """
    left, size = graph.left_size, graph.size
    from_left = guess.sole[0] and (2 * left <= size or not guess.sole[1])
    ours, theirs = (graph.first, graph.second) if from_left else (graph.second, graph.first)
    held, got, next_best = np.full((3, size), _NONE)
    if all(guess.sole):
        held[theirs[won]] = margins[won]
    got[ours[won]], free = margins[won], ~won & (margins > held[theirs])
    np.maximum.at(next_best, ours[free], margins[free])
    got = np.sort(got[:left] if from_left else got[left:])
    alone = np.sort(next_best[ours[guess.rows[guess.matches]]])
    low = np.quantile(alone, 0.6)
    without = len(got) * min(np.mean(got <= low) / np.mean(alone <= low), 1)
    cuts = np.append(got[got > _NONE], -_NONE)
    linked = np.arange(len(cuts))[::-1]
    wrong = without * (len(alone) - np.searchsorted(alone, cuts) + 0.5) / (len(alone) + 1)
    f1 = 2 * (linked - wrong).clip(0) / (linked + len(got) - without + 1e-9)
    return float(cuts[np.argmax(f1)] - 1e-3) if f1.max() > 0 else SURE
