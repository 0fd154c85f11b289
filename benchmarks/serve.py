"""`pairstack serve` under many clients on loopback: failures, memory, and whether scores are right.

    python benchmarks/serve.py --data DIR [--work DIR] [--clients 32] [--seconds 60] [--json]

It serves STS-B's `quick` bundle, which it trains unless WORK has it, or else --bundle. Each client
sends one to four validation pairs at a time, to /predict or /rerank, with a number added so that
texts are new. Afterwards every score is compared with `Bundle.predict`'s. The speedup is over one
client, whose requests cannot be batched.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil

from pairstack.api import Run, load

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

TOLERANCE = 1e-5


def ask(connection, pairs, rerank):
    """The pairs' scores, or None."""
    body = {"query": pairs[0][0], "documents": [right for _, right in pairs]}
    path, body = ("/rerank", body) if rerank else ("/predict", {"pairs": pairs})
    try:
        connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = json.load(response)
    except (OSError, HTTPException, ValueError):
        connection.close()
        return None
    if response.status != 200 or not rerank:
        return answer.get("scores")
    return [one["relevance_score"] for one in sorted(answer["results"], key=lambda r: r["index"])]


def one_client(port, pairs, end, seed):
    random, connection, done = Random(seed), HTTPConnection("127.0.0.1", port, timeout=300), []
    while (start := time.monotonic()) < end:
        some, rerank = random.sample(pairs, random.randint(1, 4)), random.random() < 0.25
        new = random.randrange(10**6)
        some = [[some[0][0] if rerank else left, f"{right} {new}"] for left, right in some]
        done.append((some, ask(connection, some, rerank), time.monotonic() - start))
    connection.close()
    return done


def under_load(port, pairs, clients, seconds, look=lambda: None):
    """All requests, how many came a second, and what `look` gave after each tenth of the time."""
    start, seen = time.monotonic(), []
    with ThreadPoolExecutor(clients) as pool:
        own = [pool.submit(one_client, port, pairs, start + seconds, n) for n in range(clients)]
        for _ in range(10):
            time.sleep(seconds / 10)
            seen.append(look())
        done = [request for client in own for request in client.result()]
    return done, len(done) / (time.monotonic() - start), seen


def measure(folder, pairs, clients, seconds):
    line = [sys.executable, "-m", "pairstack.cli", "serve", folder, "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = urlsplit(server.stdout.readline().split()[-1]).port

            def megabytes():
                return round(psutil.Process(server.pid).memory_info().rss / 1e6)

            alone, lone_rate, _ = under_load(port, pairs, 1, seconds / 10)
            at_start = megabytes()
            done, rate, memory = under_load(port, pairs, clients, seconds, megabytes)
        finally:
            server.terminate()
    answered = [(some, scores) for some, scores, _ in alone + done if scores is not None]
    expected = load(folder).predict([pair for some, _ in answered for pair in some])
    errors = abs(np.concatenate([scores for _, scores in answered]) - expected)
    waits = np.percentile([1000 * took for *_, took in done], [50, 99]).round().tolist()
    return {
        "speedup": {"batching": round(rate / lone_rate, 1)},
        "requests": len(alone + done),
        "failures": len(alone + done) - len(answered),
        "scores": errors.size,
        "wrong_scores": int((~(errors <= TOLERANCE)).sum()),
        "largest_difference": float(errors.max()),
        "requests_per_second": round(rate, 1),
        "one_client_per_second": round(lone_rate, 1),
        "median_and_p99_ms": waits,
        "mb_at_start": at_start,
        "mb_by_tenth": memory,
        "exit_status": server.returncode,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--bundle", type=Path, help="another bundle of plain pairs of texts")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if (data := holder_of("stsb", arguments.data)) is None:
        parser.error("no --data folder holds stsb/")
    train, valid = (data / f"stsb/stsb-en-{split}.csv" for split in ("train", "dev"))
    folder = arguments.bundle or arguments.work / "stsb-quick"
    if not (arguments.bundle or folder.exists()):
        work = arguments.work / "stsb"
        Run(train=train, valid=valid, metric="pearson", preset="quick", work=work).export(folder)
    pairs = pd.read_csv(valid, header=None).iloc[:, :2].to_numpy().tolist()
    results = measure(folder, pairs, arguments.clients, arguments.seconds)
    lines = (f"{name}: {value}" for name, value in results.items())
    print(json.dumps(results) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
