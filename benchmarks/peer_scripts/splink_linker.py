"""Splink on the tables and pairs in a folder, trained on the labelled pairs.

As its guides advise: cleaned text, several levels for each field, arrays of words, u from random
pairs, m from the known matches, and a threshold from labels. It scores just the given pairs.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import splink.comparison_level_library as levels
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

folder = Path(sys.argv[1])
splits = {name: pd.read_csv(folder / f"{name}.csv") for name in ("train", "test")}
pairs = pd.concat(splits, names=["split", "row"]).reset_index()
tables = [pd.read_csv(folder / f"table{side}.csv") for side in "AB"]
fields = [name for name in tables[0] if name != "id"]
numeric = [name for name in fields if tables[0][name].dtype.kind in "if"]


def prepared(table, column):
    own = pairs.index.to_series().groupby(pairs[column]).agg(list)
    columns = {"unique_id": table["id"], "pairs": [own.get(id_, []) for id_ in table["id"]]}
    for name in fields:
        if name in numeric:
            columns[name] = table[name].astype(float)
            continue
        text = table[name].str.lower().str.replace(r"[^\w ]", "", regex=True).str.strip()
        words = [sorted(set(cell.split())) or None for cell in text.fillna("")]
        columns |= {name: text.replace("", None), f"{name}_words": words}
    first = columns[f"{fields[0]}_words"]
    columns["codes"] = [[w for w in own or () if not w.isalpha()] or None for own in first]
    return pd.DataFrame(columns)


def comparison(name):
    found = [levels.NullLevel(name), levels.ExactMatchLevel(name)]
    if name in numeric:
        found += [levels.PercentageDifferenceLevel(name, share) for share in (0.1, 0.25, 0.5)]
    else:
        left, right = f"{name}_words_l", f"{name}_words_r"
        shared = f"len(list_intersect({left}, {right})) / least(len({left}), len({right}))"
        found.append(levels.JaroWinklerLevel(name, 0.95))
        found += [levels.CustomLevel(f"{shared} >= {s}") for s in (0.99, 0.8, 0.65, 0.5, 0.3)]
    return comparisons.CustomComparison([*found, levels.ElseLevel()], name)


settings = SettingsCreator(
    link_type="link_only",
    comparisons=[*map(comparison, fields), comparisons.ArrayIntersectAtSizes("codes", [2, 1])],
    blocking_rules_to_generate_predictions=[block_on("pairs", arrays_to_explode=["pairs"])],
    probability_two_random_records_match=1 / max(map(len, tables)),
)
records = list(map(prepared, tables, ("ltable_id", "rtable_id")))
linker = Linker(records, settings, DuckDBAPI(), input_table_aliases=["a", "b"])
linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
names = {"ltable_id": "unique_id_l", "rtable_id": "unique_id_r"}
known = splits["train"].query("label == 1").rename(columns=names)[[*names.values()]]
known = known.assign(source_dataset_l="a", source_dataset_r="b")
linker.training.estimate_m_from_pairwise_labels(
    linker.table_management.register_labels_table(known)
)
scored = linker.inference.predict().as_pandas_dataframe()[[*names.values(), "match_weight"]]
scored = pairs.rename(columns=names).merge(scored, how="left")

train = scored.query("split == 'train'").groupby("match_weight")["label"].agg(["sum", "size"])[::-1]
f1 = 2 * train["sum"].cumsum() / (train["size"].cumsum() + train["sum"].sum())
weights = scored.query("split == 'test'")["match_weight"]
np.savetxt("predictions.txt", weights >= f1.idxmax(), "%d")
