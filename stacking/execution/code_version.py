"""Whether a node has the sender's code. It imports little, so that a worker starts fast."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from ...competition.runtime.digest import digest

_FOLDERS = ("competition", "features", "nets", "stacking")


@cache
def code_version(root: Path = Path(__file__).parents[2]) -> str:
    """With a hash of the source that a job runs, since two checkouts share a version number."""
    files = (path for folder in _FOLDERS for path in (root / folder).rglob("*.py"))
    texts = {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in files}
    return f"{version('pairstack')}+{digest(texts)}"


def other_code(senders: str) -> str | None:
    """What is wrong, if this node's `code_version` is not the sender's."""
    if (ours := code_version()) == senders:
        return None
    return f"a node has other code, pairstack {ours}. Install {senders} on all"
