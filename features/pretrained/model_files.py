"""What is wrong with a pretrained encoder's folder, as far as that shows without loading it."""

import json
from pathlib import Path

POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"

FILE = "file/"
"""In a family's state, the prefix of a file that is kept as an array of bytes."""

PICKLED = (
    "is missing, and the weights in pytorch_model.bin can hold code and are not read. If you trust "
    "them, load the model and its tokenizer yourself, store both with save_pretrained(FOLDER), and "
    "name that folder. Otherwise choose another model"
)

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_OPTIONAL = ("tokenizer_config.json", "special_tokens_map.json", "modules.json", POOLING, PROMPTS)


def fault_of(folder: Path) -> str | None:
    """A clause such as "config.json is missing"."""
    weights = (
        _INDEX if (folder / _INDEX).exists() and not (folder / _WEIGHTS).exists() else _WEIGHTS
    )
    stated = [name for name in _OPTIONAL if (folder / name).exists()]
    if fault := _first_fault(folder, ["config.json", weights, *_tokenizer(folder), *stated]):
        return fault
    more = [POOLING] if "modules.json" in stated and _names_pooling(folder) else []
    if weights == _INDEX:
        try:
            more += sorted(set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values()))
        except (KeyError, TypeError, AttributeError):
            return f"{_INDEX} cannot be read"
    return _first_fault(folder, more)


def _names_pooling(folder: Path) -> bool:
    return b'"1_Pooling"' in (folder / "modules.json").read_bytes()


def _tokenizer(folder: Path) -> list[str]:
    older = [path.name for path in (*folder.glob("*.model"), *folder.glob("vocab.*"))]
    if (folder / "tokenizer.json").exists() or not older:
        return ["tokenizer.json"]
    return [*older, "merges.txt"] if older == ["vocab.json"] else older


def _first_fault(folder: Path, names: list[str]) -> str | None:
    return next((f"{name} {fault}" for name in names if (fault := _fault(folder / name))), None)


def _fault(path: Path) -> str | None:
    if not path.is_file():
        if path.name == _WEIGHTS and any(path.parent.glob("pytorch_model*.bin")):
            return PICKLED
        return "is missing"
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        return "is only a Git LFS pointer, which `git lfs pull` replaces with the file"
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")  # compares the file's length with its header
        elif path.suffix == ".json":
            expected = list if path.name == "modules.json" else dict
            if not isinstance(json.loads(path.read_bytes()), expected):
                return "cannot be read: it holds the wrong kind of JSON"
    except (ValueError, SafetensorError):
        return "cannot be read: it is cut short or damaged"
    return None if start else "is empty"
