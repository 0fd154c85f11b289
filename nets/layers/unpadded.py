"""A BERT's layers over texts laid end to end.

On a CPU a padded batch is cut into runs of similar length, and each run reads and converts all the
weights again. Here a dense layer is one product for the whole batch, and nothing is padded.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...competition.runtime.arrays import Ints
from ..batches.spans import Spans

_KINDS = ("bert", "roberta", "xlm-roberta", "camembert")


def reads_unpadded(body: Any) -> bool:
    return body.config.model_type in _KINDS and not body.config.is_decoder


def unpadded_states(body: Any, vectors: Tensor, segments: Ints, spans: Spans) -> Tensor:
    """The last state of each token. Neighbours of one length share their attention's kernel."""
    # RoBERTa counts positions from beyond its padding token.
    first = getattr(body.embeddings, "padding_idx", -1) + 1
    states: Tensor = body.embeddings(
        inputs_embeds=vectors[None],
        position_ids=torch.from_numpy(spans.positions + first)[None],
        token_type_ids=torch.from_numpy(segments * (body.config.type_vocab_size > 1))[None],
    )[0]
    runs = np.split(spans.lengths, np.flatnonzero(np.diff(spans.lengths)) + 1)
    for layer in body.encoder.layer:
        states = layer.attention.output(_attend(layer.attention.self, states, runs), states)
        states = layer.output(layer.intermediate(states), states)
    return states


def _attend(attention: Any, states: Tensor, runs: list[Ints]) -> Tensor:
    sizes, heads, read = [int(run.sum()) for run in runs], attention.num_attention_heads, []
    parts = (
        dense(states).split(sizes) for dense in (attention.query, attention.key, attention.value)
    )
    for run, *own in zip(runs, *parts, strict=True):
        query, key, value = (one.view(len(run), run[0], heads, -1).transpose(1, 2) for one in own)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        read.append(mixed.transpose(1, 2).flatten(2).flatten(0, 1))
    return torch.cat(read)
