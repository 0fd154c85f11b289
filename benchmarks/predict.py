"""How fast a bundle answers: the first pair, one pair, a batch, and from two threads.

    python benchmarks/predict.py --data DIR [--only NAME] [--against PYTHON] [--cpu] [--json]

`standard`, the default, compares the default preset's bundle with sentence-transformers'
CrossEncoder.predict on the same checkpoint. `quick` compares that preset's bundle with itself under
the release that the interpreter --against has. Both learn from --rows of STS-B, or else of SICK,
unless --bundle names one. `blend` and `student` are BQ's `quick` blend and its distilled net.
What --work lacks is trained. A speed-up above 1 is in our favour.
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
from pairstack.competition.runtime.cores import default_threads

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


def english_pairs(given):
    """Rows to learn from, and other pairs to time."""
    if data := holder_of("stsb", given):
        files = (data / f"stsb/stsb-en-{split}.csv" for split in ("train", "dev"))
        train, asked = (pd.read_csv(file, names=["left", "right", "label"]) for file in files)
    elif data := holder_of("sick", given):
        rows = pd.read_csv(data / "sick/SICK_train.txt", sep="\t").iloc[:, 1:4]
        rows = rows.set_axis(["left", "right", "label"], axis=1)
        train, asked = rows[:3000], rows[3000:]
    else:
        sys.exit("No --data folder holds stsb/ or sick/.")
    return train.sample(frac=1, random_state=0), asked.sample(frac=1, random_state=0)


def answering(python, kind, model, pairs, arguments):
    """What answering.py measures in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "pairs.json")).write_text(json.dumps(pairs))
        clock = "cpu" if arguments.cpu else "wall"
        more = [arguments.threads or default_threads(), clock, time.time()]
        command = [python, Path(__file__).with_name("answering.py"), kind, model, file, *more]
        return json.loads(subprocess.check_output([*map(str, command)]).splitlines()[-1])


def compared(name, arguments):
    """The figures of our bundle and of its rival, and the speed-ups."""
    train, asked = english_pairs(arguments.data)
    folder = arguments.bundle or arguments.work / f"{name}-{arguments.rows}-bundle"
    if not folder.exists():
        work, blend = arguments.work / f"{name}-{arguments.rows}", {}
        if name == "quick":  # so that the net stays in, as it does with more rows
            blend = {"blend": {"method": "mean"}}
        Run(train=train[: arguments.rows], preset=name, work=work, **blend).export(folder)
    pairs = asked[["left", "right"]][: arguments.pairs].to_numpy().tolist()
    ours = answering(sys.executable, "bundle", folder, pairs, arguments)
    figures, speedup, scores = {name: ours}, {}, ours.pop("scores")
    if name == "standard":
        families = json.loads((folder / "model.json").read_bytes())["families"]
        (checkpoint,) = (one["options"]["model"] for one in families if one["base"] == "cross")
        theirs = answering(sys.executable, "cross-encoder", checkpoint, pairs, arguments)
        figures[checkpoint] = theirs
    elif arguments.against:
        figures["against"] = theirs = answering(
            arguments.against, "bundle", folder, pairs, arguments
        )
        gaps = [
            np.abs(np.subtract(*two)).max() for two in zip(scores, theirs["scores"], strict=True)
        ]
        ours["largest_gap"] = float(max(gaps))
    if len(figures) > 1:
        del theirs["scores"]
        speedup = {
            "first-answer": theirs["first_answer_s"] / ours["first_answer_s"],
            "one-pair": theirs["one_pair_ms"] / ours["one_pair_ms"],
            "batch": ours["pairs_per_second"] / theirs["pairs_per_second"],
        }
    speedup |= {"two-threads": ours["two_threads"]} if "two_threads" in ours else {}
    return figures, {f"{name}-{case}": round(ratio, 2) for case, ratio in speedup.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", action="store_true", help="also the peak on two sizes of file")
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--only", action="append", choices=["standard", "quick", "blend", "student"]
    )
    parser.add_argument("--rows", type=int, default=1000, help="to learn from")
    parser.add_argument("--pairs", type=int, default=1000, help="to time; 150 or more")
    parser.add_argument("--bundle", type=Path, help="one that is there already")
    parser.add_argument("--against", help="the Python of another release")
    parser.add_argument("--cpu", action="store_true", help="CPU times, for a busy machine")
    arguments, results, speedup = parser.parse_args(), {}, {}
    for name in arguments.only or ["standard"]:
        if name in ("standard", "quick"):
            figures, ratios = compared(name, arguments)
            results, speedup = results | figures, speedup | ratios
            print(*(f"{title} {own}" for title, own in figures.items()), sep="\n", flush=True)
            continue
        if (data := holder_of("bq", arguments.data)) is None:
            parser.error("no --data folder holds bq/")
        folder, repeats = arguments.work / f"bq-{name}", 5 if name == "student" else 1
        run = Run("bq", data_dir=data, work=arguments.work / "bq", preset="quick")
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
    if (blend := results.get("blend")) and (student := results.get("student")):
        speedup |= {
            "student-batch": round(student["pairs_per_second"] / blend["pairs_per_second"], 1),
            "student-one-pair": round(blend["one_pair_ms"] / student["one_pair_ms"], 1),
        }
    if arguments.json:
        print(json.dumps({"speedup": speedup, **results}))


if __name__ == "__main__":
    main()
