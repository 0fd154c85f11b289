"""What the nets attend to in some of the worst errors, as in figure 2 of the QCN paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...competition.dataset.splits import Split
from ...competition.member import AttentionMap
from ...competition.runtime.arrays import Ints
from ...nets.architectures.options import QcnOptions, ResimOptions
from ...nets.member import Net
from ..blocks import Block, Figure, Remark, Widget
from ..data import ReportData
from ..figures import BLUES, named_axis, numbers, plot
from ..mistakes import Mistakes, find_mistakes
from ..text import label, shortened

_MOST_NETS, _ROWS_PER_SHEET, _MOST_ROWS, _MOST_COLUMNS = 2, 6, 30, 60
_TITLES = {
    "parallel": "Subject to body, parallel part: what the body repeats",
    "orthogonal": "Subject to body, orthogonal part: what the body adds",
    "body": "Subject to body",
    "alignment": "Question to answer",
    "left-to-right": "Left text to right text",
    "right-to-left": "Right text to left text",
}


def attention(evidence: ReportData) -> Iterator[Block]:
    nets = _nets(evidence)
    if not nets:
        yield Remark(
            "No member here has attention to show. qcn, resim-char and resim-word do: add one "
            "with --members."
        )
        return
    examples = []
    for mistakes in (find_mistakes(evidence, sheet) for sheet in evidence.sheets):
        sheet, places = mistakes.sheet, _chosen(evidence, mistakes)
        rows = sheet.rows[mistakes.worst[places]]
        maps = {name: _attend(evidence, net, sheet.split, rows) for name, net in nets.items()}
        for number, cells in enumerate(sheet.split.rows.iloc[rows].to_dict("records")):
            texts = [cells[side] for side in ("left", "body", "right") if cells.get(side)]
            examples.append(
                {
                    "sheet": sheet.title,
                    "id": cells["id"],
                    "kind": mistakes.kinds[places[number]],
                    "label": cells["label"],
                    "texts": [shortened(text, 600) for text in texts],
                    "maps": [one for name in nets for one in _maps(name, maps[name][number])],
                }
            )
    if not examples:
        yield Remark("None of the worst errors was held out from the first fold's models.")
        return
    yield Widget(
        "attention",
        "Each line is one token, and shows which tokens of the other text it draws on; darker is "
        "more. QCN has a weight per dimension, of which this is the L2 norm. The models are the "
        "first fold's, and never saw these rows.",
        examples,
    )


def _nets(evidence: ReportData) -> dict[str, Net]:
    nets: dict[str, Net] = {}
    for name, recruit in evidence.trained.members.items():
        net = recruit.spec.make()
        if isinstance(net, Net) and isinstance(net.options, QcnOptions | ResimOptions):
            model = recruit.jobs[0].model
            if len(nets) < _MOST_NETS and model.exists():
                net.load(model.path)
                nets[name] = net
    return nets


def _attend(
    evidence: ReportData, net: Net, split: Split, rows: Ints
) -> list[dict[str, AttentionMap]]:
    from ...competition.runtime.devices import choose_device, running_on

    inputs = evidence.features.inputs(split, features=net.needs().features).take(rows)
    with running_on(choose_device("cpu"), threads=1, seed=0):  # single rows gain nothing from more
        return net.attention(inputs)


def _chosen(evidence: ReportData, mistakes: Mistakes) -> Ints:
    """Places among the worst: unseen by the first fold, of each kind, and best if they fit."""
    split, rows = mistakes.sheet.split, mistakes.sheet.rows[mistakes.worst]
    places = np.arange(len(rows))
    if split is evidence.competition.train:
        places = places[evidence.competition.folds.fold[rows] == 0]
    pairs = split.pairs.take(rows[places])
    texts = [pairs.left, pairs.right, *([] if pairs.body is None else [pairs.body])]
    lengths = pairs.texts.word.lengths[np.array(texts)]
    unfit = (lengths.min(axis=0) < 3) | (lengths.max(axis=0) > _MOST_COLUMNS)
    places = places[np.argsort(unfit, kind="stable")]
    kinds = [mistakes.kinds[place] for place in places]
    turns = [kinds[:number].count(kind) for number, kind in enumerate(kinds)]
    return np.sort(places[np.argsort(turns, kind="stable")[:_ROWS_PER_SHEET]])


def _maps(net: str, maps: dict[str, AttentionMap]) -> Iterator[dict[str, Any]]:
    for name in sorted(maps, key=[*_TITLES, *maps].index):
        one = maps[name]
        cut = len(one.rows) > _MOST_ROWS or len(one.columns) > _MOST_COLUMNS
        title = f"{net} · {_TITLES.get(name, name)}{' (the first tokens)' * cut}"
        yield {"title": title, "figure": _figure(one), "columns": len(one.columns[:_MOST_COLUMNS])}


def _figure(attended: AttentionMap) -> Figure:
    rows, columns = attended.rows[:_MOST_ROWS], attended.columns[:_MOST_COLUMNS]
    weights = attended.matrix[: len(rows), : len(columns)]
    trace = {
        "type": "heatmap",
        "z": numbers(weights.round(4)),
        "colorscale": BLUES,
        "colorbar": {"thickness": 8, "outlinewidth": 0, "nticks": 4, "len": 1, "ypad": 0},
        "xgap": 1,
        "ygap": 1,
        "text": [[label(f"{row} → {column}", 60) for column in columns] for row in rows],
        "hovertemplate": "%{text}: %{z:.3f}<extra></extra>",
    }
    longest = max(map(len, columns))
    x = named_axis(columns, most=16) | {"tickangle": 0 if longest <= 2 else -55}
    height = 22 * len(rows) + 50 + 6 * min(longest, 16)
    return plot([trace], x, named_axis(rows, down=True, most=16), max(height, 130))
