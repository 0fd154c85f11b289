"""What `search --duplicates` joins by default, and what it joins above the run's threshold.

    python benchmarks/duplicates.py --data DIR [--work DIR] [SET ...]

A model of `linear` and `lightgbm` learns from one part of a set, and the texts of a held-out part
are the corpus. The same corpus is then searched with only one text left of each known cluster.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairstack.api import Run, load

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

TRAINING_PAIRS, HELD_OUT_PAIRS, HELD_OUT_RECORDS = 6000, 1000, 1200


@dataclass(frozen=True)
class Case:
    train: pd.DataFrame
    corpus: pd.DataFrame
    cluster: np.ndarray
    """For each row of the corpus, the cluster that the labels give it."""
    unlike: np.ndarray
    """The pairs of rows that are labelled as no duplicates."""
    positive: str = "1"


def clusters_of(first, second, size):
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (size, size)))[1]


def of_pairs(pairs, positive="1"):
    """`pairs` has two texts and a label. The clusters follow from the labels of all of them."""
    pairs = pairs.set_axis(["text1", "text2", "label"], axis=1).dropna()
    pairs = pairs.sample(frac=1, random_state=0)
    codes, texts = pd.factorize(pairs[["text1", "text2"]].to_numpy().ravel())
    ends, same = codes.reshape(-1, 2), (pairs["label"] == positive).to_numpy()
    cluster = clusters_of(*ends[same].T, len(texts))
    held = np.unique(ends[:HELD_OUT_PAIRS])
    inside = np.isin(ends, held)
    return Case(
        pairs[~inside.any(axis=1)][:TRAINING_PAIRS],
        pd.DataFrame({"text": texts[held]}),
        cluster[held],
        np.searchsorted(held, ends[inside.all(axis=1) & ~same]),
        positive,
    )


def of_records(records, cluster, block):
    """Trained on matches, on other records with the same `block`, and on random pairs."""
    random = np.random.default_rng(0)
    order = np.argsort(random.permutation(cluster.max() + 1)[cluster], kind="stable")
    records, cluster = records.iloc[order].reset_index(drop=True), cluster[order]
    held = np.isin(cluster, cluster[: min(HELD_OUT_RECORDS, len(cluster) // 2)])
    rest = np.flatnonzero(~held)

    def sharing(keys):
        groups = pd.Series(rest).groupby(keys[rest]).agg(list)
        return random.permutation([pair for rows in groups for pair in combinations(rows, 2)])

    blocked = sharing(records[block].to_numpy())
    blocked = blocked[cluster[blocked[:, 0]] != cluster[blocked[:, 1]]]
    ends = np.concatenate([sharing(cluster)[:700], blocked[:700], random.choice(rest, (700, 2))])
    sides = [
        records.iloc[ends[:, at]].add_suffix(f"_{at + 1}").reset_index(drop=True) for at in (0, 1)
    ]
    train = pd.concat(sides, axis=1).assign(label=1 * (cluster[ends[:, 0]] == cluster[ends[:, 1]]))
    rows = random.permutation(np.flatnonzero(held))
    return Case(
        train.sample(frac=1, random_state=0),
        records.iloc[rows].add_suffix("_2").reset_index(drop=True),
        cluster[rows],
        np.zeros((0, 2), int),
    )


def quora(folder):
    pairs = pd.read_csv(folder / "quora-dev.csv", sep="\t").dropna()
    pairs["is_duplicate"] = pairs["is_duplicate"].astype(int).astype(str)
    return of_pairs(pairs[["sentence1", "sentence2", "is_duplicate"]])


def korean(folder):
    pairs = pd.read_csv(folder / "kor_pair_train.csv", dtype=str)
    return of_pairs(pairs[["question1", "question2", "is_duplicate"]], positive="0")


def paws(folder):
    pairs = pd.read_csv(folder / "dev.tsv", sep="\t", dtype=str, quoting=csv.QUOTE_NONE)
    return of_pairs(pairs[["sentence1", "sentence2", "label"]])


def febrl3(folder):
    people = pd.read_csv(folder / "dataset3.csv", dtype=str, skipinitialspace=True).fillna("")
    cluster = pd.factorize(people.pop("rec_id").str.split("-").str[1])[0]
    return of_records(people, cluster, "surname")


def cora(folder):
    papers = pd.read_csv(folder / "cora.csv", sep="|", dtype=str).fillna("")
    matches = pd.read_csv(folder / "cora_gt.csv", sep="|", header=None).to_numpy()
    fields = papers[["title", "author", "venue", "year"]]
    return of_records(fields, clusters_of(*matches.T, len(papers)), "author")


SETS = {"quora_cs224n": quora, "korean": korean, "paws": paws, "febrl3": febrl3, "cora": cora}


def judged(case, found):
    """`found` has the `id` and `cluster` of the rows that were joined."""
    joined = -1 - np.arange(len(case.corpus))
    joined[found["id"].astype(int)] = found["cluster"]

    def pairs(*keys):
        sizes = np.unique(keys, axis=1, return_counts=True)[1]
        return int((sizes * (sizes - 1) // 2).sum())

    ours, true, right = pairs(joined), pairs(case.cluster), pairs(joined, case.cluster)
    first, second = case.unlike[np.ptp(case.cluster[case.unlike], axis=1) > 0].T
    refuted = int((joined[first] == joined[second]).sum())
    return {
        "duplicates joined": right / true,
        "non-duplicates joined": refuted / len(first) if len(first) else np.nan,
        "strangers": ours - right - refuted,
        "F1": 2 * right / (ours + true),
    }


def measure(case, bundle):
    """A row for the run's threshold, and one for the default."""
    numbered = case.corpus.assign(id=np.arange(len(case.corpus)))
    lone = numbered.iloc[np.sort(np.unique(case.cluster, return_index=True)[1])]
    whole, clean = (bundle.index(corpus, positive=case.positive) for corpus in (numbered, lone))
    cut = bundle._scorer.ensemble.test_decoder.cuts[0]
    cut = cut if bundle.classes[1] == case.positive else 1 - cut
    rows = {}
    for name, threshold in (("run's threshold", cut), ("default", None)):
        wrong = clean.duplicates(threshold=threshold)
        rows[name] = judged(case, whole.duplicates(threshold=threshold)) | {
            "removed without duplicates": (len(wrong) - wrong["cluster"].nunique()) / len(lone)
        }
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--work", type=Path, help="Keeps the trained models.")
    arguments = parser.parse_args()
    for name in arguments.sets:
        if (holder := holder_of(name, arguments.data)) is None:
            print(f"{name}: no data")
            continue
        case = SETS[name](holder / name)
        with tempfile.TemporaryDirectory() as scratch:
            work = (arguments.work or Path(scratch)) / name
            run = Run(train=case.train, work=work, preset="quick", members=["linear", "lightgbm"])
            table = measure(case, load(run.export(Path(scratch) / "bundle").path))
        print(f"{name}, {len(case.corpus):,} texts\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
