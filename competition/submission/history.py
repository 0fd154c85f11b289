"""Writing submissions, and the record of them that the work folder keeps."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from glob import escape
from itertools import count
from pathlib import Path
from typing import Any

from ..runtime.errors import UserError
from ..runtime.files import read_json, write_atomically, write_json
from ..runtime.progress import log
from ..work.folder import WorkFolder

SUBMISSIONS = Path("submissions")


def free_path(stem: str, suffix: str, content: bytes) -> Path:
    """A path in `submissions/` that is named after the content, and holds no other."""
    stem = f"{stem}-{_hash(content)[:8]}"
    paths = (SUBMISSIONS / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists() or path.read_bytes() == content)


def companions(path: Path) -> tuple[Path, Path]:
    """Where a submission's description goes, and its scores if it holds labels."""
    description = path.with_suffix(".about.json" if path.suffix.lower() == ".json" else ".json")
    return description, path.with_suffix(".scores.csv")


def is_description(path: Path) -> bool:
    """Whether `write_submission` wrote this file."""
    try:
        return {"file", "sha256", "pairstack"} <= dict(read_json(path)).keys()
    except (OSError, ValueError, TypeError):
        return False


def write_submission(
    work: WorkFolder, path: Path, content: bytes, scores: bytes | None, about: Mapping[str, Any]
) -> None:
    description, scores_path = companions(path)
    for target in (path, description, scores_path):
        for draft in path.parent.glob(f".{escape(target.name)}.{'[0-9a-f]' * 8}.draft"):
            draft.unlink(missing_ok=True)  # left by a command that was killed here
    write_atomically(path, content)
    if scores is not None:
        write_atomically(scores_path, scores)
    write_json(description, {"file": path.name, "sha256": _hash(content), **about}, indent=1)
    record = work.root / "history" / f"{_hash(content)[:16]}.json"
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    earlier = _read(record) or {"written": now, "leaderboard": None}
    blend = about["scores"]["blend"]
    summary = {key: blend[key] for key in ("method", "cv", "valid")}
    summary |= {"metric": about["scores"]["metric"], "members": about["members"]}
    write_json(record, earlier | {"file": str(path.absolute())} | summary, indent=1)


def read_history(work: WorkFolder) -> list[dict[str, Any]]:
    """The submissions, oldest first."""
    return [entry for _, entry in _records(work)]


def record_leaderboard(work: WorkFolder, submission: str, score: float) -> None:
    """`submission` is its number in the history, or its file: the latest of that name."""
    records = _records(work)
    named = [
        record
        for number, record in enumerate(records, start=1)
        if submission == str(number) or Path(submission).name == Path(record[1]["file"]).name
    ]
    if not named:
        raise UserError(f"{work.root} has no submission {submission!r}. See `pairstack history`.")
    path, entry = named[-1]
    write_json(path, entry | {"leaderboard": score}, indent=1)


def _records(work: WorkFolder) -> list[tuple[Path, dict[str, Any]]]:
    records = [(p, entry) for p in (work.root / "history").glob("*.json") if (entry := _read(p))]
    return sorted(records, key=lambda record: record[1]["written"])


def _read(record: Path) -> dict[str, Any] | None:
    try:
        entry = dict(read_json(record))
        if {"written", "leaderboard", "file"} <= entry.keys():
            return entry
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        pass
    log.warning("%s is damaged, and is left out of the history.", record)
    return None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
