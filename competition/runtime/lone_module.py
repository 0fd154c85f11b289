"""Importing one module of a library whose `__init__` would take a second to import all others."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from threading import Lock
from types import ModuleType
from typing import Any

_IMPORTING = Lock()


def import_alone(name: str, stand_ins: dict[str, dict[str, Any]]) -> ModuleType:
    """`stand_ins` holds, by module, the names that it imports from others but does not need.

    No trace stays in `sys.modules`, so whoever imports the library later gets all of it.
    """
    library, *inner = name.split(".")
    with _IMPORTING:
        if library in sys.modules:
            return import_module(name)
        try:
            for depth in range(len(inner)):
                package = ".".join([library, *inner[:depth]])
                if (spec := find_spec(package)) is None:
                    raise ModuleNotFoundError(f"No module named {package!r}", name=package)
                sys.modules[package] = module_from_spec(spec)
            for other, names in stand_ins.items():
                vars(sys.modules.setdefault(other, ModuleType(other))).update(names)
            return import_module(name)
        finally:
            for loaded in [one for one in list(sys.modules) if one.partition(".")[0] == library]:
                del sys.modules[loaded]
