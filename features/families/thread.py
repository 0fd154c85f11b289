"""Thread: an answer's place among the other answers to its question."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...competition.runtime.arrays import Floats, Ints, Strings
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State, Training
from ..primitives.counting import Sparse, fit_idf, idf, row_sums, tfidf
from ..primitives.ranks import rank_and_gap
from .surface import text_statistics

MISSING = -1.0

_MEANINGS = {
    "size": "Rows in the thread",
    "position": "The row's real place in the thread. The order of the file is never used",
    "position_share": "The share of the thread's rows that come before it",
    "is_asker": "Whether the asker wrote it",
    "asker_posts": "The asker's rows in the thread",
    "author_posts": "Its author's rows in the thread",
    "author_posts_before": "Its author's earlier rows",
    "asker_posts_before": "The asker's earlier rows",
    "asker_posts_after": "The asker's later rows",
    "until_asker": "How many rows later the asker next writes; 0 if never",
    "previous_is_asker": "Whether the asker wrote the previous row",
    "previous_is_author": "Whether the same author wrote the previous row",
    "next_is_asker": "Whether the asker wrote the next row",
    "next_is_author": "Whether the same author wrote the next row",
    "asker_next_thanks": "Words of thanks in the asker's next row",
    "asker_next_asks": "Question marks in the asker's next row",
    "previous_likeness": "The TF-IDF cosine with the previous row",
    "next_likeness": "The same with the next row",
    "likeness": "The mean TF-IDF cosine with the other rows",
    "likeness_rank": "The share of the other rows with a lower `likeness`; a tie counts half",
    "relevance_rank": "The same for the TF-IDF cosine with the question",
    "length_rank": "The same for the number of words",
    "relevance_excess": "The cosine with the question, minus the thread's mean",
    "others_relevance": "The other rows' mean cosine with the question",
    "others_laughter": "The share of the other rows with laughter or a smiley",
    "others_words": "The other rows' mean number of words",
}


class Thread(Family[NoOptions]):
    """Who speaks when, and how a row compares with the rest of its group.

    A value is -1 where it needs a position, a person or another row that is not there. Leave the
    family out for a score that rests on each pair's text alone.
    """

    reads = ("corpus", "metadata")
    across_rows = within_groups = group_context = True

    @classmethod
    def lacks(cls, layout: Layout) -> str | None:
        return None if layout.groups else "a group column: name one with --group"

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return _MEANINGS

    def fit(self, training: Training) -> State:
        return fit_idf(training.documents("word"), 1, "word")

    def transform(self, batch: Batch, state: State) -> Columns:
        pairs, counts = batch.pairs, batch.counts("word")
        assert pairs.group is not None
        unit, statistics = tfidf(counts, idf(state, "word", counts)), text_statistics(batch)
        # The batch of a symmetric task may have exchanged the two texts, and `pairs` has not.
        asked = batch.whole_left if len(batch.left_fields) > 1 else pairs.left
        answers = unit[pairs.right]
        author, asker = _people(pairs.author, pairs.asker, len(pairs))
        rows = {
            "author": author,
            "is_asker": _same(author, asker),
            "relevance": _cosines(unit[asked], answers),
            **{name: values[pairs.right] for name, values in statistics.items()},
        }
        group = pd.factorize(pairs.group)[0]
        columns = {name: np.full(len(pairs), np.nan) for name in _MEANINGS}
        columns |= _among_others(rows, group, answers)
        if pairs.position is not None:
            order = np.lexsort((pairs.position, group))
            order = order[np.isfinite(pairs.position[order])]
            placed = {name: own[order] for name, own in rows.items()}
            columns["position"][order] = pairs.position[order].clip(-1e30, 1e30)
            for name, values in _in_order(placed, group[order], answers[order]).items():
                columns[name][order] = values
        return {name: np.where(np.isnan(own), MISSING, own) for name, own in columns.items()}


def _among_others(rows: Mapping[str, Floats], group: Ints, answers: Sparse) -> dict[str, Floats]:
    """What needs no order."""
    size, is_asker, relevance = np.bincount(group)[group], rows["is_asker"], rows["relevance"]
    others = np.where(size > 1, size - 1, np.nan)

    def mean_of_others(values: Floats) -> Floats:
        return np.asarray((_totals(values, group) - values) / others)

    def rank(values: Floats) -> Floats:
        return np.where(size > 1, rank_and_gap(values, group)[0], np.nan)

    likeness, speaker = _summed_cosines(answers, group) / others, _speakers(rows["author"], group)
    # Pandas sums without losing digits, so equal values seldom differ from their mean.
    all_relevance = pd.Series(relevance).groupby(group).sum().to_numpy()[group]
    return {
        "size": size,
        "is_asker": is_asker,
        "asker_posts": _totals(is_asker, group),
        "author_posts": np.where(np.isnan(rows["author"]), np.nan, np.bincount(speaker)[speaker]),
        "likeness": likeness,
        "likeness_rank": rank(likeness),
        "relevance_rank": rank(relevance),
        "length_rank": rank(rows["words"]),
        "relevance_excess": relevance - all_relevance / size,
        "others_relevance": (all_relevance - relevance) / others,
        "others_laughter": mean_of_others(np.sign(rows["laughter"])),
        "others_words": mean_of_others(rows["words"]),
    }


def _in_order(rows: Mapping[str, Floats], group: Ints, answers: Sparse) -> dict[str, Floats]:
    """For rows that are sorted by group and position."""
    author, is_asker, at = rows["author"], rows["is_asker"], np.arange(len(group))
    start, end = np.searchsorted(group, group), np.searchsorted(group, group, "right")

    def of(values: Floats, others: Ints) -> Floats:
        """The value of another row for each, if it is of the same group."""
        return np.where(
            (start <= others) & (others < end), values.take(others, mode="clip"), np.nan
        )

    asker_posts, askers = _totals(is_asker, group), np.flatnonzero(is_asker == 1)
    unknown = 0 * asker_posts  # NaN in a thread where nobody is known to be the asker or not
    passed, first = np.searchsorted(askers, at, "right"), np.searchsorted(askers, start)
    reply = np.append(askers, len(group))[passed]
    speaker = _speakers(author, group)
    by_speaker = np.argsort(speaker, kind="stable")
    earlier = np.argsort(by_speaker) - np.searchsorted(speaker[by_speaker], speaker)
    with_previous = _cosines(answers, answers[at - 1])
    return {
        "position_share": (at - start) / (end - start),
        "author_posts_before": np.where(np.isnan(author), np.nan, earlier),
        "asker_posts_before": np.searchsorted(askers, at) - first + unknown,
        "asker_posts_after": asker_posts - (passed - first),
        "until_asker": np.where(reply < end, reply - at, 0) + unknown,
        "previous_is_asker": of(is_asker, at - 1),
        "previous_is_author": _same(author, of(author, at - 1)),
        "next_is_asker": of(is_asker, at + 1),
        "next_is_author": _same(author, of(author, at + 1)),
        "asker_next_thanks": of(rows["thanks"], reply),
        "asker_next_asks": of(rows["question_marks"], reply),
        "previous_likeness": np.where(at > start, with_previous, np.nan),
        "next_likeness": of(with_previous, at + 1),
    }


def _totals(values: Floats, group: Ints) -> Floats:
    """The sum of the known values in each row's group, or NaN if it has none."""
    known = ~np.isnan(values)
    sums = np.bincount(group, np.where(known, values, 0))
    return np.where(np.bincount(group, known) > 0, sums, np.nan)[group]


def _speakers(author: Floats, group: Ints) -> Ints:
    """A number for each author in each group."""
    people = np.nan_to_num(author, nan=-1).astype(np.int64) + 1
    return np.unique(people * (group.max(initial=0) + 1) + group, return_inverse=True)[1]


def _people(authors: Strings | None, askers: Strings | None, rows: int) -> list[Floats]:
    """A number for each person, and NaN for nobody."""
    names = np.concatenate(
        [np.full(rows, "", object) if p is None else p for p in (authors, askers)]
    )
    return np.split(np.where(names == "", np.nan, pd.factorize(names)[0]), 2)


def _same(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first + second), np.nan, first == second)


def _cosines(first: Sparse, second: Sparse) -> Floats:
    """Rounded, so that equal values tie however their terms were ordered."""
    return row_sums(first.multiply(second)).round(9)


def _summed_cosines(answers: Sparse, group: Ints) -> Floats:
    """Each row's dot product with the sum of its group's other rows, in linear time."""
    cells = np.repeat(group, np.diff(answers.indptr)) * answers.shape[1] + answers.indices
    numbers = pd.factorize(cells)[0]
    others = np.bincount(numbers, answers.data)[numbers] - answers.data
    return row_sums(answers, answers.data * others).round(9)
