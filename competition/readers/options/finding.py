"""Which columns hold a question's options, and how its label names one."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ...dataset.reading import Options
from ...dataset.schema import share_columns
from ...inference.extras import lacks
from ...inference.labels import meaning
from ...inference.roles import find_id
from ...inference.text_columns import could_be_text
from ...io import limits, names
from ...io.cells import spread
from ...io.table import Table
from ...runtime.arrays import Floats, Ints, Strings
from ...runtime.errors import UserError
from ...settings.data import NONE, DataSettings
from ...text.gaps import PLACEHOLDERS
from ...text.respelling import TRUTH
from ..lettered import lettered
from ..soft_labels import shares_in

_OPTION = names.Names(r"(.*_)?(op|opt|options?|choices?|endings?|alternatives?|选项)")
_RESPONSE = names.Names(
    r"(.*_)?(response|answer|ans|reply|completion|output|candidate|sol|solution|hyp|summary)|"
)
PROMPT = names.Names(r"instruction|goal|input|context|post|obs_1|sentence")
_WINNER = names.Names(r"(winner|preferred|preference|chosen|better|closer)(_.*)?")
_SOLUTION = names.Names(
    r"((correct|right|gold|true|best|long|full|reference)_)?(answer|option|choice|solution)s?"
    r"(_(text|str|string))?|exp|expl|justification"
)
"""Texts that give the answer away."""
_TIE = re.compile(r"(tie[ds]?|draw|equal|both|neither|same)\b.*|=")
_SAMPLE = 200
_ON_PURPOSE = "To learn from just two of the columns, name them with --left and --right."


def find_option_columns(table: Table, data: DataSettings) -> list[str]:
    """None for a file of pairs."""
    if data.choice:
        columns = list(dict.fromkeys(table.require(name, "--choice") for name in data.choice))
        if len(columns) < 2:
            raise UserError("--choice names the column of one option. Repeat it for each.")
        return columns
    texts = [name for name in table.columns if could_be_text(table, name)]
    every = lettered([name for name in table.columns if not name.isdecimal()])
    for stem, marked in every.items():
        series = list(marked.values())
        others = [name for name in texts if name not in series]
        if stem in _OPTION:
            offered = any(table.columns[name].is_wordy for name in series) or len(others) < 2
            # Beside other twins, `option_1` and `option_2` are a field of two records.
            are_twins = len(series) == 2 and others and all(map(names.side, others))
            if offered and not are_twins and (others or len(series) > 2):
                return series
        if stem in _RESPONSE and others and len(series) > 1 and _is_answered(table, marked):
            return series
        if sum(name in texts for name in series) < 2:
            continue
        prompts = [name for name in others if name in names.QUESTION or name in PROMPT]
        asked = any(not table.columns[name].is_category for name in prompts)
        judged = stem in names.TEXT and any(name in _WINNER for name in table.columns)
        if (stem in _RESPONSE and (asked or len(series) > 2)) or (asked and judged):
            return series
        if stem in names.TEXT and len(series) > 2:
            raise UserError(
                f"{table.name} has {len(series)} texts in a row ({limits.some(series)}). If some "
                "are options, name each with --choice. If they are triplets, call them anchor, "
                f"positive and negative. {_ON_PURPOSE}"
            )
    _refuse_listed_options(table, [n for n, c in table.columns.items() if n in texts or c.is_text])
    return []


def _is_answered(table: Table, marked: Mapping[str, str]) -> bool:
    """Whether a column names one of them in each row, as it does where options are numbers."""
    letters = {name.casefold() for pair in marked.items() for name in pair if not name.isdecimal()}
    answers = ({cell.casefold() for cell in column.sample} for column in table.columns.values())
    return any(len(own) > 1 and own <= letters for own in answers)


def _refuse_listed_options(table: Table, texts: Sequence[str]) -> None:
    """Options in a cell that is no list read as one text, and records as a row for each."""
    keyed = any(name in names.ANSWER_KEY and name not in texts for name in table.columns)
    full = [name for name in texts if table.columns[name].is_text]
    for name in texts:
        listing = names.key(name.partition(".")[0])
        # Beside two other texts, `options` is more likely a product's.
        listed = listing in ("choices", "endings") or (listing == "options" and len(full) < 3)
        if listed and (keyed or "." not in name):
            raise UserError(
                f"{table.name} is multiple choice, with the options in {name}. List just their "
                f"texts there, or give each a column, such as A, B and C. {_ON_PURPOSE}"
            )


def find_options(
    table: Table, test: Table | None, columns: Sequence[str], data: DataSettings
) -> tuple[Options, str]:
    """With the column of the label."""
    free = [name for name in table.columns if name not in (*columns, *beside(table, columns))]
    label = table.require(str(data.label), "--label") if data.label else None
    label = label or _find_label(table, test, columns, free)
    free = [name for name in free if name != label]
    own_id = None if data.id == NONE else table.find(data.id or "") or find_id(table, free)
    # `obs1` and `obs2` are numbered as `hyp1` and `hyp2` are, and yet are the question.
    twins = [n for n in beside(table, columns) if n not in columns and could_be_text(table, n)]
    question = _question(table, test, [name for name in free if name != own_id], data)
    if not question and any(name in PROMPT or name in names.TEXT for name in twins):
        question = tuple(twins)
    by_text = _labels_are_texts(table, label, columns)
    marks = (_marks_beside_texts if by_text else _marks)(table, label, columns)
    found = Options(
        columns=tuple(columns), marks=marks, question=question, id=own_id, by_text=by_text
    )
    return found, label


def beside(table: Table, columns: Sequence[str]) -> list[str]:
    """Columns such as `model_a`, which would tell the options apart by their place."""
    every = lettered(list(table.columns)).values()
    marks = [{*map(str.lower, own)} for own in every if [*own.values()] == [*columns]]
    return [name for own in every if {*map(str.lower, own)} in marks for name in own.values()]


def answers_of(table: Table, label: str, options: Options) -> Ints:
    """For each row, the place of its label among the marks; -1 where it has none."""
    places = {cell: place_of(cell, options) for cell in set(table[label])}
    answers = np.array([places[cell] for cell in table[label]])
    if options.by_text:
        quoted = quoted_options(table[label], [table[name] for name in options.columns])
        answers = np.where(quoted >= 0, quoted, answers)
    if (strangers := answers == -2).any():
        raise UserError(
            f"{table.name} has the label {table[label][strangers][0][:40]!r}, which names no "
            f"option ({table.where(strangers)}). The options {limits.some(options.columns)} are "
            f"called {', '.join(options.marks)}. Correct it, or name the right --label."
        )
    return answers


def quoted_options(labels: Strings, options: Sequence[Strings]) -> Ints:
    """For each row, the place of the option whose text its label is; -1 where there is none."""

    def place(label: str, *texts: str) -> int:
        if label and label in texts:
            return texts.index(label)
        meanings = [meaning(text) if text else None for text in texts]
        return meanings.index(meant) if (meant := meaning(label)) in meanings else -1

    return np.fromiter(map(place, labels, *options), np.int64, len(labels))


def place_of(label: str, options: Options) -> int:
    """Among the marks; -1 for no label, and -2 for one that is no mark."""
    if options.may_tie and _TIE.fullmatch(label.casefold()):
        return len(options.columns)
    known = {meaning(mark): place for place, mark in enumerate(options.marks)}
    return known.get(meaning(label), -1 if label.casefold() in PLACEHOLDERS else -2)


def soft_answers(table: Table, options: Options) -> Floats | None:
    """(rows, marks), if the labels are shares."""
    if not (by_class := shares_in(table)):
        return None
    shares = np.zeros((len(table), len(options.marks)))
    for name, own in by_class.items():
        if (place := place_of(name, options)) >= 0:
            shares[:, place] += own
        elif own.any():
            raise UserError(
                f"{table.name} gives a share to {name}, which names no option "
                f"({table.where(own > 0)}). They are called {', '.join(options.marks)}."
            )
    return shares


def _labels(table: Table, label: str) -> list[str]:
    """With the classes of soft labels, of which some may never be the likeliest."""
    return [*table[label], *share_columns(table.columns)]


def _quoting(table: Table, label: str, columns: Sequence[str]) -> float:
    """The share of the labels that are the text of one of their row's options."""
    rows = spread(len(table), _SAMPLE)
    return float(
        np.mean(quoted_options(table[label][rows], [table[n][rows] for n in columns]) >= 0)
    )


def _labels_are_texts(table: Table, label: str, columns: Sequence[str]) -> bool:
    """Marks win a tie, but `yes` and `no` are none beside options that are so called."""
    if share_columns(table.columns):
        return False
    some = table.take(np.arange(len(table)) % (len(table) // _SAMPLE + 1) == 0)
    marked = max(_spellings(some, label, columns).values())
    marked -= sum(cell.casefold() in TRUTH for cell in some[label])
    return round(_quoting(some, label, columns) * len(some)) > max(marked, len(some) / 3)


def _marks_beside_texts(table: Table, label: str, columns: Sequence[str]) -> tuple[str, ...]:
    marks = next(way for way in _spellings(table, label, columns) if not way[0].isdecimal())
    others = table[label][quoted_options(table[label], [table[name] for name in columns]) < 0]
    ties = [cell for cell in sorted(set(others)) if _TIE.fullmatch(cell.casefold())]
    return (*marks, min(ties, key=len)) if ties and len(columns) == 2 else marks


def _find_label(
    table: Table, test: Table | None, columns: Sequence[str], free: Sequence[str]
) -> str:
    def is_named(name: str) -> bool:
        return any(name in kind for kind in (names.LABEL, names.ANSWER_KEY, _WINNER))

    def names_options(name: str) -> bool:
        few = table.columns[name].distinct <= 3 * len(columns) + 5
        return few and max(_spellings(table, name, columns).values()) > len(table) / 3

    def quotes_options(name: str) -> bool:
        return _quoting(table, name, columns) > 1 / 2

    candidates = [name for name in free if is_named(name) or names_options(name)]
    candidates = candidates or [*filter(quotes_options, free)]
    for preference in (
        lambda name: test is not None and lacks(test, name),
        names_options,
        quotes_options,
        is_named,
        lambda name: name in names.OUTCOME,
    ):
        candidates = list(filter(preference, candidates)) or candidates
    if len(candidates) == 1:
        return candidates[0]
    found = f"several columns ({limits.some(candidates)})" if candidates else "no column"
    raise UserError(
        f"{table.name} has the options {limits.some(columns)}, and {found} to name the right one. "
        "Name it with --label or, if the labels have a file of their own, with --train-labels."
    )


def _question(
    table: Table, test: Table | None, free: Sequence[str], data: DataSettings
) -> tuple[str, ...]:
    """The question first, then what goes with it, such as a passage."""
    named = [table.require(name, "--left") for name in data.columns_of("left")]
    named += [table.require(data.body, "--body")] if data.body not in (None, NONE) else []
    if data.left:
        return tuple(named)
    free = [name for name in free if name not in named and name not in _SOLUTION]
    shared = [name for name in free if test is None or not lacks(test, name)]
    texts = [name for name in shared if could_be_text(table, name)]
    texts = texts or [name for name in shared if table.columns[name].is_wordy][:1]
    texts.sort(key=lambda name: (name not in names.QUESTION, -table.columns[name].length))
    more = [name for name in texts[1:] if table.columns[name].length > 25 and not data.body]
    return (*texts[:1], *named, *more)


def _spellings(table: Table, label: str, columns: Sequence[str]) -> dict[tuple[str, ...], int]:
    """Each way to name the options, with the number of labels that it explains."""
    count, cells = len(columns), [*map(meaning, _labels(table, label))]
    ways = [[str(number) for number in range(start, start + count)] for start in (0, 1)]
    if table.header is not None:
        series = [[*own] for own in lettered(columns).values() if [*own.values()] == [*columns]]
        marks = series[0] if series else [name[-1] for name in columns]
        # As in `option_a`, `(a)` and `a_wins`.
        first = re.compile(rf"(.*){re.escape(marks[0].lower())}((?:[\W_].*)?)")
        around = {found.groups() for cell in set(cells) if (found := first.fullmatch(cell))}
        wrapped = ([before + m + after for m in marks] for before, after in sorted(around))
        ways = [marks, list(columns), *wrapped, *ways]
    ways.append([chr(ord("A") + number) for number in range(count)])
    explained = {}
    for way in ways:
        if len(meanings := {*map(meaning, way)}) == count:
            explained[tuple(way)] = sum(cell in meanings for cell in cells)
    return explained


def _marks(table: Table, label: str, columns: Sequence[str]) -> tuple[str, ...]:
    explained = _spellings(table, label, columns)
    best = [way for way, count in explained.items() if count == max(explained.values())]
    labels = sorted(set(_labels(table, label)))
    starts_unseen = "0" not in map(meaning, labels) and not columns[0].endswith("0")
    if [way[0] for way in best[:2]] == ["0", "1"] and starts_unseen:
        raise UserError(
            f"The labels of {table.name} may count its {len(columns)} options from 0 or from 1, "
            "since neither end occurs. Spell them as the options' columns are called."
        )
    spelled = {meaning(cell): cell for cell in labels}
    like = str.lower if all(cell.islower() for cell in spelled.values()) else str
    marks = [m if m.isdecimal() else spelled.get(meaning(m), like(m)) for m in best[0]]
    ties = [cell for meant, cell in spelled.items() if _TIE.fullmatch(meant) and cell not in marks]
    return (*marks, min(ties, key=len)) if ties and len(columns) == 2 else tuple(marks)
