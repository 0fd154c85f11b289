"""What the nets attend to in some of the worst errors, as in figure 2 of the QCN paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...competition.dataset.splits import Split
from ...competition.member import AttentionMap, Member
from ...competition.runtime.arrays import Ints
from ..blocks import Block, Figure, Remark, Widget
from ..mistakes import Mistakes, find_mistakes
from ..plots import BLUES, named_axis, numbers, plot
from ..report_data import ReportData
from ..text import label, shortened

_MOST_NETS, _ROWS_PER_SPLIT, _MOST_ROWS, _MOST_COLUMNS = 2, 6, 30, 60
_TITLES = {
    "parallel": "Subject to body, parallel part: what the body repeats",
    "orthogonal": "Subject to body, orthogonal part: what the body adds",
    "body": "Subject to body",
    "alignment": "Question to answer",
    "left-to-right": "Left text to right text",
    "right-to-left": "Right text to left text",
}


def attention(data: ReportData) -> Iterator[Block]:
    nets = data.first_fold_models(lambda traits: traits.has_attention, _MOST_NETS)
    if not nets:
        yield Remark(
            "No member here has attention to show. qcn, resim-char and resim-word do: add one "
            "with --members."
        )
        return
    examples = []
    for mistakes in (find_mistakes(data, scored) for scored in data.splits):
        scored, places = mistakes.scored, _chosen(data, mistakes)
        rows = scored.rows[mistakes.worst[places]]
        maps = {name: _attend(data, net, scored.split, rows) for name, net in nets.items()}
        for number, cells in enumerate(scored.split.rows.iloc[rows].to_dict("records")):
            texts = [cells[field.column] for field in scored.split.schema.fields]
            examples.append(
                {
                    "split": scored.title,
                    "id": cells["id"],
                    "kind": mistakes.kinds[places[number]],
                    "label": cells["label"],
                    "texts": [shortened(text, 600) for text in texts if text],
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


def _attend(
    data: ReportData, net: Member[Any], split: Split, rows: Ints
) -> list[dict[str, AttentionMap]]:
    from ...competition.runtime.devices import choose_device, running_on

    inputs = data.features.inputs(split, features=net.needs().features).take(rows)
    with running_on(choose_device("cpu"), threads=1, seed=0):  # single rows gain nothing from more
        return net.attention(inputs)


def _chosen(data: ReportData, mistakes: Mistakes) -> Ints:
    """Places among the worst: unseen by the first fold, of each kind, and best if they fit."""
    split, rows = mistakes.scored.split, mistakes.scored.rows[mistakes.worst]
    places = np.arange(len(rows))
    if split is data.competition.train:
        places = places[data.competition.folds.fold[rows] == 0]
    pairs = split.pairs.take(rows[places])
    lengths = pairs.texts.word.lengths[np.array(pairs.fields)]
    unfit = (lengths.min(axis=0) < 3) | (lengths.max(axis=0) > _MOST_COLUMNS)
    places = places[np.argsort(unfit, kind="stable")]
    kinds = [mistakes.kinds[place] for place in places]
    turns = [kinds[:number].count(kind) for number, kind in enumerate(kinds)]
    return np.sort(places[np.argsort(turns, kind="stable")[:_ROWS_PER_SPLIT]])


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
