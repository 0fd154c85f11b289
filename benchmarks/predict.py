"""What bundles of BQ's `quick` blend and of its distilled net score, and how fast.

    python benchmarks/predict.py --data DIR [--work DIR] [--threads N] [--only NAME] [--json]

It trains what WORK/bq lacks, and exports WORK/bq-blend and WORK/bq-student unless they are there.
`--only standard` is the default preset's bundle for STS-B. Times are from texts to scores, on
validation pairs, after loading; the first answer is timed from the start of a new process.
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

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

CORPUS = 20_000
FIRST = "import sys; from pairstack.api import load; load(sys.argv[1]).predict([sys.argv[2:]])"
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
    scores = bundle.predict(pairs)
    if bundle.classes:
        score = np.mean(np.array(bundle.decide(scores)) == valid["label"])
    else:
        score = np.corrcoef(scores, valid["label"].astype(float))[0, 1]
    command = [sys.executable, "-c", FIRST, bundle._folder, *pairs[0]]
    first = statistics.median(seconds(subprocess.check_call, command) for _ in range(3))
    many = statistics.median(seconds(bundle.predict, pairs) for _ in range(repeats))
    single = [seconds(bundle.predict, [pair]) for pair in pairs[: 100 * repeats]]
    index = bundle.index(corpus)
    queries = [seconds(index.search, left) for left, _ in pairs[: 20 * repeats]]
    return {
        "score": round(float(score), 4),
        "first_answer_s": round(first, 1),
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
    parser.add_argument("--only", action="append", choices=["blend", "student", "standard"])
    arguments, results = parser.parse_args(), {}
    for name in arguments.only or ["blend", "student"]:
        set_name, repeats = "stsb" if name == "standard" else "bq", 5 if name == "student" else 1
        if (data := holder_of(set_name, arguments.data)) is None:
            parser.error(f"no --data folder holds {set_name}/")
        work, folder = arguments.work / set_name, arguments.work / f"{set_name}-{name}"
        if name == "standard":
            train, valid = (data / f"stsb/stsb-en-{split}.csv" for split in ("train", "dev"))
            run = Run(train=train, valid=valid, metric="pearson", preset="standard", work=work)
        else:
            run = Run("bq", data_dir=data, work=work, preset="quick")
        if not folder.exists():
            run.export(folder, distill=name == "student")
        dataset = run.pipeline.competition.dataset
        corpus = (
            pd.concat([dataset.train["left"], dataset.train["right"]]).unique()[:CORPUS].tolist()
        )
        bundle = load(folder, device="cpu", threads=arguments.threads)
        results[name] = measure(bundle, dataset.valid, corpus, repeats)
        if arguments.memory and name == "student":
            results[name]["peak_mb_by_rows"] = {
                copies * len(dataset.valid): peak_megabytes(folder, dataset.valid, copies)
                for copies in (10, 50)
            }
        print(name, ", ".join(f"{key} {value}" for key, value in results[name].items()), flush=True)
    speedup = {}
    if (blend := results.get("blend")) and (student := results.get("student")):
        speedup = {
            "student-batch": round(student["pairs_per_second"] / blend["pairs_per_second"], 1),
            "student-one-pair": round(blend["one_pair_ms"] / student["one_pair_ms"], 1),
        }
    if arguments.json:
        print(json.dumps({"speedup": speedup, **results}))


if __name__ == "__main__":
    main()
