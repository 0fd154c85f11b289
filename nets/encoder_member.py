"""A fine-tuned encoder as a member. Once fitted, it needs the pretrained files no more."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..competition.dataset.pairs import Tokens
from ..competition.member import Context, Examples, Inputs, Needs, Traits
from ..competition.runtime.progress import log
from ..features.pretrained.hub import model_size
from .architectures.encoder_options import EncoderOptions
from .batches.batching import Rows
from .member import TrainedNet

if TYPE_CHECKING:
    from .architectures.encoders import Encoder
    from .architectures.network import NetSizes


class FineTuned(TrainedNet[EncoderOptions]):
    network: "Encoder"

    def needs(self) -> Needs:
        return Needs(features=self.options.features)

    def traits(self) -> Traits:
        return replace(super().traits(), downloads=(self.options.model,), worth=8)

    def operations_per_token(self) -> float:
        options = self.options
        kept = model_size(options.model, options.layers)
        frozen = min(model_size(options.model, options.frozen), kept) if options.frozen else 0
        return 2 * kept + 4 * (kept - frozen)

    def create(self, examples: Examples, context: Context) -> Rows:
        from ..features.pretrained.encoder_spec import read_pretrained

        spec, weights = read_pretrained(self.options.model, self.options.layers)
        shape = self.shape(examples.inputs, 0, 0)  # the encoder brings its own token vectors
        self.network = self._build(shape, spec, weights)
        if self.options.frozen >= (depth := self.network.body.config.num_hidden_layers):
            message = "With frozen = %d none of the encoder's %d layers learns, but only its head."
            log.warning(message, self.options.frozen, depth)
        return self.read(examples.inputs)

    def read(self, inputs: Inputs) -> Rows:
        pairs, options, subwords = inputs.pairs, self.options, self.network.subwords
        used = np.unique(np.concatenate(pairs.fields))
        ids = subwords.split([pairs.texts.raw[text] for text in used], options.max_tokens)
        lengths = np.zeros(len(pairs.texts) + 1, np.int64)
        lengths[used + 1] = [len(each) for each in ids]
        flat, vocabulary = np.concatenate([np.zeros(0, np.int32), *ids]), subwords.vocabulary
        tokens = Tokens(flat, np.cumsum(lengths), vocabulary, len(vocabulary))
        return Rows(inputs, tokens, options.max_tokens, join_fields=True)

    def describe(self) -> dict[str, Any]:
        return {"blueprint": asdict(self.network.spec)}

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "Encoder":
        from ..features.pretrained.encoder_spec import EncoderSpec

        return self._build(shape, EncoderSpec(**description["blueprint"]), None)

    def _build(self, shape: "NetSizes", *pretrained: Any) -> "Encoder":
        from .architectures.encoders import BiEncoder, CrossEncoder

        kind = CrossEncoder if self.options.reading == "cross" else BiEncoder
        return kind(self.options, shape, *pretrained)
