"""Writing the report: its sections in order, each on its own so that one failure costs one."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ..competition.runtime.destination import check_file
from ..competition.runtime.digest import digest, digest_file, digest_strings
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import write_atomically
from ..competition.runtime.progress import log
from ..competition.submission.history import read_history
from .blocks import Block, Remark, Section
from .page import render_run, stamp_of
from .report_data import ReportData
from .sections.attention import attention
from .sections.data_checks import findings
from .sections.diversity import diversity
from .sections.fold_trust import agreement
from .sections.importance import importance
from .sections.leaderboard import leaderboard
from .sections.learning import learning
from .sections.quality import quality
from .sections.slices import slices
from .sections.suspect_labels import labels
from .sections.tuning_history import member_journals, stacker_journals, tuning
from .sections.worst_errors import errors
from .suspects import write_suspects

SECTIONS: dict[str, tuple[str, Callable[[ReportData], Iterable[Block]]]] = {
    "leaderboard": ("Leaderboard", leaderboard),
    "agreement": ("Trust in the folds", agreement),
    "members": ("Members", diversity),
    "features": ("Features", importance),
    "quality": ("Predictions", quality),
    "slices": ("Weak spots", slices),
    "errors": ("Worst errors", errors),
    "labels": ("Suspect labels", labels),
    "attention": ("Attention", attention),
    "learning": ("Learning curves", learning),
    "tuning": ("Tuning", tuning),
    "data": ("Data", findings),
}
_WITHOUT_SCORES = ("features", "data")
"""The sections that hold where the labels give no score."""


def report_path(work: Path, out: str | Path | None, inputs: Iterable[Path]) -> Path:
    """Checked before anything trains."""
    path = work / "report.html" if out is None else Path(out)
    if out is not None:
        check_file(path, inputs, "The report")
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        example = path / "report.html" if path.is_dir() else path.parent / f"{path.stem}.html"
        raise UserError(f"The report cannot be written to {path}. Name a file such as {example}.")
    return path


def write_report(path: Path, data: ReportData) -> Path:
    """A whole report of the same run is left as it is."""
    stamp = _stamp(data)
    with suppress(OSError):  # a read-only work folder can still be reported on
        write_suspects(data, data.competition.work.root)
    if stamp_of(path) == stamp:
        return path
    sections = []
    for anchor, (title, draw) in SECTIONS.items():
        if "no_score" in data.scores and anchor not in _WITHOUT_SCORES:
            continue
        try:
            blocks = list(draw(data))
        except Exception as error:
            log.warning("The report lacks its section %r: %r.", title, error)
            blocks, stamp = [Remark(f"This section could not be made: {error!r}")], ""
        sections.append(Section(anchor, title, blocks))
    write_atomically(path, render_run(data, sections, stamp).encode())
    return path


def _stamp(data: ReportData) -> str:
    """A hash of all that the page shows, and of the code that draws it."""
    competition, trained, home = data.competition, data.trained, Path(__file__).parent
    code = sorted([*home.rglob("*.py"), *home.glob("assets/*.*")])
    journals = [*member_journals(data).values(), *stacker_journals(data).values()]
    labelled = [split.rows for split in competition.splits if "label" in split.rows]
    return digest(
        [version("pairstack"), version("plotly"), *map(digest_file, [*code, *journals])],
        [data.fingerprint, data.notes, competition.settings, competition.describe()],
        [[split.tokens.key, split.metadata_key] for split in competition.splits],
        [digest_strings(rows[name].tolist()) for rows in labelled for name in ("id", "label")],
        [one.jobs[0].model.path.exists() for one in trained.members.values()],
        read_history(competition.work),
    )
