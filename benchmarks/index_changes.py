"""What it costs to change an index, and how far its answers then are from a rebuilt one's.

    python benchmarks/index_changes.py BUNDLE CORPUS QUERIES [--left-table FILE] [--json]

CORPUS and QUERIES are tables with a column `id`.
 As many rows come and go as an index takes before it rebuilds itself,
and half of the queries' best hits are among them. Times are CPU times.
"""

import argparse
import json
import statistics
import time

import pandas as pd

from pairstack.api import load
from pairstack.competition.readers.input_tables import read_beside
from pairstack.stacking.bundle.indexed_corpus import MOST_CHANGED

QUERIES, TOP = 100, 5


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("bundle", "corpus", "queries", "--left-table"):
        parser.add_argument(name)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    tables = (read_beside(path, "") for path in (given.corpus, given.queries))
    corpus, queries = (pd.DataFrame({name: t[name] for name in t.columns}) for t in tables)
    bundle, queries = load(given.bundle).with_tables(given.left_table), queries[-QUERIES:]
    hits = bundle.index(corpus).search_all(queries[::2], top=1)["id"]
    order = corpus.sample(frac=1, random_state=0)
    order = order.sort_values("id", key=lambda ids: ~ids.isin(hits), kind="stable")
    changed = order[: int(0.95 * MOST_CHANGED * len(corpus))]
    new, gone = changed[::2], changed[1::2]
    index = bundle.index(corpus.drop(new.index))
    adding = [timed(index.add, new[at : at + 1])[1] for at in range(10)]
    removing = [timed(index.remove, name)[1] for name in gone["id"][:10]]
    index.add(new[10:])
    index.remove(gone["id"][10:])
    rebuilt, building = timed(bundle.index, corpus.drop(gone.index))
    ours, theirs = (one.search_all(queries, top=TOP) for one in (index, rebuilt))
    both = ours.merge(theirs, on=["query", "id"])
    gaps = (both["score_x"] - both["score_y"]).abs()
    results = {
        "rows": len(corpus),
        "build_ms": round(1000 * building),
        "first_change_ms": round(1000 * adding[0], 1),
        "add_one_ms": round(1000 * statistics.median(adding), 1),
        "remove_one_ms": round(1000 * statistics.median(removing), 1),
        "same_best": float(((both["rank_x"] == 1) & (both["rank_y"] == 1)).sum() / len(queries)),
        "same_top": round(len(both) / len(theirs), 3),
        "mean_gap": round(float(gaps.mean()), 4),
        "largest_gap": round(float(gaps.max()), 4),
    }
    speedup = {"add-one": round(building / statistics.median(adding))}
    print(json.dumps({"speedup": speedup, **results}, indent=None if given.json else 1))


if __name__ == "__main__":
    main()
