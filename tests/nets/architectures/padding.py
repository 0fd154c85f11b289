"""Padded batches and the layers that the literal nets share."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional


@dataclass
class Padded:
    ids: torch.Tensor
    mask: torch.Tensor
    lengths: torch.Tensor


def pad(sequences, device="cpu", width=None):
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(width or lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(sequences)
    return Padded(*(torch.from_numpy(array).to(device) for array in (ids, mask, lengths)))


def padded_fields(rows, chosen, device="cpu", width=None):
    """Left, right and maybe body of some of a net's `Rows`."""
    return [
        pad([rows.texts[text] for text in field[chosen]], device, width) for field in rows.fields
    ]


def embed(table, text):
    """An unknown token's vector is zero."""
    known = text.ids < len(table)
    return functional.embedding(text.ids * known, table) * known[..., None]


def dense_layers(net, vector, dropout):
    return net.head.output(net.head.hidden(functional.dropout(vector, dropout)).relu())
