"""Plotly figures as plain data, which takes milliseconds where its classes take seconds.

Names and tokens never become an axis's values, where Plotly would merge equal ones and read some
as dates or numbers, nor part of a hover template. They are tick texts and hover texts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .blocks import Figure
from .text import label

Trace = dict[str, Any]

INK, GREY, BLUE, ORANGE = "#1b2430", "#98a2b0", "#2563c9", "#e0761b"
_COLOURS = (
    BLUE,
    ORANGE,
    "#15937a",
    "#b5489b",
    "#7a5cd6",
    "#c9a400",
    "#3aa7d8",
    "#c73e3e",
    "#6b7d2a",
)
BLUES = [[0, "#f6f9fe"], [0.5, "#7fa9e8"], [1, "#123f8c"]]
_MARGINS, _BAR = 90, 26


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def numbers(values: ArrayLike) -> list[Any]:
    """To six digits, and None for what is not finite."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim > 1:
        return [numbers(row) for row in array]
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in array.tolist()]


def series(
    name: str,
    x: ArrayLike,
    y: ArrayLike,
    tint: str,
    *,
    mode: str = "lines",
    hover: Sequence[str] | None = None,
    **more: Any,
) -> Trace:
    """A line or some points. Without a name it stays out of the legend."""
    if hover is None:
        lead = f"{name}: " if name else ""
        hover = [f"{lead}{a:.4g}, {b:.4g}" for a, b in zip(np.ravel(x), np.ravel(y), strict=True)]
    return {
        "type": "scatter",
        "mode": mode,
        "line": {"color": tint, "width": 2.5 if tint == INK else 1.8} | more.pop("line", {}),
        "marker": {"color": tint, "size": 7} | more.pop("marker", {}),
        **_shared(name, x, y, hover),
        **more,
    }


def bars(
    name: str, x: ArrayLike, y: ArrayLike, tint: str, hover: Sequence[str], **more: Any
) -> Trace:
    return {"type": "bar", "marker": {"color": tint}, **_shared(name, x, y, hover), **more}


def guide(x: ArrayLike, y: ArrayLike) -> Trace:
    """A dotted line to compare with, such as the diagonal."""
    return series("", x, y, GREY, line={"dash": "dot", "width": 1.2}, hoverinfo="skip")


def whiskers(values: ArrayLike, intervals: ArrayLike) -> dict[str, Any]:
    middle, ends = np.asarray(values, float), np.asarray(intervals, float).reshape(-1, 2)
    return {
        "type": "data",
        "array": numbers(ends[:, 1] - middle),
        "arrayminus": numbers(middle - ends[:, 0]),
        "thickness": 1.4,
        "width": 0,
    }


def axis(title: str = "", **more: Any) -> dict[str, Any]:
    return {"type": "linear", "title": {"text": label(title, 70)}, **more}


def named_axis(
    names: Sequence[str], title: str = "", *, down: bool = False, most: int = 44
) -> dict[str, Any]:
    """The names stand at 0, 1, 2 and so on."""
    ends = [-0.5, len(names) - 0.5]
    return axis(
        title,
        tickmode="array",
        tickvals=list(range(len(names))),
        ticktext=[label(name, most) for name in names],
        range=ends[::-1] if down else ends,
        ticks="",
        showgrid=False,
        zeroline=False,
    )


def plot(
    traces: Sequence[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 320, **more: Any
) -> Figure:
    return {"data": list(traces), "layout": {"xaxis": x, "yaxis": y, "height": height, **more}}


def list_plot(
    traces: Sequence[Trace], names: Sequence[str], x: dict[str, Any], *, rows_apart: int = _BAR
) -> Figure:
    """A line of the plot for each name, from the top down."""
    height = max(_MARGINS + rows_apart * len(names), 320)
    return plot(traces, x, named_axis(names, down=True), height)


def heatmap(
    shades: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: Sequence[Sequence[str]],
    *,
    titles: tuple[str, str] = ("", ""),
    lowest: float = 0,
) -> Figure:
    """Shades run from `lowest` to 1. `cells` are written in, where they fit."""
    trace = {
        "type": "heatmap",
        "z": numbers(shades),
        "zmin": lowest,
        "zmax": 1,
        "colorscale": BLUES,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [[label(cell) for cell in line] for line in cells],
        "texttemplate": "%{text}" if len(columns) <= 10 else "",
        "textfont": {"size": 13 if len(columns) <= 5 else 10},
        "hoverinfo": "text",
        "hovertext": [
            [
                label(f"{row} × {column}: {cell}", 120)
                for column, cell in zip(columns, line, strict=True)
            ]
            for row, line in zip(rows, cells, strict=True)
        ],
    }
    height = max(320, _MARGINS + _BAR * len(rows))
    return plot(
        [trace], named_axis(columns, titles[1]), named_axis(rows, titles[0], down=True), height
    )


def _shared(name: str, x: ArrayLike, y: ArrayLike, hover: Sequence[str]) -> Trace:
    return {
        "name": label(name, 40),
        "showlegend": bool(name),
        "x": numbers(x),
        "y": numbers(y),
        "hoverinfo": "text",
        "hovertext": [label(text, 200) for text in hover],
    }
