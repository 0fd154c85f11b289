"""A pretrained model's licence, as its model card states it."""

from contextlib import suppress
from pathlib import Path

_CARD = "README.md"
_PATIENCE = 5
"""Seconds to wait for the hub's answer."""


def licence_of(model: str) -> str | None:
    """None if there is no card, if it cannot be fetched, or if it names no licence."""
    from huggingface_hub import metadata_load

    with suppress(Exception):  # the hub's client passes on the errors of its own libraries
        stated = metadata_load(_card(model)) or {}
        licence = stated.get("license_name") or stated["license"]
        return ", ".join(licence) if isinstance(licence, list) else str(licence)
    return None


def _card(model: str) -> str | Path:
    from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache

    if Path(model).is_dir():
        return Path(model, _CARD)
    name, _, revision = model.partition("@")
    if isinstance(cached := try_to_load_from_cache(name, _CARD, revision=revision or None), str):
        return cached
    model_info(name, revision=revision or None, timeout=_PATIENCE)  # a download would try for long
    # By its commit, so that the cache goes on giving the weights that were trained with.
    config = try_to_load_from_cache(name, "config.json", revision=revision or None)
    commit = Path(config).parent.name if isinstance(config, str) else revision or None
    return hf_hub_download(name, _CARD, revision=commit)
