"""An anchor with its matches and non-matches in one row, as labelled pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dataset.reading import Triplets
from ..runtime.errors import UserError
from ..settings.data import DataSettings
from ..io import limits, names
from ..io.cells import Column
from ..io.table import Table, strings
from ..inference.matching import renamed
from ..inference.roles import find_id
from ..inference.text_columns import could_be_text
from ..readers.options.finding import PROMPT
from ..readers.merged_labels import LABEL

PARTNER = "partner"

_ANCHOR = names.Names(r"anchor|query|question|prompt")
_ITEM = r"(texts?|sent(ence)?|passages?|doc(ument)?s?|answers?|responses?|examples?|ctxs|ids?|\d+)"
_BETTER = names.Names(
    rf"({_ITEM}_)?(pos|positives?|chosen|preferred|correct|right|good|best)(_{_ITEM})*"
)
_WORSE = names.Names(
    rf"({_ITEM}_)?(hard_)?(neg|negatives?|rejected|dispreferred|incorrect|wrong|bad|distractors?"
    rf"|hallucinated)(_{_ITEM})*"
)


def find_triplets(table: Table, data: DataSettings) -> Triplets | None:
    """None for other rows, and where the user names a label: triplets have none."""
    if data.label:
        return None
    texts = [name for name in table.columns if could_be_text(table, name)]
    worded = [name for name, column in table.columns.items() if name in texts or column.is_text]
    better, worse = ([name for name in worded if name in kind] for kind in (_BETTER, _WORSE))
    labelled = any(name in names.LABEL for name in table.columns)
    if not worse or not (better or (len(worded) > 2 and not labelled)):
        return None
    rest = [name for name in texts if name not in (*better, *worse)]
    anchors = [table.require(name, "--left") for name in data.columns_of("left")]
    anchors = anchors or sorted(rest, key=_unlike_an_anchor)
    better = better or [name for name in rest if name not in anchors[:1]][:2]
    if not anchors or (len(better) != 1 and better[0] not in _BETTER) or anchors[0] in better:
        raise UserError(
            f"{table.name} seems to hold triplets ({limits.some([*rest, *better, *worse])}), but "
            "their parts are not clear. Call the columns anchor, positive and negative or, to "
            "learn from just two of them, name those with --left and --right."
        )
    return Triplets(anchor=anchors[0], positives=tuple(better), negatives=tuple(worse))


def _unlike_an_anchor(name: str) -> tuple[bool, ...]:
    return name not in _ANCHOR, name not in names.QUESTION, name not in PROMPT


def named_columns(data: DataSettings) -> list[str]:
    """Those that the user gives a use."""
    named = [data.fold_column, data.weight, data.group, data.body, *data.context]
    return [*filter(None, named), *(data.extra or ()), (data.scored or "").partition("=")[0]]


def as_pairs(
    table: Table, triplets: Triplets, *, labelled: bool, named: Sequence[str] = ()
) -> Table:
    """A file of pairs stays one. Ids become such as `7 positive`.

    Labelled pairs keep only the `named` of the other columns, which may tell the partners apart.
    """
    given = [*triplets.positives, *triplets.negatives]
    partners = {own: name for name in given if (own := table.find(name))}
    anchor = table.find(triplets.anchor)
    if len(partners) < 2:
        others = [n for n in table.columns if n != anchor and could_be_text(table, n)]
        others = [*partners] or others
        return renamed(table, {others[0]: PARTNER}) if anchor and len(others) == 1 else table
    texts = np.stack([table[name] for name in partners], axis=1)
    row, partner = np.nonzero((texts != "") | (not labelled))
    rest = [name for name in table.columns if name not in partners and name not in names.OUTCOME]
    kept = [anchor, *map(table.find, named)] if labelled else [*rest, *map(table.find, named)]
    columns = {name: table[name][row] for name in table.columns if name in kept}
    if own_id := find_id(table, rest):
        columns[own_id] = table[own_id][row] + " " + strings(partners)[partner]
    columns[PARTNER] = texts[row, partner]
    if labelled:
        labels = strings(str(int(name in triplets.positives)) for name in partners.values())
        columns[LABEL] = labels[partner]
    cells = {name: Column(own) for name, own in columns.items()}
    return replace(table, columns=cells, lines=table.lines[row])
