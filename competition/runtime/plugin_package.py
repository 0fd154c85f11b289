"""Running a plug-in and its helpers as a package of their own.

`sys.path` stays as it is and no helper takes its plain name in `sys.modules`. So a helper neither
hides a library nor meets another plug-in's, and an edited one is simply part of a new package.
"""

import builtins
import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import cloudpickle

from .plugin_files import Folders, PluginFiles, SourceFile, find_helpers
from .progress import log

PREFIX = "pairstack_plugin_"

_MAIN = "__plugin__"


class PluginPackage:
    """The finder and the loader of one plug-in's modules."""

    def __init__(self, name: str, files: PluginFiles, folders: Folders) -> None:
        self.name, self.files, self._folders = name, files, folders
        self.unforeseen: list[str] = []
        """The helpers that only running the main file brought to light."""
        self._sources = {**files.helpers, f"{_MAIN}.py": files.main}
        self._asked: set[str] = set()
        self._is_loaded = False
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=lambda name: getattr(importlib, name), import_module=self._import_module
        )

    def load(self) -> ModuleType:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        main = importlib.import_module(f"{self.name}.{_MAIN}")
        self._is_loaded = True
        # So that joblib's processes, which cannot import the package, get its functions whole.
        cloudpickle.register_pickle_by_value(sys.modules[self.name])
        return main

    def unload(self) -> None:
        sys.meta_path.remove(self)
        for name in [name for name in sys.modules if name.partition(".")[0] == self.name]:
            del sys.modules[name]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != self.name:
            return None
        if module and not self._has(module):
            if self.files.closed:
                raise ModuleNotFoundError(f"No module named {module!r}", name=name)
            return None
        source = self._source(module)
        spec = ModuleSpec(name, self, origin=source and str(source.path))  # type: ignore[arg-type]
        spec.has_location = source is not None
        if source is None or f"{module.replace('.', '/')}/__init__.py" in self._sources:
            spec.submodule_search_locations = [str(source.path.parent)] if source else []
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        if source := self._source(module.__name__.partition(".")[2]):
            vars(module)["__builtins__"] = self._builtins
            # Compiled by hand, so that no __pycache__ is written beside the user's file.
            exec(compile(source.content, source.path, "exec", dont_inherit=True), vars(module))

    def _source(self, module: str) -> SourceFile | None:
        stem = module.replace(".", "/")
        return self._sources.get(f"{stem}/__init__.py") or self._sources.get(f"{stem}.py")

    def _has(self, module: str) -> bool:
        """Whether the user's files hold it. A folder of modules needs no __init__.py."""
        if not (self._source(module) or self.files.closed or module in self._asked):
            self._look_for(module)
        folder = module.replace(".", "/") + "/"
        return bool(self._source(module)) or any(key.startswith(folder) for key in self._sources)

    def _look_for(self, module: str) -> None:
        """For a name that is computed, or a folder that the code itself adds to `sys.path`."""
        self._asked.add(module)
        found = find_helpers(SourceFile(self.files.main.path, b""), self._folders, [module])
        if not found.keys() - self._sources.keys():
            return
        self._sources = found | self._sources
        if self._is_loaded:
            log.warning(
                "%s imports %s in a way that cannot be foreseen, so an edit to it retrains nothing "
                "and a bundle will lack it. Import it at the top of the file.",
                *(self.files.main.path, module),
            )
        else:
            self.unforeseen.append(module)

    def _is_own(self, module: str) -> bool:
        return self._has(module) or self._has(module.partition(".")[0])

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # C code, such as pickle's, passes an empty list and then reads `sys.modules[name]`.
        if level or fromlist == [] or not self._is_own(name):
            module = builtins.__import__(name, globals, locals, fromlist or (), level)
            return self._importlib if module is importlib else module
        module = builtins.__import__(f"{self.name}.{name}", fromlist=fromlist or ())
        return module if fromlist else sys.modules[f"{self.name}.{name.partition('.')[0]}"]

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        if name.startswith(".") and package and self._is_own(package):
            package = f"{self.name}.{package}"
        is_own = not name.startswith(".") and self._is_own(name)
        return importlib.import_module(f"{self.name}.{name}" if is_own else name, package)
