"""The whole flow for Python users. The names here are the public API; all else is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..competition.member import Context, Examples, Inputs, Member, Needs, Traits
    from ..competition.runtime.errors import MemberError, UserError
    from ..competition.score_files import score_files
    from ..features.batch import Batch
    from ..features.family import Family, State, Training
    from ..features.transformer import PairFeatures
    from ..nets.encoder_member import FineTuned
    from .bundle import Bundle, load
    from .estimators import PairClassifier, PairRegressor
    from .exporting import Exported
    from .run import Result, Run, Tuned
    from .search import Index

__all__ = [
    "Batch",
    "Bundle",
    "Context",
    "Examples",
    "Exported",
    "Family",
    "FineTuned",
    "Index",
    "Inputs",
    "Member",
    "MemberError",
    "Needs",
    "PairClassifier",
    "PairFeatures",
    "PairRegressor",
    "Result",
    "Run",
    "State",
    "Training",
    "Traits",
    "Tuned",
    "UserError",
    "load",
    "score_files",
]

_HOMES = {
    "..competition.runtime.errors": ("UserError", "MemberError"),
    "..competition.score_files": ("score_files",),
    "..competition.member": ("Context", "Examples", "Inputs", "Member", "Needs", "Traits"),
    "..features.batch": ("Batch",),
    "..features.family": ("Family", "State", "Training"),
    "..features.transformer": ("PairFeatures",),
    "..nets.encoder_member": ("FineTuned",),
    ".bundle": ("Bundle", "load"),
    ".estimators": ("PairClassifier", "PairRegressor"),
    ".exporting": ("Exported",),
    ".run": ("Result", "Run", "Tuned"),
    ".search": ("Index",),
}


def __getattr__(name: str) -> Any:
    """Each name loads on first use, so that nobody waits for a library they do not need."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
