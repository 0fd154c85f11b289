"""InfoNCE (van den Oord et al., 2018): a query must pick its match among a batch's documents."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from .objective import Objective


class InBatchNegatives(Objective):
    """`pairs` holds each row's query and document, and `spared` the pairs that are no negatives.

    Only the matches of other rows are negatives. A document that no training query matches is
    thus never pushed away, and a new query can still find it.
    """

    def __init__(self, pairs: Ints, spared: Ints, temperature: float) -> None:
        self._pairs, self._temperature = pairs, temperature
        self._spared = np.unique(_codes(spared[0], spared[1]))

    def loss(self, outputs: Tensor, rows: Ints) -> Tensor:
        """`outputs` holds each row's two vectors, side by side."""
        queries, documents = self._pairs[:, rows]
        distinct, first, own = np.unique(documents, return_index=True, return_inverse=True)
        codes = _codes(queries[:, None], distinct)
        masked = self._spared.take(np.searchsorted(self._spared, codes), mode="clip") == codes
        masked[np.arange(len(rows)), own] = False
        (left, right), device = outputs.float().chunk(2, dim=1), outputs.device
        logits = left @ right.index_select(0, send(first, device)).T / self._temperature
        logits = logits.masked_fill(send(masked, device), -np.inf)
        return functional.cross_entropy(logits, send(own, device), reduction="sum")


def _codes(queries: Ints, documents: Ints) -> Ints:
    return (queries.astype(np.int64) << 32) + documents
