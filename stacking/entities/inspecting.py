"""The clusters that a person should look at first."""

import numpy as np
import pandas as pd

from ...competition.dataset.entities import FoundEntities
from ...competition.runtime.arrays import Ints


def clusters_to_inspect(found: FoundEntities, rows: Ints, count: int) -> dict[str, list[Ints]]:
    """The least certain and the largest, each as those of its `rows`, the least certain first."""
    table = pd.DataFrame({"cluster": found.cluster[rows], "certainty": found.certainty[rows]}, rows)
    clusters = table.groupby("cluster")["certainty"].agg(["min", "size"]).query("size > 1")
    chosen = {
        "least certain": clusters.nsmallest(count, "min"),
        "largest": clusters.nlargest(count, "size"),
    }
    shown = table[table["cluster"].isin(np.concatenate([own.index for own in chosen.values()]))]
    shown = shown.sort_values("certainty", kind="stable")
    return {
        title: [shown.index[shown["cluster"] == number].to_numpy() for number in own.index]
        for title, own in chosen.items()
    }
