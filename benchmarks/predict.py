"""What bundles of BQ's `quick` blend and of its distilled net score, and how fast.

    python benchmarks/predict.py --data DIR [--work DIR] [--threads N] [--memory] [--json]

It trains what WORK/bq lacks, and exports WORK/bq-blend and WORK/bq-student unless they are there.
Times are from texts to scores, on validation pairs, after loading.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run, load
from pairstack.competition.readers.assemble import read_dataset
from pairstack.competition.settings.loading import load_settings

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

CORPUS = 20_000
PEAK = """
import re, sys
from pairstack.api import load
load(sys.argv[1]).predict_file(sys.argv[2], sys.argv[3])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(bundle, valid, corpus, repeats):
    pairs = list(zip(valid["left"], valid["right"], strict=True))
    accuracy = np.mean(np.array(bundle.decide(bundle.predict(pairs))) == valid["label"])
    many = statistics.median(seconds(bundle.predict, pairs) for _ in range(repeats))
    single = [seconds(bundle.predict, [pair]) for pair in pairs[: 100 * repeats]]
    index = bundle.index(corpus)
    queries = [seconds(index.search, left) for left, _ in pairs[: 20 * repeats]]
    return {
        "accuracy": round(float(accuracy), 4),
        "pairs_per_second": round(len(pairs) / many),
        "one_pair_ms": round(1000 * statistics.median(single), 2),
        "one_pair_ms_99th": round(1000 * float(np.quantile(single, 0.99)), 2),
        "query_ms": round(1000 * statistics.median(queries), 1),
        "slowest_query_ms": round(1000 * max(queries), 1),
    }


def peak_megabytes(bundle, valid, copies):
    """Of a fresh process that predicts a file in which no text recurs across copies. Linux only."""
    texts = valid[["left", "right"]]
    with tempfile.TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows.csv"), Path(folder, "out.csv")
        pd.concat(texts + str(copy) for copy in range(copies)).to_csv(rows, index=False)
        printed = subprocess.check_output([sys.executable, "-c", PEAK, bundle, rows, out])
    return round(int(printed) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", action="store_true", help="also the peak on two sizes of file")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    data = holder_of("bq", arguments.data)
    if data is None:
        parser.error("no --data folder holds bq/")
    dataset = read_dataset(load_settings("bq", data, {}).data)
    corpus = pd.concat([dataset.train["left"], dataset.train["right"]]).unique()[:CORPUS].tolist()

    results = {}
    for name, repeats in (("blend", 1), ("student", 5)):
        folder = arguments.work / f"bq-{name}"
        if not folder.exists():
            run = Run("bq", data_dir=data, work=arguments.work / "bq", preset="quick")
            run.export(folder, distill=name == "student")
        bundle = load(folder, device="cpu", threads=arguments.threads)
        results[name] = measure(bundle, dataset.valid, corpus, repeats)
        if arguments.memory and name == "student":
            results[name]["peak_mb_by_rows"] = {
                copies * len(dataset.valid): peak_megabytes(folder, dataset.valid, copies)
                for copies in (10, 50)
            }
        print(name, ", ".join(f"{key} {value}" for key, value in results[name].items()), flush=True)
    blend, student = results["blend"], results["student"]
    speedup = {
        "student-batch": round(student["pairs_per_second"] / blend["pairs_per_second"], 1),
        "student-one-pair": round(blend["one_pair_ms"] / student["one_pair_ms"], 1),
    }
    if arguments.json:
        print(json.dumps({"speedup": speedup, **results}))


if __name__ == "__main__":
    main()
