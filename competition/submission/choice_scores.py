"""Scoring against gold files of options, triplets, a column for each class or several targets."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..io import limits
from ..io.table import Table
from ..inference.ids import in_order, match_rows
from ..inference.labels import meaning
from ..inference.roles import find_id, find_label_columns
from ..inference.sample import class_column
from ..readers.options.finding import answers_of, find_option_columns, find_options
from ..readers.merged_labels import LabelColumns, values_of
from ..shapes.triplets import as_pairs, find_triplets, named_columns
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import UserError
from ..scoring.metrics.catalogue import applying, metric_for
from ..scoring.metrics.metric import Judgments, Metric, Truth
from ..scoring.tasks.choice import Choice
from ..scoring.tasks.targets import Targets
from ..settings.data import DataSettings
from .predicted import rescaled

_MOST_OPTIONS = 26


def with_pairs_for_triplets(gold: Table, given: DataSettings) -> tuple[Table, DataSettings]:
    """The pairs of a gold file of triplets, as a run lists them. An anchor's are a group."""
    with suppress(UserError):  # it is no file to train on, but may be one to score against
        if not gold.convention and (triplets := find_triplets(gold, given)):
            pairs = as_pairs(gold, triplets, labelled=True, named=named_columns(given))
            return pairs, given.model_copy(update={"group": given.group or triplets.anchor})
    return gold, given


def with_one_label(gold: Table, predictions: Table, given: DataSettings) -> tuple[Table, list[str]]:
    """The gold file with a column for each class made one, and its targets if it has several."""
    taken = [] if gold.header is None or given.label else _options(gold)
    columns = find_label_columns(gold, None, given, predictions, taken)
    if len(columns) < 2:
        return gold, []
    labels = LabelColumns.of(gold, columns, None)
    return (labels.merged(gold, labelled=True), []) if labels.are_classes else (gold, columns)


def score_targets(
    gold: Table, predictions: Table, targets: list[str], metric: str | None
) -> dict[str, float]:
    """The means, and then the first metric for each target."""
    if lacking := [name for name in targets if not predictions.find(name)]:
        raise UserError(
            f"{predictions.name} has no column for the targets {limits.some(lacking)}. Add each, "
            "or name those to score with --label."
        )
    outputs = [str(predictions.find(name)) for name in targets]
    said = _values(predictions, outputs)[_rows(predictions, outputs, gold, targets)]
    values = values_of(gold, targets)
    known = ~np.isnan(values).any(axis=1)
    task = Targets(names=tuple(targets), are_flags=bool(np.isin(values[known], (0, 1)).all()))
    first = metric or task.default_metric([], ranked=False, submitted=None)
    main, truth = metric_for(first, task, grouped=False), Truth(task, values[known])
    scores = _scores(
        [main, *applying(task.reported_metrics, task, grouped=False)], truth, said[known]
    )
    if main.per_target:
        each = zip(targets, main.per_target(truth, said[known]).tolist(), strict=True)
        scores |= {f"{first} of {name}": score for name, score in each}
    return scores


def score_choices(
    gold: Table, predictions: Table, given: DataSettings, metric: str | None
) -> dict[str, float] | None:
    """None unless the gold file has options, or is a key to lists such as `B A C`."""
    last, lists = list(predictions.columns)[-1], None
    if columns := _options(gold):
        options, label = find_options(gold, None, columns, given)
        marks, answers = list(options.marks), answers_of(gold, label, options)
    else:
        lists = [cell.split() for cell in predictions[last]]
        label = gold.find(str(given.label or "")) or list(gold.columns)[-1]
        marks = sorted({*gold[label], *(mark for own in lists for mark in own)})
        is_key = len(gold) == len(predictions) and all(len(m) == 1 for m in marks)
        if not is_key or max(map(len, lists)) < 2 or len(marks) > _MOST_OPTIONS:
            return None
        answers = np.searchsorted(marks, gold[label].astype(str))
    outputs = [name for mark in marks if (name := class_column(list(predictions.columns), mark))]
    if lists is None and len(set(outputs)) == len(marks):
        shares, shown = rescaled(_values(predictions, outputs)), ["logloss", "accuracy", "mrr"]
        listed = shares >= 0
    else:
        outputs, shares = [last], _places(predictions, last, marks)
        listed, shown = shares > 0, ["accuracy"]
        if (longest := int(listed.sum(axis=1).max())) > 1:
            shown.insert(0, f"map@{longest}")
    rows, known = _rows(predictions, outputs, gold, [label]), answers >= 0
    truth, chances = _as_groups(answers[known], shares[rows][known], listed[rows][known])
    metrics = [metric_for(name, Choice(), grouped=True) for name in filter(None, [metric, *shown])]
    if len(outputs) == 1 and metrics[0].wants_probabilities:
        raise UserError(f"{metric} needs a column of probabilities for each of {', '.join(marks)}.")
    return _scores(metrics, truth, chances)


def _options(gold: Table) -> list[str]:
    try:
        return [] if gold.convention else find_option_columns(gold, DataSettings())
    except UserError:  # it is no file to train on, but may be one to score against
        return []


def _places(predictions: Table, column: str, marks: list[str]) -> Floats:
    """(rows, marks): above 0 for the listed ones, and most for the first."""
    known, places = [*map(meaning, marks)], np.zeros((len(predictions), len(marks)))
    for row, cell in enumerate(predictions[column]):
        own = [meaning(cell)] if meaning(cell) in known else [*map(meaning, cell.split())]
        if not own or len(set(own)) < len(own) or not set(own) <= set(known):
            raise UserError(
                f"{predictions.name}, {predictions.unit} {predictions.lines[row]}, has {cell!r}. "
                f"Give it one or more of {', '.join(marks)}, each at most once."
            )
        places[row, [*map(known.index, own)]] = 1 / np.arange(1, len(own) + 1)
    return places


def _as_groups(answers: Ints, shares: Floats, listed: np.ndarray) -> tuple[Truth, Floats]:
    """A right answer that is not listed earns nothing at any cut."""
    question, option = np.nonzero(listed)
    right = 1.0 * (answers[question] == option)
    is_missed = ~listed[np.arange(len(answers)), answers]
    missed = np.where(is_missed[question] & (np.diff(question, prepend=-1) > 0), "1", "")
    truth = Judgments(Choice(), right, question, grades=right, missed=missed.astype(object))
    return truth, shares[question, option][:, None]


def _values(predictions: Table, columns: list[str]) -> Floats:
    values = values_of(predictions, columns)
    if (blank := np.asarray(np.isnan(values).any(axis=1))).any():
        raise UserError(f"{predictions.name} lacks numbers ({predictions.where(blank)}). Add them.")
    return values


def _rows(predictions: Table, outputs: list[str], gold: Table, labels: list[str]) -> Ints:
    """For each gold row, its row of the predictions."""
    keys = [name for name in predictions.columns if name not in outputs]
    rest = replace(gold, columns={n: c for n, c in gold.columns.items() if n not in labels})
    rows = match_rows(predictions, keys, rest, find_id(rest, list(rest.columns)))
    return in_order(predictions, gold) if rows is None else rows


def _scores(metrics: list[Metric], truth: Truth, predictions: Floats) -> dict[str, float]:
    return {metric.name: metric(truth, predictions) for metric in metrics}
