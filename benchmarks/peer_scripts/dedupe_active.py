"""The library dedupe, which needs labels: TABLE OUT TRUTH COUNT.

It chooses its own pairs to ask about, and the truth answers. It compares each column that at least
half of the rows fill, as its examples do: long values as Text, and others as String.
"""

import sys

import dedupe
import pandas as pd

table, out, truth, count = sys.argv[1:]
records = pd.read_csv(table, dtype=str, index_col="id").apply(lambda own: own.str.lower())
records = records.loc[:, records.notna().mean() >= 0.5]
entity = pd.read_csv(truth, index_col="id")["cluster_id"]
variables = [
    (dedupe.variables.Text if own.str.len().mean() > 60 else dedupe.variables.String)(
        name, has_missing=bool(own.isna().any())
    )
    for name, own in records.items()
]
rows = records.astype(object).where(records.notna(), None).assign(id=records.index)
data = rows.to_dict("index")
deduper = dedupe.Dedupe(variables, num_cores=0)
deduper.prepare_training(data)
for _ in range(int(count)):
    pair = deduper.uncertain_pairs()[0]
    verdict = "match" if entity[pair[0]["id"]] == entity[pair[1]["id"]] else "distinct"
    deduper.mark_pairs({"match": [], "distinct": []} | {verdict: [pair]})
deduper.train()
found = {one: number for number, (ids, _) in enumerate(deduper.partition(data, 0.5)) for one in ids}
pd.Series(found, name="cluster_id").to_csv(out, index_label="id")
