"""The table of families, and choosing among them."""

from typing import Any

from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.overrides import override
from ...competition.runtime.plugin_files import PluginFiles
from ...competition.runtime.plugins import load_plugin
from ...competition.settings.sections import FeatureSettings
from ..failures import naming_failures
from ..family import Family, Layout
from .columns import UserColumns
from .coordinates import Coordinates
from .cross import Cross
from .edit import Edit
from .fields import Fields
from .fuzzy import Fuzzy
from .graph import Graph
from .matching import Matching
from .overlap import Overlap
from .pinyin import Pinyin
from .rivals import Rivals
from .sentence import Sentence
from .surface import Surface
from .tfidf import Tfidf
from .thread import Thread
from .topics import Topics
from .vectors import Vectors
from .wmd import Wmd

FAMILIES: dict[str, type[Family[Any]]] = {
    "overlap": Overlap,
    "edit": Edit,
    "fuzzy": Fuzzy,
    "matching": Matching,
    "pinyin": Pinyin,
    "tfidf": Tfidf,
    "vectors": Vectors,
    "coordinates": Coordinates,
    "sentence": Sentence,
    "cross": Cross,
    "wmd": Wmd,
    "topics": Topics,
    "surface": Surface,
    "thread": Thread,
    "graph": Graph,
    "columns": UserColumns,
    "fields": Fields,
    "rivals": Rivals,
}


def choose_families(settings: FeatureSettings, layout: Layout) -> dict[str, Family[Any]]:
    """The families in use, with their options, in the table's order and then the user's own.

    One of the user's own takes the place of a built-in one of its name.
    """
    table = {name: kind for name, kind in FAMILIES.items() if name not in settings.custom}
    table |= {name: own_family(name, place) for name, place in settings.custom.items()}
    named = [*(settings.families or ()), *settings.add, *settings.custom]
    for name in (*named, *settings.without, *settings.options):
        if name not in table:
            raise unknown("feature family", name, table)
    chosen = {}
    for name, kind in table.items():
        changes = settings.options.get(name, {})
        with naming_failures(name, kind):
            family = kind(override(kind.defaults(layout), changes, f"features {name}"), layout)
            lack = kind.lacks(layout)
            usual = settings.families is None and not lack and kind.by_default(layout)
        if (name in named or usual) and name not in settings.without:
            if lack:
                raise UserError(f"The feature family {name!r} needs {lack}. Or leave it out.")
            chosen[name] = family
    if not chosen:
        raise UserError("No feature family is left. Name at least one in features.families.")
    return chosen


def own_family(name: str, reference: str, files: PluginFiles | None = None) -> type[Family[Any]]:
    if not name.isidentifier():
        raise UserError(
            f"{name!r} cannot name your own feature family. Choose a name of letters, digits and "
            "underscores."
        )
    kind = load_plugin(reference, files)
    if not (isinstance(kind, type) and issubclass(kind, Family)) or kind.__abstractmethods__:
        raise UserError(
            f"{reference} must be a subclass of pairstack.features.family.Family "
            "with a method transform(self, batch, state)."
        )
    return kind
