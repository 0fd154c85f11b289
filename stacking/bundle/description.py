"""`model.json`: all that a bundle says about itself. Every option in it is spelled out."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SerializerFunctionWrapHandler, ValidationError, model_serializer

from ...competition.dataset.form import SubmissionForm
from ...competition.dataset.reading import Reading
from ...competition.dataset.schema import SIDES, Side
from ...competition.runtime.digest import digest
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_json, write_json
from ...competition.runtime.overrides import explain
from ...competition.scoring.tasks.catalogue import StoredTask
from ...competition.settings.sections import StrictModel, TextSettings
from ...competition.shapes.catalogue import SHAPES, shape_of
from ...competition.shapes.shape import Shape
from ...features.family import Layout
from ..migration import migrate_description
from .folder import damaged

DICTIONARY, MODELS, BLEND = "dictionary.txt", "members", "blend"
FINDER, INDEX, SHARED = "candidates", "index", "pretrained"

_FILE = "model.json"

_Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_ModulePath = Annotated[str, Field(pattern=r"^(\w+/)*\w+\.py$")]


class Code(StrictModel):
    """The user's class or function. The bundle holds a copy of its file, and runs it if asked."""

    file: str
    sha256: _Hash
    name: str
    helpers: dict[_ModulePath, _Hash] = Field(default_factory=dict)
    """The user's modules that the file imports. Their copies lie beside its own."""

    def copy_in(self, bundle: Path) -> Path:
        key = digest(self.sha256, self.helpers) if self.helpers else self.sha256
        return bundle / "code" / key[:8] / Path(self.file).name

    @model_serializer(mode="wrap")
    def _without_empty_helpers(self, plain: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that only a bundle with helpers needs a version that knows of them."""
        return {key: value for key, value in plain(self).items() if key != "helpers" or value}


class Component(StrictModel):
    """A feature family or a member."""

    name: str
    base: str | Code
    """Its key in our table of families or members, or the user's class."""
    version: int
    options: dict[str, Any]
    folds: int = Field(default=1, ge=1)
    """For a member, how many models it has."""


class Probes(StrictModel):
    """Made-up pairs and their scores, by which a later version can tell that it agrees."""

    pairs: list[tuple[str, str]] = Field(default_factory=list)
    scores: list[list[float]] = Field(default_factory=list)
    own_tables: bool = False
    """Whether their own texts stand in for the tables of records."""


class Pretrained(StrictModel):
    """A model of someone else's, whose weights the bundle holds."""

    name: str
    licence: str | None
    """As its model card states it."""


class Description(StrictModel):
    pairstack: str
    """The version that wrote it."""
    name: str
    task: StoredTask
    metric: str
    wants_labels: bool
    top_k: int | None
    text: TextSettings
    text_version: int
    layout: Layout
    families: list[Component]
    members: list[Component] = Field(min_length=1)
    stackers: dict[str, int]
    """The version of each. Their options are in the folder `blend`."""
    reading: Reading
    form: SubmissionForm
    probes: Probes = Probes()
    with_data: bool = False
    one_table: bool = False
    """Whether both sides' records came from the same table."""
    pretrained: list[Pretrained] = Field(default_factory=list)
    postprocess: Component | None = None
    """The user's function. Its options are the decoder that comes before it."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.reading)

    @property
    def has_fields(self) -> bool:
        """Whether a side is a record of several fields."""
        return bool(self.reading.records and len(self.reading.records.columns) > len(SIDES))

    @property
    def table_sides(self) -> list[Side]:
        """The sides whose records came from a table."""
        layout = self.reading.records if self.shape.looks_up_records else None
        return [side for side in SIDES if layout and layout.side(side).key]

    def table_flags(self, sides: Sequence[Side]) -> list[str]:
        """What names these sides' tables. One table that serves both is named once."""
        return [f"--{side}-table" for side in (sides[-1:] if self.one_table else sides)]

    def save(self, bundle: Path) -> None:
        write_json(bundle / _FILE, self.model_dump(), indent=1)

    @classmethod
    def load(cls, bundle: Path) -> "Description":
        try:
            about = cls.model_validate(migrate_description(read_json(bundle / _FILE)))
        except ValidationError as error:
            raise too_new(bundle, f"{_FILE} says {explain(error)[:300].rstrip('.')}") from None
        except (OSError, ValueError, KeyError, TypeError):
            raise damaged(bundle, f"{_FILE} cannot be read") from None
        if about.reading.shape not in SHAPES:
            raise too_new(bundle, f"it has the shape {about.reading.shape!r}")
        return about


def too_new(bundle: Path, what: str) -> UserError:
    return UserError(f"The bundle {bundle} is from a newer pairstack: {what}. Upgrade pairstack.")


def family_folder(bundle: Path, number: int, family: Component) -> Path:
    return bundle / "features" / _folder_name(number, family)


def table_file(bundle: Path, side: str) -> Path:
    return bundle / "tables" / f"{side}.safetensors"


def model_folder(bundle: Path, number: int, member: Component, fold: int) -> Path:
    return bundle / MODELS / _folder_name(number, member) / f"fold-{fold + 1}"


def _folder_name(number: int, piece: Component) -> str:
    """Numbered, so that names which a file system takes for one stay apart."""
    return f"{number + 1}-{re.sub(r'[^A-Za-z0-9-]', '_', piece.name)[:60]}"
