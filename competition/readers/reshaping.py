"""A competition of any shape as pairs with one label, and the settings that read it so."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..dataset.reading import Options
from ..runtime.errors import UserError
from ..runtime.progress import log
from ..scoring.metrics.catalogue import built_in_metric
from ..settings.data import NONE, DataSettings, flag
from ..io import limits
from ..inference.roles import find_label_columns
from ..inference.sample import SubmissionPlan
from .options import option_rows as choosing
from .options.finding import answers_of, find_options
from .options.giveaway_texts import giveaway_texts
from .merged_labels import LABEL, LabelColumns
from ..shapes.triplets import PARTNER
from .input_tables import Tables

_NOT_FOR_OPTIONS = (
    *("right", "right_body", "left_chars", "right_chars", "group", "position", "positive"),
    *("label_order", "symmetric", "left_table", "right_table"),
)


@dataclass(frozen=True)
class Reshaped:
    tables: Tables
    data: DataSettings
    targets: tuple[str, ...] = ()
    """Where there are several, their names."""
    plan: SubmissionPlan | None = None
    """Where the shape fixes the submission's form."""
    metric: str | None = None
    """Where it suggests one."""
    shown: dict[str, Any] = field(default_factory=dict)
    """For each role, the file's own columns. None hides the role."""
    notes: tuple[str, ...] = ()
    giveaways: dict[str, str] = field(default_factory=dict)
    """The columns that were left out since they give the answer, each with how."""


def reshape(tables: Tables, data: DataSettings, metric: str | None) -> Reshaped:
    if triplets := tables.reading.triplets:
        known = built_in_metric(metric)
        group = triplets.anchor if known and known.per_group else NONE
        roles = {"left": triplets.anchor, "right": PARTNER, "label": LABEL}
        roles["group"] = data.group or group
        note = f"Triplets: {limits.some(triplets.positives)} matches, and "
        note += f"{limits.some(triplets.negatives)} does not. The model scores pairs."
        return Reshaped(
            tables,
            data.model_copy(update=roles | {"symmetric": bool(data.symmetric)}),
            metric="map" if group != NONE else "auc",
            shown={"right": [*triplets.positives, *triplets.negatives], "label": None},
            notes=(note,),
        )
    shape = _with_one_label(Reshaped(tables, data))
    return _with_options(shape, metric) if tables.options else shape


def _with_one_label(shape: Reshaped) -> Reshaped:
    tables, data, layout = shape.tables, shape.data, shape.tables.reading.records
    taken = [*tables.options, *([*layout.columns, *layout.sources] if layout else [])]
    columns = find_label_columns(tables.first, tables.test, data, tables.sample, taken)
    if len(columns) < 2:
        return replace(shape, data=data.model_copy(update={"label": [*columns, data.label][0]}))
    labels = LabelColumns.of(tables.first, columns, data.task)
    if (test := tables.test) and any(
        not test.columns[n].is_blank for n in columns if n in test.columns
    ):
        log.info("%s has labels. They are dropped, and nothing is fitted on them.", test.name)
    splits = {
        split: [labels.merged(table, labelled=split != "test") for table in parts]
        for split, parts in tables.splits.items()
    }
    return Reshaped(
        replace(tables, splits=splits),
        data.model_copy(update={"label": labels.name}),
        targets=() if labels.are_classes else labels.columns,
        shown={"label": columns},
        notes=(labels.describe(),),
    )


def _with_options(shape: Reshaped, metric: str | None) -> Reshaped:
    tables, data = shape.tables, shape.data
    if stray := [
        name for name in _NOT_FOR_OPTIONS if getattr(data, name) not in (None, NONE, False)
    ]:
        hint = " To keep questions together, use --fold-column." * (stray[0] == "group")
        raise UserError(
            f"{flag(stray[0])} does not go with options ({limits.some(tables.options)}). "
            f"Leave it out.{hint}"
        )
    if shape.targets:
        raise UserError(
            f"A question with options has one label, but {limits.some(shape.targets)} are not "
            "classes that sum to 1. Correct them, or name the right --label."
        )
    options, label = find_options(tables.first, tables.test, tables.options, data)
    answers = answers_of(tables.first, label, options)
    giveaways = giveaway_texts(tables.first, tables.test, options, answers, data)
    if giveaways:
        rest = {name: own for name, own in tables.first.columns.items() if name not in giveaways}
        train = replace(tables.first, columns=rest)
        options, label = find_options(train, tables.test, tables.options, data)
    files = tables.first, tables.test, tables.sample
    plan, keys = choosing.plan_for(options, files, label, data, metric)
    splits = {}
    for split, parts in tables.splits.items():
        starts = [sum(map(len, parts[:number])) for number in range(len(parts))]
        splits[split] = [
            choosing.as_rows(table, options, None if split == "test" else label, start)
            for table, start in zip(parts, starts, strict=True)
        ]
    if "test" in splits:
        (test,) = splits["test"]
        cells = {name: own[choosing.questions_of(test)] for name, own in plan.columns.items()}
        plan = replace(plan, columns=choosing.submission_cells(test, plan.form, keys) | cells)
    by_place = _uses_places(options) and choosing.order_matters(splits["train"])
    roles = choosing.ROLES | {
        "label": choosing.LABEL,
        "body": choosing.BODY if options.question[1:] else NONE,
        "context": [*data.context, *[choosing.MARK] * by_place],
        "extra": data.extra or [NONE],
        "symmetric": False,
    }
    reading = tables.reading.model_copy(update={"options": options, "keys": keys})
    shown: dict[str, Any] = {
        "left": list(options.question) or None,
        "choice": list(options.columns),
    }
    shown |= {"label": label, "id": options.id, "right": None, "group": None, "body": None}
    order = "The folds show that some places are right more often, so an option's place is used."
    return Reshaped(
        replace(tables, splits=splits, reading=reading),
        data.model_copy(update=roles),
        plan=plan,
        metric=plan.metric,
        shown=shown | shape.shown,
        notes=(*shape.notes, order if by_place else "The order of the options does not matter."),
        giveaways=giveaways,
    )


def _uses_places(options: Options) -> bool:
    """Two responses that are swapped must swap their probabilities."""
    return len(options.columns) > 2
