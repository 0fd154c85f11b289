"""The table of members, and the entry for a user's own."""

from dataclasses import dataclass, is_dataclass
from typing import get_args

from ...competition.member import Entry, Member
from ...competition.runtime.errors import UserError
from ...competition.runtime.plugin_files import PluginFiles
from ...competition.runtime.plugins import load_plugin
from ...nets.catalogue import ENCODERS, NETS, TOP_LAYERS
from .boosting import Boosting, BoostingOptions
from .forest import Forest, ForestOptions
from .linear import Linear, LinearOptions

MEMBERS: dict[str, Entry] = {
    "linear": Entry(Linear, LinearOptions()),
    "probe": Entry(Linear, LinearOptions(c=0.5, ngrams=0)),
    "lightgbm": Entry(Boosting, BoostingOptions()),
    "forest": Entry(Forest, ForestOptions()),
    **NETS,
    **ENCODERS,
    **TOP_LAYERS,
}


@dataclass(frozen=True)
class _NoOptions:
    pass


def own_entry(reference: str, files: PluginFiles | None = None) -> Entry:
    member = load_plugin(reference, files)
    if not (isinstance(member, type) and issubclass(member, Member)):
        raise UserError(f"{reference} must be a subclass of pairstack.api.Member.")
    if missing := sorted(member.__abstractmethods__):
        raise UserError(f"{reference} must define {', '.join(missing)}.")
    bases = (base for cls in member.__mro__ for base in getattr(cls, "__orig_bases__", ()))
    options = next((kind for base in bases for kind in get_args(base) if is_dataclass(kind)), None)
    return Entry(member, options() if isinstance(options, type) else _NoOptions())
