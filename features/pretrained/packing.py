"""A pretrained model's files inside a family's state, so that nothing needs the hub afterwards."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from ...competition.runtime.digest import digest
from ...competition.runtime.files import read_json, write_json
from ...competition.runtime.mapped import release
from .encoder_spec import EncoderSpec, first_layers, harmless, read_pretrained
from .hub import FILES, files_of, locate
from .model_files import FILE, POOLING
from .subwords import Subwords

AS_STATED = "as_stated"
"""A stored state without this key keeps the reading that its members learnt from: only a text's
start, past the model's own length, and with the default prompt in place of an empty one."""
_WEIGHT = "weight/"
"""The first release kept an encoder as a "blueprint" and its weights, under this prefix."""
_SETTINGS = {
    *("max_seq_length", "do_lower_case", "transformer_task", "modality_config"),
    *("module_output_name", "processing_kwargs"),
}
"""Of sentence_bert_config.json. Its other keys become arguments of transformers' loaders."""
_MODULES = [
    {"name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
    {"name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
]


def pack(model: str, layers: int | None) -> dict[str, Any]:
    """Each file as an array of bytes. A model that lacks weights or needs code is refused."""
    read_pretrained(model, layers)  # sentence-transformers would make up the missing weights
    folder = locate(model)
    files = {
        FILE + path.relative_to(folder).as_posix(): np.fromfile(path, np.uint8)
        for path in files_of(folder)
    }
    return files | {"model": digest(files), AS_STATED: True}


def unpack(state: Mapping[str, Any], layers: int | None, folder: Path) -> None:
    """Writes a folder that sentence-transformers reads. A bundle's state is not trusted."""
    if "blueprint" in state:
        _from_blueprint(state, folder)
    for key in (key for key in state if key.startswith(FILE)):
        name = PurePosixPath(key.removeprefix(FILE))
        if any(name.match(one) and len(name.parts) == one.count("/") + 1 for one in FILES):
            (folder / name).parent.mkdir(exist_ok=True)
            state[key].tofile(folder / name)
            release(state[key])
    if (path := folder / "sentence_bert_config.json").exists():
        stated = read_json(path)
        write_json(path, {key: stated[key] for key in stated.keys() & _SETTINGS})
    whole = harmless(read_json(folder / "config.json"))
    write_json(folder / "config.json", config := first_layers(whole, layers))
    if config != whole:  # the pooling and the dense layers were trained for the last layer
        (folder / "modules.json").unlink(missing_ok=True)
    elif (folder / POOLING).exists() and not (folder / "modules.json").exists():
        write_json(folder / "modules.json", _MODULES)


def _from_blueprint(state: Mapping[str, Any], folder: Path) -> None:
    spec = EncoderSpec(**state["blueprint"])
    weights = {k.removeprefix(_WEIGHT): v for k, v in state.items() if k.startswith(_WEIGHT)}
    save_file(weights, folder / "model.safetensors")
    (folder / "tokenizer.json").write_bytes(spec.tokenizer.encode())
    padding = Subwords(spec.tokenizer).vocabulary[spec.config.get("pad_token_id") or 0]
    contents = {
        "config.json": spec.config,
        "tokenizer_config.json": {"tokenizer_class": "TokenizersBackend", "pad_token": padding},
        POOLING: {
            "embedding_dimension": spec.config.get("hidden_size") or spec.config["dim"],
            "pooling_mode": "cls" if spec.pooling == "first" else "mean",
        },
    }
    for name, content in contents.items():
        write_json(folder / name, content)
