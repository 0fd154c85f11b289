"""TREC's judgments and runs: lines of fields that any white space separates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..runtime.errors import UserError
from .cells import is_number
from .table import Table, make_table

RUN_ENDINGS = (".trec", ".run")

_RUN = ("qid", "iteration_id", "docid", "rank", "score", "run_id")
_QRELS = ("qid", "iteration_id", "docid", "relevance")
_UNREAD = ("iteration_id", "run_id")
_MOST_ROUNDS = 12

HeaderFinder = Callable[[list[list[str]]], tuple[str, ...] | None]


def split_at_spaces(table: Table, others: Iterable[HeaderFinder] = ()) -> Table:
    """With named columns, if its lines are TREC's or those that one of the `others` knows."""
    if table.header is not None:
        return table
    rows = [" ".join(r).split() for r in zip(*(table[c] for c in table.columns), strict=True)]
    if not (header := next(filter(None, (find(rows) for find in (*others, _header))), None)):
        return table
    named = make_table(table.name, table.format, header, [*zip(*rows, strict=True)], [*table.lines])
    columns = {name: named.columns[name] for name in header if name not in _UNREAD}
    return replace(named, columns=columns, notation=table.notation)


def trec_run(queries: Sequence[str], lists: Sequence[Sequence[str]]) -> bytes:
    """trec_eval orders by score and not by rank, so the scores are the ranks in reverse."""
    lines = []
    for query, documents in zip(queries, lists, strict=True):
        if (
            unfit := next((n for n in (query, *documents) if len(n.split()) != 1), None)
        ) is not None:
            raise UserError(f"A TREC run cannot hold the id {unfit!r}. Name a .csv file instead.")
        lines += [
            f"{query} Q0 {document} {at + 1} {len(documents) - at} pairstack\n"
            for at, document in enumerate(documents)
        ]
    return "".join(lines).encode()


def _header(rows: list[list[str]]) -> tuple[str, ...] | None:
    """The second field is Q0 or 0. Qrels of documents with names may have a round there."""
    for header in (_RUN, _QRELS):
        if all(len(row) == len(header) and all(map(is_number, row[3:5])) for row in rows):
            seconds = {row[1] for row in rows}
            are_rounds = len(seconds) <= _MOST_ROUNDS and all(map(is_number, seconds))
            are_named = len({row[2] for row in rows if not is_number(row[2])}) > _MOST_ROUNDS
            if seconds <= {"Q0", "0"} or (header is _QRELS and are_rounds and are_named):
                return header
    return None
