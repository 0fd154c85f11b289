"""Scoring answers to questions with options."""

from dataclasses import replace

import numpy as np

from ..dataset.reading import Options
from ..inference.labels import meaning
from ..inference.sample import class_column
from ..io.cells import Column
from ..io.table import Table, strings
from ..readers.options.finding import answers_of, find_options, quoted_options, soft_answers
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import UserError
from ..scoring.metrics.catalogue import metric_for
from ..scoring.metrics.metric import Judgments, Truth
from ..scoring.tasks.choice import Choice
from ..text.lists import MOST_OPTIONS
from .predicted import rescaled
from .scored_files import ScoredFiles
from .target_scores import by_metric, numbers_in, rows_for


def score_choices(files: ScoredFiles) -> dict[str, float] | None:
    """None unless the gold file has options, or is a key to lists such as `B A C`."""
    gold, predictions, given, metric = files.gold, files.predictions, files.given, files.metric
    last, lists, soft = list(predictions.columns)[-1], None, None
    if columns := files.options:
        options, label = find_options(gold, None, columns, given)
        marks, answers = list(options.marks), answers_of(gold, label, options)
        soft = soft_answers(gold, options)
    else:
        lists = [cell.split() for cell in predictions[last]]
        label = gold.find(str(given.label or "")) or list(gold.columns)[-1]
        marks = sorted({*gold[label], *(mark for own in lists for mark in own)})
        is_key = len(gold) == len(predictions) and all(len(m) == 1 for m in marks)
        if not is_key or max(map(len, lists)) < 2 or len(marks) > MOST_OPTIONS:
            return None
        answers = np.searchsorted(marks, gold[label].astype(str))
    outputs = [name for mark in marks if (name := class_column(list(predictions.columns), mark))]
    if lists is None and len(set(outputs)) == len(marks):
        shares, shown = rescaled(numbers_in(predictions, outputs)), ["logloss", "accuracy", "mrr"]
        listed = shares >= 0
    else:
        if columns and options.by_text:
            predictions = _with_marks(predictions, last, gold, label, options)
        outputs, shares = [last], listed_marks(predictions, last, marks)
        listed, shown = shares > 0, ["accuracy"]
        if (longest := int(listed.sum(axis=1).max())) > 1:
            shown.insert(0, f"map@{longest}")
    rows, known = rows_for(predictions, outputs, gold, [label]), answers >= 0
    truth, chances = _as_groups(answers[known], shares[rows][known], listed[rows][known])
    if soft is not None and len(outputs) > 1 and listed.all():
        truth = Truth(Choice(), truth.targets, truth.groups).with_shares({"1": soft[known].ravel()})
    metrics = [metric_for(name, Choice(), grouped=True) for name in filter(None, [metric, *shown])]
    if len(outputs) == 1 and metrics[0].wants_probabilities:
        raise UserError(f"{metric} needs a column of probabilities for each of {', '.join(marks)}.")
    return by_metric(metrics, truth, chances)


def _with_marks(
    predictions: Table, column: str, gold: Table, label: str, options: Options
) -> Table:
    """With its mark in place of an option's text."""
    rows, cells = rows_for(predictions, [column], gold, [label]), predictions[column].copy()
    quoted = quoted_options(cells[rows], [gold[name] for name in options.columns])
    cells[rows[quoted >= 0]] = strings(options.marks)[quoted[quoted >= 0]]
    return replace(predictions, columns=predictions.columns | {column: Column(cells)})


def listed_marks(predictions: Table, column: str, marks: list[str]) -> Floats:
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
