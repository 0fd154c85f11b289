"""Finding a pretrained encoder's files, by its name on the Hugging Face hub or in a folder."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...competition.runtime.digest import digest, digest_file
from ...competition.runtime.errors import UserError, is_disk_full
from ...competition.runtime.progress import amount, log
from .model_files import POOLING, PROMPTS, fault_of

ENGLISH_SMALL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENGLISH_INFERENCE = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_RANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

_ENCODER = (
    "config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    POOLING,
)
_DENSE = ("[0-9]_*/config.json", "[0-9]_*/model.safetensors")
FILES = (*_ENCODER, *_DENSE, "modules.json", "sentence_bert_config.json", PROMPTS)
"""All that is fetched and read. Python files and pickled weights are not among it."""

_PATIENCE = 10
"""Seconds to wait for the hub's answer."""


def locate(model: str) -> Path:
    """The whole folder of `model`, which is a folder, NAME or NAME@REVISION."""
    folder = Path(model) if Path(model).is_dir() else _snapshot(model)
    if fault := _fault(folder):
        raise broken(model, folder, fault)
    return folder


def fingerprint(model: str, *, frozen: bool = False) -> list[str]:
    """For artifacts' keys: the hash of a whole folder's files. A hub name stands for itself.

    Only a `frozen` model uses its dense layers and prompts.
    """
    if not Path(model).is_dir():
        return []
    if fault := _fault(Path(model)):
        raise broken(model, Path(model), fault)
    folder = Path(model)
    # The first release hashed `_ENCODER` alone, and its keys stay where the rest changes nothing.
    has_more = frozen and (any(folder.glob(_DENSE[1])) or _has_prompts(folder))
    return [digest([_hash(*stamp) for stamp in _stamps(folder, FILES if has_more else _ENCODER)])]


def files_of(folder: Path) -> list[Path]:
    return [path for path, *_ in _stamps(folder, FILES)]


def is_obtainable(model: str) -> bool:
    """Whether `model` is in a folder, in the cache or on a hub that answers. Nothing is fetched."""
    from huggingface_hub import try_to_load_from_cache

    name, _, revision = model.partition("@")
    if Path(model).is_dir():
        return True
    with suppress(ValueError):  # no name that the hub could have
        cached = try_to_load_from_cache(name, "config.json", revision=revision or None)
        if isinstance(cached, str) and not _fault(Path(cached).parent):
            return True
    return _download_size(model) is not None


def model_size(model: str, layers: int | None) -> int:
    """The parameters of `model`, or of its first `layers` layers, without the embeddings.

    Nothing is downloaded: a model whose configuration is not at hand counts as a BERT-base.
    """
    config = _config_at_hand(model)

    def stated(*names: str, default: int) -> int:
        values = (config.get(name) for name in names)
        return next((value for value in values if isinstance(value, int) and value > 0), default)

    # The second names are DistilBERT's.
    depth = stated("num_hidden_layers", "n_layers", default=12)
    width = stated("hidden_size", "dim", default=768)
    inner = stated("intermediate_size", "hidden_dim", default=4 * width)
    attention, norms = 4 * (width * width + width), 4 * width
    feed_forward = 2 * width * inner + inner + width
    return min(layers or depth, depth) * (attention + feed_forward + norms)


def broken(model: str, folder: Path, fault: str) -> UserError:
    if Path(model).is_dir():
        return UserError(
            f"The encoder in the folder {folder} cannot be used: {fault}. Download or copy the "
            "whole model again, with its configuration, tokenizer and safetensors weights."
        )
    # A snapshot's files are links, and the hub's client would only link the damaged ones anew.
    return UserError(
        f"The download of the encoder {model} in {folder} cannot be used: {fault}. Delete the "
        f"folder {folder.parents[1]} and run again with access to the hub, or choose another model."
    )


def _has_prompts(folder: Path) -> bool:
    path = folder / PROMPTS
    return path.exists() and any((json.loads(path.read_bytes()).get("prompts") or {}).values())


def _download_size(model: str) -> int | None:
    """In bytes. None if the hub does not tell."""
    from huggingface_hub import model_info, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class NoBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    name, _, revision = model.partition("@")
    try:
        commit = model_info(name, revision=revision or None, timeout=_PATIENCE).sha
        files = snapshot_download(
            name, revision=commit, allow_patterns=[*FILES], dry_run=True, tqdm_class=NoBar
        )
    except Exception:  # the client passes on the errors of its own libraries
        return None
    return sum(file.file_size or 0 for file in files)


def _config_at_hand(model: str) -> dict[str, Any]:
    """Empty if config.json is in no folder or cache, or is damaged, which `locate` reports."""
    with suppress(ImportError, OSError, ValueError):
        path: object = str(Path(model, "config.json"))
        if not Path(model).is_dir():
            from huggingface_hub import try_to_load_from_cache

            name, _, revision = model.partition("@")
            path = try_to_load_from_cache(name, "config.json", revision=revision or None)
        if isinstance(path, str) and isinstance(found := json.loads(Path(path).read_bytes()), dict):
            return found
    return {}


def _snapshot(model: str) -> Path:
    """The cached copy, once what it lacks has been fetched."""
    from huggingface_hub import errors, snapshot_download

    incomplete: Any = getattr(errors, "IncompleteSnapshotError", ())  # early versions cannot tell
    name, _, revision = model.partition("@")
    fetch = partial(snapshot_download, name, allow_patterns=list(FILES))
    cached = None
    try:
        try:
            cached = Path(fetch(revision=revision or None, local_files_only=True))
            if not _fault(cached):
                _fetch_settings(name, cached)
                return cached
        except incomplete as error:
            cached = Path(error.snapshot_path)
        except FileNotFoundError:
            size = _download_size(model)
            log.info("Downloading %s%s, once.", model, f" ({amount(size)})" if size else "")
        return Path(fetch(revision=cached.name if cached else revision or None))
    except Exception as error:  # the client passes on the errors of its own libraries
        if is_disk_full(error):
            raise OSError(str(error)) from error
        cause = (str(error).strip() or repr(error)).splitlines()[0][:300]
        if cached and not _fault(cached):  # the first release fetched fewer files
            _fetch_settings(name, cached)
            return cached
        if cached:
            fault = (
                f"{_fault(cached) or 'it is unfinished'}, and fetching the rest failed ({cause})"
            )
            raise broken(model, cached, fault) from None
        raise UserError(
            f"The encoder {model} is no folder, is not cached and cannot be downloaded ({cause}). "
            "Check the name and run again, which keeps the finished files, or give a folder."
        ) from None


@cache
def _fetch_settings(name: str, folder: Path) -> None:
    """Other programs cache only the files that they read, and not the list of all there are.

    Without that list, a model that states no pooling looks like one whose file is missing.
    """
    from huggingface_hub import snapshot_download

    def may_lack() -> list[str]:
        files = {POOLING, "tokenizer_config.json"}
        if all((folder / file).exists() for file in (*files, "modules.json")):
            return []
        kinds = str(json.loads((folder / "config.json").read_bytes()).get("architectures"))
        if "ForSequenceClassification" in kinds and (folder / "tokenizer_config.json").exists():
            return []  # a cross-encoder's head does its pooling
        if (listed := _listed_files(name, folder.name)) is not None:
            files = {*files, "modules.json"} & listed
        return sorted(file for file in files if not (folder / file).exists())

    if may_lack():
        with suppress(Exception):  # the copy may well be whole, so it must work without the hub
            snapshot_download(name, revision=folder.name, allow_patterns=list(FILES))
    if lacking := may_lack():
        log.warning(
            "The download of %s in %s has no %s, and the hub cannot be asked for it. If the model "
            "has one, its vectors may be wrong: run with access to the hub, in a new work folder.",
            *(name, folder, " or ".join(lacking)),
        )


def _listed_files(name: str, commit: str) -> set[str] | None:
    """All that the model has on the hub. Early versions of its client do not cache that."""
    import huggingface_hub as client

    if not hasattr(client, "get_cached_repo_tree"):
        with suppress(Exception):  # there may be no hub
            info = client.model_info(name, revision=commit, timeout=_PATIENCE)
            return {file.rfilename for file in info.siblings or ()}
        return None
    with suppress(client.errors.CachedRepoTreeNotFoundError):
        return {file.path for file in client.get_cached_repo_tree(name, revision=commit)}
    return None


def _fault(folder: Path) -> str | None:
    return _fault_once(folder, _stamps(folder, FILES))


@cache
def _fault_once(folder: Path, stamps: object) -> str | None:
    return fault_of(folder)


def _stamps(folder: Path, patterns: Sequence[str]) -> tuple[tuple[Path, int, int], ...]:
    files = {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
    return tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(files))


@cache
def _hash(path: Path, size: int, modified: int) -> str:
    return digest_file(path)
