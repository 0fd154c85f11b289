"""A preset, `quick` unless named, on real data sets from empty folders, beside a TF-IDF cosine.

    python benchmarks/quick.py --data DIR [--data DIR] [--only NAME] [--preset NAME] [--json]

Each set runs through the command line with the flags below and nothing else. Where its test file
has labels, the run never sees them: the submission is scored afterwards. Memory is the peak
proportional set size of all processes together.
"""

import argparse
import json
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression

from pairstack.api import Run, score_files
from pairstack.competition.scoring.decoder import fit_decoder

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.measuring import gigabytes_with_children


@dataclass(frozen=True)
class Case:
    folder: str
    metric: str | None = None
    files: tuple[str | None, ...] = ()
    """Train, valid and test. Without them, the folder's name is a recipe."""
    data: tuple[tuple[str, str], ...] = ()
    judged_on: str = "valid"


SICK = ("SICK_train.txt", "SICK_trial.txt", "SICK_test_annotated.txt")
WIKIQA = ("WikiQA-train.txt", "WikiQA-dev.txt", "WikiQA-test.txt")
STSB = ("stsb-en-train.csv", "stsb-en-dev.csv", "stsb-en-test.csv")
CHIP = ("train_prepare_1w.csv", None, "train_prepare_h1w.csv")
KOREAN = ("kor_pair_train.csv", None, "kor_Pair_test.csv")
QUORA_TEST = "../quora_kaggle_sample/test-20.csv"

CASES = {
    "bq": Case("bq"),
    "semeval2017": Case("semeval2017"),
    "semeval2015": Case("semeval2015"),
    "sick-entailment": Case("sick", "accuracy", SICK, (("label", "entailment_judgment"),), "test"),
    "sick-relatedness": Case("sick", "pearson", SICK, (("label", "relatedness_score"),), "test"),
    "stsb": Case("stsb", "pearson", STSB),
    "wikiqa": Case("wikiqa", "map", WIKIQA, judged_on="test"),
    "chip2018": Case("chip2018", "f1", CHIP, judged_on="test"),
    "paws": Case("paws", "accuracy", ("dev.tsv", None, "test.tsv"), judged_on="test"),
    "korean": Case("korean", "accuracy", KOREAN, (("positive", "0"),), "test"),
    "quora": Case("quora_cs224n", "accuracy", ("quora-dev.csv", None, QUORA_TEST), judged_on="cv"),
    "quora-sample": Case(
        "quora_kaggle_sample", "logloss", ("train_sample.csv", None, QUORA_TEST), judged_on="cv"
    ),
}


def timed(command):
    """Seconds and peak gigabytes."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, gigabytes_with_children(process))
            time.sleep(2)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak


def cosine_baseline(competition):
    """A line fitted to the cosine of word TF-IDF, scored on valid or else on train."""
    task, metric, train = competition.task, competition.metric, competition.train.pairs

    def sides(pairs):
        """For each side, the words of each row."""
        spell = pairs.texts.word.spell
        return [
            [[word for text in row for word in spell(text)] for row in zip(*fields, strict=True)]
            for fields in (pairs.left_fields, pairs.right_fields)
        ]

    tfidf = TfidfVectorizer(analyzer=list).fit(chain(*sides(train)))

    def cosine(pairs):
        left, right = map(tfidf.transform, sides(pairs))
        return np.asarray(left.multiply(right).sum(axis=1))

    truth = competition.train_labels.truth
    model = (LogisticRegression if task.has_classes else LinearRegression)()
    model.fit(cosine(train), truth.targets)

    def predict(pairs):
        if task.has_classes:
            return task.from_probabilities(model.predict_proba(cosine(pairs)))
        return model.predict(cosine(pairs))[:, None]

    # Three parameters cannot overfit thousands of rows, so train stands in for cross-validation.
    split = competition.valid or competition.train
    labels = competition.valid_labels or competition.train_labels
    output = fit_decoder(truth, predict(train), metric).output(task, metric, predict(split.pairs))
    scored = np.flatnonzero(labels.scored)
    return metric(labels.truth.take(scored), output[scored])


def measure(case, home, work, preset="quick"):
    splits = zip(("train", "valid", "test"), case.files, strict=False)
    files = {split: str(home / case.folder / name) for split, name in splits if name}
    options = files | dict(case.data) | {"metric": case.metric} if files else {"data": str(home)}
    options["preset"] = preset
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    submission = work / "submission"
    command = [sys.executable, "-m", "pairstack.cli", "run", *([] if files else [case.folder])]
    seconds, gigabytes = timed([*command, *flags, "--work", work, "--out", submission])

    scores = json.loads((work / "scores.json").read_text())
    metric = scores["metric"]
    result = {"metric": metric, "judged_on": case.judged_on}
    result |= {split: scores["blend"][split] for split in ("cv", "valid")}
    if case.judged_on == "test":
        gold = Path(files["test"])
        result["test"] = score_files(gold, submission, metric=metric, **dict(case.data))[metric]
        files["valid"] = files["test"]
    files.pop("test", None)
    source = (
        {"data": dict(case.data), **files}
        if files
        else {"competition": case.folder, "data_dir": home}
    )
    result["cosine"] = cosine_baseline(Run(**source, metric=metric, work=work).pipeline.competition)
    return result | {"seconds": round(seconds), "gigabytes": round(gigabytes, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds the sets' folders")
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument(
        "--work", type=Path, default=Path("work/benchmark"), help="NAME/ is emptied"
    )
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--resume", action="store_true", help="keep finished jobs; voids the times")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments, results = parser.parse_args(), {}
    for name in arguments.only or CASES:
        case = CASES[name]
        home = holder_of(case.folder, arguments.data)
        if home is None:
            print(f"{name}: no folder {case.folder}/ under --data")
            continue
        if not arguments.resume:
            shutil.rmtree(arguments.work / name, ignore_errors=True)
        results[name] = result = measure(case, home, arguments.work / name, arguments.preset)
        shown = (f"{k} {v:.4f}" if isinstance(v, float) else f"{k} {v}" for k, v in result.items())
        print(f"{name}: {', '.join(shown)}", flush=True)
    if arguments.json:
        print(json.dumps({"results": results}))


if __name__ == "__main__":
    main()
