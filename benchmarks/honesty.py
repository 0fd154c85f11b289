"""The printed score beside the true one, on real sets whose files are degraded as users' are.

    python benchmarks/honesty.py --data DIR [--data DIR] [--only CASE] [--preset NAME] [--json]

A case holds if the two lie within 0.05 of each other, or if the run prints no score and says what
it needs. The truth is measured on up to 1,500 rows to predict, whose labels the run never sees.
"""

import argparse
import json
import shutil
import sys
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from pairstack.api import Run, load

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.entity_sets import SETS, EntitySet
from benchmarks.folders import holder_of

TOLERANCE, KNOWN, ASKED = 0.05, 100, 1500


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    true_score: Any
    """Of the run and its submission's path."""


def links_f1(data, run, submission):
    lists = pd.read_csv(submission, dtype=str, keep_default_na=False)
    said = {(query, one) for query, own in lists.to_numpy() for one in own.split()}
    truth = data.matches()
    truth = {*truth[truth["left_id"].isin(lists.iloc[:, 0])].itertuples(index=False, name=None)}
    return 2 * len(said & truth) / (len(said) + len(truth))


def retrieval(data, train, **more):
    named = data.left["id"].isin(train.iloc[:, :2].to_numpy().ravel())
    tables = {"left_table": data.left, "right_table": data.corpus}
    files = tables | {"train": train, "test": data.left.loc[~named, ["id"]].head(ASKED)}
    return Job(files | {"task": "retrieval", "metric": "f1"} | more, partial(links_f1, data))


def some_matches(data, seed, count=KNOWN, **more):
    """Matches alone, with no word of the rows that have none."""
    return retrieval(data, data.matches().sample(count, random_state=seed), **more)


def half_removed(data, seed):
    return some_matches(replace(data, right=data.right.sample(frac=0.5, random_state=seed)), seed)


def matched_rows_half_removed(data, seed):
    """For a truth that omits matches: only of these rows is it certain which have none."""
    left = data.left[data.left["id"].isin(data.matches()["left_id"])]
    return half_removed(replace(data, left=left), seed)


def as_two_tables(data, seed):
    """Each person's first record, against the second record of a fifth of them."""
    place = data.left.groupby(data.left["id"].map(data.entity)).cumcount()
    right = data.left[place == 1].sample(frac=0.3, random_state=seed)
    return some_matches(EntitySet(data.left[place == 0], right, data.entity), seed)


def duplicates_of_one(data, seed):
    """For some clusters, each row names the cluster's first row and no other."""
    ids = data.left["id"]
    table = pd.DataFrame(
        {"id": ids, "duplicate_of": ids.groupby(ids.map(data.entity)).transform("first")}
    )
    table = table[table["id"] != table["duplicate_of"]]
    chosen = table["duplicate_of"].drop_duplicates().sample(KNOWN, random_state=seed)
    return retrieval(data, table[table["duplicate_of"].isin(chosen)])


def look_alikes(data, count, seed):
    """Pairs of one table, as a reviewer would get them: half match, and half only look alike."""
    texts = data.left.drop(columns="id").astype(str).agg(" ".join, axis=1).str.split()
    words = texts.set_axis(data.left["id"]).explode().rename("word").reset_index().drop_duplicates()
    words = words[words.groupby("word")["id"].transform("size").between(2, 30)]
    pairs = words.merge(words, on="word").groupby(["id_x", "id_y"]).size().reset_index()
    pairs = pairs.iloc[:, :2].set_axis(["left_id", "right_id"], axis=1)
    pairs = pairs[pairs["left_id"].map(data.entity) != pairs["right_id"].map(data.entity)]
    parts = (
        own.sample(count // 2, random_state=seed).assign(label=label)
        for label, own in enumerate([pairs, data.matches()])
    )
    return pd.concat(parts).sample(frac=1, random_state=seed).reset_index(drop=True)


def reviewed_pairs(data, seed):
    return retrieval(data, look_alikes(data, KNOWN, seed))


def labels_f1(truth, run, submission):
    return f1_score(truth, pd.read_csv(submission).iloc[:, -1])


def leftover_column(data, seed):
    """Given pairs, of a table that still has the entity of the labelled records."""
    pairs = look_alikes(data, 3000, seed)
    is_known = {one: n % 2 == 0 for n, one in enumerate(data.entity.unique())}
    known = pairs.iloc[:, :2].apply(lambda ids: ids.map(data.entity).map(is_known))
    train, test = pairs[known.all(axis=1)], pairs[~known.any(axis=1)]
    entity = data.left["id"].map(data.entity)
    table = data.left.assign(checked=("k" + entity.astype(str)).where(entity.map(is_known), ""))
    files = {"train": train, "test": test.drop(columns="label"), "metric": "f1"}
    return Job(
        files | {"left_table": table, "right_table": table}, partial(labels_f1, test["label"])
    )


def placeholder_test(folder, seed):
    """Patent as on Kaggle: the test file repeats training rows; the real one has new anchors."""
    rows = pd.read_csv(folder / "train.csv")
    anchors = rows["anchor"].drop_duplicates().sample(260, random_state=seed)
    train, hidden = (rows[rows["anchor"].isin(own)] for own in (anchors[:180], anchors[180:]))

    def true_score(run, submission):
        bundle = load(run.export(submission.with_name("bundle")).path)
        return np.corrcoef(bundle.predict(hidden.drop(columns="score")), hidden["score"])[0, 1]

    test = train.sample(36, random_state=seed).drop(columns="score")
    return Job({"train": train, "test": test, "metric": "pearson"}, true_score)


def of_entities(name, degrade):
    folder, read = SETS[name]
    return folder, lambda home, seed: degrade(read(home), seed)


CASES = {
    "febrl3-two-tables": of_entities("febrl3", as_two_tables),
    "abt-buy-half": of_entities("abt-buy", half_removed),
    "imdb-tmdb-half": of_entities("imdb-tmdb", matched_rows_half_removed),
    "amazon-google-matches": of_entities("amazon-google", some_matches),
    "amazon-google-complete": of_entities(
        "amazon-google", partial(some_matches, count=400, complete_labels=True)
    ),
    "chicago-duplicate-of": of_entities("chicago", duplicates_of_one),
    "musicbrainz-duplicate-of": of_entities("musicbrainz", duplicates_of_one),
    "febrl3-reviewed": of_entities("febrl3", reviewed_pairs),
    "cora-reviewed": of_entities("cora", reviewed_pairs),
    "chicago-leftover-column": of_entities("chicago", leftover_column),
    "patent-placeholder": ("patent", placeholder_test),
}


def measure(job, work, **settings):
    shutil.rmtree(work, ignore_errors=True)
    start, run = time.perf_counter(), Run(**job.settings | settings, work=work / "work")
    scores = run.blend(work / "submission.csv").scores
    printed, true = scores["blend"]["cv"], float(job.true_score(run, work / "submission.csv"))
    holds = bool(scores.get("no_score")) if printed is None else abs(printed - true) <= TOLERANCE
    result = {"printed": printed, "true": true, "holds": holds, "needs": scores.get("no_score")}
    return result | {"seconds": round(time.perf_counter() - start)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--preset", help="by default, the run's own choice")
    parser.add_argument("--seed", type=int, default=0, help="of the rows that are labelled")
    parser.add_argument("--work", type=Path, default=Path("work/honesty"), help="CASE/ is emptied")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, results = parser.parse_args(), {}
    settings = {"preset": arguments.preset} if arguments.preset else {}
    for name in arguments.only or CASES:
        folder, make = CASES[name]
        if (home := holder_of(folder, arguments.data)) is None:
            print(f"{name}: no folder {folder}/ under --data")
            continue
        job = make(home / folder, arguments.seed)
        results[name] = found = measure(job, arguments.work / name, **settings)
        printed = "no score" if found["printed"] is None else f"{found['printed']:.3f}"
        verdict = "holds" if found["holds"] else "DOES NOT HOLD"
        print(f"{name}: printed {printed}, true {found['true']:.3f}: {verdict}", flush=True)
    if arguments.json:
        print(json.dumps({"speedup": {}, "results": results}))
    return not results or not all(found["holds"] for found in results.values())


if __name__ == "__main__":
    sys.exit(main())
