"""The table of nets, and the option sets that give the papers' forms."""

from typing import Any

from ..competition.dataset.pairs import LEVELS
from ..competition.member import Entry
from .architectures.encoder_options import EncoderOptions
from .architectures.options import NetOptions, QcnOptions, ResimOptions, SiameseOptions
from .encoder_member import FineTuned
from .member import Net

_WORDS: dict[str, Any] = {"level": "word", "max_tokens": 150}
_ANSWERS: dict[str, Any] = _WORDS | {
    "vector_size": 48,
    "hidden": 64,
    "batch_size": 64,
    "share": 16,
    "ranking": 1.0,
}

_OPTIONS: dict[str, NetOptions] = {
    "qcn": QcnOptions(),
    "lstm-concat": SiameseOptions(encoder="lstm", **_ANSWERS),
    "lstm-subject-body": SiameseOptions(encoder="lstm", body="apart", **_ANSWERS),
    "cnn-char": SiameseOptions(encoder="cnn"),
    "cnn-word": SiameseOptions(encoder="cnn", **_WORDS),
    "bilstm-char": SiameseOptions(encoder="bilstm"),
    "bilstm-word": SiameseOptions(encoder="bilstm", **_WORDS),
    "cnn-bilstm-char": SiameseOptions(encoder="cnn-bilstm"),
    "cnn-bilstm-word": SiameseOptions(encoder="cnn-bilstm", **_WORDS),
    "resim-char": ResimOptions(),
    "resim-word": ResimOptions(**_WORDS),
}

NETS: dict[str, Entry] = {name: Entry(Net, options) for name, options in _OPTIONS.items()}

ENCODERS: dict[str, Entry] = {
    "cross-encoder": Entry(FineTuned, EncoderOptions(reading="cross")),
    "bi-encoder": Entry(FineTuned, EncoderOptions(reading="bi", share=16)),
}

_CCKS: dict[str, Any] = {
    "vectors": "word2vec",
    "vector_size": 100,
    "comparison": "concat",
    "batch_size": 128,
    "share": 1,
    "learning_rate": 1e-3,
    "vector_rate": 1.0,
    "schedule": "constant",
    "weight_decay": 0.0,
    "average": 0.0,
    "epochs": 20,
    "patience": 2,
}
_QCN: dict[str, Any] = {
    "vectors": "glove",
    "vector_size": 300,
    "char_size": 300,
    "hidden": 600,
    "batch_size": 32,
    "learning_rate": 1e-5,
    "vector_rate": 1.0,
    "schedule": "constant",
    "l2": 1e-6,
    "weight_decay": 0.0,
    "average": 0.0,
    "balance": True,
    "ranking": 0.0,
    "epochs": 50,
    "patience": 3,
}

_CCKS_NETS: dict[str, dict[str, Any]] = {
    "cnn": _CCKS,
    "bilstm": _CCKS | {"pooling": "last"},
    "cnn-bilstm": _CCKS | {"pooling": "last"},
    "resim": _CCKS | {"projection": False},
}

PAPER_FORMS: dict[str, dict[str, Any]] = {"qcn": _QCN} | {
    f"{net}-{level}": form for net, form in _CCKS_NETS.items() for level in LEVELS
}
"""For each net, the changes to its options that give the form its paper describes."""

ABLATIONS: dict[str, dict[str, Any]] = {
    "general-vectors": {"vectors_file": "glove.6B.300d.txt"},
    "no-characters": {"char_size": 0, "vector_size": QcnOptions.vector_size + QcnOptions.char_size},
    "subject-body-alignment": {"question": "aligned"},
    "subject-body-concatenation": {"question": "concatenated"},
    "scalar-attention": {"attention": "scalar"},
    "subject-only": {"question": "subject"},
    "body-only": {"question": "body"},
    "similarity-only": {"question": "similarity"},
    "disparity-only": {"question": "disparity"},
}
"""The changes to the options of `qcn` that give rows 1 to 9 of its paper's table 5."""
