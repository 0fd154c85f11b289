"""Sentence vectors from a pretrained encoder that learns nothing."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.devices import choose_device, running_on, send, within_memory
from .loading import EncoderSpec
from .subwords import Subwords

_TOKENS_ON_A_CPU, _TOKENS_ON_A_GPU = 1024, 32768
"""A CPU is fastest while a batch stays in its cache."""


class FrozenEncoder:
    def __init__(self, spec: EncoderSpec, weights: Mapping[str, Tensor]) -> None:
        self._spec, self._model = spec, spec.build(weights)
        self._subwords = Subwords(spec.tokenizer)

    def embed(
        self,
        texts: Sequence[str],
        longest: int,
        *,
        device: str,
        threads: int,
        report: Callable[[float], None],
    ) -> Floats:
        """A vector per text. Only texts of one length share a batch, so nothing is padded."""
        chosen, subwords, limit = choose_device(device), self._subwords, self._spec.longest
        inputs = [subwords.frame([ids], limit).ids for ids in subwords.split(texts, longest)]
        budget = _TOKENS_ON_A_CPU if chosen.type == "cpu" else _TOKENS_ON_A_GPU
        with running_on(chosen, threads=threads, seed=0), torch.no_grad():
            self._model.to(chosen)
            return within_memory(lambda by: self._run(inputs, budget // by, chosen, report))

    def _run(
        self, inputs: list[Ints], budget: int, device: torch.device, report: Callable[[float], None]
    ) -> Floats:
        lengths = np.array([len(ids) for ids in inputs], np.int64)
        vectors, done = np.zeros((len(inputs), self._model.config.hidden_size), np.float32), 0
        for length in np.unique(lengths[lengths > 0]).tolist():
            alike = np.flatnonzero(lengths == length)
            for rows in np.array_split(alike, -(-len(alike) // max(budget // length, 1))):
                ids = send(np.stack([inputs[row] for row in rows]), device)
                states = self._model(input_ids=ids).last_hidden_state
                vectors[rows] = self._spec.pool(states).cpu().numpy()
                done += ids.numel()
                report(done / lengths.sum())
        return vectors
