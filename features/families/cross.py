"""Cross: what a frozen cross-encoder makes of both texts, read as one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import tee
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...competition.runtime.arrays import Floats, Ints
from ..batch import Batch, Columns
from ..family import STATE, Layout, State, Training
from ..frozen_family import RANK_MEANINGS, FrozenFamily, FrozenOptions, ModelWork
from ..pretrained.hub import ENGLISH_INFERENCE, ENGLISH_RANKER, MULTILINGUAL_RANKER
from ..pretrained.state_cache import Pair, PairStates

if TYPE_CHECKING:
    from ..pretrained.frozen import FrozenModel, Outputs


@dataclass(frozen=True, kw_only=True)
class CrossOptions(FrozenOptions):
    both_orders: bool = False
    state: bool = True


class PairOutput(NamedTuple):
    logits: Floats
    state: Floats
    lower: list[PairStates]


class PairReading(ModelWork[tuple[Sequence[Pair], Sequence[int | None]], list[PairOutput]]):
    """A part is some pairs, and the `depths` for which it is to give the lower layers' states."""

    def do(
        self, part: tuple[Sequence[Pair], Sequence[int | None]], threads: int, device: str
    ) -> list[PairOutput]:
        assert isinstance(self.family, Cross)
        return self.family.read(self.family.model(self.state, device), part[0], threads, part[1])


class Cross(FrozenFamily[CrossOptions]):
    """A pretrained cross-encoder's logits and pooled state for the pair.

    See [pretrained models](encoders.md).
    """

    reads_pairs = has_states = True

    @classmethod
    def defaults(cls, layout: Layout) -> CrossOptions:
        english = ENGLISH_RANKER if layout.groups else ENGLISH_INFERENCE
        model = MULTILINGUAL_RANKER if layout.rich_characters else english
        return CrossOptions(model=model, precision="auto", ranks=True)

    @classmethod
    def meanings(cls) -> Mapping[str, str]:
        return {
            "logit_N": "The model's output N; of several, the logarithm of its probability",
            "reverse_logit_N": "With `both_orders`: the same with the right text read first",
            f"{STATE}N": (
                "With `state`: the first token's last state, which only linear members read; "
                "with `both_orders`, the mean of the two"
            ),
            **RANK_MEANINGS,
        }

    def fit(self, training: Training) -> State:
        from ..pretrained.packing import pack

        state = pack(self.options.model, None)
        self.model(state, training.device)  # refuses a model without a head
        return state

    def transform(self, batch: Batch, state: State) -> Columns:
        raw, count = batch.texts.raw, len(batch.texts)
        orders, cache = self.orders(batch), batch.state_cache
        codes = np.concatenate([a.astype(np.int64) * count + b for a, b in orders])
        distinct, places = np.unique(codes, return_inverse=True)
        first, second = np.divmod(distinct, max(count, 1))
        # Parts of similar lengths fill their batches.
        lengths = batch.texts.char.lengths
        order = np.argsort(lengths[first] + lengths[second], kind="stable")
        places = np.argsort(order)[places].reshape(len(orders), len(batch))

        def pairs_in(rows: slice) -> list[Pair]:
            return [(raw[first[at]], raw[second[at]]) for at in order[rows]] or [("a", "a")]

        def compute(parts: list[slice]) -> Iterator[dict[str, Floats]]:
            (ours, sent), depths = tee(map(pairs_in, parts)), cache.depths if cache else ()
            work, asked = PairReading(self, state), ((pairs, depths) for pairs in sent)
            results = batch.runner.map(work, asked, batch.threads, batch.device)
            for rows, pairs, found in zip(parts, ours, results, strict=True):
                for at, layers in enumerate(depths):
                    assert cache is not None
                    cache.add(layers, {p: o.lower[at] for p, o in zip(pairs, found, strict=True)})
                yield {
                    "logits": np.array([o.logits for o in found])[: rows.stop - rows.start],
                    "states": np.array([o.state for o in found])[: rows.stop - rows.start],
                }

        from scipy.special import log_softmax

        outputs = self.in_parts(batch, len(order), compute)
        logits = outputs["logits"]
        logits = log_softmax(logits, axis=1) if logits.shape[1] > 1 else logits
        columns = {
            f"{prefix}logit_{number}": values
            for prefix, rows in zip(("", "reverse_"), places, strict=False)
            for number, values in enumerate(logits[rows].T, 1)
        }
        columns |= self.among_rivals(batch, columns)
        if self.options.state:
            states = outputs.pop("states")[places].mean(axis=0)
            columns |= {f"{STATE}{number}": values for number, values in enumerate(states.T, 1)}
        return columns

    def orders(self, batch: Batch) -> list[tuple[Ints, Ints]]:
        """Each row's first and second text, for each time that it is read."""
        both = [(batch.whole_left, batch.right), (batch.right, batch.whole_left)]
        return both[: 1 + self.options.both_orders]

    def read(
        self,
        model: "FrozenModel",
        pairs: Sequence[Pair],
        threads: int,
        depths: Sequence[int | None],
    ) -> list[PairOutput]:
        """With the inputs of so many top layers, for each of the `depths`."""
        from ..pretrained.top_layers import last_step, top_count

        tops, prompt = [top_count(model.transformer, one) for one in depths], model.prompt(None)
        fitting = model.excerpts(pairs, prompt)
        read = partial(read_outputs, tops=tops, finish=last_step(model.transformer))
        return [*filter(None, model.run(fitting, read, prompt=prompt, threads=threads))]


def read_outputs(
    outputs: "Outputs",
    tops: Sequence[int] = (),
    finish: Callable[[Any], Any] = lambda states: states,
) -> list[PairOutput]:
    layers = outputs["all_layer_embeddings"]
    states = layers[-1][:, 0].float().cpu().numpy().copy()
    logits = outputs["scores"].float().cpu().numpy().reshape(len(states), -1)
    pooled = finish(layers[-1][:, 0]).float().cpu().numpy().copy()
    lower = [layers[-1 - top].float().cpu().numpy() for top in tops]
    return [
        PairOutput(logits[row], state, [PairStates.of(own[row], pooled[row]) for own in lower])
        for row, state in enumerate(states)
    ]
