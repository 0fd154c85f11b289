"""Finding the user's own modules that a plug-in imports, without running any of them."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from os.path import isdir, isfile
from pathlib import Path


@dataclass(frozen=True)
class SourceFile:
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "SourceFile":
        return cls(path.absolute(), path.read_bytes())

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class PluginFiles:
    """A plug-in's code at one moment. These very bytes are hashed, shipped and run."""

    main: SourceFile
    helpers: Mapping[str, SourceFile] = field(default_factory=dict)
    """By the path that an import finds each under, such as "tools/words.py"."""
    closed: bool = False
    """Whether no further file of the user's may be looked for, as in a bundle."""

    def copy_to(self, folder: Path) -> "PluginFiles":
        """The main file, with all helpers beside it."""
        copies = {}
        for name, source in {**self.helpers, self.main.path.name: self.main}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source.content)
            copies[name] = SourceFile(folder / name, source.content)
        helpers = {name: copies[name] for name in self.helpers}
        return PluginFiles(copies[self.main.path.name], helpers, closed=True)


@dataclass(frozen=True)
class Folders:
    """Where helpers are looked for: before `sys.path` and the current folder, and after them."""

    first: Sequence[Path]
    last: Sequence[Path]


def find_helpers(main: SourceFile, folders: Folders, more: Iterable[str]) -> dict[str, SourceFile]:
    """What `main` and the modules `more` import, anywhere in their text and at any remove."""
    found: dict[str, SourceFile] = {}
    waiting, seen = [*_imports(main.content, ""), *more], set()
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        parent, _, last = module.rpartition(".")
        waiting += [parent] if parent else []
        if (root := root_of(module.partition(".")[0], folders)) is None:
            continue
        place = root.joinpath(*module.split("."))
        if last == "*":
            children = [*place.parent.glob("*.py"), *place.parent.glob("*/")]
            waiting += [f"{parent}.{path.stem}" for path in children if _is_module(path.stem)]
        elif path := _file_of(place):
            source = found[path.relative_to(root).as_posix()] = SourceFile.read(path)
            waiting += _imports(source.content, module if path.parent == place else parent)
    return dict(sorted(found.items()))


def root_of(name: str, folders: Folders) -> Path | None:
    """The folder that holds the user's top-level module `name`. None for a library's name."""
    if name in sys.stdlib_module_names or name in ("pairstack", "__main__"):
        return None
    on_path = [Path(entry).absolute() for entry in sys.path]
    usual = next((folder for folder in on_path if _file_of(folder / name)), None)
    libraries = [str(folder) for folder in on_path if _holds_libraries(folder)]
    if PathFinder.find_spec(name, libraries):
        # Only the user's own search path can put a module before a library, unless that is loaded.
        loaded = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if usual is None or any(map(loaded.is_relative_to, libraries)):
            return None
        return None if _holds_libraries(usual) else usual
    everywhere = (*folders.first, *on_path, Path.cwd(), *folders.last)
    own = [folder for folder in everywhere if str(folder) not in libraries]
    regular = (folder for folder in own if _file_of(folder / name))
    without_init = (path.parent for path in filter(isdir, (folder / name for folder in own)))
    root = next(regular, None) or next(without_init, None)
    hooks = (finder for finder in sys.meta_path if finder is not PathFinder)
    return None if root is None or any(hook.find_spec(name, None) for hook in hooks) else root


def _file_of(place: Path) -> Path | None:
    files = place / "__init__.py", place.with_name(f"{place.name}.py")
    # Path.is_file raises for a folder that may not be read, which an import just passes over.
    return next(filter(isfile, files), None)


def _is_module(name: str) -> bool:
    return name.isidentifier() and not name.startswith("__")


@cache
def _holds_libraries(folder: Path) -> bool:
    """`pip install --target` makes such a folder anywhere, and leaves its records in it."""
    return (
        folder.name in ("site-packages", "dist-packages")
        or folder.is_relative_to(sysconfig.get_path("stdlib"))
        or any(folder.glob("*.dist-info"))
    )


@lru_cache(1024)
def _imports(content: bytes, package: str) -> tuple[str, ...]:
    """The full names that may be modules. "tools.*" stands for all modules of that package."""
    try:
        nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError):  # running the file reports it
        return ()
    names = {_absolute(name, package) for name in _named(nodes, package)}
    return tuple(n for n in names if all(map(str.isidentifier, n.removesuffix(".*").split("."))))


def _named(nodes: Sequence[ast.AST], package: str) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                start = "." * level + (f"{module}." if module else "")
                yield from (start + alias.name for alias in names)
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=args) if (
                called in ("import_module", "__import__")
            ):
                # A name that is computed most likely comes from one of the file's strings.
                is_plain = bool(args) and isinstance(args[0], ast.Constant)
                for text in args[:1] if is_plain else nodes:
                    if isinstance(text, ast.Constant) and isinstance(text.value, str):
                        yield text.value + "*" * text.value.endswith(".")
                if package and not is_plain:
                    yield ".*"


def _absolute(name: str, package: str) -> str:
    if not (level := len(name) - len(name.lstrip("."))):
        return name
    parts = package.split(".") if package else []
    return ".".join([*parts[: max(len(parts) - level + 1, 0)], name[level:]])
