"""One table, which comes back with an entity's id on every row."""

import numpy as np
import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.entities import EntityTables, FoundEntities
from ..dataset.reading import Reading
from ..io import limits
from ..readers.entity_tables import CERTAINTY, CLUSTER
from ..readers.input_tables import InputFiles
from ..runtime.arrays import Ints, Strings
from ..runtime.errors import UserError
from ..scoring.metrics.entities import ENTITY_METRICS
from ..submission.entity_scores import score_clusters
from ..submission.scored_files import ScoredFiles
from .whole_tables import EntityAnswer, WholeTablesShape

_CHANGES_SHOWN = 5


class DedupeShape(WholeTablesShape):
    name = source = "dedupe"
    sides = ("left",)

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        if files.data.right_table or "right_table" in files.frames:
            raise UserError("dedupe takes one table. To match two, use link.")
        return super().read(files, metric)

    def answer(
        self, entities: EntityTables, reading: Reading, found: FoundEntities
    ) -> EntityAnswer:
        (table,) = entities.originals
        cluster, changes = pd.factorize(found.cluster)[0], None
        names = cluster.astype(str).astype(object)
        if entities.previous is not None:
            names, changes = _lasting_names(cluster, entities.previous)
        ours = {CLUSTER: names[: len(table)], CERTAINTY: found.certainty[: len(table)].round(4)}
        taken = {name: f"given_{name}" for name in ours}
        while set(taken.values()) & set(table):
            taken = {name: f"given_{new}" for name, new in taken.items()}
        sizes = np.bincount(cluster[: len(table)])
        counts = {"rows": len(table), "entities": int((sizes > 0).sum())}
        counts |= {"with_duplicates": int((sizes > 1).sum()), "largest": int(sizes.max())}
        lines = [_summary(**counts)]
        lines += [] if changes is None else _describe(changes)
        return EntityAnswer(table.rename(columns=taken).assign(**ours), counts, lines, changes)

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        if files.metric not in (None, "f1", *ENTITY_METRICS) or not files.predictions.find(CLUSTER):
            return None
        return score_clusters(files)


def merged_records(answer: pd.DataFrame) -> pd.DataFrame:
    """A row for each entity, with each column's commonest value, or of several the longest."""
    cluster, names = pd.factorize(answer[CLUSTER])
    merged = {CLUSTER: np.asarray(names, object), "cluster_size": np.bincount(cluster)}
    for name in answer.columns.drop([CLUSTER, CERTAINTY, "cluster_size"], errors="ignore"):
        cells = pd.DataFrame(
            {"cluster": cluster, "value": answer[name].str.strip().to_numpy(object)}
        )
        counts = cells[cells["value"] != ""].groupby(list(cells), sort=False, as_index=False).size()
        counts = pd.DataFrame(counts).assign(length=lambda own: own["value"].map(len))
        best = counts.sort_values(["size", "length"], ascending=False, kind="stable")
        best = best.drop_duplicates("cluster").set_index("cluster")
        merged[name] = best["value"].reindex(range(len(names)), fill_value="").to_numpy(object)
    return pd.DataFrame(merged)


def _lasting_names(cluster: Ints, previous: Strings) -> tuple[Strings, pd.DataFrame]:
    """An old name goes to the cluster with most of its rows. No name is ever used for another."""
    old = pd.DataFrame({"previous": previous, "cluster": cluster})[previous != ""]
    parts = pd.DataFrame(old.groupby(list(old), sort=False, as_index=False).size())
    parts = parts.sort_values("size", ascending=False, kind="stable")
    names, used = np.full(cluster.max() + 1, "", object), set()
    for name, number in zip(parts["previous"], parts["cluster"], strict=True):
        if name not in used and not names[number]:
            names[number] = name
            used.add(name)
    start = 1 + max((int(name) for name in set(previous) if name.isdecimal()), default=-1)
    new = names == ""
    names[new] = [str(start + number) for number in range(new.sum())]
    parts[CLUSTER] = names[parts["cluster"]]
    is_merged = parts.duplicated("cluster", keep=False)
    parts["change"] = np.where(is_merged, "merged", "split")
    changes = parts[parts["previous"] != parts[CLUSTER]]
    changes = changes.rename(columns={"previous": f"previous_{CLUSTER}", "size": "rows"})
    return names[cluster], changes[["change", f"previous_{CLUSTER}", CLUSTER, "rows"]]


def _summary(rows: int, entities: int, with_duplicates: int, largest: int) -> str:
    if not with_duplicates:
        return f"No duplicates were found in {limits.counted(rows, 'row')}."
    if entities == 1:
        return f"All {rows:,} rows are one entity."
    several = (
        f"{with_duplicates:,} of those have several rows, and the largest has {largest:,}."
        if with_duplicates > 1
        else f"One of those has {largest:,} rows."
    )
    return f"{rows:,} rows are {entities:,} entities. {several}"


def _describe(changes: pd.DataFrame) -> list[str]:
    merged = int((changes["change"] == "merged").sum())
    lines = [f"Against the previous answer: {merged:,} merged, {len(changes) - merged:,} split."]
    for change, old, new, rows in changes.head(_CHANGES_SHOWN).to_numpy():
        lines.append(
            f"  {change}: {limits.counted(rows, 'row')} of cluster {old} moved to cluster {new}"
        )
    return lines
