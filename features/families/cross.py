"""Cross: what a frozen cross-encoder makes of both texts, read as one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_softmax

from ...competition.runtime.arrays import Floats
from ..batch import Batch, Columns
from ..family import STATE, Layout, State, Training
from ..frozen_family import RANK_MEANINGS, FrozenFamily, FrozenOptions
from ..pretrained.hub import ENGLISH_INFERENCE, ENGLISH_RANKER, MULTILINGUAL_RANKER

if TYPE_CHECKING:
    from ..pretrained.frozen import Outputs


@dataclass(frozen=True, kw_only=True)
class CrossOptions(FrozenOptions):
    both_orders: bool = False
    state: bool = True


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
        model, raw, count = self.model(state, batch.device), batch.texts.raw, len(batch.texts)
        orders = [(batch.whole_left, batch.right)]
        orders += [(batch.right, batch.whole_left)] if self.options.both_orders else []
        codes = np.concatenate([a.astype(np.int64) * count + b for a, b in orders])
        distinct, places = np.unique(codes, return_inverse=True)
        first, second = np.divmod(distinct, max(count, 1))
        # Parts of similar lengths fill their batches.
        lengths = batch.texts.char.lengths
        order = np.argsort(lengths[first] + lengths[second], kind="stable")
        places = np.argsort(order)[places].reshape(len(orders), len(batch))

        def compute(rows: slice) -> dict[str, Floats]:
            pairs = [(raw[first[at]], raw[second[at]]) for at in order[rows]] or [("a", "a")]
            found = model.run(pairs, read_outputs, prompt=model.prompt(None), threads=batch.threads)
            logits, states = (np.array(part) for part in zip(*filter(None, found), strict=True))
            return {"logits": logits[: len(order[rows])], "states": states[: len(order[rows])]}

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
            states = outputs["states"][places].mean(axis=0)
            columns |= {f"{STATE}{number}": values for number, values in enumerate(states.T, 1)}
        return columns


def read_outputs(outputs: "Outputs") -> list[tuple[Floats, Floats]]:
    states = outputs["all_layer_embeddings"][-1][:, 0].float().cpu().numpy().copy()
    logits = outputs["scores"].float().cpu().numpy().reshape(len(states), -1)
    return list(zip(logits, states, strict=True))
