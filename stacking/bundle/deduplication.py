"""A bundle at work on the duplicates within one corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...competition.dataset.retrieval import Candidates
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log, progress
from ..candidates.calibration import Similarity, Thresholds, calibrate
from ..candidates.duplicates import Pair, find_clusters
from .reranking import PAIRS_AT_ONCE, Reranker

_UNCALIBRATED_SIMILARITY = 0.4


@dataclass(frozen=True)
class Deduplicator:
    reranker: Reranker
    positive: int | None
    """The class that means a match."""
    match_scores: Callable[[Floats], Floats]

    def clusters(self, count: int, threshold: float | None) -> dict[int, dict[int, float]]:
        """For each centre, its other texts with their scores. Each text has `count` candidates."""
        lowest = self.lowest_threshold() if threshold is None else threshold
        if not (known := self._scored_candidates(count)):
            return {}
        similarity = Similarity(self.reranker.corpus.texts.tolist())

        def measured(pairs: Sequence[Pair]) -> tuple[Floats, Floats]:
            known.update(self._scored([pair for pair in pairs if pair not in known]))
            return np.array([known[pair] for pair in pairs]), similarity(*np.array(pairs).T)

        candidates, thresholds = list(known), Thresholds(lowest)
        if threshold is None:
            thresholds = self._calibrated(*measured(candidates), lowest)

        def accepted(pairs: Sequence[Pair]) -> list[float]:
            scores, similarities = measured(pairs)
            return list(np.where(thresholds.passed(scores, similarities), scores, -np.inf))

        return find_clusters(candidates, accepted, thresholds.score)

    def lowest_threshold(self) -> float:
        """The run's. A model of given pairs must also find a match more likely than not."""
        scorer = self.reranker.scorer
        if not scorer.about.task.has_classes:
            raise UserError("Above which score are two texts duplicates? Say it with --threshold.")
        if not scorer.about.task.has_threshold:
            return 0.5
        cut = scorer.ensemble.test_decoder.cuts[0]
        cut = cut if self.positive == 1 else 1 - cut
        return cut if scorer.finder else max(cut, 0.5)

    def _calibrated(self, scores: Floats, similarities: Floats, lowest: float) -> Thresholds:
        assert self.positive is not None
        scorer = self.reranker.scorer
        if known := scorer.known_pairs.get(scorer.about.task.classes[self.positive]):
            found = calibrate(known, scores, similarities, lowest)
        else:
            found = Thresholds(lowest, _UNCALIBRATED_SIMILARITY)
            log.warning(
                "This bundle cannot fit its thresholds to a corpus, so it may join too much. "
                "Export it again from a run with 20 matches or more, or give --threshold."
            )
        message = "Duplicates score above %.3f, and have a text similarity of at least %.2f."
        log.info(message, found.score, found.similarity)
        return found

    def _scored_candidates(self, count: int) -> dict[Pair, float]:
        """Each pair once, the lower place first."""
        reranker = self.reranker
        everything = np.arange(len(reranker.corpus.ids))
        queries = replace(reranker.as_queries(everything), itself=everything)
        parts = (
            reranker.scored(queries, count, self.match_scores)
            if reranker.scorer.finder
            else (
                reranker.table(rows, found).assign(score=0.0)
                for rows, _, found in reranker.candidates(queries, count)
            )
        )
        known: dict[Pair, float] = {}
        with progress("Finding candidates", len(queries)) as show:
            for part in parts:
                related = part.loc[part["related"], ["query", "document", "score"]]
                for query, document, score in related.itertuples(index=False):
                    pair = min(query, document), max(query, document)
                    known[pair] = max(known.get(pair, score), score)
                show(part["query"].max() + 1 if len(part) else 0)
        return known if reranker.scorer.finder else self._scored(sorted(known))

    def _scored(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        """Unless the task is symmetric, a score is the mean of the pair's two orders."""
        scorer, scores = self.reranker.scorer, list[float]()
        if scorer.finder or not pairs:  # it scores a pair only among its query's candidates
            return dict.fromkeys(pairs, -np.inf)
        with progress(f"Scoring {len(pairs):,} pairs", len(pairs)) as show:
            for start in range(0, len(pairs), PAIRS_AT_ONCE):
                ends = np.array(pairs[start : start + PAIRS_AT_ONCE]).T
                orders = [ends] if scorer.about.task.symmetric else [ends, ends[::-1]]
                scores += np.mean([self._in_order(*order) for order in orders], axis=0).tolist()
                show(len(scores))
        return dict(zip(pairs, scores, strict=True))

    def _in_order(self, left: Ints, right: Ints) -> Floats:
        found = Candidates(np.arange(len(left)), right)
        return self.match_scores(self.reranker.predictions(self.reranker.as_queries(left), found))
