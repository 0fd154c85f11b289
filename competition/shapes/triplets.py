"""An anchor with its matches and non-matches in one row, as labelled pairs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..dataset.dataset import Dataset, is_labelled
from ..dataset.reading import Reading, Triplets
from ..inference.matching import renamed
from ..inference.roles import find_id
from ..inference.text_columns import could_be_text
from ..io import limits, names
from ..io.cells import Column
from ..io.table import Table, strings
from ..readers.assemble import assemble
from ..readers.input_tables import InputFiles
from ..readers.merged_labels import LABEL
from ..readers.options.finding import PROMPT
from ..readers.reshaping import Reshaped
from ..runtime.errors import UserError
from ..scoring.metrics.catalogue import built_in_metric
from ..settings.data import NONE, DataSettings
from ..submission.pair_scores import score_pairs
from ..submission.scored_files import ScoredFiles
from .shape import Shape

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


class TripletsShape(Shape):
    name = "triplets"
    fold_scheme = ("left", "an anchor's pairs must stay together")

    def recognises(self, files: InputFiles) -> bool:
        is_open = files.are_open and not files.data.choice
        return is_open and find_triplets(files.first, files.data) is not None

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        data, known = files.data, built_in_metric(metric)
        if (triplets := find_triplets(files.first, data)) is None:
            raise UserError("Call the columns of triplets anchor, positive and negative.")
        named = named_columns(data)
        tables = files.matched(
            {
                split: [
                    as_pairs(t, triplets, labelled=is_labelled(split), named=named) for t in own
                ]
                for split, own in files.splits.items()
            }
        )
        group = triplets.anchor if known and known.per_group else NONE
        roles = {"left": triplets.anchor, "right": PARTNER, "label": LABEL}
        roles["group"] = data.group or group
        note = f"Triplets: {limits.some(triplets.positives)} matches, and "
        note += f"{limits.some(triplets.negatives)} does not. The model scores pairs."
        pairs = Reshaped(
            replace(tables, reading=tables.reading.model_copy(update={"triplets": triplets})),
            data.model_copy(update=roles | {"symmetric": bool(data.symmetric)}),
            metric="map" if group != NONE else "auc",
            shown={"right": [*triplets.positives, *triplets.negatives], "label": None},
            notes=(note,),
        )
        return assemble(pairs, metric)

    def inferred_settings(self, dataset: Dataset) -> dict[str, Any]:
        return {}

    def unfolded(self, table: Table, reading: Reading) -> Table:
        assert reading.triplets is not None
        used = [*reading.columns.values(), *reading.extra]
        return as_pairs(table, reading.triplets, labelled=False, named=used)

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        """The gold file's pairs as a run lists them. An anchor's are a group."""
        gold, given, triplets = files.gold, files.given, None
        with suppress(UserError):  # it is no file to train on, but may be one to score against
            triplets = None if gold.convention else find_triplets(gold, given)
        if triplets is None:
            return None
        pairs = as_pairs(gold, triplets, labelled=True, named=named_columns(given))
        grouped = given.model_copy(update={"group": given.group or triplets.anchor})
        return score_pairs(replace(files, gold=pairs, given=grouped))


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
