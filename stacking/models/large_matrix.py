"""A member's matrix for many rows, made without holding several copies of it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...competition.member import Inputs

_ROWS_AT_ONCE = 25_000


def by_rows(matrix: Callable[[Inputs], Any], inputs: Inputs) -> Any:
    """`matrix(inputs)`, dense or sparse, where no row depends on the others."""
    if len(inputs) <= _ROWS_AT_ONCE:
        return matrix(inputs)
    parts = np.array_split(np.arange(len(inputs)), -(-len(inputs) // _ROWS_AT_ONCE))
    return _stacked(matrix(inputs.take(rows)) for rows in parts)


def _stacked(parts: Iterable[Any]) -> Any:
    """`vstack` would hold all the parts beside the whole."""
    from scipy import sparse

    values, columns, counts = bytearray(), bytearray(), [np.zeros(1, np.int64)]
    for part in parts:
        if sparse.issparse(part):
            columns += part.indices.astype(np.int32, copy=False).data
            counts.append(np.diff(part.indptr))
        values += (part.data if sparse.issparse(part) else part.ravel()).data
    data, width = np.frombuffer(values, part.dtype), part.shape[1]
    if not sparse.issparse(part):
        return data.reshape(-1, width)
    ends = np.cumsum(np.concatenate(counts))
    return sparse.csr_matrix((data, np.frombuffer(columns, np.int32), ends), (len(ends) - 1, width))
