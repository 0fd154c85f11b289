"""A score as a waterfall: each bar starts where the one above it ends."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

import numpy as np

from .plots import BLUE, GREY, INK, ORANGE
from .text import shortened, visible

_MOST_BARS = 10


class Step(NamedTuple):
    name: str
    value: str
    start: float
    width: float
    """Both in percent of the plot."""
    colour: str


def steps(base: float, parts: Mapping[str, float]) -> list[Step]:
    """The base, the largest parts, the others together, and the score."""
    named = sorted(parts.items(), key=lambda one: -abs(one[1]))
    named = [one for one in named if abs(one[1]) >= 5e-3 * abs(named[0][1]) and one[1]]
    if len(rest := named[_MOST_BARS - 1 :]) > 1:
        named[_MOST_BARS - 1 :] = [(f"{len(rest)} others", sum(part for _, part in rest))]
    ends, score = np.cumsum([base, *(part for _, part in named)]), base + sum(parts.values())
    low = min(ends.min(), 0)
    span = (max(ends.max(), 0) - low) or 1

    def step(name: str, value: str, first: float, last: float, colour: str) -> Step:
        start, width = (
            round(float(100 * x / span), 2) for x in (min(first, last) - low, abs(last - first))
        )
        return Step(shortened(name, 40), value.replace("-", "\N{MINUS SIGN}"), start, width, colour)

    between = (
        step(name, f"{part:+.3f}", end - part, end, BLUE if part > 0 else ORANGE)
        for (name, part), end in zip(named, ends[1:], strict=True)
    )
    return [
        step("base", f"{base:.3f}", 0, base, GREY),
        *between,
        step("score", f"{score:.3f}", 0, score, INK),
    ]


def as_html(title: str, base: float, parts: Mapping[str, float]) -> str:
    """For a notebook, which runs no script. The last bar takes its theme's colour of text."""
    cell = "padding:1px 6px;text-align:right;white-space:nowrap"
    lines = (
        f'<tr style="background:none"><td style="{cell}">{escape(visible(one.name))}</td>'
        f'<td style="{cell};font-variant-numeric:tabular-nums">{one.value}</td>'
        f'<td style="width:220px;padding:1px 6px"><div style="height:13px;min-width:1px;'
        f"margin-left:{one.start}%;width:{one.width}%;"
        f'background:{one.colour.replace(INK, "currentColor")}"></div></td></tr>'
        for one in steps(base, parts)
    )
    return (
        '<table style="display:inline-table;vertical-align:top;margin:0 24px 12px 0">'
        f'<caption style="caption-side:top;font-weight:600">{escape(visible(title))}</caption>'
        f"{''.join(lines)}</table>"
    )
