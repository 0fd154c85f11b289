"""A worker: it reads jobs from standard input, and answers on standard output.

Not `multiprocessing`, whose workers would run the user's script again, and of whose pools one
dead worker breaks all jobs. Nor loky, whose busy worker outlives a killed parent and has no channel
for progress or log lines, so that nearly all of this would have to be written around it.
"""

import ctypes
import gc
import logging
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from ...competition.runtime.mapped import return_freed_memory
from ...competition.runtime.progress import log

_SECONDS_BETWEEN_REPORTS = 0.1
_SIGNAL_ON_PARENTS_DEATH = 1


class _Parent(logging.Handler):
    """Sends (kind, value): "share", "log", "result" or "error"."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._sending, self._reported = threading.Lock(), 0.0
        os.dup2(2, 1)  # what a member prints must not get into the pipe

    def send(self, kind: str, value: object) -> None:
        with self._sending:
            self._pipe.write(pickle.dumps((kind, value)))
            self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.levelno, record.getMessage()))

    def report(self, share: float) -> None:
        if time.monotonic() - self._reported >= _SECONDS_BETWEEN_REPORTS or not share:
            self._reported = time.monotonic()
            self.send("share", float(share))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends its workers
    if sys.platform == "linux":  # works even while a library holds Python's lock
        ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENTS_DEATH, signal.SIGKILL)
    parent, requests = _Parent(), SimpleQueue[bytes]()
    log.addHandler(parent)
    log.setLevel(logging.INFO)
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        parent.send(*_outcome(requests.get(), parent))
        sys.stdout.flush()
        gc.collect()  # each job loads its own pretrained model, which refers to itself
        return_freed_memory()


def _outcome(request: bytes, parent: _Parent) -> tuple[str, Any]:
    try:
        job, threads = pickle.loads(request)
        return "result", job.run(threads, parent.report)
    except Exception as error:
        return "error", error


def _listen(requests: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent is gone, however that came about."""
    with suppress(EOFError, pickle.UnpicklingError), os.fdopen(os.dup(0), "rb") as pipe:
        while True:
            requests.put(pickle.load(pipe))
    os._exit(1)
