"""Notes, warnings and progress bars, all on standard error.

Notes and warnings go through the `pairstack` logger, so Python users can silence or route them.
Bars are drawn only while that logger shows notes.
"""

import logging
import re
import sys
import threading
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .notebook import cell_bar, kernel_shell

log = logging.getLogger("pairstack")

STEERING = re.compile("[\x00-\t\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What can steer a terminal: controls, overrides of the writing direction, and half characters."""

_SECONDS_BETWEEN_LINES = 30
_UNITS = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3))


def show_messages() -> None:
    """Print notes and warnings on standard error, unless the logger has a handler already."""
    if not log.handlers:
        log.addHandler(_StandardError())
        log.setLevel(logging.INFO)


@contextmanager
def silenced(*, unless: bool = False) -> Iterator[None]:
    """No notes and no bars; warnings still show."""
    level = log.level
    log.setLevel(level if unless else max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot steer a terminal."""
    return STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def amount(size: int) -> str:
    unit, scale = next((u, s) for u, s in _UNITS if size >= s or u == "kB")
    return f"{size / scale:.{1 if size < 10 * scale else 0}f} {unit}"


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar with the time left. Yields a function that takes how much of `total` is done.

    Where standard error is a file, a line is written twice a minute instead.
    """
    if not log.isEnabledFor(logging.INFO):
        yield lambda done: None
    elif kernel_shell():
        with cell_bar(description, total) as update:
            yield update
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        with Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.percentage:3.0f}%"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=Console(stderr=True),
            transient=True,
            speed_estimate_period=300,
            refresh_per_second=2,
        ) as bar:
            task = bar.add_task(description, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        yield _line_writer(description, total)


def for_step(
    report: Callable[[float], None], before: float, size: float, total: float
) -> Callable[[float], None]:
    """A function that takes a step's own share done, and reports that of the whole."""
    return lambda share: report((before + share * size) / total)


def _line_writer(description: str, total: float) -> Callable[[float], None]:
    """The pace is that of the later half of the time: early progress may be an earlier run's."""
    last, marks = time.monotonic(), list[tuple[float, float]]()

    def update(done: float) -> None:
        nonlocal last
        if not done:
            return
        now = time.monotonic()
        if not marks or now - marks[-1][0] >= 1:
            marks.append((now, done))
        began, first = marks[0]
        if now - last < _SECONDS_BETWEEN_LINES or done - first < total / 100 or done >= total:
            return
        start, before = marks[bisect(marks, ((began + now) / 2, total)) - 1]
        if done > before:
            last = now
            left = duration((now - start) * (total - done) / (done - before))
            log.info("%s: %.0f%%, about %s left", description, 100 * done / total, left)

    return update


class _StandardError(logging.Handler):
    """Looks up `sys.stderr` for each record, because a live bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def muted() -> Iterator[None]:
    """Without this thread's notes and warnings: for a trial, or a pass that is made again."""
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_anothers)
    try:
        yield
    finally:
        log.removeFilter(is_anothers)
