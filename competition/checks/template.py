"""The commented TOML file that `pairstack init` writes."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..dataset.dataset import Dataset
from ..runtime.progress import printable
from ..scoring.metrics.catalogue import METRICS
from ..settings.data import DataSettings
from ..settings.loading import map_paths
from ..settings.sections import Settings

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
    changed = settings.model_dump(exclude_defaults=True, exclude={"name", "data"})
    changed = map_paths(changed, lambda path: Path(_relative(path, folder)))
    metric = changed.pop("metric", dataset.metric)
    guess = "" if settings.metric else "A GUESS: check it against the competition's rules. "
    lines = [
        *(_comment(line) for line in dataset.describe()),
        "# Paths are relative to this file. Flags override what is set here.",
        "",
        f"name = {_value(settings.name, folder)}",
        f"# {guess}One of: {', '.join(METRICS)}.",
        f"metric = {_value(metric, folder)}",
        *_assignments({k: v for k, v in changed.items() if not isinstance(v, dict)}, folder),
        "",
        "[data]",
        *_data_lines(settings.data, dataset, folder),
    ]
    for name, section in changed.items():
        if isinstance(section, dict) and section:
            lines += ["", f"[{name}]", *_assignments(section, folder)]
    return "\n".join(lines) + "\n"


def _data_lines(data: DataSettings, dataset: Dataset, folder: Path) -> Iterator[str]:
    task = dataset.task
    values = {
        **data.model_dump(exclude_defaults=True),
        **dataset.columns,
        "task": task.kind,
        "symmetric": task.symmetric,
        **({} if task.positive is None else {"positive": task.classes[task.positive]}),
        **({"anonymised": True} if dataset.anonymised else {}),
    }
    for name, field in DataSettings.model_fields.items():
        if name in values or name in _SUGGESTED:
            line = f"{name} = {_value(values.get(name, _SUGGESTED.get(name)), folder)}"
            yield f"{line if name in values else '# ' + line:<38}  # {field.description}"


def _comment(text: str) -> str:
    return "# " + printable(text).replace("\n", " ")


def _assignments(values: Mapping[str, Any], folder: Path) -> list[str]:
    return [
        f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key, folder)} = "
        + _value(value, folder)
        for key, value in values.items()
        if value is not None
    ]


def _value(value: Any, folder: Path) -> str:
    if isinstance(value, Path):
        value = _relative(value, folder)
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_assignments(value, folder)) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_value(item, folder) for item in value) + "]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.resolve().as_posix()
