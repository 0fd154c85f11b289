"""Fine-tuned pretrained encoders: the bi-encoder and the cross-encoder.

Reimers and Gurevych, Sentence-BERT (EMNLP 2019), and Devlin et al., BERT (NAACL 2019).
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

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
from ..batches.template import Template
from ..layers.lora import Lora
from ..layers.operations import Dropout, gather, pool_max, pool_mean, restore, softmax_sum
from ..layers.unpadded import reads_unpadded, unpadded_states
from .encoder_options import EncoderOptions
from .network import Head, Interaction, NetSizes, Network, OwnHead

_FILLED = 0.85
"""A run of the encoder takes texts down to this share of its longest."""
_FEWEST_TOKENS_ON_A_CPU, _FEWEST_TOKENS_ON_A_GPU = 256, 4096
"""In smaller runs, reading the weights costs more than padding does."""


class Encoder(Network):
    """The pretrained layers. Their token vectors move to `vectors`, where Adam skips idle rows.

    With `adapted`, the sizes for `Lora`, it owns only adapters and a head, and needs `attach`.
    """

    body: Any
    attached_on: torch.device | None = None

    def __init__(
        self,
        options: EncoderOptions,
        shape: NetSizes,
        spec: EncoderSpec,
        weights: Mapping[str, Tensor] | None,
        adapted: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        super().__init__(shape)
        self.spec, self.subwords, self._options = spec, Subwords(spec.tokenizer), options
        config = spec.parsed()
        self.size: int = config.hidden_size
        self.pooling = spec.pooling if options.pooling == "auto" else options.pooling
        self.learns_vectors = not (options.frozen or adapted)
        self.vector_rate = options.layer_decay**config.num_hidden_layers
        self.recomputes = options.checkpointing
        self._texts = len(Template(options.template).texts) if options.template else 2
        self._left_tokens = None if options.template else options.left_tokens or options.max_tokens
        self.lora = Lora(adapted, options.lora) if adapted else None
        if self.lora is None:
            self.body = spec.build(weights)
            self.vectors.table = self.body.get_input_embeddings().weight.detach()
            self.body.set_input_embeddings(nn.Identity())
            self._prepare()
            if options.frozen:
                _freeze(self.body, options.frozen)
        if self.pooling == "attention":  # it starts as the mean
            self.query = nn.Parameter(torch.zeros(self.size, 1))

    def attach(self, base: Any) -> None:
        """The frozen model stays out of the modules, so that no fold stores or moves it."""
        assert self.lora is not None
        vars(self).update(base=base, body=self.lora.over(base))
        self.attached_on, self.has_float16 = base.device, base.dtype == torch.float16
        self._prepare()
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        if self.attached_on is not None:
            self.body.train(mode)
        return super().train(mode)

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        """Each layer learns `layer_decay` times as fast as the one above it."""
        decay, groups = self._options.layer_decay, dict[float, list[Tensor]]()
        layers = layers_of(self.body) if decay < 1 else []
        below_top = {p: n for n, layer in enumerate(layers[::-1]) for p in layer.parameters()}
        depth = len(layers)
        for parameter in self.body.parameters():
            depth = below_top.get(parameter, depth)  # embeddings come first, a final norm last
            if parameter.requires_grad:
                groups.setdefault(decay**depth, []).append(parameter)
        new: list[Tensor] = [*self.head.parameters(), *self.parameters(recurse=False)]
        return [*((own, rate) for rate, own in groups.items()), (new, self._options.head_rate)]

    def sides(self, batch: Minibatch) -> tuple[list[Ints], list[Ints]]:
        """Each row's left and right token ids. An empty text has none."""
        known = len(self.subwords.vocabulary)
        texts = [batch.tokens[batch.texts[text]] for text in range(len(batch.texts))]
        texts = [ids[ids < known] for ids in texts]
        left = [texts[text][: self._left_tokens] for text in batch.left]
        return left, [texts[text] for text in batch.right]

    def readings(self, batch: Minibatch) -> list[Sequence[Ints]]:
        """Each row's texts. A symmetric task trains on either order, and predicts from both.

        Without `both_orders` the texts themselves decide the order, so one reading is enough.
        """
        given = self._inputs(batch)
        if not self.shape.symmetric:
            return given
        others = [o[::-1] for o in given] if batch.swapped is None else self._inputs(batch.swapped)
        both = list(zip(given, others, strict=True))
        if not self._options.both_orders:
            return [min(orders, key=_place) for orders in both]
        if self.training:
            swaps = (torch.rand(len(both)) < 0.5).tolist()
            return [orders[swap] for orders, swap in zip(both, swaps, strict=True)]
        return given + others

    def encode(self, inputs: Sequence[Sequence[Ints]]) -> Tensor:
        """A vector for each input of one or two texts."""
        framed = [self.subwords.frame(texts, self.spec.longest) for texts in inputs]
        framed = [each if len(each.ids) else _BLANK for each in framed]
        spans = Spans(np.array([len(each.ids) for each in framed]))
        tokens, ids = np.unique(np.concatenate([each.ids for each in framed]), return_inverse=True)
        segments = np.concatenate([each.segments for each in framed])
        vectors = self._look_up(tokens)
        order = np.argsort(-spans.lengths, kind="stable")
        spans, items = spans.take(order)
        unpadded = vectors.device.type == "cpu" and reads_unpadded(self.body)
        read = unpadded_states if unpadded and not self.recomputes else _padded_states
        states = read(self.body, gather(vectors, ids[items]), segments[items], spans)
        pooled = restore(self._pool(states.float(), spans), order)
        # A language model's states can be far larger than a new head expects.
        return pooled if self.lora is None else nn.functional.layer_norm(pooled, [self.size])

    def _prepare(self) -> None:
        _replace_dropout(self.body, self._options.dropout)
        if not self.recomputes:
            return
        if not self.body.supports_gradient_checkpointing:
            raise UserError("This architecture has no gradient checkpointing. Switch that off.")
        self.body.config.use_cache = False
        self.body.train(self.training)  # or no layer would be checkpointed
        # The method's newer name is missing in the lowest transformers that we support.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.body.gradient_checkpointing_enable({"use_reentrant": False})

    def _inputs(self, batch: Minibatch) -> list[Sequence[Ints]]:
        return list(zip(*self.sides(batch)[: self._texts], strict=True))

    def _look_up(self, tokens: Ints) -> Tensor:
        is_wanted = self.learns_vectors or bool(self._options.adversarial)
        with torch.set_grad_enabled(torch.is_grad_enabled() and is_wanted):
            if self.lora is None:
                vectors: Tensor = self.vectors(tokens)
                return vectors * self.spec.token_scale
            frozen = self.body.get_input_embeddings()(send(tokens, self.vectors.table.device))
            return self.vectors.track(tokens, frozen.detach().float()).to(frozen.dtype)

    def _pool(self, states: Tensor, spans: Spans) -> Tensor:
        if self.pooling == "mean":
            return pool_mean(states, spans)
        if self.pooling == "max":
            return pool_max(states, spans)
        if self.pooling == "attention":
            return softmax_sum(states @ self.query / self.size**0.5, states, spans.indices())
        return gather(states, spans.starts + (spans.lengths - 1) * (self.pooling == "last"))


class BiEncoder(Encoder):
    """Each text becomes a vector on its own, so one that recurs in a batch is encoded once."""

    def __init__(
        self, options: EncoderOptions, shape: NetSizes, *pretrained: Any, head: OwnHead | None
    ) -> None:
        super().__init__(options, shape, *pretrained)
        self.comparison = Interaction("match", self.size, symmetric=shape.symmetric)
        self.head = Head(self.comparison.width, options, shape, head)

    def forward(self, batch: Minibatch) -> Tensor:
        # The comparison knows no order, but a template may treat the sides differently.
        pairs = self._inputs(batch) if batch.swapped is None else self.readings(batch)
        left, right = zip(*pairs, strict=True)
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
    """Both texts are read as one."""

    def __init__(
        self, options: EncoderOptions, shape: NetSizes, *pretrained: Any, head: OwnHead | None
    ) -> None:
        super().__init__(options, shape, *pretrained)
        self.head = Head(self.size, options, shape, head)

    def forward(self, batch: Minibatch) -> Tensor:
        outputs: Tensor = self.head(self.encode(self.readings(batch)), batch)
        return outputs


_BLANK = Framed(np.zeros(1, np.int64), np.zeros(1, np.int64))
"""Stands for an empty text where the tokenizer adds no special token."""


def _place(texts: Sequence[Ints]) -> list[tuple[int, list[int]]]:
    return [(len(ids), ids.tolist()) for ids in texts]


def _padded_states(body: Any, vectors: Tensor, segments: Ints, spans: Spans) -> Tensor:
    """The last state of each token, for texts of falling length."""
    states = []
    for run in runs_by_length(spans.lengths, vectors.device):
        part, items = spans.take(np.arange(len(spans))[run])
        grid, filled = part.padded()
        cells = items[grid]
        mask = send(np.arange(cells.shape[1]) < part.lengths[:, None], vectors.device)
        given = {"inputs_embeds": gather(vectors, cells), "attention_mask": mask.long()}
        if getattr(body.config, "type_vocab_size", 1) > 1:
            given["token_type_ids"] = send(segments[cells], vectors.device)
        states.append(gather(body(**given).last_hidden_state.flatten(0, 1), filled))
    return torch.cat(states)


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
    p = 0.0
    """GPT-2 reads the rate for its attention here."""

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


def layers_of(body: Any) -> list[nn.Module]:
    """From the lowest up."""
    depth = body.config.num_hidden_layers
    lists = (module for module in body.modules() if isinstance(module, nn.ModuleList))
    layers = next((each for each in lists if len(each) == depth), None)
    if layers is None:
        raise UserError(
            "This encoder's layers share their weights. Leave out frozen, layer_decay and lora."
        )
    return list(layers)


def _freeze(body: Any, count: int) -> None:
    """Only the layers above the lowest `count` learn, so no gradient goes below them."""
    body.requires_grad_(False)
    for layer in layers_of(body)[count:]:
        layer.requires_grad_(True)
