"""A fine-tuned encoder as a member. Once fitted, it needs the pretrained files no more."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..competition.dataset.pairs import Pairs, Tokens
from ..competition.member import Context, Examples, Inputs, Needs, Traits
from ..competition.runtime.arrays import Ints
from ..competition.runtime.progress import log
from ..features.pretrained.hub import model_size
from ..features.pretrained.passages import Passages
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
        self._reads_whole = self.options.long_texts == "whole"
        if self.options.frozen >= (depth := self.network.body.config.num_hidden_layers):
            message = "With frozen = %d none of the encoder's %d layers learns, but only its head."
            log.warning(message, self.options.frozen, depth)
        return self.read(examples.inputs)

    def read(self, inputs: Inputs) -> Rows:
        options, subwords = self.options, self.network.subwords
        raw, pairs = inputs.pairs.texts.raw, inputs.pairs
        if self._reads_whole:
            raw, pairs = self._excerpts(pairs)
        used = np.unique(np.concatenate(pairs.fields))
        ids = subwords.split([raw[text] for text in used], options.max_tokens)
        lengths = np.zeros(len(raw) + 1, np.int64)
        lengths[used + 1] = [len(each) for each in ids]
        flat, vocabulary = np.concatenate([np.zeros(0, np.int32), *ids]), subwords.vocabulary
        tokens = Tokens(flat, np.cumsum(lengths), vocabulary, len(vocabulary))
        return Rows(replace(inputs, pairs=pairs), tokens, options.max_tokens, join_fields=True)

    def _excerpts(self, pairs: Pairs) -> tuple[list[str], Pairs]:
        """Texts that fit, and the rows as indices into those."""
        options, raw, places = self.options, pairs.texts.raw, dict[str, int]()
        room = min(options.max_tokens, self.network.room)

        def fitted(field: Ints, others: Ints, room: int) -> Ints:
            sides = ([raw[text] for text in own.tolist()] for own in (field, others))
            texts = Passages(self.network.subwords.whole, room).nearest(*sides)
            return np.array([places.setdefault(text, len(places)) for text in texts], np.int64)

        left_room = min(options.left_tokens or room, room)
        left = tuple(fitted(field, pairs.right, left_room) for field in pairs.left_fields)
        right = tuple(fitted(field, pairs.left, room) for field in pairs.right_fields)
        return list(places), replace(pairs, left_fields=left, right_fields=right)

    def describe(self) -> dict[str, Any]:
        return {"blueprint": asdict(self.network.spec), "reads_whole": self._reads_whole}

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "Encoder":
        from ..features.pretrained.encoder_spec import EncoderSpec

        self._reads_whole = description.get("reads_whole", False)
        return self._build(shape, EncoderSpec(**description["blueprint"]), None)

    def _build(self, shape: "NetSizes", *pretrained: Any) -> "Encoder":
        from .architectures.encoders import BiEncoder, CrossEncoder

        kind = CrossEncoder if self.options.reading == "cross" else BiEncoder
        return kind(self.options, shape, *pretrained)
