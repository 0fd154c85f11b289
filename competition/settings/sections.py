"""All settings of a run, as one typed and validated object."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from .data import DataSettings


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class TextSettings(StrictModel):
    tokenizer: Literal["auto", "jieba", "nltk", "whitespace"] = "auto"
    lowercase: bool = True
    dictionary: Path | None = None
    """jieba's user dictionary: a word a line, with an optional frequency."""
    corpus: list[Path] = Field(default_factory=list)
    """Unlabelled UTF-8 text, a document a line, that vectors and features also learn from."""


class FoldSettings(StrictModel):
    count: int = Field(default=5, ge=2)
    scheme: Literal["auto", "group", "graph", "left", "right", "stratified", "random", "column"] = (
        "auto"
    )
    seed: int | None = Field(default=None, ge=0)
    """None follows the run's seed. Set it to try other seeds on the same folds."""


class FeatureSettings(StrictModel):
    families: list[str] | None = None
    """None stands for the default families that apply to the data."""
    add: list[str] = Field(default_factory=list)
    without: list[str] = Field(default_factory=list)
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    custom: dict[str, str] = Field(default_factory=dict)
    """The user's own families: name = "file.py:Class"."""
    vectors: Path | None = None
    """A file of word vectors to use instead of training word2vec."""


class MemberSettings(BaseModel):
    """`[member.NAME]`. Any further key is an option of the member."""

    model_config = ConfigDict(extra="allow", frozen=True)

    base: str | None = None
    """For a new name: a built-in member, or the user's own as "file.py:Class"."""
    variant: str | None = None
    """A named set of options: a net's "paper" form, or one of QCN's ablations."""
    folds: int | None = Field(default=None, ge=1)
    """Run on the first so many folds only."""
    refits: int | None = Field(default=None, ge=0)
    """With `refit`, its models on all rows, each from another seed. With 0 its folds' predict."""


class ImportSettings(StrictModel):
    """`[imported.NAME]`: predictions made elsewhere, in our form or in the submission's."""

    oof: Path
    test: Path | None = None
    valid: Path | None = None


class BlendSettings(StrictModel):
    """What is left as None follows the preset."""

    method: str | None = None
    stackers: list[str] | None = None
    stacker_trials: int | None = Field(default=None, ge=0)
    weight_trials: int = Field(default=30, ge=2)
    prior: float | None = Field(default=None, gt=0, lt=1)
    """The share of positives in the test set, where it differs from training."""
    known_matches: bool = True
    """Whether the second pass may use what the training labels say of a row's two records."""


SourceName = Literal["bm25", "characters", "vectors", "map", "neighbours", "tuned"]


class RetrievalSettings(StrictModel):
    """What is left as None is chosen on the training queries."""

    sources: list[SourceName] | None = Field(default=None, min_length=1)
    candidates: int | None = Field(default=None, ge=1)
    """For each query."""
    tuned: dict[str, Any] = Field(default_factory=dict)
    """The options of that source."""


class Settings(StrictModel):
    name: str = Field(default="competition", pattern=r"^\w[\w.-]*$")
    metric: str | None = None
    preset: str = "quick"
    """Where it is not set, the run chooses: see stacking/selection/default_preset.py."""
    members: list[str] | None = None
    """None stands for the preset's members and all that `member` and `imported` add."""
    encoders: Literal["auto", "cpu", "gpu"] = "auto"
    """Which set of defaults the pretrained encoders get. "auto" follows the device."""
    train_on_valid: bool = False
    refit: bool = False
    """Whether members are also fitted on all training rows, and those predict valid and test."""
    collective: bool = False
    """Whether the second pass may look at the other rows of the file being predicted."""
    postprocess: str | None = None
    """A function of the blend's scores and their rows, as "file.py:function"; "none" lifts it."""
    time_limit: str | None = None
    """Such as "90s", "30m" or "1h30m"; "none" lifts it."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    tokens_version: int | None = Field(default=None, ge=1)
    """The rules for tokens and for equal texts. None stands for the latest."""
    threads: int | None = Field(default=None, ge=1, exclude=True)
    """Cores in all. It belongs to the machine, so nothing that is stored holds it."""
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    folds: FoldSettings = FoldSettings()
    features: FeatureSettings = FeatureSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    member: dict[str, MemberSettings] = Field(default_factory=dict)
    imported: dict[str, ImportSettings] = Field(default_factory=dict)
    blend: BlendSettings = BlendSettings()

    @field_validator("postprocess")
    @classmethod
    def _unless_none(cls, value: str | None) -> str | None:
        return None if value == "none" else value

    @field_validator("time_limit", mode="before")
    @classmethod
    def _is_a_time(cls, value: object) -> object:
        if value not in (None, "none") and not _seconds(str(value)):
            raise ValueError("it must be a time with its unit, such as 90s, 30m or 1h30m, or none")
        return value

    @property
    def limit_in_seconds(self) -> float | None:
        return _seconds(self.time_limit or "") or None


def _seconds(text: str) -> float:
    """0 for what is no time."""
    part = r"(\d+\.?\d*) ?(s|min|m|h|d) ?"
    if not re.fullmatch(f"({part})+", text):
        return 0
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400}
    return sum(float(number) * units[unit[0]] for number, unit in re.findall(part, text))
