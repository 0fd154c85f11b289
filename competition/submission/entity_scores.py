"""Scoring what dedupe and link write, against true entities or true pairs."""

import numpy as np
import pandas as pd

from ..dataset.records import Lookup
from ..folds.overlap import components
from ..io import names
from ..io.table import Table, row_numbers
from ..readers.entity_columns import entity_column, unguarded
from ..readers.entity_labels import PAIR, entity_names, read_verdicts
from ..readers.entity_tables import CLUSTER
from ..readers.retrieval.verdicts import grades_of
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..scoring.metrics.entities import cluster_scores, pairwise_scores, row_scores
from ..text.id_lists import listed_ids
from ..text.respelling import IdIndex, unify_ids
from .scored_files import ScoredFiles


def score_clusters(files: ScoredFiles) -> dict[str, float]:
    """Rows that the gold file gives no entity are left out. Under true pairs, they are alone."""
    answer = files.predictions
    cells = entity_names(answer[answer.require(CLUSTER, "its clusters")])
    said = pd.factorize(np.where(cells == "", "row " + row_numbers(0, len(cells)), cells))[0]
    true = _true_clusters(files, _key(answer, files.gold))
    return _asked_first(cluster_scores(true[true >= 0], said[true >= 0]), files.metric)


def _true_clusters(files: ScoredFiles, key: str | None) -> Ints:
    """For each row of the predictions, or -1. Without ids in either file, their order counts."""
    gold, answer = files.gold, files.predictions
    label = str(files.given.label) if files.given.label else None
    is_numbered = any(n in names.ROW_ID or names.side(n) for n in gold.columns)
    if key is None and not is_numbered and gold.header and len(gold) == len(answer):
        entity = entity_names(gold[entity_column(gold, None, label)])
    else:
        ids = row_numbers(0, len(answer)) if key is None else unguarded(answer[key])
        longest = max(answer.columns.values(), key=lambda own: (own.is_text, own.length))
        truth = read_verdicts(gold, [Lookup(answer.name, ids, {"text": longest.cells})], label)
        entity, matches = truth.entity, truth.labels == 1
        if len(truth.labels):
            return components(truth.first[matches], truth.second[matches], len(answer))
        if not any(entity) and label is None and not gold.find(CLUSTER):
            return np.arange(len(answer))  # each row lists only itself
    if not any(entity):
        raise UserError(f"{gold.name} gives no row an entity. Name the right column with --label.")
    return np.where(entity == "", -1, pd.factorize(entity)[0])


def _score_lists(files: ScoredFiles, said: pd.DataFrame) -> dict[str, float]:
    """Of one table, in which each row lists its matches and itself."""
    key = next(iter(files.predictions.columns))
    true, index = _true_clusters(files, key), IdIndex(unguarded(files.predictions[key]))
    ours, theirs = (index.rows(said[side].to_numpy(object)) for side in PAIR)
    if (ours < 0).any():
        raise UserError(f"{files.predictions.name} repeats ids. Give each row one line.")
    is_right = (theirs >= 0) & (true[ours] == true[theirs])
    known = true >= 0
    right, given = (np.bincount(ours, own, len(true))[known] for own in (is_right, None))
    wanted = np.bincount(true[known])[true[known]]
    pairs = pairwise_scores(*(int((own - 1).sum()) for own in (right, wanted, given)))
    return pairs | row_scores(right, wanted, given)


def score_links(files: ScoredFiles) -> dict[str, float]:
    """The means are over the left rows that either file names."""
    said, answer = _links(files.predictions).drop_duplicates(), files.predictions
    lists_itself = (said[PAIR[0]] == said[PAIR[1]]).sum() == said[PAIR[0]].nunique() == len(answer)
    if lists_itself and len(answer.columns) == 2 and not answer.find(PAIR[0]):
        return _asked_first(_score_lists(files, said), files.metric)
    true = _links(files.gold)
    for side in PAIR:
        true[side], said[side] = unify_ids([own[side].to_numpy(object) for own in (true, said)])
    true, said = true.drop_duplicates(), said.drop_duplicates()
    counts = [own[PAIR[0]].value_counts() for own in (true.merge(said), true, said)]
    by_row = pd.concat(counts, axis=1).fillna(0).to_numpy().T
    scores = pairwise_scores(*(int(own.sum()) for own in counts)) | row_scores(*by_row)
    return _asked_first(scores, files.metric)


def _key(answer: Table, gold: Table) -> str | None:
    unique = [n for n, own in answer.columns.items() if n != CLUSTER and own.is_unique]
    ids = [name for name in unique if name in names.ANY_ID or name in names.ROW_NUMBER]
    shared = [name for name in unique if gold.find(name) == next(iter(gold.columns))]
    return next(iter([*(name for name in ids if gold.find(name)), *shared, *ids]), None)


def _links(table: Table) -> pd.DataFrame:
    columns = [*filter(None, map(table.find, PAIR))]
    columns = columns if len(columns) == 2 else list(table.columns)
    columns = [n for n in columns if len(columns) == 2 or n not in names.ROW_NUMBER][:2]
    if len(columns) < 2:
        raise UserError(f"{table.name} needs two columns of ids, such as left_id and right_id.")
    flags = [
        name for name in table.columns if name in names.LABEL and name not in (*columns, "score")
    ]
    kept = grades_of(table[flags[0]])[0] > 0 if flags else np.ones(len(table), bool)
    cells: list[Strings] = [unguarded(table[name][kept]) for name in columns]
    are_lists = len(table.columns) == 2 and not any(" " in cell for cell in cells[0])
    rows, ids = listed_ids(cells[1]) if are_lists else (np.arange(kept.sum()), cells[1])
    pairs = cells[0][rows][ids != ""], ids[ids != ""]
    return pd.DataFrame(dict(zip(PAIR, pairs, strict=True)), dtype=object)


def _asked_first(scores: dict[str, float], metric: str | None) -> dict[str, float]:
    if metric is None:
        return scores
    if (name := "pairwise-f1" if metric == "f1" else metric) not in scores:
        raise UserError(f"{metric} needs clusters. For links, name one of {', '.join(scores)}.")
    return {metric: scores[name]} | scores
