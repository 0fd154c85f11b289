"""Fine-tuned pretrained encoders: the bi-encoder and the cross-encoder.

Reimers and Gurevych, Sentence-BERT (EMNLP 2019), and Devlin et al., BERT (NAACL 2019).
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ...competition.runtime.errors import UserError
from ...features.pretrained.encoder_spec import EncoderSpec
from ...features.pretrained.subwords import Framed, Subwords
from ..batches.batching import Minibatch
from ..batches.spans import Spans
from ..layers.operations import Dropout, gather, pool_mean, restore
from ..layers.unpadded import reads_unpadded, unpadded_states
from .encoder_options import EncoderOptions
from .network import Head, Interaction, NetSizes, Network

_FILLED = 0.85
"""A run of the encoder takes texts down to this share of its longest."""
_FEWEST_TOKENS_ON_A_CPU, _FEWEST_TOKENS_ON_A_GPU = 256, 4096
"""In smaller runs, reading the weights costs more than padding does."""


class Encoder(Network):
    """The pretrained layers. Their token vectors move to `vectors`, where Adam skips idle rows."""

    def __init__(
        self,
        options: EncoderOptions,
        shape: NetSizes,
        spec: EncoderSpec,
        weights: Mapping[str, Tensor] | None,
    ) -> None:
        super().__init__(shape)
        self.spec, self.subwords = spec, Subwords(spec.tokenizer)
        self.body = spec.build(weights)
        self.vectors.table = self.body.get_input_embeddings().weight.detach()
        self.body.set_input_embeddings(nn.Identity())
        self.size: int = self.body.config.hidden_size
        self.room = self.subwords.room(1 + (options.reading == "cross"), spec.longest)
        self.learns_vectors = not options.frozen
        self._left_tokens = options.left_tokens or options.max_tokens
        self._head_rate = options.head_rate
        _replace_dropout(self.body, options.dropout)
        if options.frozen:
            _freeze(self.body, options.frozen)

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        tuned = [parameter for parameter in self.body.parameters() if parameter.requires_grad]
        return [(tuned, 1.0), (list(self.head.parameters()), self._head_rate)]

    def sides(self, batch: Minibatch) -> tuple[list[Ints], list[Ints]]:
        """Each row's left and right token ids. An empty text has none."""
        known = len(self.subwords.vocabulary)
        texts = [batch.tokens[batch.texts[text]] for text in range(len(batch.texts))]
        texts = [ids[ids < known] for ids in texts]
        left = [texts[text][: self._left_tokens] for text in batch.left]
        return left, [texts[text] for text in batch.right]

    def encode(self, inputs: Sequence[Sequence[Ints]]) -> Tensor:
        """A vector for each input of one or two texts."""
        framed = [self.subwords.frame(texts, self.spec.longest) for texts in inputs]
        framed = [each if len(each.ids) else _BLANK for each in framed]
        spans = Spans(np.array([len(each.ids) for each in framed]))
        tokens, ids = np.unique(np.concatenate([each.ids for each in framed]), return_inverse=True)
        segments = np.concatenate([each.segments for each in framed])
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.learns_vectors):
            vectors = self.vectors(tokens) * self.spec.token_scale
        order = np.argsort(-spans.lengths, kind="stable")
        spans, items = spans.take(order)
        unpadded = vectors.device.type == "cpu" and reads_unpadded(self.body)
        read = self._unpadded if unpadded else self._padded
        return restore(read(gather(vectors, ids[items]), segments[items], spans), order)

    def _unpadded(self, vectors: Tensor, segments: Ints, spans: Spans) -> Tensor:
        states = unpadded_states(self.body, vectors, segments, spans)
        if self.spec.pooling == "mean":
            return pool_mean(states, spans)
        return gather(states, spans.starts + (spans.lengths - 1) * (self.spec.pooling == "last"))

    def _padded(self, vectors: Tensor, segments: Ints, spans: Spans) -> Tensor:
        pooled = []
        for run in runs_by_length(spans.lengths, vectors.device):
            part, items = spans.take(np.arange(len(spans))[run])
            cells = items[part.padded()[0]]
            mask = send(np.arange(cells.shape[1]) < part.lengths[:, None], vectors.device)
            given = {"inputs_embeds": gather(vectors, cells), "attention_mask": mask.long()}
            if getattr(self.body.config, "type_vocab_size", 1) > 1:
                given["token_type_ids"] = send(segments[cells], vectors.device)
            pooled.append(self.spec.pool(self.body(**given).last_hidden_state, mask))
        return torch.cat(pooled)


class BiEncoder(Encoder):
    """Each text becomes a vector on its own, so one that recurs in a batch is encoded once."""

    def __init__(self, options: EncoderOptions, shape: NetSizes, *pretrained: Any) -> None:
        super().__init__(options, shape, *pretrained)
        self.comparison = Interaction("match", self.size, symmetric=shape.symmetric)
        self.head = Head(self.comparison.width, options, shape)

    def forward(self, batch: Minibatch) -> Tensor:
        left, right = self.sides(batch)
        distinct = {ids.tobytes(): ids for ids in (*left, *right)}
        places = {key: place for place, key in enumerate(distinct)}
        texts = self.encode([[ids] for ids in distinct.values()])
        first, second = (
            gather(texts, np.array([places[ids.tobytes()] for ids in side]))
            for side in (left, right)
        )
        outputs: Tensor = self.head(self.comparison(first, second), batch)
        return outputs


class CrossEncoder(Encoder):
    """Both texts are read as one. A symmetric task trains on either order and averages the two.

    Without `both_orders` the texts themselves decide which comes first, so one reading is enough.
    """

    def __init__(self, options: EncoderOptions, shape: NetSizes, *pretrained: Any) -> None:
        super().__init__(options, shape, *pretrained)
        self.head = Head(self.size, options, shape)
        self._both_orders = options.both_orders

    def forward(self, batch: Minibatch) -> Tensor:
        pairs = list(zip(*self.sides(batch), strict=True))
        if self.shape.symmetric and not self._both_orders:
            pairs = [(a, b) if _place(a) <= _place(b) else (b, a) for a, b in pairs]
        elif self.shape.symmetric and self.training:
            swaps = (torch.rand(len(pairs)) < 0.5).tolist()
            pairs = [(b, a) if swap else (a, b) for (a, b), swap in zip(pairs, swaps, strict=True)]
        elif self.shape.symmetric:
            pairs += [(b, a) for a, b in pairs]
        outputs: Tensor = self.head(self.encode(pairs), batch)
        return outputs


_BLANK = Framed(np.zeros(1, np.int64), np.zeros(1, np.int64))
"""Stands for an empty text where the tokenizer adds no special token."""


def _place(ids: Ints) -> tuple[int, list[int]]:
    return len(ids), ids.tolist()


def runs_by_length(falling: Ints, device: torch.device) -> Iterator[slice]:
    """Cuts texts of falling length into runs that need little padding."""
    fewest = _FEWEST_TOKENS_ON_A_CPU if device.type == "cpu" else _FEWEST_TOKENS_ON_A_GPU
    start = 0
    while start < len(falling):
        longest = int(falling[start])
        filled = int(np.count_nonzero(falling >= _FILLED * longest))
        end = max(filled, start + -(-fewest // longest))
        yield slice(start, end)
        start = end


class _StateDropout(Dropout):
    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows.flatten(0, -2)).view_as(rows)


def _replace_dropout(body: nn.Module, rate: float) -> None:
    """Our cheap dropout on the states, and none on attention, whose fused kernel it would bar."""
    for parent in list(body.modules()):
        attends = any(hasattr(parent, name) for name in ("query", "q_lin", "q", "query_proj"))
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Dropout) and attends:
                child.p = 0.0
            elif isinstance(child, nn.Dropout):
                setattr(parent, name, _StateDropout(rate))


def _freeze(body: Any, count: int) -> None:
    """Only the layers above the lowest `count` learn, so no gradient goes below them."""
    depth = body.config.num_hidden_layers
    lists = (module for module in body.modules() if isinstance(module, nn.ModuleList))
    layers = next((each for each in lists if len(each) == depth), None)
    if layers is None:
        raise UserError("This encoder's layers share their weights. Set frozen = 0.")
    body.requires_grad_(False)
    for layer in list(layers)[count:]:
        layer.requires_grad_(True)
