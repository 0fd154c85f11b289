"""The user's labels without their contradictions, which are listed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...competition.dataset.entities import UNSURE, EntityTables
from ...competition.folds.overlap import components
from ...competition.runtime.arrays import Ints
from .blocking import pair_codes, split_codes


@dataclass(frozen=True)
class ConsistentLabels:
    first: Ints
    second: Ints
    labels: Ints
    """Each pair once. They include pairs that the entities imply."""
    entity: Ints
    """For each record, its entity's number from 1, or 0."""
    contradictions: list[str]


def consistent_labels(entities: EntityTables) -> ConsistentLabels:
    """Of two verdicts on a pair, the later one holds. A match holds against a non-match."""
    verdicts, ids, is_one = entities.verdicts, entities.ids, len(entities.tables) == 1
    given = pd.DataFrame({"code": pair_codes(verdicts.first, verdicts.second)})
    given["label"] = verdicts.labels
    sure = given[given["label"] != UNSURE].drop_duplicates(keep="last")
    both = split_codes(sure["code"][sure.duplicated("code")].to_numpy())
    listed = _lines("{} and {} are judged both ways; the later verdict holds.", ids, *both)
    entity = pd.factorize(np.append("", verdicts.entity))[0][1:]
    implied = pd.DataFrame({"code": _implied(entity, entities.right_start), "label": 1})
    given = pd.concat([given[given["label"] == UNSURE], sure]).drop_duplicates("code", keep="last")
    (first, second), labels = split_codes(given["code"].to_numpy()), given["label"].to_numpy()
    joined = split_codes(np.append(given["code"][labels == 1], implied["code"]))
    cluster = components(*joined, len(ids)) + 1 if is_one else entity
    wrong = (labels == 0) & (cluster[first] == cluster[second]) & (cluster[first] > 0)
    text = "{} and {} are judged not to match, but other labels join them; those hold."
    listed += _lines(text, ids, first[wrong], second[wrong])
    if is_one:
        named = np.unique(entity, return_index=True)[1][int(entity.min() == 0) :]
        oldest = pd.Series(named).groupby(cluster[named]).transform("first").to_numpy()
        text = "{} and {} have different entities, but matches join them; those hold."
        listed += _lines(text, ids, oldest[oldest != named], named[oldest != named])
        entity = np.where(np.isin(cluster, cluster[named]), cluster, 0)
    else:
        across = (labels == 1) & (entity[first] * entity[second] > 0)
        across &= entity[first] != entity[second]
        text = "{} and {} have different entities, but are judged to match; that holds."
        listed += _lines(text, ids, first[across], second[across])
    kept = pd.concat([given[~wrong], implied]).drop_duplicates("code", keep="last")
    pairs = split_codes(kept["code"].to_numpy(np.int64))
    return ConsistentLabels(*pairs, kept["label"].to_numpy(np.int64), entity, listed)


def _implied(entity: Ints, right_start: int) -> Ints:
    """Within one table, a chain through each entity. Across two, all its pairs."""
    named = pd.DataFrame({"entity": entity}).reset_index()[entity > 0]
    if right_start:
        left = named["index"] < right_start
        pairs = named[left].merge(named[~left], on="entity")
        return pair_codes(pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy())
    rows = named.sort_values("entity", kind="stable")["index"].to_numpy()
    same = entity[rows[1:]] == entity[rows[:-1]]
    return pair_codes(rows[1:][same], rows[:-1][same])


def _lines(text: str, ids: np.ndarray, first: Ints, second: Ints) -> list[str]:
    return [text.format(a, b) for a, b in zip(ids[first], ids[second], strict=True)]
