"""The commented TOML file that `pairstack init` writes."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from ..dataset.dataset import Dataset
from ..runtime.progress import printable
from ..scoring.metrics.catalogue import METRICS
from ..settings.data import DataSettings
from ..settings.loading import map_paths
from ..settings.sections import Settings
from ..shapes.catalogue import shape_of

_SUGGESTED = {
    "valid": "valid.csv",
    "test": "test.csv",
    "sample_submission": "sample_submission.csv",
    "group": "COLUMN",
    "extra": ["COLUMN"],
    "fold_column": "COLUMN",
    "weight": "COLUMN",
}


def settings_toml(settings: Settings, dataset: Dataset, folder: Path) -> str:
    """`settings` with all that was worked out spelled out, for a file in `folder`."""
    changed = settings.model_dump(exclude_defaults=True, exclude={"name"})
    changed |= settings.model_dump(include={"preset"} & settings.model_fields_set)
    changed = map_paths(_without_none(changed), lambda path: Path(_relative(path, folder)))
    data, metric = changed.pop("data", {}), changed.pop("metric", dataset.metric)
    sections = {key: value for key, value in changed.items() if isinstance(value, dict)}
    guess = "" if settings.metric else "A GUESS: check it against the competition's rules. "
    about_metric = [f"# {guess}One of: {', '.join(METRICS)}.", _assignment("metric", metric)]
    lines = [
        *(
            "# " + printable(line).replace("\n", " ")
            for line in shape_of(dataset.reading).describe(dataset)
        ),
        "# Paths are relative to this file. Flags override what is set here.",
        "",
        _assignment("name", settings.name),
        *([] if dataset.entities else about_metric),
        *(_assignment(key, value) for key, value in changed.items() if key not in sections),
        "",
        "[data]",
        *_data_lines(data, dataset),
        "",
        tomlkit.dumps({name: section for name, section in sections.items() if section}),
    ]
    return "\n".join(lines).rstrip() + "\n"


def _data_lines(given: Mapping[str, Any], dataset: Dataset) -> Iterator[str]:
    values = {**given, **shape_of(dataset.reading).inferred_settings(dataset)}
    for name, field in DataSettings.model_fields.items():
        if name in values or (name in _SUGGESTED and not dataset.entities):
            line = _assignment(name, values.get(name, _SUGGESTED.get(name)))
            yield f"{line if name in values else '# ' + line:<38}  # {field.description}"


def _assignment(key: str, value: object) -> str:
    return tomlkit.dumps({key: value}).rstrip()


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no such value."""
    return {
        key: _without_none(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if value is not None
    }


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.resolve().as_posix()
