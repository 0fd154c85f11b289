"""Functions, members and families that are given as Python objects, and not as files."""

from collections.abc import Mapping
from typing import Any

from ..competition.io import names
from ..competition.runtime.notebook_code import as_plugin
from ..competition.settings.loading import merge


def with_references(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `Run`, with "file.py:name" in place of each function and class."""
    given = dict(keywords)
    if callable(metric := given.get("metric")):
        given["metric"] = _metric(metric)
    if callable(function := given.get("postprocess")):
        given["postprocess"] = _function(function, "postprocess")
    if isinstance(given.get("members"), list | tuple):
        given["members"], classes = _named(given["members"])
        own = {name: {"base": kind} for name, kind in classes.items()}
        given = merge({"member": own}, given) if own else given
    if isinstance(features := given.get("features"), Mapping):
        for key in ("families", "add"):
            if isinstance(features.get(key), list | tuple):
                listed, classes = _named(features[key])
                features = merge(features, {key: listed} | ({"custom": classes} if classes else {}))
        given["features"] = features
    return {key: _referenced(v) if key in ("member", "features") else v for key, v in given.items()}


def _metric(metric: Any) -> str:
    from ..competition.scoring.metrics.scorers import Scored, is_scorer

    if is_scorer(metric):
        return as_plugin(Scored(metric), "scorer")
    return _function(metric, "metric")


def _function(function: Any, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return as_plugin(function, name if name.isidentifier() else otherwise)


def _named(items: Any) -> tuple[list[Any], dict[str, type]]:
    """The class `MyModel` is called `my_model`."""
    listed = [names.plain(item.__name__) if isinstance(item, type) else item for item in items]
    return listed, {n: item for n, item in zip(listed, items, strict=True) if n is not item}


def _referenced(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _referenced(inner) for key, inner in value.items()}
    return as_plugin(value, value.__name__) if isinstance(value, type) else value
