"""From a bundle's folder to a `Scorer`. No code runs but ours, and files that the user allows."""

import gc
import shutil
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ...competition.dataset.records import Lookup
from ...competition.member import Entry
from ...competition.runtime.errors import UserError
from ...competition.runtime.overrides import override
from ...competition.runtime.plugins import load_plugin, own_line
from ...competition.scoring.decoder import Decoder
from ...competition.settings.sections import TextSettings
from ...competition.shapes.whole_tables import WholeTablesShape
from ...competition.text import tokenizer as text
from ...features.failures import naming_failures
from ...features.families.catalogue import FAMILIES, own_family
from ...features.family import Family, State
from ...features.storage import load_state
from ..candidates.calibration import load_known_pairs
from ..ensemble.ensemble import Ensemble
from ..ensemble.postprocess import Postprocess
from ..ensemble.stackers import STACKERS
from ..models.catalogue import MEMBERS, own_entry
from .allowed_code import allowed_files, require_allowed
from .description import (
    BLEND,
    DICTIONARY,
    FINDER,
    INDEX,
    SHARED,
    Code,
    Component,
    Description,
    family_folder,
    model_folder,
    table_file,
    too_new,
)
from .fold_models import FoldModels
from .folder import LineEndsError, copy_as_exported, damaged, verify
from .imported_member import IMPORTED
from .probes import check_probes
from .scorer import Scorer
from .student import STUDENT
from .vocabulary import Vocabulary

T = TypeVar("T")


def open_bundle(folder: Path, allow: Sequence[Path], *, device: str, threads: int) -> Scorer:
    try:
        return _open(folder, allow, device, threads)
    except LineEndsError:
        return _open_copy(folder, allow, device, threads)


def _open_copy(folder: Path, allow: Sequence[Path], device: str, threads: int) -> Scorer:
    """LightGBM's files hold byte offsets, so the line ends are put back before anything reads."""
    copy, inside = Path(mkdtemp(prefix="pairstack-bundle-")), folder.resolve()
    allow = [
        copy / file.resolve().relative_to(inside) if file.resolve().is_relative_to(inside) else file
        for file in allow
    ]
    try:
        copy_as_exported(folder, copy)
        scorer = _open(copy, allow, device, threads)
    except BaseException as error:
        shutil.rmtree(copy)
        if isinstance(error, UserError):
            raise UserError(str(error).replace(str(copy), str(folder))) from None
        raise
    # A member of the user's own may read its files only when it predicts.
    weakref.finalize(scorer.ensemble, shutil.rmtree, copy, ignore_errors=True)
    return scorer


def _open(folder: Path, allow: Sequence[Path], device: str, threads: int) -> Scorer:
    verify(folder)
    with _without_collecting():
        scorer = load_scorer(folder, allow, device=device, threads=threads)
        check_probes(folder, scorer)
    return scorer


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Importing the libraries makes a million objects that stay, and each pass visits them all."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # makes them old without a pass, unless the caller froze some
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def load_scorer(folder: Path, allow: Sequence[Path], *, device: str, threads: int) -> Scorer:
    """Trusts that the files are whole."""
    about = Description.load(folder)
    last = [about.postprocess] if about.postprocess else []
    require_allowed(folder, [*about.families, *about.members, *last], allow)
    _check_version(folder, "its text processing", about.text_version, text.VERSION)
    for name, stored in about.stackers.items():
        stacker = _built_in(folder, "stacker", name, STACKERS)
        _check_version(folder, name, stored, stacker.entry.member.version)
    with _reading(folder, "its vocabulary or its blend"):
        settings = TextSettings(tokenizer=about.text.tokenizer, lowercase=about.text.lowercase)
        tokenizer = text.Tokenizer(settings, about.text_version)
        if (folder / DICTIONARY).exists():
            tokenizer.dictionary = (folder / DICTIONARY).read_bytes().decode()
        vocabulary = Vocabulary.load(folder)
        ensemble = Ensemble.load(folder / BLEND, about.task)
        if about.postprocess:
            ensemble = replace(ensemble, postprocess=_postprocess(about.postprocess, allow))
    families = {p.name: _family(folder, about, n, allow) for n, p in enumerate(about.families)}
    members = {p.name: _models(folder, about, n, allow) for n, p in enumerate(about.members)}
    with _reading(folder, "a table of records"):
        layout, sides = about.reading.records, about.table_sides if about.with_data else []
        tables = {side: Lookup.load(table_file(folder, side), layout, side) for side in sides}
    with _reading(folder, "what finds its candidates"):
        finder, entities = None, None
        if about.reading.queries:
            from ..candidates.finder import Finder

            finder = Finder.load(folder / FINDER)
        if isinstance(about.shape, WholeTablesShape):
            from ..entities.entity_model import EntityModel

            entities = EntityModel.load(folder / FINDER)
    with _reading(folder, "its calibration"):
        known_pairs = load_known_pairs(folder)
    parts = about, tokenizer, vocabulary, families, members, ensemble, known_pairs
    index = folder / INDEX if finder and about.with_data else None
    return Scorer(*parts, device, threads, tables, finder, index, entities)


def _family(
    folder: Path, about: Description, number: int, allow: Sequence[Path]
) -> tuple[Family[Any], State]:
    piece = about.families[number]
    if isinstance(piece.base, Code):
        kind = own_family(piece.name, *allowed_files(piece.base, allow))
    else:
        kind = _built_in(folder, "feature family", piece.base, FAMILIES)
    with naming_failures(piece.name, kind):
        options = _options(folder, piece, kind.version, kind.defaults(about.layout))
        family = kind(options, about.layout)
    with _reading(folder, f"the feature family {piece.name}"):
        return family, load_state(family_folder(folder, number, piece))


def _models(folder: Path, about: Description, number: int, allow: Sequence[Path]) -> FoldModels:
    piece = about.members[number]
    if isinstance(piece.base, Code):
        entry: Entry = own_entry(*allowed_files(piece.base, allow))
    else:
        entry = _built_in(folder, "member", piece.base, MEMBERS | STUDENT | IMPORTED)
    options, models = _options(folder, piece, entry.member.version, entry.options), []
    with _reading(folder, f"the member {piece.name}"):
        for fold in range(piece.folds):
            models.append(entry.member(options, about.task))
            models[-1].load(model_folder(folder, number, piece, fold))
            models[-1].load_shared(folder / SHARED)
        return FoldModels(models)


def _postprocess(piece: Component, allow: Sequence[Path]) -> Postprocess:
    assert isinstance(piece.base, Code)
    function = load_plugin(*allowed_files(piece.base, allow))
    return Postprocess(
        piece.base.name, function, TypeAdapter(Decoder).validate_python(piece.options)
    )


def _built_in(folder: Path, what: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise too_new(folder, f"it has the {what} {name!r}")
    return table[name]


def _options(folder: Path, piece: Component, current: int, defaults: T) -> T:
    _check_version(folder, piece.name, piece.version, current)
    try:
        return override(defaults, piece.options, piece.name)
    except UserError as error:
        raise too_new(folder, str(error).partition(". ")[0].rstrip(".")) from None


def _check_version(folder: Path, what: str, stored: int, current: int) -> None:
    if stored > current:
        raise too_new(folder, f"{what} has version {stored}, and here {current}")


@contextmanager
def _reading(folder: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (UserError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a file it cannot read
        if line := own_line(error):
            raise UserError(
                f"In the bundle {folder}, {what} failed at {line}: {error!r}."
            ) from error
        raise damaged(folder, f"{what} cannot be read ({str(error)[:200]})") from error
