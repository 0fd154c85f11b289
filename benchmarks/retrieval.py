"""Candidates among a million made-up records, beside bm25s alone, and the growth of `duplicates`.

    python benchmarks/retrieval.py [--records N] [--only candidates duplicates] [--json]

Each case runs at a tenth of its size too, in a process of its own, and is timed from its files.
The queries are records with words dropped and misspelt. pairstack also gets 1,000 known matches,
on which it tries its sources. bm25s has its numba backend and all cores.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.measuring import in_own_process, peak_gigabytes

KNOWN, TOP, WORDS = 1000, 10, 60_000


def make_records(count, random):
    """A maker, five words by Zipf's law and a model number."""
    letters = np.array(list(ascii_lowercase))
    words = np.array(["".join(random.choice(letters, 4 + n % 6)) for n in range(WORDS)], object)
    shares = 1 / np.arange(10, WORDS + 10)
    parts = [words[random.integers(2000, size=count)]]
    parts += [words[random.choice(WORDS, count, p=shares / shares.sum())] for _ in range(5)]
    parts.append([f"m{number}" for number in random.integers(100_000, size=count)])
    return [" ".join(row) for row in zip(*parts, strict=True)]


def garbled(text, random):
    kept = [word for word in text.split() if random.random() > 0.3] or text.split()
    cuts = [random.integers(len(w)) if random.random() < 0.3 else len(w) for w in kept]
    return " ".join(word[:cut] + word[cut + 1 :] for word, cut in zip(kept, cuts, strict=True))


def write_files(folder, count):
    random = np.random.default_rng(0)
    records = make_records(count, random)
    matches = random.choice(count, KNOWN + count // 100, replace=False)
    queries = pd.DataFrame({"name": [garbled(records[one], random) for one in matches]})
    queries = queries.rename_axis("query_id").assign(record_id=matches)
    pd.DataFrame({"name": records}).rename_axis("record_id").to_csv(folder / "records.csv")
    queries[:KNOWN].to_csv(folder / "train.csv")
    queries[KNOWN:][["name"]].to_csv(folder / "test.csv")
    return matches[KNOWN:]


def with_pairstack(folder):
    from pairstack.api import Run

    start, files = time.perf_counter(), {n: folder / f"{n}.csv" for n in ("train", "test")}
    run = Run(
        task="retrieval",
        right_table=folder / "records.csv",
        metric=f"recall@{TOP}",
        retrieval={"candidates": TOP},
        work=folder / "work",
        **files,
    )
    run.pipeline.announce()
    found = run.pipeline.source.candidates()["test"].documents.reshape(-1, TOP)
    return found, time.perf_counter() - start, peak_gigabytes()


def with_bm25s(folder):
    import bm25s

    start, model = time.perf_counter(), bm25s.BM25(backend="numba")
    records, queries = (
        bm25s.tokenize(pd.read_csv(folder / f"{name}.csv")["name"].tolist(), show_progress=False)
        for name in ("records", "test")
    )
    model.index(records, show_progress=False)
    found = model.retrieve(queries, k=TOP, n_threads=-1, show_progress=False).documents
    return found, time.perf_counter() - start, peak_gigabytes()


def candidates(count, folder):
    matches, results = write_files(folder, count), {}
    for name, tool in (("pairstack", with_pairstack), ("bm25s", with_bm25s)):
        found, seconds, peak = in_own_process(tool, folder)
        recall = float((found == matches[:, None]).any(axis=1).mean())
        results[name] = {
            "recall": round(recall, 3),
            "seconds": round(seconds),
            "gb": round(peak, 1),
        }
    return results


def clustering(count, folder):
    """A tenth of the texts are copies with a word left out. The bundle is a small one."""
    from pairstack.api import Run, load

    def copy_of(text):
        return text.partition(" ")[2]

    texts = make_records(count, np.random.default_rng(0))
    pairs = [(text, copy_of(texts[n - n % 2]), 1 - n % 2) for n, text in enumerate(texts[:1000])]
    train = pd.DataFrame(pairs, columns=["text_1", "text_2", "label"])
    cheap = {"features": {"families": ["overlap", "edit"]}, "blend": {"stackers": []}}
    run = Run(train=train, metric="f1", members=["linear"], work=folder / "work", **cheap)
    bundle, copies = load(run.export(folder / "bundle").path), count // 10
    start = time.perf_counter()
    found = bundle.index([*texts[copies:], *map(copy_of, texts[-copies:])]).duplicates()
    seconds, clusters = time.perf_counter() - start, int(found["cluster"].nunique())
    return {"clusters": clusters, "seconds": round(seconds, 1), "gb": round(peak_gigabytes(), 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", choices=["candidates", "duplicates"])
    parser.add_argument("--data", action="append", help="not needed: the records are made up")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, results, speedup = parser.parse_args(), {}, {}
    for case in arguments.only or ["candidates", "duplicates"]:
        whole = arguments.records // (1 if case == "candidates" else 10)
        for count in (whole // 10, whole):
            with tempfile.TemporaryDirectory() as folder:
                if case == "duplicates":
                    found = in_own_process(clustering, count, Path(folder))
                else:
                    found = candidates(count, Path(folder))
                    ratio = found["bm25s"]["seconds"] / found["pairstack"]["seconds"]
                    speedup[f"candidates-{count}"] = round(ratio, 2)
            results[f"{case}-{count}"] = found
            print(f"{case}, {count:,} records: {found}", flush=True)
    if arguments.json:
        print(json.dumps({"speedup": speedup, **results}))


if __name__ == "__main__":
    main()
