"""The preset of a run that names none, which its work folder then keeps."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ...competition.runtime.cores import default_threads
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_model, write_json
from ...competition.runtime.progress import duration
from ...competition.settings.sections import Settings
from ...competition.work.folder import WorkFolder
from ...features.pretrained.hub import is_obtainable
from .encoder_choice import EncoderChoice

_FILE = "preset.json"
_SHARE_OF_A_LIMIT = 0.5
"""The frozen models cannot stop early, so they may take no more of a time limit than this."""
_BRING = (
    "Run once with access to huggingface.co, copy the models into its cache (HF_HOME), or name "
    "folders as features.options.sentence.model and features.options.cross.model"
)


class Pin(BaseModel):
    default: str = "quick"
    frozen_in_best: bool = False
    """False in a folder of the first release, or one where `best` began without the models."""


@dataclass(frozen=True)
class PresetChoice:
    name: str
    pin: Pin
    note: str = ""
    """Why the run has less than was meant."""

    def keep(self, work: WorkFolder) -> None:
        if work.writable and read_model(work.root / _FILE, Pin) is None:
            write_json(work.root / _FILE, self.pin.model_dump())


def choose_preset(settings: Settings, encoders: EncoderChoice, work: WorkFolder) -> PresetChoice:
    named = settings.preset if "preset" in settings.model_fields_set else None
    pin = read_model(work.root / _FILE, Pin) or (Pin() if work.holds_work() else None)
    if pin is not None:
        return PresetChoice(named or pin.default, pin)
    if named == "best" and (lacking := _lacking(_wanted(settings, encoders), ["cross"])):
        note = f"The preset `best` goes without the features of `standard`, {lacking}."
        return PresetChoice(named, Pin(), note)
    own_choice = settings.members is not None or settings.features.families is not None
    if named or own_choice or encoders.dataset.anonymised:
        default = "standard" if named in ("standard", "best") else "quick"
        return PresetChoice(named or default, Pin(default=default, frozen_in_best=True))
    obstacle = _obstacle(settings, encoders)
    name = "quick" if obstacle else "standard"
    note = obstacle and (
        f"The preset is `quick`, not `standard`, {obstacle}. This work folder stays with `quick` "
        "until you give --preset standard."
    )
    return PresetChoice(name, Pin(default=name, frozen_in_best=True), note)


def require_models(models: list[str]) -> None:
    if lacking := [model for model in models if not is_obtainable(model)]:
        raise UserError(
            f"The preset `standard` needs {' and '.join(lacking)}, which the cache lacks and the "
            f"hub does not give. {_BRING}. --preset quick needs no model."
        )


def _obstacle(settings: Settings, encoders: EncoderChoice) -> str:
    wanted, limit = _wanted(settings, encoders), settings.limit_in_seconds
    threads = settings.threads or default_threads()
    if limit and (seconds := encoders.frozen_seconds(wanted, threads)) > _SHARE_OF_A_LIMIT * limit:
        return f"whose pretrained models would take about {duration(seconds)} of the time limit"
    return _lacking(wanted, list(wanted))


def _wanted(settings: Settings, encoders: EncoderChoice) -> dict[str, dict[str, Any]]:
    return {
        name: options | settings.features.options.get(name, {})
        for name, options in encoders.frozen().items()
        if name not in settings.features.without
    }


def _lacking(wanted: dict[str, dict[str, Any]], families: list[str]) -> str:
    for model in (str(wanted[name]["model"]) for name in families if name in wanted):
        if not is_obtainable(model):
            return f"whose model {model} is not cached and cannot be downloaded"
    return ""
