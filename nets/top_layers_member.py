"""The member `top-layers`, which learns inside the cross-encoder of the family `cross`."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..competition.member import Context, DataSize, Examples, Inputs, Needs, Traits
from ..competition.runtime.arrays import Floats
from ..competition.runtime.cores import in_threads
from .architectures.encoder_options import TopLayersOptions
from .batches.state_rows import ROWS_AT_ONCE, StateRows
from .member import TrainedNet

if TYPE_CHECKING:
    from .architectures.network import NetSizes
    from .architectures.top_layers import TopLayers
    from .training.objective import Objective
    from .training.trainer import Lessons

TOKENS_PER_SECOND = 5000
"""That a core trains on in a small model's top third. It predicts three times as many."""
_TOKENS_PER_WORD = 1.4
_TOKENS_AT_ONCE_ON_A_CPU = 768
_FEWEST_ROWS_TO_SHARE = 16


class TunedTop(TrainedNet[TopLayersOptions]):
    network: "TopLayers"

    def needs(self) -> Needs:
        return Needs(features=True, top_layers=(self.options.layers,))

    def traits(self) -> Traits:
        return replace(super().traits(), worth=8, passes=4, merges=True)

    def estimate_cost(self, size: DataSize) -> float:
        tokens = self.options.epochs * size.rows * min(_TOKENS_PER_WORD * size.tokens + 3, 128)
        return min(tokens, self.options.tokens or tokens) / TOKENS_PER_SECOND

    def create(self, examples: Examples, context: Context) -> StateRows:
        from .architectures.adapted_top import dense_shapes

        transformer = examples.inputs.encoder.transformer(context.device)
        dense = dense_shapes(transformer, self.options.layers)
        shape = self.shape(examples.inputs, 0, transformer.config.hidden_size)
        self.network = self.rebuild(shape, {"dense": dense})
        self.network.attach(transformer, to_learn=True)
        return StateRows(examples.inputs, self.options.layers, context, to_learn=True)

    def lessons(self, rows: Any, objective: "Objective", context: Context) -> "Lessons":
        from .training.probing import fit_head, reading_chances

        lessons, options = super().lessons(rows, objective, context), self.options
        learn, squared = lessons.learn, self.task.loss == "squared"
        features = rows.features[learn] if options.features else None
        pooled = rows.pooled[learn]
        del rows.pooled  # only the head starts from them, and they take 1.5 kB a row
        states = self.network.standardise(pooled, features)
        errors = fit_head(self.network.output, states, objective, learn, squared=squared)
        lengths, tokens = rows.lengths[0, learn], options.tokens or np.inf
        chances = (
            reading_chances(errors, lengths, tokens) if options.tokens else np.ones(len(learn))
        )
        read = np.random.default_rng(context.seed).random(len(learn)) < chances
        read[np.argmax(chances)] = True
        objective.weights[learn] *= chances.mean() / chances
        epochs = min(options.epochs, max(tokens / lengths[read].sum(), 1))
        return lessons._replace(learn=learn[read], epochs=float(epochs))

    def merge(self, models: Sequence[Self]) -> None:
        """The folds stay close to the pretrained weights, so their mean does what they all do."""
        from .architectures.top_layers import merged
        from .training.calibration import Calibration

        self.network = merged([one.network for one in models])
        self.calibration = Calibration(
            np.mean([one.calibration.scale for one in models], axis=0).tolist(),
            np.mean([one.calibration.shift for one in models], axis=0).tolist(),
        )

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        """On a CPU each thread takes whole parts, which is faster than sharing the work on one."""
        from ..competition.runtime.devices import choose_device, running_on

        device, alone = choose_device(context.device), Context(context.seed, 1, context.device)
        is_shared = device.type == "cpu" and len(inputs) >= _FEWEST_ROWS_TO_SHARE
        threads = context.threads if is_shared else 1
        count = threads * max(-(-len(inputs) // (threads * ROWS_AT_ONCE)), 1)
        parts = map(inputs.take, np.array_split(np.arange(len(inputs)), count))
        predict, done = partial(super().predict, context=alone), list[Floats]()
        if threads > 1:  # or else each thread would
            self.network.attach(inputs.encoder.transformer(context.device), to_learn=False)
        with running_on(device, threads=1, seed=None) if threads > 1 else nullcontext():
            for values in in_threads(predict, parts, threads):
                done.append(values)
                context.report(len(done) / count)
        return np.concatenate(done)

    def rows_to_predict(self, inputs: Inputs, context: Context) -> tuple[StateRows, int]:
        self.network.attach(inputs.encoder.transformer(context.device), to_learn=False)
        on_cpu = self.network.mean.device.type == "cpu"
        budget = _TOKENS_AT_ONCE_ON_A_CPU if on_cpu else self.options.token_budget
        return StateRows(inputs, self.options.layers, context, to_learn=False), budget

    def read(self, inputs: Inputs) -> StateRows:
        return self.rows_to_predict(inputs, Context())[0]

    def describe(self) -> dict[str, Any]:
        return {"dense": self.network.dense, "rank": self.network.rank}

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "TopLayers":
        from .architectures.top_layers import TopLayers

        options = replace(self.options, rank=description.get("rank", self.options.rank))
        return TopLayers(options, shape, description["dense"])
