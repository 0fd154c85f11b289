"""Speed of the CCKS paper's feature set against a row-by-row pandas script, on BQ.

    python benchmarks/features.py --json --data DIR [--data DIR] [--threads N] [--scaling [PAIRS]]

Both sides start from raw text with the same fitted models and cores: pairstack on threads, the
script (row_by_row.py) on one process per core. Loading and compiling happen before the clock
starts. The script's cost per row does not depend on the other rows, so it is timed on a sample.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.competition.dataset.splits import Split
from pairstack.competition.recipes import recipe
from pairstack.competition.scoring.tasks.binary import Binary
from pairstack.competition.settings.sections import Settings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.competition.work.folder import WorkFolder
from pairstack.features.store import FeatureStore

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.measuring import in_own_process, peak_gigabytes

SAMPLE = 6_000
REPEATS = 3
SPAWN = multiprocessing.get_context("spawn")


def distinct_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Each of BQ's sentences once, paired at random."""
    texts = np.random.default_rng(0).permutation(pd.unique(rows.to_numpy().ravel()))
    return pd.DataFrame(texts[: len(texts) // 2 * 2].reshape(-1, 2), columns=["left", "right"])


def timed(work: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def check_agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, float]:
    """For each column, the share of rows that agree. gensim's LDA starts at random, so less."""
    shares = {}
    for name in ours:
        tolerance, least = (0.05, 0.8) if "lda" in name else (1e-5, 0.995)
        shares[name] = float((np.abs(ours[name] - theirs[name]) <= tolerance).mean())
        if shares[name] < least:
            sys.exit(f"The two sides agree on {name} in only {shares[name]:.1%} of the rows.")
    return shares


def compare(rows: pd.DataFrame, threads: int) -> dict:
    from benchmarks import row_by_row
    from pairstack.features.transformer import PairFeatures

    options = row_by_row.OPTIONS
    model = PairFeatures(families=list(options), options=options, threads=threads).fit(rows)
    model.set_output(transform="pandas").transform(rows[:SAMPLE])
    ready = SPAWN.Barrier(threads + 1)
    arguments = model.vocabularies_["word"], model.states_, ready
    result = {"speedup": {}, "pairs_per_second": {}, "agreement": {}}
    with SPAWN.Pool(threads, row_by_row.start_worker, arguments) as pool:
        ready.wait(timeout=300)
        for case, frame in {"bq": rows, "distinct": distinct_pairs(rows)}.items():
            sample = frame.sample(min(SAMPLE, len(frame)), random_state=0)
            parts = [sample[at : at + 250] for at in range(0, len(sample), 250)]
            fast, slow = [], []
            for _ in range(REPEATS):
                seconds, ours = timed(partial(model.transform, frame))
                fast.append(len(frame) / seconds)
                seconds, theirs = timed(partial(pool.map, row_by_row.compute, parts, chunksize=1))
                slow.append(len(sample) / seconds)
            fast, slow = statistics.median(fast), statistics.median(slow)
            result["agreement"][case] = check_agreement(ours.loc[sample.index], pd.concat(theirs))
            result["speedup"][case] = round(fast / slow, 1)
            result["pairs_per_second"][case] = {"pairstack": round(fast), "script": round(slow)}
            print(
                f"{case}: {fast:,.0f} against {slow:,.0f} pairs/s, {fast / slow:.1f}x", flush=True
            )
    return result


def whole_stage(sentences: list[str], pairs: int, threads: int) -> dict:
    """The default families from an empty work folder, fitting included, on nearly distinct texts.

    Each text is the first half of one sentence and the second half of another.
    """
    draws = np.random.default_rng(0).integers(len(sentences), size=(2, pairs, 2))
    heads = np.array([text[: len(text) // 2] for text in sentences], object)
    tails = np.array([text[len(text) // 2 :] for text in sentences], object)
    rows = pd.DataFrame(heads[draws[0]] + tails[draws[1]], columns=["left", "right"])
    settings, task = Settings(), Binary(("0", "1"), 1, symmetric=True)
    with tempfile.TemporaryDirectory() as folder:
        train = Split("train", rows, Tokenizer(settings.text), WorkFolder(Path(folder)))
        seconds, _ = timed(
            lambda: FeatureStore(settings, task, train, threads=threads).table(train)
        )
    return {"pairs": pairs, "seconds": round(seconds, 1), "peak_gb": round(peak_gigabytes(), 2)}


def scaling(rows: pd.DataFrame, pairs: int, threads: int) -> dict:
    sentences, runs = pd.unique(rows.to_numpy().ravel()).tolist(), []
    for size in (2_000, pairs // 10, pairs):  # the first run only compiles
        runs.append(in_own_process(whole_stage, sentences, size, threads))
    _, small, large = runs
    for run in (small, large):
        print(f"{run['pairs']:,} pairs: {run['seconds']} s, at most {run['peak_gb']} GB")
    return {"scaling": {"runs": [small, large], "ratio": large["seconds"] / small["seconds"]}}


def main() -> None:
    usable = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count()))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="a folder that holds bq/")
    parser.add_argument("--threads", type=int, default=len(usable(0)))
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    parser.add_argument(
        "--scaling",
        type=int,
        nargs="?",
        const=1_000_000,
        metavar="PAIRS",
        help="instead, time the whole stage on PAIRS (a million) and on a tenth as many",
    )
    arguments = parser.parse_args()
    home = holder_of("bq", arguments.data)
    if home is None:
        parser.error("no --data folder holds bq/; docs/datasets.md says where to get it")
    rows = read_dataset(Settings(**recipe("bq", home)).data).train[["left", "right"]]
    if arguments.scaling:
        result = scaling(rows, arguments.scaling, arguments.threads)
    else:
        result = compare(rows, arguments.threads)
    if arguments.json:
        print(json.dumps(result | {"threads": arguments.threads}))


if __name__ == "__main__":
    main()
