"""Finding a pretrained encoder's files, by its name on the Hugging Face hub or in a folder."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...competition.runtime.digest import digest, digest_file
from ...competition.runtime.errors import UserError, is_disk_full
from ...competition.runtime.progress import log
from .downloads import (
    cached_copy,
    config_on_the_hub,
    download,
    explain,
    file_sizes,
    may_lack,
    status_of,
)
from .model_files import PICKLED, POOLING, PROMPTS, fault_of

ENGLISH_SMALL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENGLISH_INFERENCE = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_RANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DIVISIBLE = (
    "bert",
    "roberta",
    "xlm-roberta",
    "camembert",
    "deberta-v2",
    "distilbert",
    "modernbert",
    "mpnet",
)
"""The architectures whose top layers can run without the lower ones."""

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
    folder = locate(model)
    # The first release hashed `_ENCODER` alone, and its keys stay where the rest changes nothing.
    has_more = frozen and (any(folder.glob(_DENSE[1])) or _has_prompts(folder))
    return [digest([_hash(*stamp) for stamp in _stamps(folder, FILES if has_more else _ENCODER)])]


def files_of(folder: Path) -> list[Path]:
    return [path for path, *_ in _stamps(folder, FILES)]


def why_unobtainable(model: str) -> str | None:
    """None if `model` is in a folder, in the cache or on a hub that answers. Nothing is fetched."""
    if (folder := _folder_at_hand(model)) and (Path(model).is_dir() or not _fault(folder)):
        return None
    try:
        file_sizes(model)
    except Exception as error:  # the client passes on the errors of its own libraries
        return None if status_of(error) == 429 else explain(error)
    return None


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


def is_divisible(model: str) -> bool:
    """Taken for granted only of a model whose configuration cannot be had."""
    if model in (ENGLISH_RANKER, ENGLISH_INFERENCE, MULTILINGUAL_RANKER):
        return True
    config = _config_at_hand(model) or ({} if Path(model).is_dir() else config_on_the_hub(model))
    return config.get("model_type", "bert") in DIVISIBLE and not config.get("conv_kernel_size")


def broken(model: str, folder: Path, fault: str) -> UserError:
    if PICKLED in fault:
        return UserError(f"The encoder {model} cannot be used: {fault}.")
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


def _folder_at_hand(model: str) -> Path | None:
    return Path(model) if Path(model).is_dir() else cached_copy(model, FILES)[0]


def _config_at_hand(model: str) -> dict[str, Any]:
    """Empty if config.json is in no folder or cache, or is damaged, which `locate` reports."""
    with suppress(OSError, ValueError, TypeError):
        if folder := _folder_at_hand(model):
            return dict(json.loads((folder / "config.json").read_bytes()))
    return {}


def _snapshot(model: str) -> Path:
    """The cached copy, once what it lacks has been fetched."""
    cached, finished = cached_copy(model, FILES)
    name = model.partition("@")[0]
    if cached and not _fault(cached):
        if not finished or may_lack(name, cached):
            _complete(name, cached)
        return cached
    try:
        return download(f"{name}@{cached.name}" if cached else model, FILES, announce=not cached)
    except UserError:
        raise
    except Exception as error:  # the client passes on the errors of its own libraries
        if is_disk_full(error):
            raise OSError(str(error)) from error
        if cached and status_of(error) not in (401, 403, 429):
            fault = f"{_fault(cached)}, and fetching the rest failed ({explain(error)[:-1]})"
            raise broken(model, cached, fault) from None
        raise UserError(
            f"The encoder {model} is no folder, is not cached and cannot be downloaded. "
            f"{explain(error)} Finished files are kept for the next try."
        ) from None


@cache
def _complete(name: str, folder: Path) -> None:
    """The copy may well be whole, so it must work without the hub."""
    try:
        download(f"{name}@{folder.name}", FILES, announce=False)
    except Exception:
        if lacking := may_lack(name, folder):
            log.warning(
                "The download of %s in %s has no %s, and the hub cannot be asked for it. If the "
                "model has one, its vectors may be wrong: run with access to the hub, in a new "
                "work folder.",
                *(name, folder, " or ".join(lacking)),
            )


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
