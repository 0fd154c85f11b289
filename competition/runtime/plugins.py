"""Loading a class or a function from a user's own Python file, which may import others."""

import sys
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from .digest import digest
from .errors import UserError, is_disk_full
from .notebook_code import MARK
from .plugin_files import Folders, PluginFiles, SourceFile, find_helpers
from .plugin_package import PREFIX, PluginPackage


@dataclass
class _Learnt:
    """What running a plug-in has shown of its imports."""

    added: list[Path] = field(default_factory=list)
    """The folders that it put on `sys.path`, where another plug-in may put its own before them."""
    homes: list[Path] = field(default_factory=list)
    """The folders that its helpers came from, for after an `os.chdir`."""
    modules: list[str] = field(default_factory=list)


_learnt: dict[SourceFile, _Learnt] = {}
_packages: dict[str, PluginPackage] = {}
_loading = threading.RLock()


def load_plugin(reference: str, files: PluginFiles | None = None) -> Any:
    """The object that "file.py:name" names, in `files` or else in the files as they are now."""
    file, _, name = reference.rpartition(":")
    module = _run(files or plugin_files(reference))
    if not hasattr(module, name):
        raise UserError(f"{file} defines no {name!r}. Check the name after the colon.")
    return getattr(module, name)


def plugin_digest(reference: str) -> str:
    """Changes when the user edits the file, or a module of their own that it imports."""
    files, name = plugin_files(reference), split_reference(reference)[1]
    if files.main.content.startswith(MARK):
        return digest(files.main.content.partition(b"\n")[0].decode(), name)
    return digest(*_hashes(files), name)


def plugin_files(reference: str) -> PluginFiles:
    """The file and its helpers. The file is run, since that may decide what it imports."""
    path = split_reference(reference)[0]
    files = read_plugin(path)
    if files.main in _learnt:
        return files
    _run(files)
    return read_plugin(path)


def read_plugin(path: Path) -> PluginFiles:
    """The file and the helpers that are known without running anything."""
    main = SourceFile.read(path)
    modules = _learnt.get(main, _Learnt()).modules
    return PluginFiles(main, find_helpers(main, _folders(main), modules))


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name:
        raise UserError(f'{reference!r} should have the form "file.py:name".')
    if not Path(file).is_file():
        raise UserError(f"{file} does not exist, so {name!r} cannot be loaded from it.")
    return Path(file), name


def own_line(error: BaseException) -> str | None:
    """The last "file:line" of the user's own code that an error passed through."""
    lines = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(PREFIX)
    ]
    return lines[-1] if lines else None


def _run(files: PluginFiles) -> ModuleType:
    """Once per content. The name holds no path, so that pickled objects open anywhere."""
    name, main = PREFIX + digest(*_hashes(files)), files.main
    with _loading:
        if name in _packages and _packages[name].files != files:
            _packages.pop(name).unload()
        package = _packages.setdefault(name, PluginPackage(name, files, _folders(main)))
        before = list(sys.path)
        try:
            module = package.load()
        except (Exception, SystemExit) as error:
            _packages.pop(name).unload()
            if is_disk_full(error):
                raise OSError(str(error)) from error
            place = f" at {line}" if (line := own_line(error)) else ""
            cause = str(error).replace(f"{name}.", "")
            raise UserError(
                f"{main.path} failed to load: {type(error).__name__}: {cause}{place}"
            ) from error
        if not files.closed:
            learnt = _learnt.setdefault(main, _Learnt())
            learnt.added += [Path(new).absolute() for new in sys.path if new not in before]
            homes = [one.path.parents[key.count("/")] for key, one in files.helpers.items()]
            learnt.homes = list(dict.fromkeys([*homes, *learnt.homes]))
            learnt.modules = sorted({*learnt.modules, *package.unforeseen})
        # Models that members have pickled may know the module by this name.
        sys.modules[PREFIX + digest(str(main.path.resolve()), _hashes(files)[0])] = module
        return module


def _folders(main: SourceFile) -> Folders:
    learnt = _learnt.get(main, _Learnt())
    return Folders([main.path.resolve().parent, *learnt.added], learnt.homes)


def _hashes(files: PluginFiles) -> list[object]:
    helpers = ([name, source.sha256] for name, source in files.helpers.items())
    return [files.main.sha256[:16], *helpers]
