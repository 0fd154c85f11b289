"""Building the settings from a recipe or a TOML file, and the changes that flags make."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..recipes import RECIPES, recipe
from ..runtime.errors import UserError, unknown
from ..runtime.overrides import explain
from .sections import Settings

Tree = dict[str, Any]

_PLAIN_FILE_NAMES = ("train", "training", "data")


def load_settings(source: str | None, data: Path | None, changes: Mapping[str, Any]) -> Settings:
    """`source` is a recipe's name or a TOML file, and `data` the folder of a recipe's files."""
    tree = merge({} if source is None else _read(source, data), changes)
    if "name" not in tree and (train := tree.get("data", {}).get("train")):
        tree["name"] = _name_after(Path(train[0]))
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                *section, name = map(str, problem["loc"])
                prefix = "".join(f"{part}." for part in section)
                choices = [prefix + field for field in _model_at(section).model_fields]
                raise unknown("setting", prefix + name, choices) from None
        raise UserError(f"Bad setting: {explain(error)}") from None


def with_fold_table(tree: Mapping[str, Any]) -> Tree:
    """`folds = 5` is short for `folds.count = 5`."""
    folds = tree.get("folds", {})
    return (
        {**tree} if isinstance(folds, Mapping | BaseModel) else {**tree, "folds": {"count": folds}}
    )


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    """Nested tables are merged; anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def anchor_paths(tree: Mapping[str, Any], folder: Path) -> Tree:
    """The tree with each path made absolute, taking relative ones from `folder`."""

    return map_paths(tree, lambda path: (folder / path.expanduser()).absolute())


def map_paths(tree: Mapping[str, Any], change: Callable[[Path], Path]) -> Tree:
    """The tree with `change` applied to each setting that names a file or folder."""

    def changed(path: object) -> str:
        return str(change(Path(str(path))))

    def visit(value: Any, place: list[str]) -> Any:
        if isinstance(value, Mapping):
            return {key: visit(inner, [*place, key]) for key, inner in value.items()}
        field = _model_at(place[:-1]).model_fields.get(place[-1])
        annotation = field.annotation if field else None
        if annotation == list[Path]:
            return [changed(p) for p in (value if isinstance(value, list | tuple) else [value])]
        if not isinstance(value, str | Path):
            return value
        if Path in (annotation, *get_args(annotation)) or place[-1].endswith("_file"):
            return changed(value)
        if place[-1] == "model":
            is_local = Path(value).is_absolute() or Path(changed(value)).is_dir()
            return changed(value) if is_local else value  # else a name on the hub
        if ".py:" in str(value) and place[0] != "data":
            file, _, name = str(value).rpartition(":")
            return f"{changed(file)}:{name}"
        return value

    return {key: visit(value, [key]) for key, value in tree.items()}


def _read(source: str, data: Path | None) -> Tree:
    if source in RECIPES:
        return recipe(source, data)
    path = Path(source)
    if not path.is_file():
        if path.suffix == ".toml":
            raise UserError(f"{path} does not exist. `pairstack init` writes such a file.")
        raise unknown("competition", source, [*RECIPES, "FILE.toml"])
    try:
        tree = anchor_paths(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not TOML: {error}. Data files go after --train.") from None
    tree = with_fold_table(tree)
    base = tree.pop("recipe", None)
    if base is not None and base not in RECIPES:
        raise unknown("recipe", str(base), RECIPES)
    return merge({} if base is None else recipe(base, data), {"name": _tidy(path.stem), **tree})


def _model_at(place: list[str]) -> type[BaseModel]:
    """The model of a section, such as ["folds"] or ["imported", "x"]; else one without fields."""
    kind: Any = Settings
    for part in place:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[part].annotation if part in kind.model_fields else None
        else:
            kind = (get_args(kind) or [None])[-1]
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else _NoFields


class _NoFields(BaseModel):
    pass


def _name_after(train: Path) -> str:
    stem, folder = (path.name.partition(".")[0] for path in (train, train.absolute().parent))
    return _tidy(folder if stem.lower() in _PLAIN_FILE_NAMES else stem)


def _tidy(name: str) -> str:
    return "".join(c if c.isalnum() or c in "_.-" else "-" for c in name).strip(".-") or "run"
