"""Functions and classes of a notebook as plug-in files, so that workers and bundles get them."""

import base64
import dataclasses
import dis
import inspect
import io
import re
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from .digest import digest, digest_file
from .errors import UserError

MARK = b"# Made by pairstack from the object "
"""Such a file's first line ends with a hash that only an edit changes. Its pickle has none."""

_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__"),
    *("_abc_impl", "__abstractmethods__", "__dataclass_params__"),
    *("__annotations__", "__parameters__"),
}
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_FOLDER = "pairstack-cells-"
_Cached = type(cache(len))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if value is dataclasses.MISSING:  # a copy would pass for the default of a field
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, _Cached) and value.__module__ == "__main__":
            is_endless = value.cache_info().maxsize is None
            return cache if is_endless else lru_cache, (value.__wrapped__,)
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def as_plugin(code: Any, name: str) -> str:
    """A reference "file.py:name" to a function, a class or another object that can be called."""
    name = re.sub(r"\W|^(?=\d)", "_", name)
    pickled = io.BytesIO()
    try:
        _Pickler(pickled).dump(code)
    except Exception as error:
        raise UserError(
            f"{name} cannot be sent to the workers: {error}. Let it use no open file, lock or "
            "connection that is defined outside it."
        ) from error
    key = digest(_content(code, set()))
    path = Path(_folder().name, key, f"{name}_from_cell.py")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        text = f"import base64\nimport pickle\n\n{name} = pickle.loads(base64.b64decode(\n"
        text += f'    "{base64.b64encode(pickled.getvalue()).decode()}"\n))\n'
        path.write_bytes(MARK + f"{key}\n{text}".encode())
    return f"{path}:{name}"


def without_folder(reference: str) -> str:
    """A reference of `as_plugin` without the part that differs in each process."""
    return re.sub(rf"^.*{_FOLDER}\w+[/\\]", "", reference)


@cache
def _folder() -> TemporaryDirectory[str]:
    """It goes when the process ends."""
    return TemporaryDirectory(prefix=_FOLDER)


def _content(value: Any, seen: set[int]) -> object:
    """What the code does and reads, without where it was typed."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, ModuleType):
        return [value.__name__, _own_source(value)]
    if isinstance(value, FunctionType | type) and _is_importable(value):
        return [value.__qualname__, _content(sys.modules[value.__module__], seen)]
    if id(value) in seen:
        return "itself"
    parts = _parts(value)
    if parts is None:
        return _state(value, seen | {id(value)})
    found = [_content(part, seen | {id(value)}) for part in parts]
    return sorted(map(digest, found)) if isinstance(value, set | frozenset) else found


def _state(value: Any, seen: set[int]) -> str:
    """The hash of a library's object, which may hold the user's code, as a Pipeline does."""
    from joblib.hashing import NumpyHasher

    class Hasher(NumpyHasher):  # type: ignore[misc]
        def save(self, part: Any) -> None:
            is_own = isinstance(part, FunctionType | type) and part.__module__ == "__main__"
            is_local = isinstance(part, FunctionType) and "<" in part.__qualname__
            super().save(digest(_content(part, seen)) if is_own or is_local else part)

    return str(Hasher().hash(value))


def _parts(value: Any) -> list[Any] | None:
    match value:
        case FunctionType():
            names = [name for name in _names(value.__code__) if name in value.__globals__]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = [value.__defaults__, value.__kwdefaults__, vars(value)]
            return [value.__code__, defaults, closure, [value.__globals__[n] for n in names]]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        case type():
            own = {name: v for name, v in vars(value).items() if name not in _BOOKKEEPING}
            written = {name: v for name, v in own.items() if not _is_generated(v)}
            return [value.__name__, value.__bases__, written]
        case dataclasses.Field():
            return [
                v for v in (value.default, value.default_factory) if v is not dataclasses.MISSING
            ]
        case cached_property():
            return [value.func]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case partial():
            return [value.func, value.args, value.keywords]
        case Mapping():
            return [*value.items()]
        case list() | tuple() | set() | frozenset():
            return [*value]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if arguments := getattr(value, "__args__", None):  # as in Member[Options]
        return [getattr(value, "__origin__", None), arguments]
    if hasattr(value, "__dict__") and (callable(value) or not _is_importable(type(value))):
        return [type(value), vars(value)]
    return None


def _is_generated(method: Any) -> bool:
    """As a dataclass's `__init__` is."""
    inner = inspect.unwrap(method) if isinstance(method, FunctionType) else None
    return isinstance(inner, FunctionType) and "__create_fn__" in inner.__code__.co_qualname


def _names(code: CodeType) -> list[str]:
    """The globals that it reads. `co_names` has attributes too, as the `model` of `self.model`."""
    loads = (one for one in dis.get_instructions(code) if one.opname in _LOADS)
    inner = (name for one in code.co_consts if isinstance(one, CodeType) for name in _names(one))
    return [*dict.fromkeys(one.argval for one in loads), *inner]


def _is_importable(code: FunctionType | type) -> bool:
    home = sys.modules.get(code.__module__)
    return code.__module__ != "__main__" and getattr(home, code.__qualname__, None) is code


def _own_source(module: ModuleType) -> str:
    """Empty for a library."""
    file = getattr(module, "__file__", None) or ""
    is_library = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    if is_library or module.__name__.startswith("pairstack.") or not file.endswith(".py"):
        return ""
    return digest_file(Path(file))
