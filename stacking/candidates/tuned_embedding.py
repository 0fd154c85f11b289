"""The source `tuned`: vectors by the model of `sentence`, with top layers that learnt matches."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from ...competition.dataset.retrieval import Matches, Queries
from ...competition.io.cells import spread
from ...competition.runtime.arrays import Floats, Ints, Strings
from ...features.embeddings.distances import unit_rows
from ...features.pretrained.state_cache import PairStates, StateCache
from ...nets.architectures.retriever_options import RetrieverOptions
from .embedding import Embedder, Role

if TYPE_CHECKING:
    from ...features.pretrained.frozen import Outputs
    from ...nets.architectures.retriever import Retriever

Weights = Mapping[str, Any]

_SIZES = "sizes"
"""Among the weights: how many layers learnt, and the rank of their adapters."""
_PIECES_AT_ONCE = 2048
_PIECES_TO_LEARN_FROM = 8
"""Spread over a text."""
_TOKENS_ON_A_CPU, _TOKENS_ON_A_GPU = 1536, 32768


class LowerLayers:
    """What the frozen layers make of the pieces of texts, which is the same for every fold."""

    def __init__(self, embedder: Embedder, layers: int, cache: StateCache | None = None) -> None:
        self.embedder, self.layers, self._cache = embedder, layers, cache

    def pieces(self, texts: Sequence[str], role: Role) -> list[list[tuple[Role, str]]]:
        model = self.embedder.model
        return [[(role, one) for one in own] for own in model.pieces(texts, model.prompt(role))]

    def states(self, texts: Sequence[tuple[Role, str]]) -> list[PairStates]:
        model, cache = self.embedder.model, self._cache
        found = cache.get(self.layers, texts) if cache else {}
        for role in ("query", "document"):
            lacking = [
                t for own, t in dict.fromkeys(texts) if own == role and (own, t) not in found
            ]
            prompt, threads = model.prompt(role), self.embedder.threads
            read = model.run(lacking, self._read, prompt=prompt, threads=threads)
            new = {(role, t): own or self._nothing() for t, own in zip(lacking, read, strict=True)}
            if cache and new:
                cache.add(self.layers, new)
            found |= new
        return [found[text] for text in texts]

    def _read(self, outputs: "Outputs") -> list[PairStates]:
        lower = outputs["all_layer_embeddings"][-1 - self.layers].float().cpu().numpy()
        return [*map(self._packed, lower, outputs["token_embeddings"].float().mean(dim=1).cpu())]

    def _packed(self, states: Floats, mean: Any) -> PairStates:
        return PairStates.of(states, (mean / mean.norm().clamp(min=1e-9)).numpy())

    def _nothing(self) -> PairStates:
        """For a text without any token."""
        zeros = np.zeros((1, self.embedder.model.transformer.config.hidden_size), np.float32)
        return PairStates.of(zeros, zeros[0])


class TunedEmbedder:
    """A text's vector does not depend on the texts that come with it."""

    def __init__(
        self, embedder: Embedder, weights: Weights, cache: StateCache | None = None
    ) -> None:
        self.weights = weights
        self._lower = LowerLayers(embedder, int(weights[_SIZES][0]), cache)

    def queries(self, texts: Sequence[str]) -> Floats:
        return self._vectors(texts, "query")

    def documents(self, texts: Sequence[str]) -> Floats:
        return self._vectors(texts, "document")

    @cached_property
    def _network(self) -> "Retriever":
        import torch

        from ...competition.runtime.devices import move
        from ...nets.architectures.retriever import Retriever

        model, (layers, rank) = self._lower.embedder.model, self.weights[_SIZES].tolist()
        with torch.random.fork_rng([]):
            network = Retriever(model, layers, rank, None)
        network.load_state_dict(
            {n: torch.tensor(w) for n, w in self.weights.items() if n != _SIZES}
        )
        move(network, model.transformer.device).attach(to_learn=False)
        return network

    def _vectors(self, texts: Sequence[str], role: Role) -> Floats:
        """A long text's is the mean of its pieces', by their numbers of tokens."""
        pieces, size = self._lower.pieces(texts, role), self._lower.embedder.model.vector_size
        every, sums = [*chain(*pieces)], np.zeros((len(texts), size), np.float32)
        owners = np.repeat(np.arange(len(texts)), [*map(len, pieces)])
        for start in range(0, len(every), _PIECES_AT_ONCE):
            part = slice(start, start + _PIECES_AT_ONCE)
            states = self._lower.states(every[part])
            vectors = np.zeros((len(states), size), np.float32)
            self._fill(vectors, states)
            np.add.at(sums, owners[part], vectors * [[len(own.codes)] for own in states])
        return unit_rows(sums)

    def _fill(self, vectors: Floats, states: list[PairStates]) -> None:
        import torch

        from ...competition.runtime.devices import running_on, within_memory

        network, lengths = self._network, np.array([len(own.codes) for own in states])
        order, device = np.argsort(lengths, kind="stable"), network.vectors.table.device

        def attempt(divisor: int) -> None:
            budget = (_TOKENS_ON_A_CPU if device.type == "cpu" else _TOKENS_ON_A_GPU) // divisor
            cuts = np.flatnonzero(np.diff(np.cumsum(lengths[order]) // budget)) + 1
            for rows in np.split(order, cuts):
                vectors[rows] = network.encode([states[row] for row in rows]).cpu().numpy()

        with running_on(device, threads=self._lower.embedder.threads, seed=None), torch.no_grad():
            within_memory(attempt)


class RetrieverFit:
    """Making one reads the texts with the lower layers. It knows of no match but `matches`."""

    def __init__(
        self,
        lower: LowerLayers,
        options: RetrieverOptions,
        queries: Queries,
        corpus: Strings,
        matches: Matches,
        seed: int,
    ) -> None:
        from ...nets.batches.match_rows import MatchRows
        from ...nets.training.contrastive import InBatchNegatives

        def read(numbers: Ints) -> list[PairStates]:
            wanted = [pieces[number] for number in numbers.tolist()]
            states = iter(lower.states([*chain(*wanted)]))
            return [_end_to_end([*islice(states, len(own))]) for own in wanted]

        self._lower, self._options = lower, options
        self._tokens = options.tokens or lower.embedder.options.max_tokens
        self._seed = (seed + 1_000_003 * options.seed) % 2**31
        random = np.random.default_rng(self._seed)
        texts, known, spared = _by_text(queries, corpus, matches)
        pairs = known[:, np.sort(random.permutation(known.shape[1])[: options.matches])]
        pieces = dict[int, list[tuple[Role, str]]]()
        for side, role in zip(pairs, get_args(Role), strict=True):
            numbers = np.unique(side).tolist()
            found = lower.pieces([texts[number][1] for number in numbers], role)
            some = (own[spread(len(own), _PIECES_TO_LEARN_FROM)] for own in found)
            pieces.update(zip(numbers, some, strict=True))
        self._rows = MatchRows(pairs, read, self._tokens, random) if pairs.size else None
        self._objective = InBatchNegatives(pairs, spared, options.temperature)

    def run(
        self, report: Callable[[float], None] = lambda done: None, checkpoint: Path | None = None
    ) -> dict[str, Any]:
        """The weights for a `TunedEmbedder`."""
        from ...competition.runtime.devices import move, running_on, within_memory
        from ...nets.architectures.retriever import Retriever
        from ...nets.training.trainer import Lessons, Trainer

        lower, options, rows, seed = self._lower, self._options, self._rows, self._seed
        model = lower.embedder.model
        device = model.transformer.device

        def attempt(divisor: int) -> dict[str, Any]:
            with running_on(device, threads=lower.embedder.threads, seed=seed):
                network = move(Retriever(model, lower.layers, options.rank, self._tokens), device)
                if rows is not None:
                    network.attach(to_learn=True)
                    given = network, options, rows, self._objective
                    lessons = Lessons(np.arange(len(rows)), None, options.epochs)
                    trainer = Trainer(*given, seed=seed, lessons=lessons, divisor=divisor)
                    trainer.run(report, checkpoint)
            return {name: own.cpu().numpy() for name, own in network.state_dict().items()}

        return within_memory(attempt) | {_SIZES: np.array([lower.layers, options.rank])}


def _end_to_end(pieces: Sequence[PairStates]) -> PairStates:
    """Training draws a few of a text's states, and so it draws from all over the text."""
    codes, scales, pooled = zip(*pieces, strict=True)
    return PairStates(np.concatenate(codes), np.concatenate(scales), np.mean(pooled, axis=0))


def _by_text(
    queries: Queries, corpus: Strings, matches: Matches
) -> tuple[list[tuple[Role, str]], Ints, Ints]:
    """The distinct texts; and by their numbers the matches, and the pairs that are no negatives.

    Copies of a text are one to a model, so what matches one of them is no negative of another.
    Nor is a row of one table a negative of itself.
    """
    itself = queries.itself[matches.queries]
    left, asked = pd.factorize(queries.table.texts[matches.queries])
    right, offered = pd.factorize(corpus[np.append(matches.documents, itself[itself >= 0])])
    spared = np.stack([np.append(left, left[itself >= 0]), len(asked) + right])
    texts: list[tuple[Role, str]] = [("query", text) for text in asked]
    texts += [("document", text) for text in offered]
    return texts, np.unique(spared[:, : len(left)], axis=1), spared
