"""Small runs, in this process or as a command beside it."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.kills import heed_ctrl_c
from pairstack.api import Run
from tests.samples import CHEAP

LINE = """--train train.csv --test test.csv --work w --metric auc --folds 3 --method mean
    --set features.families=["overlap","edit"] --set member.stunt.base=stunts.py:Stunt"""


def run(members=("linear",), stunt=(), **settings):
    base = {"train": "train.csv", "test": "test.csv", "work": "w", "metric": "auc"}
    base |= {"folds": {"count": 3}, "blend": {"method": "mean"}, "members": list(members)}
    member = {"stunt": {"base": "stunts.py:Stunt", **dict(stunt)}, **settings.pop("member", {})}
    return Run(**CHEAP | base | settings, member=member)


def states(started):
    members = started.status()["members"]
    return {name: [job["state"] for job in jobs] for name, jobs in members.items()}


def diary(folder="diary"):
    """Each fit of a stunt: its fold, its process and what it saw."""
    paths = sorted(Path(folder).glob("[0-9]*"))
    return [(*map(int, p.name.split("-")[:2]), json.loads(p.read_text())) for p in paths]


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def command(line):
    """In a session of its own, so that Ctrl-C can be sent to all of its processes."""
    arguments = [sys.executable, "-m", "pairstack.cli", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        arguments, start_new_session=True, preexec_fn=heed_ctrl_c, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()
