"""The preset of a run that names none, which its work folder then keeps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel

from ...competition.dataset.dataset import Dataset
from ...competition.runtime.cores import default_threads
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_model, read_undamaged, write_json
from ...competition.runtime.progress import duration
from ...competition.settings.sections import Settings
from ...competition.work.folder import WorkFolder, short
from ...features.pretrained.hub import why_unobtainable
from .encoder_choice import EncoderChoice
from .presets import Preset, preset_for

PIN = "preset.json"
PRETRAINED = ("frozen", "standard")
"""The presets that cannot do without their models."""
_SHARE_OF_A_LIMIT = 0.5
"""The frozen models cannot stop early, so they may take no more of a time limit than this."""
_BRING = (
    "Run once with access to huggingface.co, copy the models into its cache (HF_HOME), or name "
    "folders as features.options.sentence.model and features.options.cross.model"
)


class Pin(BaseModel):
    """None stands for what no run has needed yet."""

    default: Literal["quick", "standard"]
    frozen_in_best: bool | None = None
    """False where `best` began without the models."""
    encoders: Literal["cpu", "gpu"] | None = None
    """The set of frozen models, so that a command on another device trains nothing again."""
    wide: bool = True
    """Whether `full` and `best` have `topics` and `matching`, and `best` a thorough encoder."""
    revised: bool = True
    """Whether English keywords count as English, a cut encoder's `frozen` follows the cut, records
    without prose go without pretrained models, `standard` fine-tunes, and blends are compared by a
    smooth loss."""


@dataclass(frozen=True)
class PresetChoice:
    name: str
    pin: Pin
    encoders: EncoderChoice
    note: str = ""
    """Why the run has less than was meant."""

    @property
    def preset(self) -> Preset:
        frozen, wide = bool(self.pin.frozen_in_best), self.pin.wide
        return preset_for(self.name, self.encoders, frozen_in_best=frozen, wide=wide)

    def keep(self, work: WorkFolder) -> None:
        noted = read_model(work.root / PIN, Pin)
        if work.writable and (
            noted is None or noted.model_dump(exclude_unset=True) != dict(self.pin)
        ):
            write_json(work.root / PIN, self.pin.model_dump())


def choose_preset(
    settings: Settings, dataset: Dataset, device: str, pin: Pin | None
) -> PresetChoice:
    """`pin` is the work folder's, if it has one."""
    name = settings.preset if "preset" in settings.model_fields_set else None
    note = ""
    plain = EncoderChoice(dataset, settings.encoders, device, pin is None or pin.revised)
    pinned = pin.encoders if pin and settings.encoders == "auto" else None
    encoders = replace(plain, size=pinned) if pinned else plain
    if pin is None:
        own_choice = settings.members is not None or settings.features.families is not None
        if name or own_choice or dataset.anonymised:
            standard = name in (*PRETRAINED, "best")
        else:
            obstacle = _obstacle(settings, encoders)
            standard = not obstacle
            note = obstacle and (
                f"The preset is `quick`, not `standard`, {obstacle}. This work folder stays with "
                "`quick` until you give --preset standard."
            )
        pin = Pin(default="standard" if standard else "quick")
    name = name or pin.default
    if name == "best" and pin.frozen_in_best is None:
        cross = encoders.frozen(settings.features).get("cross")
        lacking = _lacking([cross] if cross else [])
        note = lacking and f"The preset `best` goes without the features of `standard`, {lacking}."
        pin.frozen_in_best = not lacking
        pin.default = "quick" if lacking and pin.encoders is None else pin.default
    if name not in PRETRAINED and not (name == "best" and pin.frozen_in_best):
        return PresetChoice(name, pin, plain, note)
    pin.encoders = pin.encoders or ("gpu" if encoders.on_gpu else "cpu")
    return PresetChoice(name, pin, encoders, note)


def stored_pin(work: WorkFolder) -> Pin | None:
    fix = "Delete it, and name the preset that the folder was used with. Its jobs are kept."
    return read_undamaged(short(work.root / PIN), Pin, fix)


def require_models(models: list[str]) -> None:
    if lacking := {model: cause for model in models if (cause := why_unobtainable(model))}:
        raise UserError(
            f"The preset `standard` needs {' and '.join(lacking)}, which the cache lacks and the "
            f"hub does not give. {next(iter(lacking.values()))} {_BRING}. --preset quick needs no "
            "model."
        )


def _obstacle(settings: Settings, encoders: EncoderChoice) -> str:
    wanted, limit = encoders.frozen(settings.features), settings.limit_in_seconds
    threads = settings.threads or default_threads()
    if limit and (seconds := encoders.frozen_seconds(wanted, threads)) > _SHARE_OF_A_LIMIT * limit:
        return f"whose pretrained models would take about {duration(seconds)} of the time limit"
    return _lacking(wanted.values())


def _lacking(families: Iterable[Mapping[str, Any]]) -> str:
    for model in (str(options["model"]) for options in families):
        if cause := why_unobtainable(model):
            return f"whose model {model} is not cached and cannot be downloaded. {cause[:-1]}"
    return ""
