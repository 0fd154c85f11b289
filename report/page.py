"""The sections as one HTML file that holds all it needs, and may load nothing else."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from .blocks import Section
from .headline import Card, headline
from .report_data import MOST_ROWS, ReportData
from .text import visible

_ASSETS = Path(__file__).parent / "assets"
_STYLE_OF_MAPS = "https://unpkg.com/maplibre-gl@^4.3.2/dist/maplibre-gl.css"
_SCRIPTS = ("elements", "charts", "tables", "errors", "attention", "start")
_COMMAND = re.compile(r"`(pairstack [\w ,.=-]+)`")
_STAMP = re.compile(rb"<!-- stamp (\w+) -->\s*$")


@dataclass(frozen=True)
class Heading:
    name: str
    subject: str
    about: str


def render_run(data: ReportData, sections: Sequence[Section], stamp: str) -> str:
    competition, folds = data.competition, data.competition.folds
    notes = [*filter(None, [data.scores.get("no_score")]), *data.notes]
    counted, size = len(data.splits[0]), len(competition.train)
    if counted < size:
        notes.append(f"Cross-validation scores {counted:,} of the {size:,} training rows.")
    if any(len(scored) > MOST_ROWS for scored in data.splits):
        notes.append(f"Scores and errors count all rows; most charts about {MOST_ROWS:,} of them.")
    sizes = ", ".join(f"{len(split):,} {split.name}" for split in competition.splits)
    about = (
        f"{sizes} rows · {folds.count} {folds.scheme} folds · preset {competition.settings.preset}"
    )
    heading = Heading(competition.settings.name, competition.metric.name, about)
    return render(heading, list(headline(data)), notes, sections, stamp)


def render(
    top: Heading,
    cards: Sequence[Card],
    notes: Sequence[str],
    sections: Sequence[Section],
    stamp: str,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.filters["commands"] = _COMMAND.split
    ours = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    # The script of plotly 5 would ask the network for the style of maps.
    plotly = get_plotlyjs().replace("\r\n", "\n").replace(_STYLE_OF_MAPS, "")
    scripts = [plotly, f'(() => {{\n"use strict";\n{ours}}})();']
    return environment.get_template("page.html").render(
        top=top,
        cards=cards,
        notes=notes,
        sections=sections,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version("pairstack"),
        style=Markup(_asset("page.css")),
        scripts=[Markup(script) for script in scripts],
        hashes=[base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
        stamp=stamp,
    )


def stamp_of(path: Path) -> str | None:
    """It ends the file, so a file that was cut short has none."""
    found = _STAMP.search(path.read_bytes()[-100:]) if path.is_file() else None
    return found[1].decode() if found else None


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _embedded(value: Any) -> Markup:
    """JSON for a script element, which no text in it can end."""
    text = json.dumps(_shown(value), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shown(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_shown(inner) for inner in value]
    return visible(value) if isinstance(value, str) else value
