"""Scoring what dedupe and link write, against true entities or true pairs."""

import numpy as np
import pandas as pd

from ..dataset.records import Lookup
from ..folds.overlap import components
from ..io import names
from ..io.spreadsheet import as_typed
from ..io.table import Table, row_numbers, strings
from ..readers.entity_labels import PAIR, entity_names, read_verdicts
from ..readers.entity_tables import CLUSTER
from ..readers.retrieval.verdicts import grades_of
from ..runtime.arrays import Strings
from ..runtime.errors import UserError
from ..scoring.metrics.entities import cluster_scores, pairwise_scores, row_scores
from ..text.id_lists import listed_ids
from ..text.respelling import unify_ids
from .scored_files import ScoredFiles


def score_clusters(files: ScoredFiles) -> dict[str, float]:
    """Rows that the gold file gives no entity are left out. Under true pairs, they are alone."""
    gold, answer, label = files.gold, files.predictions, files.given.label
    cells = entity_names(answer[answer.require(CLUSTER, "its clusters")])
    said = pd.factorize(np.where(cells == "", "row " + row_numbers(0, len(cells)), cells))[0]
    key = _key(answer, gold)
    if isinstance(label, str) and key is None and len(gold) == len(answer):
        entity = entity_names(gold[gold.require(label, "--label")])
    else:
        ids = row_numbers(0, len(answer)) if key is None else strings(map(as_typed, answer[key]))
        truth = read_verdicts(gold, [Lookup(answer.name, ids, {})], str(label) if label else None)
        entity, matches = truth.entity, truth.labels == 1
        if not any(entity):
            true = components(truth.first[matches], truth.second[matches], len(answer))
            return _asked_first(cluster_scores(true, said), files.metric)
    true, known = pd.factorize(entity)[0], entity != ""
    return _asked_first(cluster_scores(true[known], said[known]), files.metric)


def score_links(files: ScoredFiles) -> dict[str, float]:
    """The means are over the left rows that either file names."""
    true, said = _links(files.gold), _links(files.predictions)
    for side in PAIR:
        true[side], said[side] = unify_ids([own[side].to_numpy(object) for own in (true, said)])
    true, said = true.drop_duplicates(), said.drop_duplicates()
    counts = [own[PAIR[0]].value_counts() for own in (true.merge(said), true, said)]
    by_row = pd.concat(counts, axis=1).fillna(0).to_numpy().T
    scores = pairwise_scores(*(int(own.sum()) for own in counts)) | row_scores(*by_row)
    return _asked_first(scores, files.metric)


def _key(answer: Table, gold: Table) -> str | None:
    unique = [n for n, own in answer.columns.items() if n != CLUSTER and own.is_unique]
    ids = [name for name in unique if name in names.ANY_ID]
    return next(iter([*(name for name in ids if gold.find(name)), *ids]), None)


def _links(table: Table) -> pd.DataFrame:
    columns = [*filter(None, map(table.find, PAIR))]
    columns = columns if len(columns) == 2 else list(table.columns)[:2]
    if len(columns) < 2:
        raise UserError(f"{table.name} needs two columns of ids, such as left_id and right_id.")
    flags = [
        name for name in table.columns if name in names.LABEL and name not in (*columns, "score")
    ]
    kept = grades_of(table[flags[0]])[0] > 0 if flags else np.ones(len(table), bool)
    cells: list[Strings] = [strings(map(as_typed, table[name][kept])) for name in columns]
    are_lists = len(table.columns) == 2 and table.columns[columns[0]].is_unique and "" in cells[1]
    rows, ids = listed_ids(cells[1]) if are_lists else (np.arange(kept.sum()), cells[1])
    pairs = cells[0][rows][ids != ""], ids[ids != ""]
    return pd.DataFrame(dict(zip(PAIR, pairs, strict=True)), dtype=object)


def _asked_first(scores: dict[str, float], metric: str | None) -> dict[str, float]:
    if metric is None:
        return scores
    if (name := "pairwise-f1" if metric == "f1" else metric) not in scores:
        raise UserError(f"{metric} needs clusters. For links, name one of {', '.join(scores)}.")
    return {metric: scores[name]} | scores
