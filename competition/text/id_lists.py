"""Several ids in one cell. How a column separates them is decided once, by the ids that exist."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ..runtime.arrays import Ints, Strings
from .respelling import IdIndex

_SPACES, _ANY, _MARKS, _NONE = map(re.compile, (r"\s+", r"[\s,;|]+", r"\s*[,;|]\s*", "(?!)"))
_VOTERS = 500
_NEARLY_AS_GOOD = 0.6


def list_cell(ids: Sequence[str], *, as_json: bool) -> str:
    return json.dumps(list(ids), ensure_ascii=False) if as_json and ids else " ".join(ids)


def ids_in(cell: str, separator: re.Pattern[str] = _SPACES) -> list[str]:
    """A cell in square brackets is a list as JSON, Python or NumPy print it."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return [*filter(None, separator.split(cell))]
    with suppress(ValueError, RecursionError):
        return [str(one) for one in json.loads(cell, parse_int=str, parse_float=str)]
    return re.findall(r"'([^']*)'", cell) or [*filter(None, _ANY.split(cell[1:-1]))]


def first_id(cell: str) -> str:
    """Under any separator."""
    return next(iter(ids_in(cell, _ANY)), "")


def listed_ids(cells: Strings, known: IdIndex | None = None) -> tuple[Ints, Strings]:
    """The row of each id, and the ids. Without `known` ones, spaces separate them."""
    separator = _SPACES if known is None else _separator(cells, known)
    lists = [[c] if known is not None and c in known else ids_in(c, separator) for c in cells]
    rows = np.repeat(np.arange(len(lists)), [len(own) for own in lists])
    return rows, np.fromiter((one for own in lists for one in own), object)


def _separator(cells: Strings, known: IdIndex) -> re.Pattern[str]:
    """Spaces, unless another finds far more. So 1,200 stays one id where there is an id 1200."""
    voters = [cell for cell in pd.unique(cells) if _ANY.search(cell)][:_VOTERS]
    found = {}
    for separator in (_SPACES, _ANY, _MARKS, _NONE):
        ids = np.array([one for cell in voters for one in ids_in(cell, separator)], object)
        found[separator] = (known.rows(ids) >= 0).mean() if len(ids) else 1.0
        if found[separator] == 1:
            break
    return next(s for s, share in found.items() if share >= _NEARLY_AS_GOOD * max(found.values()))
