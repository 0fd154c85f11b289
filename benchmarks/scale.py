"""How much faster jobs run on two workers than on one, each with a single thread.

    python benchmarks/scale.py --json [--data DIR]...

Case `jobs` trains six folds of a small net: on 24,000 rows of BQ, or else on the demo.
Each side is `Run.oof` in a fresh process that may use one core or two, from a copy of a work folder
that holds tokens and vectors. Starting the workers is timed. The predictions must be the same.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from pairstack.api import Run
from pairstack.competition.recipes import recipe
from pairstack.competition.settings.sections import Settings
from pairstack.competition.shapes.catalogue import read_dataset

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.measuring import in_own_process

ROWS, NET = 24_000, "bilstm-char"


def open_run(rows, work, epochs, jobs):
    member = {NET: {"epochs": epochs}}
    settings = {"metric": "auc", "folds": {"count": 6, "scheme": "stratified"}, "device": "cpu"}
    return Run(train=rows, work=work, jobs=jobs, members=[NET], member=member, **settings)


def timed(rows, work, epochs, cores):
    os.sched_setaffinity(0, cores)
    run, start = open_run(rows, work, epochs, len(cores)), time.perf_counter()
    run.oof()
    seconds = time.perf_counter() - start
    return seconds, pd.read_csv(run.export_predictions(work / "exported")[0])


def physical_cores():
    """One hardware thread of each core that this process may use."""
    cores = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else cpu, cpu)
    return list(cores.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="a folder that holds bq/")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, cores = parser.parse_args(), physical_cores()
    if len(cores) < 2:
        cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("two workers need two cores")
    home = holder_of("bq", arguments.data)
    name = "bq" if home else "demo"
    rows = read_dataset(Settings(**recipe(name, home)).data).train[["left", "right", "label"]]
    rows, sides = rows[:ROWS], []
    epochs = ROWS / len(rows)
    with tempfile.TemporaryDirectory() as folder:
        ready = Path(folder, "ready")
        run = open_run(rows, ready, epochs, 1)
        for spec in run.pipeline.specs[NET].make().needs().vectors:
            run.pipeline.features.vectors(spec)
        for count in (1, 2):
            work = shutil.copytree(ready, Path(folder, str(count)))
            sides.append(in_own_process(timed, rows, work, epochs, cores[:count]))
    (one, first), (two, second) = sides
    if not first.equals(second):
        sys.exit("One worker and two gave different predictions.")
    print(f"jobs, on {name}: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")
    if arguments.json:
        seconds = {"one": round(one, 1), "two": round(two, 1)}
        print(json.dumps({"speedup": {"jobs": round(one / two, 2)}, "seconds": seconds}))


if __name__ == "__main__":
    main()
