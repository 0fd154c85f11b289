"""Matching records: test F1 and time beside Splink, without rivals, and at ten times the size.

    python benchmarks/records.py --data DIR [--only SET] [--tool TOOL] [--work DIR] [--json]

`alone` sees one pair at a time, as the published systems do. It and `collective` reuse the features
of `pairstack`, so their times say little. `tenfold` has ten copies of the tables and the pairs,
each copy with a word of its own, and is only timed. Splink is installed under --work.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import f1_score

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.measuring import gigabytes_with_children
from benchmarks.peers import python_with

SETS = ("abt-buy", "amazon-google", "dblp-acm")
FLAGS = {
    "pairstack": [],
    "collective": ["--collective"],
    "alone": ["--without-features", "rivals", "--set", "blend.known_matches=false"],
    "tenfold": [],
}


def measured(command, folder):
    """The seconds, and the most memory."""
    start, peak = time.perf_counter(), 0.0
    process = psutil.Popen(command, cwd=folder, stdout=sys.stderr)
    while process.poll() is None:
        try:
            peak = max(peak, gigabytes_with_children(process))
            process.wait(1)
        except psutil.Error:  # a worker has just ended, or the second is over
            pass
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def write_tenfold(source, target):
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("*.csv"):
        table, copies = pd.read_csv(path), []
        for number in range(10):
            changes = {name: 10 * table[name] + number for name in table if name.endswith("id")}
            if "id" in table:
                changes[table.columns[1]] = table.iloc[:, 1] + f" series{number}"
            copies.append(table.assign(**changes))
        pd.concat(copies).to_csv(target / path.name, index=False)


def result_of(tool, name, source, work):
    if tool == "splink":
        python = python_with("splink>=4,<5 pandas<3", work / "splink", torch=False)
        script = Path(__file__).resolve().parent / "peer_scripts/splink_linker.py"
        seconds, peak = measured([python, script, source], work)
        said = np.loadtxt(work / "predictions.txt")
    else:
        if tool == "tenfold":
            write_tenfold(source, source := work / "tenfold" / source.name)
        folder = f"{name}-tenfold" if tool == "tenfold" else name
        command = [sys.executable, "-m", "pairstack.cli", "run", name, "--data", source.parent]
        command += ["--work", folder, "-o", f"{folder}.csv", *FLAGS[tool]]
        seconds, peak = measured(command, work)
        said = pd.read_csv(work / f"{folder}.csv").iloc[:, -1]
    f1 = f1_score(pd.read_csv(source / "test.csv")["label"], said)
    scored = {} if tool == "tenfold" else {"f1": round(f1, 4)}
    return scored | {"seconds": round(seconds), "gb": round(peak, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", action="append", choices=SETS)
    parser.add_argument("--tool", action="append", choices=[*FLAGS, "splink"])
    parser.add_argument("--work", type=Path, default=Path("work/records"))
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, results, speedup = parser.parse_args(), {}, {}
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or SETS:
        folder, own = name.replace("-", "_"), results.setdefault(name, {})
        if (home := holder_of(folder, arguments.data)) is None:
            parser.error(f"no folder {folder}/ under --data.")
        for tool in arguments.tool or ["pairstack", "collective", "alone", "splink"]:
            own[tool] = result_of(tool, name, (home / folder).resolve(), arguments.work.resolve())
            print(f"{name}, {tool}: {own[tool]}", flush=True)
        if {"pairstack", "splink"} <= own.keys():
            speedup[name] = round(own["splink"]["seconds"] / own["pairstack"]["seconds"], 2)
    if arguments.json:
        print(json.dumps({"speedup": speedup, **results}))


if __name__ == "__main__":
    main()
