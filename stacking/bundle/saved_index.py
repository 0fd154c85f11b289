"""A corpus and its index in a folder, for the bundle that made them."""

import re
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field

from ...competition.dataset.records import Lookup
from ...competition.runtime.destination import check_folder
from ...competition.runtime.digest import digest, sha256
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_model, write_json
from ..candidates.corpus_index import CorpusIndex
from .description import INDEX
from .folder import is_bundle
from .scorer import Scorer

FORMAT = 2
_ABOUT, _LOCK = "index.json", ".lock"
_OURS = re.compile(
    r"\.lock|\.?index\.json(\.\w{8}\.draft)?|index(-\w{8})?|"
    r"(\.?corpus(-\w{8})?|index(-\w{8})?/\.?(bm25|characters|vectors|tuned))"
    r"\.safetensors(\.\w{8}\.draft)?"
)

T = TypeVar("T")


class _About(BaseModel):
    format: int
    model: str
    """A hash of what in the bundle the index depends on."""
    files: dict[str, str]
    ending: str = Field(default="", pattern=r"^(-\w{8})?$")
    """Of the files' names. Each later save has its own, and so never touches the earlier one's."""


def check_new_folder(folder: Path) -> None:
    check_folder(folder, "The index")
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
    if _ABOUT in names:
        is_foreign = read_model(folder / _ABOUT, _About) is None
    else:  # a first save that crashed has left its lock
        is_foreign = bool(names) and _LOCK not in names
    if is_foreign or not all(map(_OURS.fullmatch, names)):
        raise UserError(
            f"{folder} is not empty, and holds more than an index. Name a new folder for the index."
        )
    if bundle := next(filter(is_bundle, folder.resolve().parents), None):
        raise UserError(f"{folder} lies inside the bundle {bundle}. Name a folder outside it.")


def save_index(folder: Path, scorer: Scorer, corpus: Lookup, index: CorpusIndex) -> None:
    """Whoever opens the folder, even after a crash, finds the earlier index or this one."""
    from filelock import FileLock

    check_new_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        _remove_unlisted(folder)
        ending = f"-{uuid.uuid4().hex[:8]}" if (folder / _ABOUT).exists() else ""
        try:
            index.save(_places(folder, ending)[1])
            corpus.save(_places(folder, ending)[0])
            files = _hashes(folder, ending)
            about = _About(format=FORMAT, model=_model(scorer), files=files, ending=ending)
            write_json(folder / _ABOUT, about.model_dump(), indent=1)  # this one step switches
        finally:
            _remove_unlisted(folder)


def _remove_unlisted(folder: Path) -> None:
    about = read_model(folder / _ABOUT, _About)
    kept = {folder / _ABOUT, folder / _LOCK, *(_places(folder, about.ending) if about else ())}
    for path in set(folder.iterdir()) - kept:
        with suppress(OSError):  # Windows keeps a file that is mapped, until a later save
            if _OURS.fullmatch(path.name):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _places(folder: Path, ending: str) -> tuple[Path, Path]:
    return folder / f"corpus{ending}.safetensors", folder / f"{INDEX}{ending}"


def index_files(folder: Path) -> list[Path]:
    """Nothing, if `folder` is no saved index."""
    return [folder / _ABOUT, *folder.rglob("*.safetensors")] if (folder / _ABOUT).is_file() else []


def open_index(folder: Path, scorer: Scorer, read: Callable[[Lookup, Path], T]) -> T:
    """What `read` makes of the corpus and the folder of its index, also during a save."""
    while True:
        about = read_model(folder / _ABOUT, _About)
        try:
            found = read(*_checked(folder, about, scorer))
        except (UserError, OSError, ValueError):
            if about == read_model(folder / _ABOUT, _About):
                raise
        else:
            if about == read_model(folder / _ABOUT, _About):
                return found


def _checked(folder: Path, about: _About | None, scorer: Scorer) -> tuple[Lookup, Path]:
    if about is None:
        raise UserError(f"{folder} is a folder, but no saved index. Name a corpus's file.")
    if about.format > FORMAT:
        raise UserError(f"The index {folder} is from a newer pairstack. Upgrade pairstack.")
    if about.model != _model(scorer):
        raise UserError(f"The index {folder} was saved for another model. Index the corpus again.")
    if about.files != _hashes(folder, about.ending):
        raise UserError(f"The index {folder} is damaged. Index the corpus again.")
    corpus, index = _places(folder, about.ending)
    return Lookup.load(corpus, scorer.about.reading.records, "right"), index


def _model(scorer: Scorer) -> str:
    about, finder, embedder = scorer.about, scorer.finder, scorer.embedder
    vectors = embedder and [embedder.options, scorer.families["sentence"][1].get("model")]
    if vectors and finder and finder.retriever:
        vectors.append(finder.retriever)
    reading = about.reading.records, about.reading.anonymised
    return digest(
        reading,
        about.text,
        about.text_version,
        finder and [finder.sources, finder.english],
        vectors,
    )


def _hashes(folder: Path, ending: str) -> dict[str, str]:
    corpus, index = _places(folder, ending)
    files = [*folder.glob(corpus.name), *sorted(index.glob("*.safetensors"))]
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}
