"""A corpus and its index in a folder, for the bundle that made them."""

from pathlib import Path

from pydantic import BaseModel

from ...competition.dataset.records import Lookup
from ...competition.runtime.destination import check_folder
from ...competition.runtime.digest import digest, sha256
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import read_model, write_json
from ..candidates.corpus_index import CorpusIndex
from .description import INDEX
from .folder import is_bundle
from .scorer import Scorer

FORMAT = 1
_ABOUT, _CORPUS = "index.json", "corpus.safetensors"


class _About(BaseModel):
    format: int
    model: str
    """A hash of what in the bundle the index depends on."""
    files: dict[str, str]


def check_new_folder(folder: Path) -> None:
    check_folder(folder, "The index")
    if folder.exists() and any(folder.iterdir()):
        raise UserError(
            f"{folder} is not empty. Name a new folder for the index, or delete that one."
        )
    if bundle := next(filter(is_bundle, folder.resolve().parents), None):
        raise UserError(f"{folder} lies inside the bundle {bundle}. Name a folder outside it.")


def save_index(folder: Path, scorer: Scorer, corpus: Lookup, index: CorpusIndex) -> None:
    check_new_folder(folder)
    index.save(folder / INDEX)
    corpus.save(folder / _CORPUS)
    about = _About(format=FORMAT, model=_model(scorer), files=_hashes(folder))
    write_json(folder / _ABOUT, about.model_dump(), indent=1)  # last, so that it vouches for all


def index_files(folder: Path) -> list[Path]:
    """Nothing, if `folder` is no saved index."""
    return [folder / _ABOUT, *folder.rglob("*.safetensors")] if (folder / _ABOUT).is_file() else []


def open_index(folder: Path, scorer: Scorer) -> tuple[Lookup, Path]:
    """The corpus, and the folder of its index."""
    if (about := read_model(folder / _ABOUT, _About)) is None:
        raise UserError(f"{folder} is a folder, but no saved index. Name a corpus's file.")
    if about.format > FORMAT:
        raise UserError(f"The index {folder} is from a newer pairstack. Upgrade pairstack.")
    if about.model != _model(scorer):
        raise UserError(f"The index {folder} was saved for another model. Index the corpus again.")
    if about.files != _hashes(folder):
        raise UserError(f"The index {folder} is damaged. Index the corpus again.")
    return Lookup.load(folder / _CORPUS, scorer.about.reading.records, "right"), folder / INDEX


def _model(scorer: Scorer) -> str:
    about, finder, embedder = scorer.about, scorer.finder, scorer.embedder
    vectors = embedder and [embedder.options, scorer.families["sentence"][1].get("model")]
    reading = about.reading.records, about.reading.anonymised
    return digest(
        reading,
        about.text,
        about.text_version,
        finder and [finder.sources, finder.english],
        vectors,
    )


def _hashes(folder: Path) -> dict[str, str]:
    return {
        p.relative_to(folder).as_posix(): sha256(p) for p in sorted(folder.rglob("*.safetensors"))
    }
