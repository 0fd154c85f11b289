"""Which words tell two titles apart. "Upgrade" on one side only does, and "software" does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...competition.dataset.records import Lookup
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Bools, Floats, Ints
from ...features.primitives.counting import Sparse
from ...features.primitives.terms import count_terms, words
from .graph import PairGraph

_WORDS_OF_A_TITLE, _LONGEST_TITLE, _LONGEST_RECORD = 4, 200, 1000
_PRIOR_OF_MATCHES, _PRIOR_OF_OTHERS = 2, 10
"""As so many pairs, in which a word is as often shared as any other."""
_FEWEST_PAIRS = 30
_TRUST = 0.4
"""Words come together, so their evidence does not simply add up."""


@dataclass(frozen=True)
class TellingWords:
    titles: Sparse
    records: Sparse

    @classmethod
    def of(cls, tables: Sequence[Lookup]) -> "TellingWords | None":
        """None where the main field holds names or other short values."""
        titles = np.concatenate([table.main for table in tables])
        sizes = [len(words(title[:_LONGEST_TITLE])) for title in titles[spread(len(titles), 1000)]]
        if np.median(sizes) < _WORDS_OF_A_TITLE:
            return None
        texts = [text[:_LONGEST_RECORD] for table in tables for text in table.texts]
        found = count_terms([title[:_LONGEST_TITLE] for title in titles], words)
        return cls(found, count_terms(texts, words))

    def evidence(self, graph: PairGraph, matches: Bools, others: Bools) -> Floats:
        """What each pair's unshared words add to its margin, beyond those of a usual match.

        A word counts by how much more often the `others` fail to share it than the `matches` do.
        """
        total = np.zeros(len(graph))
        if min(matches.sum(), others.sum()) < _FEWEST_PAIRS:
            return total
        for ours, theirs in ((graph.first, graph.second), (graph.second, graph.first)):
            own = self.titles[ours].tocoo()
            pair, word = own.row, own.col
            lacks = self.records[theirs[pair], word] == 0
            of_matches = _share_lacking(word, lacks, matches[pair], _PRIOR_OF_MATCHES)
            odds = of_matches / _share_lacking(word, lacks, others[pair], _PRIOR_OF_OTHERS)
            total += _TRUST * np.bincount(pair, lacks * np.log(odds), len(graph))
        return total - np.median(total[matches])


def _share_lacking(word: Ints, lacks: Bools, counted: Bools, prior: int) -> Floats:
    """For each word of each pair, among the counted pairs besides that one."""
    missed = counted & lacks
    usual = (missed.sum() + 1) / (counted.sum() + 2)
    times, misses = (np.bincount(word, own)[word] - own for own in (counted, missed))
    return np.asarray((misses + prior * usual) / (times + prior))
