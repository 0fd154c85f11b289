"""The presets: which members, folds and blend suit a kind and size of data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from ...competition.dataset.dataset import Dataset
from ...competition.dataset.retrieval import FUSION
from ...competition.member import Entry
from ...competition.runtime.errors import unknown
from ...competition.settings.sections import MemberSettings, Settings
from ...features.families.catalogue import FAMILIES
from ...features.family import Layout
from ...features.pretrained.hub import is_divisible
from ...nets.architectures.encoder_options import EncoderOptions, TopLayersOptions
from ..ensemble.stackers import STACKERS
from .encoder_choice import EncoderChoice

TOP = "top-layers"

_FEWEST_ROWS_TO_TUNE = 500
_FOLDS = 5
_MANY_ROWS = 15_000
_TREES_FOR_RECORDS = 350
_FEW_TARGETS = 4
_TOKEN_BUDGET = 38_000_000
"""How many tokens the net of `quick` may read in all: 7 to 12 minutes on two cores."""


@dataclass(frozen=True)
class Preset:
    members: Mapping[str, MemberSettings]
    folds: int = _FOLDS
    method: str = "auto"
    stackers: tuple[str, ...] = ()
    stacker_trials: int = 0
    families: tuple[str, ...] = ()
    """Feature families beyond the default ones."""
    without: tuple[str, ...] = ()
    """Default families that it leaves out."""
    baseline: str | None = None
    """A member that stands alone unless a blend beats it beyond noise."""
    frozen: bool = False
    """Whether it has the families of frozen models too."""
    encoders: EncoderChoice | None = None
    thorough: bool = False
    """Whether a CPU gives a fine-tuned member more folds and layers."""

    def settings_for(self, name: str, entry: Entry, own: Mapping[str, Any]) -> MemberSettings:
        """For a member of the table. `own` holds the options that the user gave it."""
        given = self.members.get(name, MemberSettings())
        if self.encoders and isinstance(entry.options, EncoderOptions):
            affordable = self.encoders.member(entry.options.reading, own, thorough=self.thorough)
        elif self.encoders and isinstance(entry.options, TopLayersOptions):
            affordable = self.encoders.top_layers()
        else:
            return given
        return MemberSettings(**affordable | given.model_dump(exclude_unset=True))

    def members_for(self, settings: Settings) -> list[str]:
        """Its members, but for one that tunes a model which the completed `settings` lack."""
        features = settings.features
        named = {*features.add, *(features.families or ())} - {*features.without, *features.custom}
        model = features.options.get("cross", {}).get("model")
        can_tune = "cross" in named and (model is None or is_divisible(str(model)))
        return [name for name in self.members if can_tune or name != TOP]

    def complete(self, settings: Settings) -> Settings:
        """The settings, with the preset's folds and features where the user chose none."""
        folds, features = settings.folds, settings.features
        if "count" not in folds.model_fields_set:
            folds = folds.model_copy(update={"count": self.folds})
        frozen = self.encoders.frozen(features) if self.encoders and self.frozen else {}
        own = dict.fromkeys([*self.families, *frozen]) if features.families is None else ()
        if TOP in (*(settings.members or ()), *(one.base for one in settings.member.values())):
            own = dict.fromkeys([*own, "cross"])
            asked = features.model_copy(update={"add": [*features.add, "cross"]})
            frozen = self.encoders.frozen(asked) if self.encoders else {}
        added, options = [*features.add, *own], dict(features.options)
        named = {*added, *(features.families or ())} - set(features.without)
        if self.encoders is not None and "sentence" in named:
            frozen = {"sentence": self.encoders.sentence()} | frozen
        for name in named & frozen.keys():
            options[name] = frozen[name] | options.get(name, {})
        without = [*features.without, *(name for name in self.without if name not in named)]
        features = features.model_copy(
            update={"add": added, "options": options, "without": without}
        )
        return settings.model_copy(update={"folds": folds, "features": features})


def preset_for(
    name: str, encoders: EncoderChoice, *, frozen_in_best: bool = True, wide: bool = True
) -> Preset:
    if name not in _PRESETS:
        raise unknown("preset", name, _PRESETS)
    name = "frozen" if name == "standard" and not encoders.revised else name
    if name == "best" and encoders.revised and encoders.dataset.retrieval:
        # It differs from `standard` in its sources: see candidates/source_choice.py.
        preset = replace(_standard(encoders.dataset), encoders=encoders, families=("sentence",))
        return replace(preset, frozen=frozen_in_best, thorough=True)
    preset = replace(_PRESETS[name](encoders.dataset), encoders=encoders)
    if wide and name in ("full", "best"):
        # Whoever cannot take the GPL uninstalls python-Levenshtein.
        more = ("topics", "matching") if find_spec("Levenshtein") else ("topics",)
        preset = replace(preset, families=(*preset.families, *more), thorough=name == "best")
    if name == "best" and encoders.revised and TOP in _standard(encoders.dataset).members:
        preset = replace(preset, members={**preset.members, TOP: MemberSettings()})
    return preset if frozen_in_best or name != "best" else replace(preset, frozen=False)


def _quick(dataset: Dataset) -> Preset:
    if dataset.entities:
        return _second_opinion()
    if dataset.retrieval:
        return _reranking(dataset)
    net, settings = _small_net(dataset.train)
    # Records are so easy to rank that a holdout's AUC stops rising long before the scores settle.
    trees = {"trees": _TREES_FOR_RECORDS} if dataset.schema.record else {}
    if dataset.task.has_targets and dataset.task.width > _FEW_TARGETS:
        # These learn all targets at once. LightGBM and `linear` would take as long again for each.
        members = {"probe": MemberSettings(), "forest": MemberSettings(), net: settings}
        return Preset(members, stackers=("stack-linear",))
    return Preset(
        {
            "linear": MemberSettings(),
            "lightgbm": MemberSettings.model_validate(trees),
            net: settings,
        },
        stackers=("stack-linear", "stack-forest", "stack-lightgbm-features", "stack-ranker"),
    )


def _standard(dataset: Dataset) -> Preset:
    frozen = _frozen(dataset)
    if dataset.entities or dataset.retrieval or len(dataset.train) < _FEWEST_ROWS_TO_TUNE:
        return frozen
    members, schema = {**frozen.members, TOP: MemberSettings()}, dataset.schema
    only_texts = not (schema.context or schema.record or {*schema.metadata} - {"group"})
    if dataset.is_english and schema.grouped and only_texts and not dataset.task.picks_one:
        members.pop("lightgbm", None)  # it only earns its time on what stands beside the texts
    return replace(frozen, members=members)


def _frozen(dataset: Dataset) -> Preset:
    """The English models leave the small net little to add. The multilingual ones are weaker."""
    quick = _quick(dataset)
    if dataset.entities:
        return quick
    if dataset.retrieval or "probe" in quick.members:
        return replace(quick, frozen=True)
    kept = (
        ["linear", "lightgbm"]
        if dataset.is_english and not dataset.task.has_targets
        else quick.members
    )
    members = {"probe": MemberSettings()} | {name: quick.members[name] for name in kept}
    return replace(quick, members=members, frozen=True)


def _second_opinion() -> Preset:
    """For whole tables, where the members only look again at the doubtful pairs' fields."""
    trees = {"trees": 150, "tokens": 0, "leaves": 15, "min_leaf": 10}
    members = {"probe": MemberSettings(), "lightgbm": MemberSettings.model_validate(trees)}
    others = tuple(name for name in FAMILIES if name != "fields")
    return Preset(members, folds=3, method="mean", without=others)


def _reranking(dataset: Dataset) -> Preset:
    """Candidates are many and documents long, and their tokens would only be learnt by heart."""
    members: dict[str, dict[str, Any]] = {
        FUSION: {"base": "probe", "columns": f"columns.{FUSION}", "feature_scale": 1},
        "probe": {},
        "lightgbm": {"trees": _TREES_FOR_RECORDS, "tokens": 0, "leaves": 15, "min_leaf": 50},
    }
    retrieval, decides = dataset.retrieval, dataset.form.decided
    assert retrieval is not None
    matches = retrieval.queries["train"].matches
    assert matches is not None
    if hides := decides and retrieval.lacks_rows_without_match:
        # The sources' order within a list cannot tell that no candidate is right.
        members[FUSION] |= {"columns": "columns."}
        members["lightgbm"] |= {"min_leaf": int(np.clip(len(matches.grades) / 10, 5, 50))}
    return Preset(
        {name: MemberSettings.model_validate(own) for name, own in members.items()},
        stackers=("stack-linear", "stack-lightgbm") if decides else (),
        without=("edit", "fuzzy", "pinyin", "vectors", "coordinates", "wmd", "surface", "thread"),
        baseline=None if hides else FUSION,
    )


def _small_net(rows: pd.DataFrame) -> tuple[str, MemberSettings]:
    """The net that adds most per minute, with as many epochs and folds as the budget allows."""
    layout, sample = Layout.of(rows), rows.iloc[:: len(rows) // 1000 + 1]
    texts = sample["right"] if layout.groups else sample["left"] + " " + sample["right"]
    by_character = layout.rich_characters and "left_chars" not in rows
    tokens = len(rows) * (texts.str.len() if by_character else texts.str.count(" ") + 1).mean()
    # With groups the features lift the net to LightGBM's level, and it still errs differently.
    options: dict[str, Any] = {"features": layout.groups}
    if layout.groups:
        net, epochs = "lstm-concat", 2
    elif layout.rich_characters and len(rows) >= _MANY_ROWS:
        net, epochs = "bilstm-char", 3
    else:
        net = "resim-char" if layout.rich_characters else "resim-word"
        epochs, options["hidden"] = 3 if len(rows) >= _MANY_ROWS else 5, 64
        tokens *= 2  # it is half as fast
    passes = _TOKEN_BUDGET / max(tokens, 1)
    folds = max(int(passes // 2), 1)
    options["epochs"] = min(epochs, max(round(passes / min(folds, _FOLDS), 1), 0.1))
    return net, MemberSettings(folds=folds if folds < _FOLDS else None, **options)


def _paper(dataset: Dataset) -> Preset:
    if dataset.schema.grouped:
        return Preset({"qcn": MemberSettings()}, method="mean")
    members = {
        "resim-word": MemberSettings(),
        "resim-char": MemberSettings(),
        "bilstm-char": MemberSettings(folds=2),
    }
    return Preset(members, folds=10, method="model-mean")


def _full(dataset: Dataset) -> Preset:
    paper = _paper(dataset)
    members = {**paper.members, "linear": MemberSettings(), "lightgbm": MemberSettings()}
    if dataset.schema.grouped:
        members["lstm-concat"] = MemberSettings.model_validate({"features": True})
    else:
        members["bilstm-char"] = MemberSettings()
    return Preset(members, paper.folds, stackers=tuple(STACKERS))


def _best(dataset: Dataset) -> Preset:
    full = _full(dataset)
    encoder = MemberSettings.model_validate({"features": dataset.schema.grouped})
    members = {**full.members, "cross-encoder": encoder}
    return replace(full, members=members, families=("sentence",), frozen=True)


_PRESETS: dict[str, Callable[[Dataset], Preset]] = {
    "quick": _quick,
    "frozen": _frozen,
    "standard": _standard,
    "paper": _paper,
    "full": _full,
    "best": _best,
}
