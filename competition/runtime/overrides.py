"""Checking a user's settings against the dataclass or model that they are meant for."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from .errors import UserError, unknown

OptionsT = TypeVar("OptionsT")


def override(defaults: OptionsT, changes: Mapping[str, Any], owner: str) -> OptionsT:
    """A copy of the dataclass `defaults` with `changes`, checked by name and type.

    A dataclass rejects a value by raising ValueError in `__post_init__`.
    """
    instance: Any = defaults
    names = [field.name for field in fields(instance)]
    for name in changes:
        if name not in names:
            raise unknown(f"setting of {owner}:", name, names)
    try:
        return TypeAdapter(type(defaults)).validate_python({**asdict(instance), **changes})
    except ValidationError as error:
        raise UserError(f"Bad setting of {owner}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """Pydantic's findings as one sentence each."""
    sentences = []
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{place} = {problem['input']!r}: {message}." if place else f"{message}.")
    return " ".join(sentences)
