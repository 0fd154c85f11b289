"""A preset at the size of Kaggle's Quora: time and peak memory of each stage.

    python benchmarks/quora_size.py [--share 0.1] [--test 20000] [--preset quick] [--stand-ins]

Full size is 400,000 training and 2,300,000 test pairs. The questions are drawn from the words of
the given English files, or of the news corpus that comes with gensim. One process runs all stages,
as `pairstack run` does. Memory is the peak proportional set size of it and its workers, with mapped
files, sampled every second. A stopped run goes on, and its stage's figures cover all its sittings.

With --stand-ins, `sentence` and `cross` get random models of two thin layers. They are as wide as
the real ones, so tables and states have their real size, but they say nothing of the real speed.
At every share, `cross` reads each pair in one order, as it does on a CPU at full size.
"""

import argparse
import json
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.measuring import gigabytes_with_children, in_own_process
from pairstack.competition.runtime.files import read_json, write_json

TRAIN, TEST = 400_000, 2_300_000
OPENINGS = ["What is", "How do I", "Why do", "What are the", "How can I", "Is", "Which is", "Can"]
STAGES = "reading", "features", "oof", "blend", "report"
FIGURES = {"seconds": sum, "cpu_seconds": sum, "peak_gb": max}
WIDTH = 384
REUSED = 0.2
"""The share of pairs that begin with an earlier pair's question."""


def vocabulary(files):
    """The words, and how likely each is. The tail is lifted, as a larger corpus would have it."""
    if not files:
        from gensim.test.utils import datapath

        files = [Path(datapath("lee_background.cor"))]
    texts = (file.read_text(encoding="utf-8", errors="ignore") for file in files)
    counts = Counter(w for text in texts for w in re.findall(r"\b[A-Za-z][a-z']{0,14}\b", text))
    weights = np.array(list(counts.values())) ** 0.9
    return np.array(list(counts), object), weights / weights.sum()


def pairs(count, words, chances, random):
    """The second question keeps some of the first one's words. The more, the likelier a match."""
    first, fresh = random.choice(len(words), (2, count, 24), p=chances)
    lengths = np.clip(random.lognormal(1.95, 0.45, count).round(), 3, 24).astype(int)
    openings = random.integers(len(OPENINGS), size=count)
    source = np.where(random.random(count) < REUSED, random.integers(1 + np.arange(count)), -1)
    for column in (first, lengths, openings):
        column[source >= 0] = column[source[source >= 0]]
    kept = random.beta(2, 2, count)
    second = np.where(random.random(first.shape) < kept[:, None], first, fresh)
    other_lengths = np.clip(lengths + random.integers(-2, 3, count), 3, 24)
    other_openings = np.where(random.random(count) < kept, openings, random.permutation(openings))

    def spell(openings, rows, lengths):
        parts = zip(openings.tolist(), words[rows].tolist(), lengths.tolist(), strict=True)
        return [f"{OPENINGS[opening]} {' '.join(row[:length])}?" for opening, row, length in parts]

    return pd.DataFrame(
        {
            "question1": spell(openings, first, lengths),
            "question2": spell(other_openings, second, other_lengths),
            "is_duplicate": (kept + random.normal(0, 0.1, count) > 0.58).astype(int),
        }
    )


def generate(folder, sizes, files):
    """Kaggle's three files. The sample is written last, and marks the others as whole."""
    (words, chances), random = vocabulary(files), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for name, total, key in zip(("train", "test"), sizes, ("id", "test_id"), strict=True):
        hashes = []
        for start in range(0, total, 100_000):
            rows = pairs(min(100_000, total - start), words, chances, random)
            rows.index += start
            texts = rows[["question1", "question2"]]
            hashes.append(pd.util.hash_array(texts.to_numpy(object).ravel()))
            (rows if name == "train" else texts).to_csv(
                folder / f"{name}.csv",
                index_label=key,
                mode="a" if start else "w",
                header=not start,
            )
        distinct, length = (
            len(np.unique(np.concatenate(hashes))),
            rows["question1"].str.len().mean(),
        )
        print(
            f"{name}: {total:,} pairs of {distinct:,} distinct texts, {length:.0f} characters "
            f"long, from {len(words):,} words",
            file=sys.stderr,
        )
    sample = pd.DataFrame({"test_id": np.arange(total), "is_duplicate": 1})
    sample.to_csv(folder / "sample_submission.csv", index=False)


def save_stand_ins(folder, files):
    """Each word is one token."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    words = " ".join([*vocabulary(files)[0], *OPENINGS]).lower().replace("'", " ").split()
    special = ["[CLS]", "[SEP]", "[PAD]", "[UNK]"]
    ids = {token: n for n, token in enumerate([*special, "?", "'", *sorted(set(words))])}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]")
    config = transformers.BertConfig(
        vocab_size=len(ids),
        hidden_size=WIDTH,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        pad_token_id=2,
        num_labels=3,
    )
    torch.manual_seed(0)
    for name, kind in (("sentence", "BertModel"), ("cross", "BertForSequenceClassification")):
        wrapped.save_pretrained(folder / name)
        getattr(transformers, kind)(config).save_pretrained(folder / name)


def run_stages(home, preset):
    """In the measured process. Each finished stage is named on standard output."""
    from pairstack.api import Run

    def done(stage):
        print(stage, flush=True)

    options = {folder.name: {"model": str(folder)} for folder in home.glob("models/*")}
    options["cross"] = options.get("cross", {}) | {"both_orders": False}
    features = {} if preset == "quick" else {"options": options}
    run = Run("quora", data_dir=home / "data", work=home / "work", preset=preset, features=features)
    done("reading")
    run.features()
    done("features")
    run.oof()
    done("oof")
    run.blend(home / "submission.csv")
    done("blend")
    run.report()
    done("report")


def measure(home, preset):
    """A stage that an earlier sitting finished is not counted again."""
    record = home / "stages.json"
    fresh = 0, {name: dict.fromkeys(FIGURES, 0) for name in STAGES}
    done, stages = read_json(record) if record.exists() else fresh
    command = [sys.executable, __file__, "--stages-in", str(home), "--preset", preset]
    finished, last = [], np.array([time.time(), 0.0])
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        threading.Thread(target=finished.extend, args=[process.stdout], daemon=True).start()
        while (at := len(finished)) < len(STAGES) and process.poll() is None:
            time.sleep(1)
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                now = np.array([time.time(), sum(sum(one.cpu_times()[:4]) for one in family)])
                figures, last = (*(now - last), gigabytes_with_children(process)), now
                if at >= done:
                    stage = stages[STAGES[at]]
                    for (key, combine), figure in zip(FIGURES.items(), figures, strict=True):
                        stage[key] = round(float(combine([stage[key], figure])), 2)
            write_json(record, [max(done, len(finished)), stages])
    if process.returncode:
        sys.exit(process.returncode)
    return stages | {"all": {k: f(s[k] for s in stages.values()) for k, f in FIGURES.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full size")
    parser.add_argument("--test", type=int, default=TEST, help="test pairs at the full size")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--stand-ins", action="store_true", help="tiny models of the real width")
    parser.add_argument("--words", type=Path, action="append", help="a file of English text")
    parser.add_argument("--work", type=Path, default=Path("work/benchmark"), help="needs 25 GB")
    parser.add_argument("--data", action="append", help="not used: the files are generated")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    parser.add_argument("--stages-in", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.stages_in:
        run_stages(arguments.stages_in, arguments.preset)
        return
    sizes = round(TRAIN * arguments.share), round(arguments.test * arguments.share)
    name = f"quora-{arguments.preset}-{sizes[0]}-{sizes[1]}" + "-stand-ins" * arguments.stand_ins
    home = arguments.work / name
    if arguments.stand_ins and not (home / "models/cross/model.safetensors").exists():
        in_own_process(save_stand_ins, home / "models", arguments.words)
    if not (home / "data/quora/sample_submission.csv").exists():
        generate(home / "data/quora", sizes, arguments.words)
    stages = measure(home, arguments.preset)
    for name, stage in stages.items():
        print(
            f"{name:9} {stage['seconds']:7.0f} s, {stage['cpu_seconds']:7.0f} s of CPU, "
            f"{stage['peak_gb']:5.2f} GB"
        )
    if arguments.json:
        print(json.dumps({"share": arguments.share, "stages": stages, "speedup": {}}))


if __name__ == "__main__":
    main()
