"""Scoring a retrieval run against judgments, which need list only the relevant documents."""

import numpy as np
import pandas as pd

from ..inference.labels import meaning
from ..io import limits, names
from ..io.cells import numbers
from ..io.table import Table, strings
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import built_in_metric, get_metric
from ..scoring.metrics.metric import Judgments, describe_skipped
from ..scoring.tasks.binary import Binary
from ..text.id_lists import listed_ids
from ..text.respelling import IdIndex, unify_ids

_SHOWN = ("ndcg@10", "map", "mrr", "recall@10", "recall", "f1", "f2", "set-f1", "set-f2")
_BEIR = tuple(map(names.key, ("query-id", "corpus-id", "score")))
_RANK = names.Names(r"rank")


def are_judgments(gold: Table, run: Table, metric: str | None) -> bool:
    """Whether the gold file lists matches, and is no label for each row that the run predicts."""
    columns, known = _gold_columns(gold), built_in_metric(metric)
    if gold.convention or columns is None or (known and not known.counts_unlisted):
        return False
    if (listed := _listed(run)) is None:
        return False
    judged = _judged(gold, *columns, listed)
    _spell_alike(judged, listed)
    if not set(judged["query"]) & set(listed["query"]):
        return False
    named, documents = judged[judged["document"] != ""], gold.columns[columns[1]]
    if columns[2] is None:
        is_label = columns[1] in names.OUTCOME and columns[1] not in names.ANY_ID
        if is_label or (documents.is_numeric and not documents.is_whole):
            return False
        are_ids = columns[1] in names.ANY_ID or documents.distinct > max(len(gold) / 2, 20)
        return are_ids or bool(judged["query"].duplicated().any() and documents.is_like_ids)
    if not set(listed["document"]) & set(named["document"]):
        return bool((named["grade"] == 1).all()) and len(run.columns) == 2 and _holds_lists(run)
    ours, theirs = (set(zip(t["query"], t["document"], strict=True)) for t in (named, listed))
    if run.header and list(run.columns) == list(columns[:2]) and theirs - ours:
        return True  # a submission of retrieval, beside a file of matches with some at grade 0
    only_matches = bool((named["grade"] > 0).all())
    if only_matches and named["grade"].nunique() == 1:
        return True
    if _is_trec(gold) or _is_trec(run) or tuple(map(names.key, gold.columns)) == _BEIR:
        # With the same rows and the grades 0 and 1, scoring row by row gives the same and more.
        return ours != theirs or set(named["grade"]) != {0, 1}
    return bool(theirs - ours) and (only_matches or "score" in gold.columns)


def _is_trec(table: Table) -> bool:
    return "iteration_id" in (table.header or ())


def _holds_lists(run: Table) -> bool:
    return any(len(cell.split()) != 1 for cell in list(run.columns.values())[-1].cells)


def score_judgments(gold: Table, run: Table, metric: str | None) -> dict[str, float]:
    """A query that the run lacks scores 0. One that the judgments lack is not scored."""
    columns, listed = _gold_columns(gold), _listed(run)
    assert columns is not None and listed is not None
    judged = _judged(gold, *columns, listed)
    _spell_alike(judged, listed)
    queries = pd.Index(judged["query"].unique())
    if absent := queries.difference(pd.Index(listed["query"])).tolist():
        log.warning(
            "%s lacks %s (the first: %r). Each scores 0.",
            run.name,
            limits.counted(len(absent), "query id"),
            absent[0],
        )
    listed = listed[listed["query"].isin(queries) & (listed["document"] != "")]
    relevant = (
        judged[judged["grade"] > 0].groupby(["query", "document"], as_index=False)[["grade"]].max()
    )
    rows = listed.merge(relevant, how="left")
    rows["grade"] = rows["grade"].fillna(0).where(~rows.duplicated(["query", "document"]), 0)
    found = relevant.merge(listed.drop_duplicates(["query", "document"]), how="left")
    missed = (
        found[found["score"].isna()].groupby("query")["grade"].agg(lambda g: " ".join(map(str, g)))
    )
    # A last row that is never chosen stands for each query, and carries what it missed.
    grades, padding = rows["grade"].to_numpy(float), np.zeros(len(queries))
    truth = Judgments(
        Binary(),
        np.append(grades > 0, padding),
        np.append(queries.get_indexer(pd.Index(rows["query"])), np.arange(len(queries))),
        grades=np.append(grades, padding),
        missed=np.append(
            np.full(len(rows), "", object), missed.astype(object).reindex(queries, fill_value="")
        ),
    )
    scores = np.append(rows["score"], padding + rows["score"].to_numpy().min(initial=0) - 1)[
        :, None
    ]
    decisions, results, skipped = np.append(np.ones(len(rows)), padding), {}, {}
    for name in dict.fromkeys([*filter(None, [metric]), *_SHOWN]):
        if not ((measure := get_metric(name)).counts_unlisted or measure.source):
            raise UserError(
                f"{name} cannot score lists of matches. Name one of {', '.join(_SHOWN)}."
            )
        results[name] = measure(truth, decisions if measure.wants_labels else scores)
        if name == (metric or _SHOWN[0]) and (some := measure.skipped(truth, scores)):
            skipped[name] = some
    for note in describe_skipped(skipped):
        log.warning("%s", note)
    return results


def _spell_alike(judged: pd.DataFrame, listed: pd.DataFrame) -> None:
    """A run has the tables' ids, such as 007, which the judgments may spell as 7 or 7.0."""
    for name in ("query", "document"):
        ours, theirs = unify_ids([one[name].to_numpy(object) for one in (judged, listed)])
        known = pd.unique(ours)
        rows = IdIndex(known).rows(theirs)
        judged[name], listed[name] = ours, np.where(rows >= 0, known[rows], theirs)


def _gold_columns(gold: Table) -> tuple[str, str, str | None] | None:
    """Of the query, the document and any grade."""
    columns = list(gold.columns)
    if len(columns) == 2:
        return columns[0], columns[1], None
    if (
        len(columns) != 3
        or (gold.columns[columns[1]].is_text and columns[1] not in names.ANY_ID)
        or not gold.columns[columns[2]].is_numeric
    ):
        return None
    return columns[0], columns[1], columns[2]


def _judged(
    gold: Table, query: str, document: str, grade: str | None, listed: pd.DataFrame
) -> pd.DataFrame:
    """A query without a match has a row with the grade 0."""
    grades = np.ones(len(gold)) if grade is None else numbers(strings(map(meaning, gold[grade])))
    rows, documents = _with_empty_lists(gold, document, listed["document"].to_numpy(object))
    grades = np.where(documents == "", 0, np.nan_to_num(grades[rows]))
    return pd.DataFrame({"query": gold[query][rows], "document": documents, "grade": grades})


def _listed(run: Table) -> pd.DataFrame | None:
    """From a list in each row, or from a row for each document with its score or rank."""
    query, *rest = run.columns
    score = next((n for n in rest if n in names.OUTCOME and run.columns[n].is_numeric), None)
    rank = next((name for name in rest if name in _RANK), None)
    if len(rest) == 1:
        document, score, rank = rest[0], None, None
    elif (named := [name for name in rest if name not in (score, rank)]) and (score or rank):
        document = named[0]
    else:
        return None
    rows, documents = _with_empty_lists(run, document, run[document] if score or rank else None)
    scores = (
        numbers(run[score])[rows]
        if score
        else -numbers(run[rank])[rows]
        if rank
        else -np.arange(len(rows))
    )
    return pd.DataFrame({"query": run[query][rows], "document": documents, "score": 1.0 * scores})


def _with_empty_lists(table: Table, column: str, ids: Strings | None) -> tuple[Ints, Strings]:
    """Cells that are among the `ids` are no lists."""
    rows, documents = listed_ids(table[column], None if ids is None else IdIndex(pd.unique(ids)))
    empty = np.setdiff1d(np.arange(len(table)), rows)
    return np.append(rows, empty), np.append(documents, np.full(len(empty), "", object))
