"""Which pretrained encoders suit a language, and how much of them a CPU or a GPU can afford."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.dataset import Dataset
from ...competition.dataset.schema import SIDES
from ...competition.io import names
from ...competition.io.cells import spread
from ...competition.runtime.errors import UserError
from ...competition.settings.sections import FeatureSettings
from ...features.pretrained.hub import (
    ENGLISH_INFERENCE,
    ENGLISH_RANKER,
    ENGLISH_SMALL,
    MULTILINGUAL_RANKER,
    MULTILINGUAL_SMALL,
    model_size,
)
from ...nets.architectures.encoder_options import EncoderOptions, TopLayersOptions

_MPNET, _CHINESE = "sentence-transformers/all-mpnet-base-v2", "google-bert/bert-base-chinese"
_MULTILINGUAL_INFERENCE = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
_XLM = "FacebookAI/xlm-roberta-base"

_MODELS: dict[tuple[str, bool], tuple[str, str, str]] = {
    ("English", False): (ENGLISH_SMALL, ENGLISH_SMALL, ENGLISH_SMALL),
    ("English", True): (_MPNET, _MPNET, "FacebookAI/roberta-base"),
    ("Chinese", False): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, _CHINESE),
    ("Chinese", True): (MULTILINGUAL_SMALL, _CHINESE, _CHINESE),
    ("", False): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, MULTILINGUAL_SMALL),
    ("", True): (MULTILINGUAL_SMALL, MULTILINGUAL_SMALL, _XLM),
}
"""By (language, for a GPU): the model of `sentence`, of `bi-encoder` and of `cross-encoder`."""

_FROZEN_CROSS: dict[tuple[bool, bool], tuple[str, str]] = {
    (True, False): (ENGLISH_INFERENCE, ENGLISH_RANKER),
    (True, True): ("cross-encoder/nli-deberta-v3-base", "cross-encoder/ms-marco-MiniLM-L12-v2"),
    (False, False): (MULTILINGUAL_RANKER, MULTILINGUAL_RANKER),
    (False, True): (_MULTILINGUAL_INFERENCE, MULTILINGUAL_RANKER),
}
"""By (English, for a GPU): the model of `cross` for texts alone, and for groups or records."""
_WORDS_OF_PROSE = 4
_PROSE = names.Names(r"(.*_)?(title|description|text|abstract|product|item)(_.*)?")
_ADDRESS = names.Names(r"(.*_)?(addr(ess)?|street|place|city)(_?\d+|_.*)?")
_ROWS_IN_BOTH_ORDERS = 20_000
"""In a symmetric task with more rows, a CPU reads each pair in one order only."""
_ROWS_FOR_A_LARGE_MODEL = 20_000
_WEIGHTS = dict.fromkeys((ENGLISH_SMALL, ENGLISH_RANKER), 10.6e6) | dict.fromkeys(
    (ENGLISH_INFERENCE, MULTILINGUAL_SMALL, MULTILINGUAL_RANKER), 21.3e6
)
"""Without the embeddings. Before its download, a model would count as a BERT-base."""
_WEIGHTS_PER_SECOND = {"float32": 2.5e10, "int8": 8e10, "gpu": 4e12}
"""Times tokens, for a core or a GPU. Rough, and only to tell what can be afforded."""
_WITHOUT_VNNI, _WITH_BFLOAT16 = 1.5, 0.5
"""What a CPU's instructions do to the time of reading in 8 bits, and of training."""
_LOADING_SECONDS = 10
_RERANKING_SECONDS, _CANDIDATES = 600, 10
_TOP_SHARE, _READINGS_TO_LEARN = 0.25, 3
_ROWS_FOR_A_PASS = 4000
"""With fewer, the top layers make two."""
_TOKENS_TO_TUNE_ON, _SHARE_TUNED_ON, _TOP_LAYERS_ON_A_GPU = 400_000, 0.3, 6
"""For each fold: so many at least, or that share of all training tokens."""

_ON_A_CPU: dict[str, dict[str, Any]] = {
    ENGLISH_SMALL: {"frozen": 2},
    MULTILINGUAL_SMALL: {"layers": 6},
    _CHINESE: {"layers": 8, "frozen": 2, "learning_rate": 5e-5, "both_orders": False},
}
_ALL_LAYERS: dict[str, dict[str, Any]] = {_CHINESE: {"layers": None, "frozen": 4}}
"""Over those in `best`, unless the user cuts the model."""
_FOLDS_ON_A_CPU, _ROWS_FOR_FOLDS = 5, 50_000
"""In `best`, a CPU fine-tunes on so many folds up to so many rows. Otherwise it does on one."""
_ROWS_ON_A_CPU = 20_000
"""A CPU makes as many passes, up to three, as keep a fold within so many rows; but at least one."""


@dataclass(frozen=True)
class EncoderChoice:
    dataset: Dataset
    size: str
    """The setting `encoders`: "auto", "cpu" or "gpu"."""
    device: str
    revised: bool = True
    """See `Pin.revised`."""

    def sentence(self) -> dict[str, Any]:
        """The options of the family `sentence`."""
        return {"model": self._models[0]}

    def frozen(self, features: FeatureSettings) -> dict[str, dict[str, Any]]:
        """The families that `standard` adds, with their options and the user's over them."""
        # Whoever leaves `thread` out wants scores that no rival moves.
        dataset = self.dataset
        shared = {"precision": "auto", "ranks": "thread" not in features.without}
        model = (_MODELS["English", self.on_gpu] if dataset.is_english else self._models)[0]
        sentence = shared | {"model": model, "late_interaction": True}
        by_relevance = dataset.schema.grouped or bool(dataset.schema.record)
        if dataset.task.picks_one:  # a ranker knows answers to questions, not what follows
            by_relevance = bool(dataset.train["left"].str.contains("[?？]").mean() > 0.5)
        cross = _FROZEN_CROSS[dataset.is_english, self.on_gpu][by_relevance]
        # Only a large model tells entailment from contradiction beyond English.
        is_inference = dataset.task.column_per_class and not (by_relevance or dataset.is_english)
        if is_inference and len(dataset.train) <= _ROWS_FOR_A_LARGE_MODEL:
            cross = _MULTILINGUAL_INFERENCE
        affordable = self.on_gpu or len(dataset.train) <= _ROWS_IN_BOTH_ORDERS
        both = dataset.task.symmetric and not dataset.schema.grouped and affordable
        ours = {"sentence": sentence, "cross": shared | {"model": cross, "both_orders": both}}
        if dataset.retrieval:  # a document's coordinates would only tell which one it is
            sentence |= {"left": 0, "right": 0}
        # Given pairs of records are told apart by their fields, and ranked no better for `cross`.
        pays = self.affords_reranking if dataset.retrieval else not dataset.schema.record
        if not (pays or "cross" in (*features.add, *(features.families or ()))):
            del ours["cross"]
        if dataset.entities or (self.revised and not _has_prose(dataset)):
            asked = (*features.add, *(features.families or ()), *features.options)
            ours = {name: options for name, options in ours.items() if name in asked}
        return {
            name: options | features.options.get(name, {})
            for name, options in ours.items()
            if name not in (*features.without, *features.custom)
        }

    def frozen_seconds(self, families: Mapping[str, Mapping[str, Any]], threads: int) -> float:
        """Roughly what those families take for all splits."""
        tokens = sum(self._tokens_to_read().values())
        return sum(
            _LOADING_SECONDS
            + self._seconds_here(
                tokens * (1 + one.get("both_orders", False)),
                str(one["model"]),
                threads,
                one.get("layers"),
                integers=one["precision"] == "auto",
            )
            for one in families.values()
        )

    def tuning_seconds(
        self, options: TopLayersOptions, folds: int, model: str, threads: int
    ) -> float:
        """Roughly what the member `top-layers` takes, for all its folds and splits."""
        tokens = self._tokens_to_read()
        in_a_fold = tokens["train"] * (1 - 1 / max(folds, 2))
        learnt = min(options.epochs * in_a_fold, options.tokens or np.inf)
        read = folds * _READINGS_TO_LEARN * learnt + sum(tokens.values())
        return self._seconds_here(read * _TOP_SHARE, model, threads, None, integers=True)

    def fine_tuning_seconds(self, options: EncoderOptions, folds: int, threads: int) -> float:
        """Roughly what a member that learns in a whole model takes. Each fold reads the others."""
        from ...competition.runtime.devices import has_instructions

        limits = min(options.left_tokens or np.inf, options.max_tokens), options.max_tokens
        tokens = self._tokens_to_read(limits)
        train, model = tokens.pop("train"), options.model
        frozen = model_size(model, options.frozen) if options.frozen else 0
        learning = max(1 - frozen / model_size(model, options.layers), 0)
        readings = options.epochs * (1 + (_READINGS_TO_LEARN - 1) * learning)
        rounds = options.precision == "auto" and not (options.checkpointing or self.on_gpu)
        readings *= _WITH_BFLOAT16 if rounds and has_instructions("avx512bf16") else 1
        read = folds * (readings * train + sum(tokens.values()))
        return self.seconds_to_read(read, model, threads, options.layers, integers=False)

    def top_layers(self) -> dict[str, Any]:
        """The options of that member. A CPU reads a number of tokens that grows with the data."""
        if self.on_gpu:
            return {"layers": _TOP_LAYERS_ON_A_GPU, "epochs": 2, "learning_rate": 1e-3}
        rows = self.dataset.train
        tokens = max(_TOKENS_TO_TUNE_ON, self._tokens_of(rows) * _SHARE_TUNED_ON)
        return {"tokens": int(float(f"{tokens:.1g}")), "epochs": 1 + (len(rows) < _ROWS_FOR_A_PASS)}

    def _tokens_to_read(self, limits: Sequence[float] | None = None) -> dict[str, float]:
        """By split. In retrieval the rows are only the known matches so far, not the candidates."""
        dataset = self.dataset
        if dataset.retrieval is None:
            return {name: self._tokens_of(rows, limits) for name, rows in dataset.splits.items()}
        a_query = _CANDIDATES * self._tokens_of(dataset.train, limits) / len(dataset.train)
        return {name: a_query * len(own) for name, own in dataset.retrieval.queries.items()}

    def _tokens_of(self, rows: pd.DataFrame, limits: Sequence[float] | None = None) -> float:
        """With `limits` for the two sides, or else with the frozen models' for both together."""
        sample, schema = rows.iloc[:: len(rows) // 1000 + 1], self.dataset.schema
        sides = [
            [len(text.encode(errors="replace")) / 4 for text in schema.text(sample, side)]
            for side in SIDES
        ]
        pairs = np.transpose(sides)
        sizes = np.minimum(pairs, limits) if limits else np.minimum(pairs.sum(axis=1), 128)
        return len(rows) * float(sizes.sum()) / max(len(sample), 1)

    def _seconds_here(
        self, tokens: float, model: str, threads: int, layers: int | None, *, integers: bool
    ) -> float:
        from ...features.pretrained.speedups import has_fast_integers, has_vnni

        integers = integers and has_fast_integers()
        slower = _WITHOUT_VNNI if integers and not (has_vnni() or self.on_gpu) else 1
        return slower * self.seconds_to_read(tokens, model, threads, layers, integers=integers)

    def seconds_to_read(
        self, tokens: float, model: str, threads: int, layers: int | None = None, *, integers: bool
    ) -> float:
        core = _WEIGHTS_PER_SECOND["int8" if integers else "float32"]
        speed = _WEIGHTS_PER_SECOND["gpu"] if self.on_gpu else core * threads
        kept = model_size(model, layers) / model_size(model, None) if layers else 1
        return tokens * kept * (_WEIGHTS.get(model) or model_size(model, None)) / speed

    @cached_property
    def affords_reranking(self) -> bool:
        """Whether a cross-encoder can read the training queries' candidates in good time."""
        dataset = self.dataset
        if dataset.retrieval is None:
            return True
        queries, corpus = (
            dataset.retrieval.queries["train"].table.texts,
            dataset.retrieval.corpus.texts,
        )
        tokens = min(
            sum(
                np.mean([len(text) for text in own[spread(len(own), 1000)]])
                for own in (queries, corpus)
            )
            / 4,
            128,
        )
        each = _CANDIDATES if dataset.form.decided else max(dataset.form.top_k or 0, 30)
        model = _FROZEN_CROSS[dataset.is_english, self.on_gpu][True]
        tokens = float(len(queries) * each * tokens)
        return self.seconds_to_read(tokens, model, 2, integers=True) <= _RERANKING_SECONDS

    def member(self, reading: str, own: Mapping[str, Any], *, thorough: bool) -> dict[str, Any]:
        """The settings of a fine-tuned member, below the user's `own`, whose model stays whole."""
        chosen = self._models[1 if reading == "bi" else 2]
        rows, schema, options = (
            self.dataset.train,
            self.dataset.schema,
            dict[str, Any](model=chosen),
        )
        if schema.grouped:
            options |= {"ranking": 1.0, "share": 16 if reading == "bi" else 4}
        if self.on_gpu:
            return options | {"epochs": 3, "learning_rate": 3e-5}
        if own.get("model") is None:
            whole = thorough and own.get("layers") is None
            options |= _ON_A_CPU[chosen] | (_ALL_LAYERS.get(chosen, {}) if whole else {})
            layers = own.get("layers")
            if self.revised and isinstance(layers, int) and 0 < layers <= options.get("frozen", 0):
                options["frozen"] = 0  # or else no layer would learn
        options |= {"max_tokens": 64, "left_tokens": 32} if len(schema.left) > 1 else {}
        epochs = min(max(_ROWS_ON_A_CPU // len(rows), 1), 3)
        folds = _FOLDS_ON_A_CPU if thorough and len(rows) <= _ROWS_FOR_FOLDS else 1
        return options | {"folds": folds, "epochs": epochs}

    @cached_property
    def _models(self) -> tuple[str, str, str]:
        language = "English" if self.revised and self.dataset.is_english else self.dataset.language
        if language == "anonymised token ids":
            raise UserError(
                "A pretrained encoder cannot read anonymised token ids. Use the preset `full`, "
                "without encoders."
            )
        return _MODELS[language if language in ("English", "Chinese") else "", self.on_gpu]

    @cached_property
    def on_gpu(self) -> bool:
        if self.size != "auto" or self.device == "cpu":
            return self.size == "gpu"
        from ...competition.runtime.devices import choose_device

        return choose_device(self.device, to_plan=True).type != "cpu"


def _has_prose(dataset: Dataset) -> bool:
    """A pretrained model knows nothing of people's names, dates and addresses."""
    layout, rows = dataset.reading.records, dataset.train[spread(len(dataset.train), 300)]
    if layout is None or min(len(layout.side(side).fields) for side in SIDES) < 2:
        return True
    for side in SIDES:
        for field, column in zip(layout.side(side).fields, layout.columns_of(side), strict=True):
            if field.kind not in ("text", "name") or field.source in _ADDRESS:
                continue
            cells = [cell for cell in rows[column] if cell]
            words = [
                len(cell.split()) if cell.isascii() else len(cell.encode()) / 6 for cell in cells
            ]
            if cells and np.median(words) >= (2 if field.source in _PROSE else _WORDS_OF_PROSE):
                return True
    return False
