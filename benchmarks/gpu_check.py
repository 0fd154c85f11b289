"""The GPU's tests, the benchmarks of nets and frozen models, and one whole run, in ten minutes.

    python benchmarks/gpu_check.py [--data DIR] [--device D] [--minutes M] [--out FILE]

Each step has a share of the time that is left, and is stopped there. The file is written after each
step. The benchmarks need bq/, semeval2017/, wikiqa/ and sick/ under --data, and the frozen models.
The run is of the demo, with `quick` where those models are not at hand.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
TESTS = [
    "tests/nets/test_gpu.py",
    "tests/nets/architectures/test_fine_tuning.py",
    "tests/nets/test_masked_training.py",
    "tests/stacking/execution/test_hardware.py",
    "tests/stacking/execution/test_ray.py",
]


def steps(data, device, folder):
    """By name, a share of the time and Python's arguments."""
    flags = ["--json", "--device", device, *(f"--data={one.resolve()}" for one in data)]
    run = ["--device", device, "--work", folder / "work", "-o", folder / "submission.csv"]
    return {
        "tests": (4, ["-m", "pytest", "-q", "-n", "4", *TESTS]),
        "run": (1, ["-m", "pairstack.cli", "run", "demo", *run]),
        "frozen": (2, ["benchmarks/frozen.py", *flags]),
        "nets": (3, ["benchmarks/nets.py", *flags]),
    }


def outcome(arguments, seconds):
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = psutil.Popen([sys.executable, "-u", *arguments], cwd=ROOT, stdout=output)
        try:
            result = "failed" if process.wait(seconds) else "passed"
        except psutil.TimeoutExpired:
            result = "out of time"
            for one in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    one.kill()
            process.wait()
        output.seek(0)
        printed = output.read().splitlines()
    return {"result": result, "seconds": round(time.perf_counter() - start), "printed": printed}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--out", type=Path, default=Path("work/gpu-check.json"))
    arguments, start = parser.parse_args(), time.perf_counter()
    import torch

    on_gpu = arguments.device.startswith("cuda")
    if on_gpu and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no CUDA device.")
    device = torch.cuda.get_device_name(arguments.device) if on_gpu else arguments.device
    results = {}
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        waiting = steps(arguments.data, arguments.device, Path(folder))
        for name, (share, command) in list(waiting.items()):
            left = 60 * arguments.minutes - (time.perf_counter() - start)
            seconds = max(left, 0) * share / sum(share for share, _ in waiting.values())
            del waiting[name]
            results[name] = outcome(command, seconds)
            print(f"{name}: {results[name]['result']}, {results[name]['seconds']} s", flush=True)
            report = {"device": device, "torch": torch.__version__, **results}
            arguments.out.write_text(json.dumps(report, indent=1))
    print(f"Wrote {arguments.out}.")
    sys.exit(any(one["result"] != "passed" for one in results.values()))


if __name__ == "__main__":
    main()
