"""A pretrained model that learns nothing, loaded by sentence-transformers and run by us."""

import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import torch

from ...competition.runtime.arrays import Ints
from ...competition.runtime.cores import in_threads
from ...competition.runtime.devices import choose_device, move, running_on, within_memory
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_json
from . import speedups
from .encoder_spec import WEIGHTS_ONLY, positions, quietly, safely
from .model_files import PROMPTS
from .packing import AS_STATED, unpack
from .passages import Passages
from .subwords import head
from .top_layers import with_own_layers

T = TypeVar("T")

Precision = Literal["auto", "float32"]
Outputs = Mapping[str, Any]
"""What sentence-transformers' modules give for a batch, with every layer's states."""

_TOKENS_ON_A_CPU, _TOKENS_ON_A_GPU = 768, 32768
"""A CPU is fastest while a batch stays in its cache."""
_PATCHES_ITS_LAYERS = version("transformers").startswith(("5.0.", "5.1."))
"""These collect hidden states by replacing each layer's `forward` for the time of a call."""


class FrozenModel:
    """`longest` counts an input's tokens without the special ones.

    If `capped`, no input is longer than the model's own settings say. Unless it reads `whole`
    texts, what is longer is cut.
    """

    def __init__(
        self,
        state: Mapping[str, Any],
        *,
        pairs: bool,
        layers: int | None,
        longest: int,
        capped: bool,
        whole: bool = True,
        precision: Precision,
        device: str,
    ) -> None:
        self._device, self._longest = choose_device(device), longest
        with tempfile.TemporaryDirectory(prefix="pairstack-", ignore_cleanup_errors=True) as folder:
            unpack(state, layers, Path(folder))
            self._model = model = _load(Path(folder), pairs=pairs)
        transformer, special = model.transformers_model, model.tokenizer.num_special_tokens_to_add
        self._as_stated, most = AS_STATED in state, longest + special(pairs)
        if capped and self._as_stated:
            most = min(most, model.max_seq_length or most)
        model.max_seq_length = min(most, positions(transformer.config))
        self.reads_whole = whole and self._as_stated
        self._room, self._tokenising = model.max_seq_length - special(pairs), threading.Lock()
        transformer.config.output_hidden_states = True
        if pairs:
            speedups.finish_first_token_only(transformer)
        if precision == "auto" and self._device.type != "cpu":
            speedups.use_half_precision(transformer, self._device)
        elif precision == "auto" and speedups.has_fast_integers():
            speedups.use_integers(transformer)
        move(model, self._device).eval().requires_grad_(False)
        speedups.project_distances_once(transformer)

    @property
    def transformer(self) -> Any:
        return self._model.transformers_model

    @property
    def vector_size(self) -> int:
        return int(self._model.get_embedding_dimension())

    def pooled(self, states: torch.Tensor, mask: torch.Tensor) -> Any:
        """The vectors that a sentence encoder makes of its last layer's states."""
        features = {"token_embeddings": states, "attention_mask": mask}
        for module in list(self._model)[1:]:
            features = module(features)
        return features["sentence_embedding"]

    def prompt(self, role: Literal["query", "document"] | None) -> str:
        """What the model was trained to find before a text of this role."""
        prompts, default = self._model.prompts, self._model.default_prompt_name
        names = {"query": ["query"], "document": ["document", "passage", "corpus"], None: []}[role]
        if role is None or not self._as_stated:
            names.append(default)
        return str(next((prompts[name] for name in names if prompts.get(name)), ""))

    def pieces(self, texts: Sequence[str], prompt: str) -> list[list[str]]:
        """Each text as the inputs that together hold it."""
        return self._passages(prompt).pieces(texts) if self.reads_whole else [[t] for t in texts]

    def excerpts(self, pairs: Sequence[tuple[str, str]], prompt: str) -> Sequence[tuple[str, str]]:
        """Each pair as the one input that holds most of its evidence."""
        return self._passages(prompt).excerpts(pairs) if self.reads_whole else pairs

    def _passages(self, prompt: str) -> Passages:
        return Passages(self._ids, self._room - (len(self._ids([prompt])[0]) if prompt else 0))

    def _ids(self, texts: list[str]) -> Any:
        with self._tokenising:  # a call sets the tokenizer's truncation
            return self._model.tokenizer(texts, add_special_tokens=False, verbose=False).input_ids

    def run(
        self,
        inputs: Sequence[str] | Sequence[tuple[str, str]],
        read: Callable[[Outputs], Sequence[T]],
        *,
        prompt: str,
        threads: int,
    ) -> list[T | None]:
        """`read` gives one result per row of a batch. An input without any token has None.

        Only inputs of one length share a batch, so nothing is padded. Each thread takes whole
        batches, which for small models is faster than sharing the work on one.
        """
        if not inputs:
            return []
        cut = [
            head(one, self._longest)
            if isinstance(one, str)
            else tuple(head(text, self._longest) for text in one)
            for one in inputs
        ]
        with self._tokenising:
            padded = self._model.preprocess(cut, prompt=prompt or None)
        mask, results = padded["attention_mask"].bool(), list[T | None]([None] * len(cut))
        on_cpu = self._device.type == "cpu"

        def forward(rows: Ints) -> None:
            kept = mask[rows]
            batch = {
                name: value[rows][kept].view(len(rows), -1).to(self._device)
                if torch.is_tensor(value) and value.shape == mask.shape
                else value
                for name, value in padded.items()
            }
            model = with_own_layers(self._model) if _PATCHES_ITS_LAYERS else self._model
            with torch.inference_mode():
                for row, result in zip(rows.tolist(), read(model(batch)), strict=True):
                    results[row] = result

        def attempt(divisor: int) -> None:
            budget = (_TOKENS_ON_A_CPU if on_cpu else _TOKENS_ON_A_GPU) // divisor
            batches = _batches(mask.sum(dim=1).numpy(), budget)
            list(in_threads(forward, batches, min(threads, len(batches)) if on_cpu else 1))

        with running_on(self._device, threads=1, seed=None):
            within_memory(attempt)
        return results


def _batches(lengths: Ints, budget: int) -> list[Ints]:
    """The longest first, so that the threads end together."""
    batches: list[Ints] = []
    for length in np.unique(lengths[lengths > 0])[::-1].tolist():
        alike = np.flatnonzero(lengths == length)
        batches += np.array_split(alike, -(-len(alike) // max(budget // length, 1)))
    return batches


def _load(folder: Path, *, pairs: bool) -> Any:
    from sentence_transformers import CrossEncoder, SentenceTransformer

    config = read_json(folder / "config.json")
    arguments: dict[str, Any] = {
        "device": "cpu",
        "local_files_only": True,
        "trust_remote_code": False,
        "model_kwargs": safely(config) | WEIGHTS_ONLY,
        "processor_kwargs": {"split_special_tokens": True},  # a typed "[SEP]" is text
    }
    if pairs and not _has_head(folder, config):
        raise UserError(
            "The model of the family `cross` has no head that scores a pair. Name a cross-encoder, "
            "or give this model to the family `sentence`."
        )
    try:
        # Whether a seeded fit is the one to load the model must not change what it draws.
        with quietly(), torch.random.fork_rng([]):
            if pairs:
                return CrossEncoder(str(folder), activation_fn=torch.nn.Identity(), **arguments)
            return SentenceTransformer(str(folder), **arguments)
    except (OSError, ValueError, KeyError, TypeError, ImportError, RuntimeError) as error:
        cause = str(error).replace(f" {folder}", "").partition("\n")[0].partition(". ")[0]
        raise UserError(
            f"sentence-transformers cannot load the model ({cause.rstrip('.')}). pairstack never "
            "runs a model's own code, and reads only safetensors weights. Choose another model."
        ) from None


def _has_head(folder: Path, config: Mapping[str, Any]) -> bool:
    """It is part of the architecture, or else a reranker's own dense modules."""
    if "ForSequenceClassification" in str(config.get("architectures")):
        return True
    stated = read_json(folder / PROMPTS) if (folder / PROMPTS).exists() else {}
    return stated.get("model_type") == "CrossEncoder" and any(folder.glob("*/model.safetensors"))
