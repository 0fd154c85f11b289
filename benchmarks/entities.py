"""dedupe and link on whole tables: pairwise F1, time and memory, beside Splink and dedupe.

    python benchmarks/entities.py --data DIR [--only SET] [--labels N] [--peer NAME] [--json]
    python benchmarks/entities.py --data DIR --rows 100000 --rows 1000000

The first run of a set is the command with no other flag, timed from start to exit. With --labels,
pairstack then asks for 25 pairs at a time and the truth answers; F1 is printed at each count given.
--rows makes up a table of people from FEBRL's values. The peers are installed under --work.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run
from pairstack.competition.scoring.metrics.entities import cluster_scores, pairwise_scores

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.entity_sets import SETS, EntitySet
from benchmarks.folders import holder_of
from benchmarks.peers import python_with

ROUND = 25
SCRIPTS = Path(__file__).parent.absolute() / "peer_scripts"
PEER_SETS = {"splink": ("febrl3", "historical"), "dedupe": ("febrl3", "cora", "chicago")}


def timed(command, folder):
    """Seconds by the clock and of all cores, and the largest process's gigabytes."""
    start = time.perf_counter()
    with (folder / "log.txt").open("a") as log:
        process = subprocess.Popen([*map(str, command)], cwd=folder, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"{command[:2]} failed. See {folder / 'log.txt'}.")
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "core_seconds": round(used.ru_utime + used.ru_stime, 1),
        "gigabytes": round(used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), 2),
    }


def f1_of(data, answer, column="cluster_id"):
    if data.right is None:
        true, said = pd.factorize(answer["id"].map(data.entity))[0], pd.factorize(answer[column])[0]
        return cluster_scores(true, said)["pairwise-f1"]
    right = int(answers_to(data, answer).sum())
    return pairwise_scores(right, len(data.matches()), len(answer))["pairwise-f1"]


def answers_to(data, pairs):
    return 1 * (pairs["left_id"].map(data.entity) == pairs["right_id"].map(data.entity))


def ours(data, folder, counts):
    tables = {"left_table": data.left} | ({} if data.right is None else {"right_table": data.right})
    files = {name: folder / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(files[name], index=False)
    task, out, work = (
        "dedupe" if data.right is None else "link",
        folder / "out.csv",
        folder / "work",
    )
    program = Path(sys.executable).with_name("pairstack")
    cost = timed([program, task, *files.values(), "-o", out, "--work", work], folder)
    found = {"f1": f1_of(data, pd.read_csv(out, dtype=str)), **cost, "by_labels": {}}
    run = Run(task=task, work=work, **files) if counts else None
    for asked in range(ROUND, max(counts, default=0) + 1, ROUND):
        pairs = run.suggest(ROUND)
        run.add_labels(pairs.assign(label=answers_to(data, pairs)))
        if asked in counts:
            found["estimate"] = run.blend(out).scores["estimate"]
            found["by_labels"][asked] = f1_of(data, pd.read_csv(out, dtype=str))
    return found


def peer(name, set_name, data, folder, python):
    truth, out = folder / "truth.csv", folder / f"{name}.csv"
    data.entity.rename("cluster_id").to_csv(truth, index_label="id")
    script = (
        ["splink_dedupe.py", set_name] if name == "splink" else ["dedupe_active.py", truth, 100]
    )
    cost = timed([python, SCRIPTS / script[0], folder / "left_table.csv", out, *script[1:]], folder)
    answer = pd.read_csv(out, dtype=str)
    return {"f1": max(f1_of(data, answer, column) for column in answer.columns[1:]), **cost}


def made_up_people(febrl, rows):
    """People with values from FEBRL. A third of the rows repeat one, with slips and gaps."""
    random, count = np.random.default_rng(0), rows * 2 // 3
    pools = {name: own[own != ""].to_numpy(object) for name, own in febrl.left.items()}
    people = {name: random.choice(pool, count) for name, pool in pools.items() if name != "id"}
    people["soc_sec_id"] = random.integers(10**8, 10**9, count).astype(str)
    days = pd.to_datetime(random.integers(-20_000, 15_000, count), unit="D")
    people["date_of_birth"] = days.strftime("%Y%m%d")
    entity = random.permutation(
        np.append(np.arange(count), random.integers(count, size=rows - count))
    )
    table = pd.DataFrame(people, dtype=object).iloc[entity].reset_index(drop=True)
    for name in table:
        slips = np.flatnonzero(random.random(rows) < 0.08)
        places = random.integers(1, 5, len(slips))
        cells = zip(table[name].to_numpy()[slips], places, strict=True)
        table.loc[slips, name] = [cell[:at] + cell[at + 1 :] for cell, at in cells]
        table.loc[random.random(rows) < 0.08, name] = ""
    table.insert(0, "id", [f"r{number}" for number in range(rows)])
    return EntitySet(table, None, pd.Series(entity, table["id"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", action="append", choices=SETS)
    parser.add_argument("--labels", type=int, action="append", default=[], help="25, 50, …")
    parser.add_argument("--peer", action="append", choices=PEER_SETS, default=[])
    parser.add_argument("--rows", type=int, action="append", default=[])
    parser.add_argument("--work", type=Path, default=Path("work/entities"), help="SET/ is emptied")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, results, speedup = parser.parse_args(), {}, {}
    for name in arguments.rows or arguments.only or SETS:
        home, read = SETS.get(name, SETS["febrl3"])
        if (holder := holder_of(home, arguments.data)) is None:
            print(f"{name}: no folder {home}/ under --data")
            continue
        data = read(holder / home) if name in SETS else made_up_people(read(holder / home), name)
        folder = (arguments.work / str(name)).absolute()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        results[name] = found = {"pairstack": ours(data, folder, arguments.labels)}
        for tool in (one for one in arguments.peer if name in PEER_SETS[one]):
            python = python_with(
                "splink>=5,<6 dedupe btrees<6.2 pandas", arguments.work / "peers", torch=False
            )
            found[tool] = peer(tool, name, data, folder, python)
            speedup[f"{name} against {tool}"] = (
                found[tool]["seconds"] / found["pairstack"]["seconds"]
            )
        for tool, own in found.items():
            more = "".join(
                f"; {f1:.3f} with {n} labels" for n, f1 in own.get("by_labels", {}).items()
            )
            cost = "{seconds} s ({core_seconds} of a core), {gigabytes} GB".format(**own)
            if estimate := own.get("estimate"):
                more += ", estimated as {:.3f} [{:.2f}, {:.2f}]".format(*estimate["f1"])
            print(f"{name}, {tool}: F1 {own['f1']:.3f} in {cost}{more}", flush=True)
    if arguments.json:
        print(json.dumps({"speedup": speedup, "results": results}))


if __name__ == "__main__":
    main()
