"""What earlier releases stored, as today's explicit settings. Nothing on disk is changed here.

A work folder keeps the format that it was made with, since its models need the same inputs again.
"""

from typing import TYPE_CHECKING, Any

from ..competition.io import names
from ..competition.runtime.files import read_json
from ..competition.runtime.progress import log
from ..competition.settings.sections import Settings
from ..competition.work.folder import FORMAT, WorkFolder

if TYPE_CHECKING:
    from .selection.default_preset import Pin

_DATA = {
    1: {"typed": False, "soft_labels": False, "twins": False},
    2: {"typed": False, "soft_labels": False},
}
"""By a work folder's format, how it read the files."""
_PIN = {"frozen_in_best": False, "wide": False, "revised": False}
"""What a folder's preset was before each of these choices came to be noted."""


def migrate_work_folder(work: WorkFolder, settings: Settings) -> tuple[Settings, "Pin | None"]:
    """With what the folder's format implies, unless the user says otherwise; and its preset."""
    from .selection.default_preset import PIN, Pin, stored_pin  # a bundle needs no preset

    number, pin = work.format or FORMAT, stored_pin(work)
    if pin is not None:
        noted = read_json(work.root / PIN)
        pin = pin.model_copy(update={key: old for key, old in _PIN.items() if key not in noted})
    elif number == 1:
        pin = Pin.model_validate({"default": "quick", **_PIN})
    data = {k: v for k, v in _DATA.get(number, {}).items() if getattr(settings.data, k) is None}
    changes: dict[str, Any] = {"data": settings.data.model_copy(update=data)} if data else {}
    if number == 1 and settings.tokens_version is None:
        changes["tokens_version"] = 1
    return settings.model_copy(update=changes), pin


def migrate_description(about: dict[str, Any]) -> dict[str, Any]:
    """A bundle's `model.json`."""
    reading = about["reading"]
    if "shape" in reading:
        return about
    kinds = {"queries": "retrieval", "options": "choice", "triplets": "triplets"}
    shape = next((name for key, name in kinds.items() if reading.get(key)), "pairs")
    about = {"with_data": True, **about, "reading": reading | {"shape": shape}}
    if name := _ids_to_predict(about["form"], reading.get("columns", {})):
        log.warning(
            "This bundle's sample submission would have predictions in its ids, %s. "
            "Files get the ids and a column `prediction` instead.",
            name,
        )
        about["form"] = {}
    return about


def _ids_to_predict(form: dict[str, Any], columns: dict[str, str]) -> str | None:
    """Format 1 could take a sample's ids for the column to predict."""
    if form["kind"] != "table" or not form["copied"]:
        return None
    read = {names.key(name) for role, name in columns.items() if role != "label"}
    label, is_alone = names.key(columns.get("label", "")), len(form["header"]) == 1
    for name in form["outputs"]:
        is_id = names.key(name) in read or (is_alone and name in names.ROW_ID)
        if is_id and name in names.ANY_ID and names.key(name) != label:
            return str(name)
    return None
