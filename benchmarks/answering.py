"""Times one way of scoring pairs in a new process, for predict.py. It prints one JSON object.

    python benchmarks/answering.py bundle|cross-encoder MODEL PAIRS.json THREADS wall|cpu START

It needs only `load` and `predict`, so it runs under any release. START is when it was launched.
"""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SINGLES = 100


def opened(kind, model, threads):
    if kind == "bundle":
        from pairstack.api import load

        return load(model, device="cpu", threads=threads).predict
    import torch
    from sentence_transformers import CrossEncoder

    torch.set_num_threads(threads)
    encoder = CrossEncoder(model, device="cpu")
    return lambda pairs: encoder.predict(pairs, show_progress_bar=False)


def seconds(clock, function, *arguments):
    start = clock()
    function(*arguments)
    return clock() - start


def side_by_side(predict, parts):
    """How many times as fast two calling threads are as one."""
    times = []
    for callers in (1, 2):
        with ThreadPoolExecutor(callers) as pool:
            times.append(seconds(time.perf_counter, lambda: list(pool.map(predict, parts))))
    return round(times[0] / times[1], 2)


def main(kind, model, file, threads, clock_name, start):
    pairs = [tuple(pair) for pair in json.loads(Path(file).read_bytes())]
    clock = time.process_time if clock_name == "cpu" else time.perf_counter
    predict = opened(kind, model, int(threads))
    predict(pairs[:1])
    first = time.process_time() if clock_name == "cpu" else time.time() - float(start)
    alone, warming, batch = pairs[1 : SINGLES + 1], pairs[-32:], pairs[SINGLES + 1 : -32]
    single = [seconds(clock, predict, [pair]) for pair in alone]
    scores = [predict([pair]).tolist() for pair in alone[:20]] + predict(warming).tolist()
    found = {
        "first_answer_s": round(first, 2),
        "one_pair_ms": round(1000 * statistics.median(single), 2),
        "pairs_per_second": round(len(batch) / seconds(clock, predict, batch), 1),
    }
    if kind == "bundle" and clock_name == "wall":
        own = predict if int(threads) == 1 else opened(kind, model, 1)
        own(warming)
        found["two_threads"] = side_by_side(own, [batch[::2], batch[1::2]])
    print(json.dumps(found | {"scores": scores}))


if __name__ == "__main__":
    main(*sys.argv[1:])
