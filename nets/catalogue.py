"""The table of nets, and the option sets that give the papers' forms.

Listing the members must not load PyTorch, so a small class names each architecture and imports it
on use.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..competition.member import Entry, Joined, Member
from .architectures.encoder_options import EncoderOptions, TopLayersOptions
from .architectures.net_options import NetOptions, QcnOptions, ResimOptions, SiameseOptions
from .encoder_member import FineTuned
from .few_rows import Stack, StoredNet, resim, siamese
from .member import Net
from .top_layers_member import TunedTop

if TYPE_CHECKING:
    from .architectures.network import NetSizes, Network


class SiameseNet(StoredNet):
    options: SiameseOptions

    def joined(self, models: Sequence[Member[Any]]) -> Joined | None:
        is_plain = "cnn" not in self.options.encoder and self.options.body == "joined"
        return siamese(Stack(models)) if is_plain else None

    def build(self, shape: "NetSizes") -> "Network":
        from .architectures.siamese import Siamese

        return Siamese(self.options, shape)


class ResimNet(StoredNet):
    options: ResimOptions
    has_attention = True

    def joined(self, models: Sequence[Member[Any]]) -> Joined | None:
        return resim(Stack(models))

    def build(self, shape: "NetSizes") -> "Network":
        from .architectures.resim import Resim

        return Resim(self.options, shape)


class QcnNet(Net):
    options: QcnOptions
    has_attention = reads_spellings = True

    def build(self, shape: "NetSizes") -> "Network":
        from .architectures.qcn import Qcn

        return Qcn(self.options, shape)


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
_CCKS_LSTM = _CCKS | {"pooling": "last"}
_CCKS_RESIM = _CCKS | {"projection": False}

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

_WORDS: dict[str, Any] = {"level": "word", "max_tokens": 150}
_ANSWERS: dict[str, Any] = _WORDS | {
    "vector_size": 48,
    "hidden": 64,
    "batch_size": 64,
    "share": 16,
    "ranking": 1.0,
}


def _both_levels(
    name: str, member: type[Net], options: NetOptions, paper: dict[str, Any]
) -> dict[str, Entry]:
    on_characters = Entry(member, options, {"paper": paper})
    return {f"{name}-char": on_characters, f"{name}-word": on_characters.with_options(**_WORDS)}


NETS: dict[str, Entry] = {
    "qcn": Entry(QcnNet, QcnOptions(), {"paper": _QCN} | ABLATIONS),
    "lstm-concat": Entry(SiameseNet, SiameseOptions(encoder="lstm", **_ANSWERS)),
    "lstm-subject-body": Entry(
        SiameseNet, SiameseOptions(encoder="lstm", body="apart", **_ANSWERS)
    ),
    **_both_levels("cnn", SiameseNet, SiameseOptions(encoder="cnn"), _CCKS),
    **_both_levels("bilstm", SiameseNet, SiameseOptions(encoder="bilstm"), _CCKS_LSTM),
    **_both_levels("cnn-bilstm", SiameseNet, SiameseOptions(encoder="cnn-bilstm"), _CCKS_LSTM),
    **_both_levels("resim", ResimNet, ResimOptions(), _CCKS_RESIM),
}

ENCODERS: dict[str, Entry] = {
    "cross-encoder": Entry(FineTuned, EncoderOptions(reading="cross")),
    "bi-encoder": Entry(FineTuned, EncoderOptions(reading="bi", share=16)),
}

TOP_LAYERS = {"top-layers": Entry(TunedTop, TopLayersOptions())}

PAPER_FORMS = {name: net.variants["paper"] for name, net in NETS.items() if "paper" in net.variants}
"""For each net, the changes to its options that give the form its paper describes."""
