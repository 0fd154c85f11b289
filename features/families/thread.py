"""Thread: an answer's place among the other answers to its question."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...competition.runtime.arrays import Floats, Ints, Strings
from ..batch import Batch, Columns
from ..family import Family, Layout, NoOptions, State, Training
from ..primitives.counting import Sparse, fit_idf, idf, ratio, row_sums, tfidf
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
        rows = pd.DataFrame(
            {
                "group": pd.factorize(pairs.group)[0],
                "position": np.nan if pairs.position is None else pairs.position,
                "relevance": _cosines(unit[asked], answers),
                **{name: values[pairs.right] for name, values in statistics.items()},
            }
        )
        rows["author"], rows["asker"] = _people(pairs.author, pairs.asker, len(pairs))
        rows["is_asker"] = _same(rows["author"], rows["asker"])
        columns = pd.concat([_among_others(rows, answers), _in_order(rows, answers)], axis=1)
        columns = columns.reindex(rows.index).astype(np.float64).fillna(MISSING)
        return {name: columns[name].to_numpy() for name in _MEANINGS}


def _among_others(rows: pd.DataFrame, answers: Sparse) -> pd.DataFrame:
    """What needs no order."""
    group = rows["group"]
    size = group.groupby(group).transform("size")
    others = (size - 1).where(size > 1)

    def mean_of_others(values: "pd.Series[float]") -> "pd.Series[float]":
        return (values.groupby(group).transform("sum") - values) / others

    def rank(values: "pd.Series[float]") -> "pd.Series[float]":
        return (values.groupby(group).rank() - 1) / others

    likeness = _summed_cosines(answers, group.to_numpy()) / others
    relevance = rows["relevance"]
    return pd.DataFrame(
        {
            "size": size,
            "is_asker": rows["is_asker"],
            "asker_posts": rows["is_asker"].groupby(group).transform("sum", min_count=1),
            "author_posts": rows.groupby(["group", "author"])["group"].transform("size"),
            "likeness": likeness,
            "likeness_rank": rank(likeness),
            "relevance_rank": rank(relevance),
            "length_rank": rank(rows["words"]),
            "relevance_excess": relevance - relevance.groupby(group).transform("mean"),
            "others_relevance": mean_of_others(relevance),
            "others_laughter": mean_of_others(np.sign(rows["laughter"])),
            "others_words": mean_of_others(rows["words"]),
        }
    )


def _in_order(rows: pd.DataFrame, answers: Sparse) -> pd.DataFrame:
    """What needs the order, for the rows that have a position."""
    rows = rows[np.isfinite(rows["position"])].sort_values(["group", "position"], kind="stable")
    group, is_asker = rows["group"], rows["is_asker"]
    groups = rows.groupby("group")
    place, asker_known = groups.cumcount(), groups["is_asker"].transform("count") > 0
    so_far = is_asker.fillna(0).groupby(group).cumsum().where(asker_known)
    by_asker = rows[["thanks", "question_marks"]].assign(place=place).where(is_asker == 1)
    reply = by_asker.groupby(group).shift(-1).groupby(group).bfill()
    ordered = answers[rows.index.to_numpy()]
    previous = pd.Series(_cosines(ordered, ordered[np.arange(len(rows)) - 1]), rows.index)
    previous = previous.where(place > 0)
    return pd.DataFrame(
        {
            "position": rows["position"].clip(-1e30, 1e30),
            "position_share": ratio(place, groups["group"].transform("size")),
            "author_posts_before": rows.groupby(["group", "author"]).cumcount(),
            "asker_posts_before": so_far - is_asker.fillna(0),
            "asker_posts_after": groups["is_asker"].transform("sum") - so_far,
            "until_asker": (reply["place"] - place).fillna(0).where(asker_known),
            "previous_is_asker": groups["is_asker"].shift(1),
            "previous_is_author": _same(rows["author"], groups["author"].shift(1)),
            "next_is_asker": groups["is_asker"].shift(-1),
            "next_is_author": _same(rows["author"], groups["author"].shift(-1)),
            "asker_next_thanks": reply["thanks"],
            "asker_next_asks": reply["question_marks"],
            "previous_likeness": previous,
            "next_likeness": previous.groupby(group).shift(-1),
        }
    )


def _people(authors: Strings | None, askers: Strings | None, rows: int) -> list[Floats]:
    """A number for each person, and NaN for nobody."""
    names = np.concatenate(
        [np.full(rows, "", object) if p is None else p for p in (authors, askers)]
    )
    return np.split(np.where(names == "", np.nan, pd.factorize(names)[0]), 2)


def _same(first: "pd.Series[float]", second: "pd.Series[float]") -> "pd.Series[float]":
    return (first == second).astype(np.float64).where(first.notna() & second.notna())


def _cosines(first: Sparse, second: Sparse) -> Floats:
    """Rounded, so that equal values tie however their terms were ordered."""
    return row_sums(first.multiply(second)).round(9)


def _summed_cosines(answers: Sparse, group: Ints) -> Floats:
    """Each row's dot product with the sum of its group's other rows, in linear time."""
    cells = np.repeat(group, np.diff(answers.indptr)) * answers.shape[1] + answers.indices
    numbers = pd.factorize(cells)[0]
    others = np.bincount(numbers, answers.data)[numbers] - answers.data
    return row_sums(answers, answers.data * others).round(9)
