"""Continued masked-language training: what a fine-tuned member starts from, with `masked_epochs`.

It reads each distinct text alone, so it learns neither labels nor which texts were paired.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..competition.dataset.pairs import Tokens
from ..competition.member import PRETRAINED, Context, Examples, Inputs, Traits
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from ..features.pretrained.hub import model_size
from .architectures.encoder_options import MaskedOptions
from .batches.batching import Rows
from .member import TrainedNet

if TYPE_CHECKING:
    from ..competition.dataset.schema import Schema
    from .architectures.masked_lm import MaskedLm
    from .architectures.network import NetSizes
    from .training.objective import Objective

_LONGEST_TEXT = 1 << 16


class MaskedTraining(TrainedNet[MaskedOptions]):
    """It learns from the left texts and stores the encoder. It predicts nothing."""

    network: "MaskedLm"

    def traits(self) -> Traits:
        return replace(super().traits(), downloads=(self.options.model,))

    def check_schema(self, schema: "Schema") -> None:
        from ..features.pretrained.encoder_spec import read_spec
        from .architectures.masked_lm import masking_tokenizer

        masking_tokenizer(self.options.model, read_spec(self.options.model, self.options.layers))

    def operations_per_token(self) -> float:
        return 6 * model_size(self.options.model, self.options.layers)

    def create(self, examples: Examples, context: Context) -> Rows:
        from ..features.pretrained.encoder_spec import read_spec
        from .architectures.masked_lm import MaskedLm

        self._spec = read_spec(self.options.model, self.options.layers)
        rows = self.read(examples.inputs)
        self.network = MaskedLm(self.options.model, self._spec, self._unframed, len(rows))
        return rows

    def read(self, inputs: Inputs) -> Rows:
        """A row for each piece of a text, among its special tokens."""
        from ..features.pretrained.subwords import Subwords

        subwords, pairs = Subwords(self._spec.tokenizer), inputs.pairs
        longest = min(self.options.max_tokens, self._spec.longest)
        room = subwords.room(1, longest)
        texts = subwords.split([pairs.texts.raw[n] for n in np.unique(pairs.left)], _LONGEST_TEXT)
        pieces = [ids[start : start + room] for ids in texts for start in range(0, len(ids), room)]
        if not pieces:
            raise UserError("All training texts are empty. Leave out masked_epochs.")
        self._unframed = np.concatenate(pieces)
        framed = [subwords.frame([piece], longest).ids for piece in pieces]
        ends, vocabulary = np.cumsum([0, *map(len, framed)]), subwords.vocabulary
        tokens = Tokens(np.concatenate(framed), ends, vocabulary, len(vocabulary))
        every = (np.arange(len(pieces)),)
        alone = Inputs(replace(pairs, left_fields=every, right_fields=every))
        return Rows(alone, tokens, longest, join_fields=True)

    def objective(self, examples: Examples) -> "Objective":
        from .training.objective import GivenLoss

        return GivenLoss()

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "MaskedLm":
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        from .training.weights import write_tensors

        assert self.curve is not None
        write_tensors(folder / PRETRAINED, self.network.model.base_model.state_dict())
        self.curve.save(folder)
        first, last = self.curve.train[0][1], self.curve.train[-1][1]
        log.info("The masked-language loss went from %.2f to %.2f.", first, last)

    def load(self, folder: Path) -> None:
        """Members read the weights from their `Context`."""
