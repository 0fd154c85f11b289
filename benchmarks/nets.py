"""Training speed of the nets against plain versions of the same size, on real data.

    python benchmarks/nets.py --json --data DIR [--data DIR] [--threads N] [--device D]

Both sides take whole steps (batch, forward, backward, Adam) with the same weights, dropout and
threads. The baseline batches rows of similar lengths. Each runs in a process of its own, so that
the peak memory is its own.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

from pairstack.competition.member import Context, Examples
from pairstack.competition.runtime.devices import choose_device, running_on
from pairstack.competition.scoring.tasks.task import Task
from pairstack.nets.batches.batching import spell_out
from pairstack.nets.catalogue import NETS, PAPER_FORMS

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.measuring import peak_gigabytes
from tests.nets.architectures.literal_qcn import literal_qcn
from tests.nets.architectures.literal_resim import literal_bilstm, literal_resim
from tests.nets.architectures.padding import padded_fields

COUNTED_STEPS = 6
"""The steps whose matrix products are counted, for the share of the machine's rate."""
WARM_UP_ON_A_GPU, MORE_STEPS_ON_A_GPU = 8, 4


@dataclass(frozen=True)
class Case:
    data: str
    net: str
    baseline: Callable
    baseline_batch: int
    baseline_steps: int
    steps: int
    options: dict = field(default_factory=dict)
    width: int | None = None
    """The length that the baseline pads to, if not its batch's longest."""
    warm_up: int = 1


_UNSHARED = {"share": 1}
"""Batching rows by a common sentence is faster but may cost accuracy, so it is not counted."""

CASES = {
    "qcn": Case("semeval2017", "qcn", literal_qcn, 32, 16, 120),
    "qcn-600": Case("semeval2017", "qcn", literal_qcn, 32, 2, 16, PAPER_FORMS["qcn"]),
    "resim": Case("bq", "resim-char", literal_resim, 128, 20, 60, _UNSHARED),
    "bilstm": Case("bq", "bilstm-char", literal_bilstm, 128, 40, 150),
    "resim-paper": Case(
        "bq",
        "resim-char",
        partial(literal_resim, packed=False),
        128,
        4,
        60,
        {"max_tokens": 123} | _UNSHARED,
        123,
    ),
}


def measure(
    case: Case, side: str, task: Task, examples: Examples, args: argparse.Namespace
) -> dict:
    device, context = choose_device(args.device), Context(device=args.device)
    entry = NETS[case.net].with_options(**case.options)
    if device.type == "cpu":
        entry = entry.with_options(precision="float32")  # as the baseline is
    else:
        steps, baseline_steps = (MORE_STEPS_ON_A_GPU * n for n in (case.steps, case.baseline_steps))
        case = replace(case, steps=steps, baseline_steps=baseline_steps, warm_up=WARM_UP_ON_A_GPU)
    with running_on(device, threads=args.threads, seed=0):
        trainer = entry.member(entry.options, task).start(examples, context)
        baseline = partial(time_baseline, by_length=not args.random_batches)
        result = (time_ours if side == "ours" else baseline)(case, trainer)
    result["peak_gb"] = peak_gigabytes()
    if device.type == "cuda":
        result["peak_gpu_gb"] = torch.cuda.max_memory_allocated(device) / 1e9
    return result


def time_ours(case: Case, trainer) -> dict:
    seconds_for(trainer.step, case.warm_up, trainer.device)
    counted = seconds_for(trainer.step, COUNTED_STEPS, trainer.device)
    seconds = counted + seconds_for(trainer.step, case.steps - COUNTED_STEPS, trainer.device)
    pairs = sum(map(len, trainer.batches[case.warm_up : trainer.steps]))
    trainer.steps = case.warm_up
    with FlopCounterMode(display=False) as counter:
        seconds_for(trainer.step, COUNTED_STEPS, trainer.device)
    return {"pairs_per_s": pairs / seconds, "gflops": counter.get_total_flops() / counted / 1e9}


def time_baseline(case: Case, trainer, by_length: bool = True) -> dict:
    net, rows, random = trainer.network, trainer.rows, np.random.default_rng(0)
    table = torch.nn.Parameter(net.vectors.table.clone())
    adam = torch.optim.Adam([table, *net.parameters()], trainer.options.learning_rate)
    extra = {"spellings": spell_out(rows.vocabulary)} if case.net == "qcn" else {}

    batches = batches_by_length(rows.lengths, case.baseline_batch)
    if not by_length:
        batches = random.permutation(batches.ravel()).reshape(batches.shape)

    def step(size=case.baseline_batch):
        chosen = batches[random.integers(len(batches)), :size]
        fields = padded_fields(rows, chosen, trainer.device, case.width)
        outputs = case.baseline(net, table, *fields, dropout=trainer.options.dropout, **extra)
        adam.zero_grad()
        (trainer.objective.loss(outputs, chosen) / size).backward()
        adam.step()

    step(4)
    seconds_for(step, case.warm_up - 1, trainer.device)
    seconds = seconds_for(step, case.baseline_steps, trainer.device)
    return {"pairs_per_s": case.baseline_batch * case.baseline_steps / seconds}


def batches_by_length(lengths: np.ndarray, size: int) -> np.ndarray:
    """(batches, size) rows that need little padding, from the `lengths` of (fields, rows)."""
    order = np.arange(lengths.shape[1] // size * size)
    bins = max(round((len(order) / size) ** (1 / len(lengths))), 1)
    keys = np.zeros(len(order), np.int64)
    for sizes in lengths[:, order]:  # each field divides the bins of the fields before it
        place = pd.Series(sizes).groupby(keys).rank(method="first", pct=True).to_numpy()
        keys = keys * bins + np.ceil(place * bins).astype(np.int64) - 1
    return np.lexsort((lengths[-1, order], keys)).reshape(-1, size)


def matmul_rate(args: argparse.Namespace) -> float:
    """The best rate of a large float32 product, in GFLOP/s."""
    device, size = choose_device(args.device), 2048
    with running_on(device, threads=args.threads, seed=0):
        left, right, product = torch.randn(3, size, size, device=device)
        multiply = partial(torch.mm, left, right, out=product)
        return 2 * size**3 / min(seconds_for(multiply, 1, device) for _ in range(8)) / 1e9


def seconds_for(step: Callable, count: int, device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    torch.get_device_module(device).synchronize()
    return time.perf_counter() - start


def in_forked_process(function: Callable, *arguments):
    """Its peak memory is its own, and torch is imported only once for all."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["torch", "torch._dynamo"])
    with ProcessPoolExecutor(1, processes) as pool:
        return pool.submit(function, *arguments).result()


def load(name: str, folder: Path) -> tuple[Task, Examples]:
    from benchmarks.fits import examples_of, open_competition

    with tempfile.TemporaryDirectory() as work:
        competition = open_competition(name, folder, Path(work))
        return competition.task, examples_of(competition)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", help="holds bq/ or semeval2017/")
    parser.add_argument("--threads", type=int, default=1, help="default 1, as each fold gets")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--random-batches", action="store_true", help="a naive baseline's")
    parser.add_argument("--json", action="store_true", help="end with a line of JSON")
    args = parser.parse_args()

    data = {}
    for name in sorted({CASES[case].data for case in args.cases}):
        if home := holder_of(name, args.data):
            data[name] = load(name, home / name)
        else:
            print(f"No {name}/ under --data: skipped.", file=sys.stderr)
    if not data:
        parser.error("no data. Name the folder that holds bq/ or semeval2017/ with --data.")

    rate = in_forked_process(matmul_rate, args)
    print(f"{args.device}, {args.threads} thread(s), matrix products at {rate:.0f} GFLOP/s")
    print("case           pairs/s   baseline   speed-up   peak GB   baseline   share of rate")
    results = {}
    for name in args.cases:
        if (case := CASES[name]).data not in data:
            continue
        ours, baseline = (
            in_forked_process(measure, case, side, *data[case.data], args)
            for side in ("ours", "baseline")
        )
        speedup, share = ours["pairs_per_s"] / baseline["pairs_per_s"], ours["gflops"] / rate
        results[name] = {"speedup": speedup, "share": share, "ours": ours, "baseline": baseline}
        print(
            f"{name:12} {ours['pairs_per_s']:9.0f} {baseline['pairs_per_s']:10.1f} {speedup:9.1f}x"
            f"{ours['peak_gb']:10.2f} {baseline['peak_gb']:10.2f} {share:15.0%}",
            flush=True,
        )
    if args.json:
        speedups = {name: round(result["speedup"], 2) for name, result in results.items()}
        summary = {"speedup": speedups, "threads": args.threads, "matmul_gflops": rate}
        print(json.dumps(summary | {"cases": results}))


if __name__ == "__main__":
    main()
