"""Which of the user's files a bundle may run: those named, and the helpers found from them."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ...competition.runtime.errors import UserError
from ...competition.runtime.plugin_files import PluginFiles, SourceFile
from ...competition.runtime.plugins import read_plugin
from .description import Code, Component


def allowed_files(code: Code, allow: Sequence[Path]) -> tuple[str, PluginFiles]:
    """The reference and the files to load. `require_allowed` must have passed."""
    files = _matching(code, allow)
    assert files is not None
    return f"{files.main.path}:{code.name}", files


def _matching(code: Code, allow: Sequence[Path]) -> PluginFiles | None:
    """The user's files, if each of its files is the very one that was trained with.

    The bundle's copies are not looked at unless they are named, or a bundle could add code of its
    own to a file that the user trusts.
    """
    named = {source.sha256: source for source in map(SourceFile.read, allow)}
    for path in allow:
        if SourceFile.read(path).sha256 != code.sha256:
            continue
        files, helpers = read_plugin(path), {}
        for name, hashed in code.helpers.items():
            beside = [SourceFile.read(one) for one in [path.parent / name] if one.is_file()]
            for source in (named.get(hashed), files.helpers.get(name), *beside):
                if source is not None and source.sha256 == hashed:
                    helpers[name] = source
        if len(helpers) == len(code.helpers):
            return PluginFiles(files.main, dict(sorted(helpers.items())), closed=True)
    return None


def require_allowed(folder: Path, pieces: Sequence[Component], allow: Sequence[Path]) -> None:
    for path in allow:
        if path.suffix != ".py" or not path.is_file():
            raise UserError(f"--allow takes a Python file, and {path} is none.")
    lacking = {
        f"{piece.name} ({piece.base.file}:{piece.base.name})": piece.base
        for piece in pieces
        if isinstance(piece.base, Code) and _matching(piece.base, allow) is None
    }
    if not lacking:
        return
    codes = list(lacking.values())
    copies = dict.fromkeys(str(code.copy_in(folder)) for code in codes)
    helpers = {str(c.copy_in(folder).parent / name): None for c in codes for name in c.helpers}
    edits = [edit for code in codes for path in allow if (edit := _edit(code, path))]
    raise UserError(
        f"The bundle {folder} needs code that is not pairstack's: {', '.join(lacking)}. "
        + "".join(edits[:1])
        + (f"That code imports and runs {', '.join(helpers)}. " if helpers else "")
        + "Such code can do anything, so it runs only if you name its file. Read the bundle's "
        + ("copies" if helpers else "copy")
        + f", then pass {' '.join(f'--allow {shlex.quote(copy)}' for copy in copies)} "
        "(in Python, allow=[...])."
    )


def _edit(code: Code, path: Path) -> str:
    """Why a file that looks like the one wanted will not do."""
    files = read_plugin(path)
    if files.main.sha256 != code.sha256:
        return f"{path} is not the file that it was trained with. " * (path.name == code.file)
    found = {name: source.sha256 for name, source in files.helpers.items()}
    others = ", ".join(name for name, hashed in code.helpers.items() if found.get(name) != hashed)
    return f"Of the modules that {path} imports, these are missing or have changed: {others}. "
