"""The built-in recipes: settings for well-known data sets, a TOML file each.

A recipe is an ordinary settings file, but for its file names. They are patterns, looked for in the
data folder and below it, and `[recipe]` says what that folder is called and where to get its files.
"""

import tomllib
from pathlib import Path
from typing import Any

from ..runtime.errors import UserError, unknown

_HERE = Path(__file__).resolve().parent
_DEMOS = _HERE.parent / "demo"
_DEPTH = 3
_FILES = (
    *("valid", "test", "sample_submission"),
    *("left_table", "right_table", "train_labels", "valid_labels"),
)
_PACKED = ("", ".zip", ".gz")

RECIPES = tuple(sorted(path.stem for path in _HERE.glob("*.toml")))


def recipe(name: str, data: Path | None = None) -> dict[str, Any]:
    """The recipe's settings, with absolute paths. `data` is the set's folder or its parent."""
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    settings = tomllib.loads((_HERE / f"{name}.toml").read_text(encoding="utf-8"))
    about, section = settings.pop("recipe"), settings["data"]
    home = _DEMOS if about.get("built_in") else (data or Path("data")).expanduser().resolve()
    own = [home / folder for folder in about.get("folders", []) if (home / folder).is_dir()]
    folder = own[0] if own else home
    # A name such as train.tsv in some other set's folder must not be taken for this set's.
    depth = _DEPTH if about.get("nested") else 1

    found = [_find(folder, pattern, depth) for pattern in section.get("train", [])]
    if None in found:
        missing = section["train"][found.index(None)]
        raise UserError(
            f"The recipe {name} needs {missing.replace('|', ' or ')}, which is not in {folder}. "
            f"Name the folder that holds it with --data. {about['source']}"
        )
    section["train"] = found
    for split in _FILES:
        if split in section and (path := _find(folder, section.pop(split), depth)):
            section[split] = path
    return settings


def _find(folder: Path, patterns: str, depth: int) -> str | None:
    """The nearest file that matches the earliest of `patterns`, which are separated by `|`."""
    for pattern in patterns.split("|"):
        for level in range(depth):
            for packing in _PACKED:
                for path in sorted(folder.glob("*/" * level + pattern + packing)):
                    if path.is_file():
                        return str(path)
    return None
