"""Whole tables with a known truth, shuffled, with new ids and without the columns that tell."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class EntitySet:
    left: pd.DataFrame
    right: pd.DataFrame | None
    """None for one table. Each has the column `id`."""
    entity: pd.Series
    """By id, for the rows of both tables."""

    @property
    def corpus(self):
        return self.left if self.right is None else self.right

    def matches(self):
        """Every true pair; within one table, in both orders."""
        left, right = (
            pd.DataFrame({f"{side}_id": table["id"], "entity": table["id"].map(self.entity)})
            for side, table in (("left", self.left), ("right", self.corpus))
        )
        pairs = left.merge(right).drop(columns="entity")
        return pairs[pairs["left_id"] != pairs["right_id"]].reset_index(drop=True)


def _read(path, sep=",", **options):
    return pd.read_csv(path, sep=sep, dtype=str, keep_default_na=False, **options)


def _renumbered(table, entities, prefix):
    order = np.random.default_rng(0).permutation(len(table))
    table = table.iloc[order].reset_index(drop=True)
    table.insert(0, "id", [f"{prefix}{number}" for number in range(len(table))])
    return table, pd.Series(np.asarray(entities)[order], table["id"])


def _components(first, second, size):
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (size, size)))[1]


def _one(table, entities):
    table, entity = _renumbered(table, entities, "r")
    return EntitySet(table, None, entity)


def _two(folder, left, right, sep):
    left, right, truth = (_read(folder / name, sep) for name in (left, right, "gt.csv"))
    first, second = (
        pd.Index(table["id"]).get_indexer(truth[name])
        for table, name in ((left, "D1"), (right, "D2"))
    )
    entities = _components(first, second + len(left), len(left) + len(right))
    left, ours = _renumbered(left.drop(columns="id"), entities[: len(left)], "a")
    right, theirs = _renumbered(right.drop(columns="id"), entities[len(left) :], "b")
    return EntitySet(left, right, pd.concat([ours, theirs]))


def _cora(folder):
    table, truth = _read(folder / "cora.csv", "|"), _read(folder / "cora_gt.csv", "|", header=None)
    ends = (pd.Index(table["Entity Id"]).get_indexer(truth[column]) for column in truth)
    fields = [name for name in table if name != "Entity Id" and not name.startswith("Unnamed")]
    return _one(table[fields], _components(*ends, len(table)))


def _chicago(folder):
    table = _read(folder / "sites.csv")
    return _one(table.drop(columns=["True Id", "Id"]), table["True Id"])


def _febrl(folder):
    table = _read(folder / "dataset3.csv", skipinitialspace=True)
    return _one(table.drop(columns="rec_id"), table["rec_id"].str.split("-").str[1])


def _musicbrainz(folder):
    table = pd.concat([_read(path) for path in sorted(folder.glob("table_*.csv"))])
    lines = (folder / "ground_truth.txt").read_text().split()
    cluster = {tid: f"c{n}" for n, line in enumerate(lines) for tid in line.split(",")}
    return _one(table.drop(columns=["tid", "id"]), [cluster.get(t, t) for t in table["tid"]])


def _historical(folder):
    table = pd.read_parquet(folder / "people.parquet")
    return _one(table.drop(columns=["cluster", "unique_id"]).fillna(""), table["cluster"])


SETS = {
    "abt-buy": ("abt_buy_full", lambda home: _two(home, "abt.csv", "buy.csv", "|")),
    "amazon-google": ("amazon_google_full", lambda home: _two(home, "amazon.csv", "gp.csv", "#")),
    "imdb-tmdb": ("imdb_tmdb", lambda home: _two(home, "imdb.csv", "tmdb.csv", "|")),
    "cora": ("cora", _cora),
    "chicago": ("chicago", _chicago),
    "febrl3": ("febrl3", _febrl),
    "musicbrainz": ("musicbrainz", _musicbrainz),
    "historical": ("historical", _historical),
}
"""For each, its folder and its reader."""
