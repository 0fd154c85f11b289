"""What the stages of a run return."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..stacking.stages.score_tables import tables_and_notes


class Scores(dict[str, Any]):
    """A dict that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        tables, notes = tables_and_notes(self)
        frames = (pd.DataFrame(rows, columns=titles) for titles, rows in tables)
        return "".join(frame.to_html(index=False, border=0) for frame in frames) + _lines(notes)


class ReportPath(type(Path())):  # type: ignore[misc]
    """A path whose page a notebook shows in place."""

    def _repr_html_(self) -> str | None:
        if self.suffix.lower() not in (".html", ".htm") or not self.is_file():
            return None
        page = html.escape(self.read_text(encoding="utf-8"))
        return (
            f'<iframe title="Report" srcdoc="{page}" sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:720px;border:0"></iframe>'
        )


def _lines(notes: list[str]) -> str:
    return f"<p>{'<br>'.join(map(html.escape, notes))}</p>"


@dataclass(frozen=True)
class Result:
    scores: dict[str, Any]
    """What `scores.json` holds."""
    submission: Path | None
    """None where there are no test rows."""

    def _repr_html_(self) -> str:
        written = [f"Submission: {self.submission}"] if self.submission else []
        return Scores(self.scores)._repr_html_() + _lines(written)


@dataclass(frozen=True)
class Tuned:
    """Scores are the competition's metric, on the folds that the trials ran on."""

    options: dict[str, Any]
    score: float
    default_score: float
    trials: int
