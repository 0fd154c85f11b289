"""One progress bar for each cell of a notebook, whatever steps the cell runs."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_UPDATES = 0.5

_bars: dict[int, Any] = {}
"""The display of the cell that runs, by the cell's number."""


def kernel_shell() -> Any:
    """None outside a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if getattr(shell, "kernel", None) else None


@contextmanager
def cell_bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    shown, cell = 0.0, kernel_shell().execution_count
    if cell not in _bars:
        _bars.clear()
        display = sys.modules["IPython.display"].display
        _bars[cell] = display(_output(""), raw=True, display_id=True)
    bar = _bars[cell]

    def update(done: float) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_UPDATES:
            shown, share = time.monotonic(), min(done / (total or 1), 1)
            markup = f'<progress value="{share:.3f}"></progress> {html.escape(description)}'
            bar.update(_output(markup), raw=True)

    update(0)
    try:
        yield update
    finally:
        bar.update(_output(""), raw=True)


def _output(markup: str) -> dict[str, str]:
    return {"text/html": markup, "text/plain": ""}
