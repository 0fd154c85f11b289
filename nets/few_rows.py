"""The recurrent nets' forward pass for a few rows, with all folds' models at once, in NumPy.

For one pair PyTorch spends its time on dispatching, and takes seconds to import.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..competition.member import Inputs
from ..competition.runtime.arrays import Bools, Floats, Ints
from .architectures.net_options import FEATURE_LIMIT
from .batches.rare_tokens import by_bucket
from .member import DESCRIPTION, WEIGHTS, Net
from .training.calibration import Calibration

if TYPE_CHECKING:
    from .architectures.network import Network

_ON_ONE_THREAD = 2**18
"""OpenBLAS shares a product of more multiplications among threads, which a call may not have."""


class StoredNet(Net):
    """Loads as arrays, and becomes a `network` only when that is needed."""

    arrays: Mapping[str, Floats]

    def load(self, folder: Path) -> None:
        from ..competition.runtime.files import read_arrays

        self._description = json.loads((folder / DESCRIPTION).read_text())
        self.arrays = read_arrays(folder / WEIGHTS)
        self.calibration = Calibration(**self._description["calibration"])
        self._buckets = dict(self._description.get("buckets", ()))
        vars(self).pop("network", None)

    @cached_property
    def network(self) -> "Network":  # type: ignore[override]
        import torch

        from .architectures.network import NetSizes

        network = self.build(NetSizes(**self._description["shape"]))
        tensors = {name: torch.from_numpy(array) for name, array in self.arrays.items()}
        network.load_state_dict(tensors, assign=True)
        return network.eval()  # before a second thread can find it half switched

    def embedded(self, inputs: Inputs, places: Ints) -> Floats:
        """The vectors of the tokens at these `places`. That of the place -1 is zeros."""
        table = self.arrays["vectors.table"]

        def has_vector(ids: Ints) -> Bools:
            return np.asarray((ids < len(table)) & table.take(ids, 0, mode="clip").any(axis=1))

        tokens = by_bucket(inputs.pairs.texts.at(self.options.level), self._buckets, has_vector)
        ids = np.append(tokens.ids, len(table))[places]
        return np.asarray(table.take(ids, 0, mode="clip") * (ids < len(table))[..., None])


class Stack:
    """The models of some folds. Arrays are (folds, texts, steps, …), with the left texts first."""

    def __init__(self, models: Sequence[Any]) -> None:
        self._models, self.options = models, models[0].options
        self._head = self.dense("head.hidden"), self.dense("head.output")
        self._mean, self._scale = (
            self._all(f"head.feature_{n}")[:, None] for n in ("mean", "scale")
        )

    def embedded(self, inputs: Inputs) -> tuple[Floats, Ints]:
        """The padded texts as `Rows` reads them, and their lengths."""
        pairs, longest = inputs.pairs, self.options.max_tokens
        offsets, texts = pairs.texts.at(self.options.level).offsets, []
        for fields in (pairs.left_fields, pairs.right_fields):
            for row in zip(*fields, strict=True):
                spans = (range(offsets[text], offsets[text + 1])[:longest] for text in row)
                texts.append([place for span in spans for place in span] or [-1])
        lengths = np.array([*map(len, texts)])
        places = np.array([text + [-1] * (lengths.max() - len(text)) for text in texts])
        return np.stack([model.embedded(inputs, places) for model in self._models]), lengths

    def dense(self, name: str) -> Callable[[Floats], Floats]:
        weight = np.ascontiguousarray(self._all(f"{name}.weight").swapaxes(1, 2))
        bias = self._all(f"{name}.bias")[:, None]

        def layer(items: Floats) -> Floats:
            flat = items.reshape(len(items), -1, items.shape[-1])
            return np.asarray(_product(flat, weight) + bias).reshape(*items.shape[:-1], -1)

        return layer

    def lstm(self, name: str) -> Callable[[Floats, Ints], Floats]:
        """One tanh serves all four gates, because sigmoid(x) = (tanh(x / 2) + 1) / 2."""
        name += ".reference"
        ways = [w for w in ("l0", "l0_reverse") if f"{name}.bias_ih_{w}" in self._models[0].arrays]

        def both(part: str) -> Floats:
            own = np.stack([self._all(f"{name}.{part}_{way}") for way in ways], axis=1)
            admit, keep, candidate, emit = np.split(own.reshape(*own.shape[:3], -1), 4, axis=2)
            return np.concatenate([admit / 2, keep / 2, emit / 2, candidate], axis=2)

        from_input = np.ascontiguousarray(both("weight_ih").swapaxes(2, 3))
        from_state, bias = both("weight_hh")[:, :, None], both("bias_ih") + both("bias_hh")
        size = from_state.shape[-1]

        def layer(items: Floats, lengths: Ints) -> Floats:
            """The longest texts come first, so those that go on are a prefix of the step before."""
            ranked, time = np.argsort(-lengths), np.arange(items.shape[2])
            steps, ranks = np.nonzero(time[:, None] < lengths[ranked])
            texts = ranked[ranks]
            orders = [steps, lengths[texts] - 1 - steps][: len(ways)]
            read = np.stack([items[:, texts, order] for order in orders], axis=1)
            gates = _product(read, from_input)[..., None] + bias[:, :, None]
            states = np.empty((*gates.shape[:3], size, 1), np.float32)
            state: Floats = np.zeros_like(states[:, :, : len(lengths)])
            cell = state
            for start, end in pairwise([0, *np.bincount(steps).cumsum().tolist()]):
                gate = gates[:, :, start:end]
                gate = np.tanh(gate + from_state @ state[:, :, : end - start] if start else gate)
                shares = gate[..., :-size, :] * 0.5
                shares += 0.5
                cell = shares[..., size : 2 * size, :] * cell[:, :, : end - start]
                cell += shares[..., :size, :] * gate[..., -size:, :]
                state = np.multiply(np.tanh(cell), shares[..., -size:, :], states[:, :, start:end])
            padded = np.zeros((*items.shape[:3], len(ways), size), np.float32)
            for way, order in enumerate(orders):
                padded[:, :, :, way][:, texts, order] = states[:, way, ..., 0]
            return padded.reshape(*items.shape[:3], -1)

        return layer

    def predictions(self, texts: Floats, inputs: Inputs) -> Floats:
        """From a vector for each text, as `Interaction` and `Head` do."""
        (left, right), task = np.split(texts, 2, axis=1), self._models[0].task
        readings = [[left, right], [right, left]][: 1 + task.symmetric]
        if self.options.comparison == "match":
            each = [left + right] if task.symmetric else [left, right]
            readings = [[*each, abs(left - right), left * right]]
        more = []
        if self._mean.size and inputs.features is not None:
            scaled = (np.arcsinh(inputs.features.values) - self._mean) * self._scale
            more = [scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT)]
        vectors = np.stack([np.concatenate(own + more, axis=2) for own in readings], axis=1)
        outputs = self._head[1](np.maximum(self._head[0](vectors), 0)).mean(axis=1)
        both = zip(self._models, outputs, strict=True)
        return np.stack([model.calibration.predictions(own, task) for model, own in both])

    def _all(self, name: str) -> Floats:
        return np.stack([model.arrays[name] for model in self._models])


def siamese(stack: Stack) -> Callable[[Inputs], Floats]:
    """`Siamese`, with an LSTM alone and the left fields joined."""
    lstm, hidden = stack.lstm("lstm"), stack.options.hidden

    def predict(inputs: Inputs) -> Floats:
        items, lengths = stack.embedded(inputs)
        states = lstm(items, lengths)
        if stack.options.pooling == "max":
            return stack.predictions((states + _padding(lengths)[..., None]).max(axis=2), inputs)
        last = states[:, np.arange(len(lengths)), lengths - 1, :hidden]
        return stack.predictions(np.concatenate([last, states[:, :, 0, hidden:]], axis=2), inputs)

    return predict


def resim(stack: Stack) -> Callable[[Inputs], Floats]:
    """`Resim`."""
    encoder, composer = stack.lstm("encoder"), stack.lstm("composer")
    projection = stack.dense("projection") if stack.options.projection else None

    def predict(inputs: Inputs) -> Floats:
        items, lengths = stack.embedded(inputs)
        own, padding = encoder(items, lengths), _padding(lengths)
        partners = (np.arange(len(lengths)) + len(inputs)) % len(lengths)
        other = own[:, partners]
        weights = _product(own, other.swapaxes(2, 3)) + padding[partners, None]
        weights = np.exp(weights - weights.max(axis=3, keepdims=True))
        aligned = _product(weights / weights.sum(axis=3, keepdims=True), other)
        enhanced = np.concatenate([own, aligned, own - aligned, own * aligned], axis=3)
        states = composer(np.maximum(projection(enhanced), 0) if projection else enhanced, lengths)
        mean = states.sum(axis=2) / lengths[:, None].astype("f4")
        highest = (states + padding[..., None]).max(axis=2)
        return stack.predictions(np.concatenate([highest, mean], axis=2), inputs)

    return predict


def _padding(lengths: Ints) -> Floats:
    """(texts, steps): 0 within a text, and minus infinity after it."""
    return np.where(np.arange(lengths.max()) < lengths[:, None], 0, -np.inf).astype(np.float32)


def _product(rows: Floats, weights: Floats) -> Floats:
    """`rows @ weights`, in pieces that each stay on the calling thread."""
    count, (inner, width) = rows.shape[-2], weights.shape[-2:]
    result = np.empty((*rows.shape[:-1], width), np.float32)
    high = min(count, 32)
    wide = max(_ON_ONE_THREAD // (high * inner) // 16 * 16, 8)
    for top in range(0, count, high):
        for left in range(0, width, wide):
            some, out = rows[..., top : top + high, :], result[..., top : top + high, :]
            np.matmul(some, weights[..., left : left + wide], out=out[..., left : left + wide])
    return result
