"""Frozen models: our forward pass against sentence-transformers' own, on the same cores.

    python benchmarks/frozen.py --data DIR [--only sentence cross] [--cpu] [--json]

The inputs are the first distinct texts or pairs of WikiQA and of SICK. The library runs in
float32 at each batch size, and its best time counts. We also give each layer's token states
(`sentence`) or the pooled state (`cross`), as the families need them. Loading is timed for neither.
A case's ratio is the lowest of its models'.
"""

import argparse
import csv
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from pairstack.competition.runtime.cores import default_threads
from pairstack.features.families.cross import read_outputs
from pairstack.features.families.sentence import encode
from pairstack.features.pretrained import hub
from pairstack.features.pretrained.frozen import FrozenModel
from pairstack.features.pretrained.packing import pack

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

BATCH_SIZES, LONGEST = (16, 32, 64, 128), 128
FILES = {
    "wikiqa": ("WikiQA-dev.tsv", ["Question", "Sentence"]),
    "sick": ("SICK_train.txt", ["sentence_A", "sentence_B"]),
}
CASES = {
    "sentence": [(hub.ENGLISH_SMALL, "wikiqa")],
    "cross": [(hub.ENGLISH_RANKER, "wikiqa"), (hub.ENGLISH_INFERENCE, "sick")],
}


def compare(name, inputs, threads, device, clock):
    def timed(work):
        start = clock()
        return work(), clock() - start

    pairs, folder = isinstance(inputs[0], tuple), str(hub.locate(name))
    ours = FrozenModel(
        pack(name, None),
        pairs=pairs,
        layers=None,
        longest=LONGEST,
        capped=False,
        precision="auto",
        device=device,
    )
    if pairs:
        library = CrossEncoder(folder, device=device, activation_fn=torch.nn.Identity())
        theirs, run = library.predict, partial(ours.run, read=read_outputs, prompt="")
    else:
        library = SentenceTransformer(folder, device=device)
        theirs, run = library.encode, partial(encode, ours, prompt="", tokens=True)
    library.max_seq_length = LONGEST + library.tokenizer.num_special_tokens_to_add(pairs)
    torch.set_num_threads(threads)
    theirs(inputs[:32]), run(inputs[:32], threads=threads)
    times = {size: timed(partial(theirs, inputs, batch_size=size)) for size in BATCH_SIZES}
    best = min(times, key=lambda size: times[size][1])
    (expected, their_time), (got, our_time) = (
        times[best],
        timed(partial(run, inputs, threads=threads)),
    )
    return {
        "model": name,
        "ours_per_second": len(inputs) / our_time,
        "library_per_second": len(inputs) / their_time,
        "batch_size": best,
        "ratio": their_time / our_time,
        "correlation": float(
            np.corrcoef(np.ravel([one[0] for one in got]), expected.ravel())[0, 1]
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds wikiqa/ and sick/")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--inputs", type=int, default=2048)
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    parser.add_argument("--cpu", action="store_true", help="CPU times, for a busy machine")
    arguments, results = parser.parse_args(), {}
    clock = time.process_time if arguments.cpu else time.perf_counter
    for case in arguments.only:
        models = []
        for name, data in CASES[case]:
            if (home := holder_of(data, arguments.data)) is None:
                sys.exit(f"There is no folder {data}/ under --data.")
            file, columns = FILES[data]
            rows = pd.read_csv(home / data / file, sep="\t", quoting=csv.QUOTE_NONE)[columns]
            inputs = map(tuple, rows.to_numpy()) if case == "cross" else rows.to_numpy().ravel()
            distinct = list(dict.fromkeys(inputs))[: arguments.inputs]
            one = compare(name, distinct, arguments.threads, arguments.device, clock)
            models.append(one)
            print(
                f"{case}, {name}: {one['ours_per_second']:.0f} a second, against "
                f"{one['library_per_second']:.0f} in batches of {one['batch_size']}: "
                f"{one['ratio']:.1f} times, correlation {one['correlation']:.4f}",
                flush=True,
            )
        worst = {key: min(one[key] for one in models) for key in ("ratio", "correlation")}
        results[case] = worst | {"models": models}
    if arguments.json:
        speedup = {case: result["ratio"] for case, result in results.items()}
        print(json.dumps({"speedup": speedup, "results": results}))


if __name__ == "__main__":
    main()
