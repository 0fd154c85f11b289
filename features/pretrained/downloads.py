"""Calls to the Hugging Face hub's client, and what its errors mean for the user."""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import amount, log
from .model_files import PICKLED, POOLING

T = TypeVar("T")

_PATIENCE = 10
"""Seconds to wait for the hub's answer."""
_PAUSES = (1, 3, 9)
"""Seconds between tries while the hub is busy. Its client repeats only some of its requests."""
_BUSY = (429, 500, 502, 503, 504)


def cached_copy(model: str, patterns: Sequence[str]) -> tuple[Path | None, bool]:
    """Its folder if there is one, and whether it is finished as far as the client can tell."""
    from huggingface_hub import snapshot_download

    name, _, revision = model.partition("@")
    try:
        found = snapshot_download(
            name, revision=revision or None, allow_patterns=[*patterns], local_files_only=True
        )
    except (OSError, ValueError) as error:  # the latter for a name that the hub could not have
        unfinished = getattr(error, "snapshot_path", None)
        return Path(unfinished) if unfinished else None, False
    return Path(found), True


def may_lack(name: str, folder: Path) -> list[str]:
    """Other programs cache only the files that they read, and not the list of all there are.

    Without that list, a model that states no pooling looks like one whose file is missing.
    """
    import huggingface_hub as client

    files = {"tokenizer_config.json"}
    if "ForSequenceClassification" not in str(json.loads((folder / "config.json").read_bytes())):
        files.add(POOLING)  # a cross-encoder's head does its pooling
    with suppress(Exception):  # there is no list, or the client is too early to keep one
        files &= {file.path for file in client.get_cached_repo_tree(name, revision=folder.name)}
    return sorted(file for file in files if not (folder / file).exists())


def file_sizes(model: str) -> dict[str, int]:
    from huggingface_hub import HfApi

    name, _, revision = model.partition("@")
    info = _patiently(
        lambda: HfApi().model_info(
            name, revision=revision or None, files_metadata=True, timeout=_PATIENCE
        )
    )
    return {file.rfilename: file.size or 0 for file in info.siblings or ()}


def config_on_the_hub(model: str) -> dict[str, Any]:
    """Empty if it cannot be had. The cache gets nothing, since that would look like a download."""
    from huggingface_hub import hf_hub_download

    name, _, revision = model.partition("@")
    # The client passes on the errors of its own libraries, and `download` reports them later.
    with suppress(Exception), tempfile.TemporaryDirectory(prefix="pairstack-") as folder:
        path = hf_hub_download(name, "config.json", revision=revision or None, cache_dir=folder)
        return dict(json.loads(Path(path).read_bytes()))
    return {}


def download(model: str, patterns: Sequence[str], *, announce: bool) -> Path:
    from huggingface_hub import snapshot_download

    name, _, revision = model.partition("@")
    sizes = file_sizes(model)
    wanted = [file for file in sizes if any(fnmatch(file, one) for one in patterns)]
    has_weights = any(fnmatch(file, "model*.safetensors") for file in wanted)
    if not has_weights and any(fnmatch(file, "pytorch_model*.bin") for file in sizes):
        raise UserError(f"The encoder {name} cannot be used: model.safetensors {PICKLED}.")
    if announce:
        size = sum(sizes[file] for file in wanted)
        log.info("Downloading %s%s, once.", model, f" ({amount(size)})" if size else "")
    return Path(
        _patiently(
            lambda: snapshot_download(name, revision=revision or None, allow_patterns=[*patterns])
        )
    )


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, which the client may have wrapped in another."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or status_of(error.__cause__)


def explain(error: Exception) -> str:
    """The cause, and what to do, in whole sentences."""
    if (status := status_of(error)) in (401, 403):
        return (
            "The hub refuses access. Check the name. If the model is gated or private, ask for "
            "access on its page, and log in with `hf auth login` or set HF_TOKEN."
        )
    if status == 404:
        return "The hub has no such model or revision. Check the name."
    if status in _BUSY:
        return f"The hub is busy (status {status}). Try again in a few minutes."
    cause = (str(error).strip() or repr(error)).splitlines()[0][:300].rstrip(".")
    return f"The hub's client says: {cause}."


def _patiently(call: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return call()
        except Exception as error:
            if status_of(error) not in _BUSY:
                raise
        time.sleep(pause)
    return call()
