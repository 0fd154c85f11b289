"""Time and peak memory of reading synthetic files, from bytes to a `Dataset`.

    python benchmarks/reading.py [--rows 1000000] [--formats csv,tsv,jsonl,parquet] [--json]

Each file is read at a quarter of the size too, to show whether the time grows linearly.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.measuring import in_own_process, peak_gigabytes

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def write_files(folder: Path, rows: int, formats: list[str]) -> None:
    """Rows like Quora's: six columns, and distinct questions of about 60 characters."""
    random = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(5000)]
    words[:4] = ["well,", '"so"', "café", "😀"]  # quoting, and the widest kind of Python string
    halves = [" ".join(half) for half in random.choice(words, (20_000, 5)).tolist()]

    def questions() -> list[str]:
        picks = random.integers(len(halves), size=(rows, 2)).tolist()
        return [f"{halves[first]} {halves[second]}?" for first, second in picks]

    ids = np.arange(rows)
    frame = pd.DataFrame({"id": ids, "qid1": 2 * ids, "qid2": 2 * ids + 1})
    frame = frame.assign(question1=questions(), question2=questions())
    frame["is_duplicate"] = random.integers(2, size=rows)
    for format in formats:
        WRITERS[format](frame, folder / f"whole.{format}")
        WRITERS[format](frame[: rows // 4], folder / f"quarter.{format}")


def measure(path: Path) -> dict[str, float]:
    start = time.process_time()
    dataset = read_dataset(DataSettings(train=[path]))
    seconds = time.process_time() - start
    gigabytes = peak_gigabytes()
    return {"rows": len(dataset.train), "seconds": round(seconds, 2), "gb": round(gigabytes, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and peak memory of reading files.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", default=",".join(WRITERS))
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--data", action="append", help="not used: the files are synthetic")
    arguments = parser.parse_args()
    formats = arguments.formats.split(",")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        in_own_process(write_files, Path(folder), arguments.rows, formats)
        for format in formats:
            whole, quarter = (
                in_own_process(measure, Path(folder, f"{n}.{format}")) for n in ("whole", "quarter")
            )
            results[format] = whole | {"seconds_for_a_quarter": quarter["seconds"]}
            print(
                f"{format:8} {whole['rows']:,} rows: {whole['seconds']:.1f} s of CPU, "
                f"{whole['gb']:.2f} GB; a quarter of them: {quarter['seconds']:.1f} s",
                flush=True,
            )
    if arguments.json:
        print(json.dumps({"reading": results, "speedup": {}}))


if __name__ == "__main__":
    main()
