"""An encoder under transformers' masked-language head, as a net that our trainer can train.

Gururangan et al., Don't Stop Pretraining (ACL 2020).
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...competition.runtime.arrays import Ints
from ...competition.runtime.devices import send
from ...competition.runtime.errors import UserError
from ...features.pretrained.encoder_spec import (
    WEIGHTS_ONLY,
    EncoderSpec,
    quietly,
    reading,
    safely,
)
from ...features.pretrained.hub import locate
from ..batches.batching import Minibatch
from ..layers.operations import gather
from .network import NetSizes, Network

_MASKED, _UNMASKED = 0.15, -100
"""The share of the tokens to guess, and the collator's label for the others."""
_HEAD_ALONE, _HEAD_RATE = 0.2, 20.0
"""A head that does not fit the encoder would wreck it. So it learns faster, and for this share of
the steps alone."""


class MaskedLm(Network):
    """Gives the loss of each left text, scaled so that its mean is about that of a masked token."""

    learns_vectors = False  # the table stays in the model, whose head shares it

    def __init__(self, name: str, spec: EncoderSpec, tokens: Ints, texts: int) -> None:
        """It will learn from so many `texts`, which hold these `tokens`."""
        from transformers import DataCollatorForLanguageModeling

        super().__init__(NetSizes(tokens=0, vector_size=0, outputs=1))
        tokenizer = masking_tokenizer(name, spec)
        self._collator = DataCollatorForLanguageModeling(tokenizer, mlm_probability=_MASKED)
        self._scale = texts / (_MASKED * len(tokens))
        with reading(name, folder := locate(name)), quietly():
            self.model, lacks_head, is_cut = _load(folder, spec)
        self._head_fits = not (lacks_head or is_cut)
        if lacks_head:
            _start_from_frequencies(self.model.get_output_embeddings(), tokens)

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        encoder = dict.fromkeys(self.model.base_model.parameters())
        head = [own for own in self.model.parameters() if own not in encoder]
        return [([*encoder], 1.0), (head, 1.0 if self._head_fits else _HEAD_RATE)]

    def begin_step(self, done: float) -> None:
        self.model.base_model.requires_grad_(self._head_fits or done >= _HEAD_ALONE)

    def forward(self, batch: Minibatch) -> Tensor:
        texts = [batch.tokens[batch.texts[text]].tolist() for text in batch.left]
        given = self._collator([{"input_ids": t, "attention_mask": [1] * len(t)} for t in texts])
        labels, device = given.pop("labels").numpy(), self.vectors.table.device
        # The first token is never masked, and keeps a batch without a mask from being empty.
        places = np.union1d(np.flatnonzero(labels != _UNMASKED), [0])

        def keep_masked(_module: object, _inputs: object, output: Any) -> None:
            """The head is larger than a small encoder, so it reads only the states that count."""
            output.last_hidden_state = gather(output.last_hidden_state.flatten(0, 1), places)[None]

        with self.model.base_model.register_forward_hook(keep_masked):
            logits = self.model(**{k: send(v.numpy(), device) for k, v in given.items()}).logits[0]
        wanted = send(labels.ravel()[places], device)
        losses = functional.cross_entropy(logits.float(), wanted, reduction="none") * self._scale
        rows = send(places // labels.shape[1], device)
        return losses.new_zeros(len(texts)).index_add(0, rows, losses)[:, None]


def masking_tokenizer(name: str, spec: EncoderSpec) -> Any:
    """Raises a `UserError` for a model that cannot learn to fill in masks."""
    from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoTokenizer

    config, fix = spec.parsed(), "Leave out masked_epochs, or choose an encoder such as a BERT."
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or getattr(config, "is_decoder", False):
        raise UserError(f"{name} is a decoder, or has no masked-language form. {fix}")
    with quietly():
        tokenizer = AutoTokenizer.from_pretrained(locate(name), trust_remote_code=False)
    if tokenizer.mask_token is None or tokenizer.pad_token is None:
        raise UserError(f"The tokenizer of {name} has no token for masks or for padding. {fix}")
    return tokenizer


def _load(folder: Path, spec: EncoderSpec) -> tuple[Any, bool, bool]:
    """The model, whether its head is new, and whether its top layers were left out."""
    from transformers import AutoConfig, AutoModelForMaskedLM

    given = safely(spec.config) | WEIGHTS_ONLY | {"output_loading_info": True}
    model, report = AutoModelForMaskedLM.from_pretrained(folder, config=spec.parsed(), **given)
    lacking = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    for key in (key for key in lacking if key.startswith(f"{model.base_model_prefix}.")):
        raise ValueError(f"its weights lack {key}")
    model.base_model.pooler = None
    whole = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return model, bool(lacking), model.config.num_hidden_layers < whole.num_hidden_layers


@torch.no_grad()
def _start_from_frequencies(output: Any, tokens: Ints) -> None:
    """A new head first guesses each token by its share of the texts."""
    if (bias := output.bias) is not None:
        bias.copy_(torch.from_numpy(np.log(np.bincount(tokens, minlength=len(bias)) + 0.01)))
