"""Refusing files whose rows are not one pair of texts with one label."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.errors import UserError
from ..formats import names
from ..formats.cells import numbers, spread
from ..formats.table import Table, strings
from .labels import meaning
from .text_columns import could_be_text

SHARES_READ = 500
_ITEM = r"(texts?|sent(ence)?|passages?|doc(ument)?s?|answers?|responses?|examples?|ctxs|ids?|\d+)"
_BETTER = names.Names(
    rf"({_ITEM}_)?(pos|positives?|chosen|preferred|correct|right|good|best)(_{_ITEM})*"
)
_WORSE = names.Names(
    rf"({_ITEM}_)?(hard_)?(neg|negatives?|rejected|dispreferred|incorrect|wrong|bad|distractors?"
    rf"|hallucinated)(_{_ITEM})*"
)
_LETTERED = re.compile(r"(?:(.*)_|(op|opt|option|choice|ending|answer))?([a-j]|(?<=_)\d+)")
_OPTION = names.Names(r"(.*_)?(op|opt|options?|choices?|endings?|alternatives?|选项)")
_RESPONSE = names.Names(
    r"(.*_)?(response|answer|ans|reply|completion|output|candidate|sol|solution|hyp|summary)|"
)
_PROMPT = names.Names(r"instruction|goal|input|context|post|obs_1|sentence")
_WINNER = names.Names(r"(winner|preferred|preference|chosen|better|closer)(_.*)?")
_KEY = names.Names(r"(correct_)?answer(_(key|idx|index))?")
_ON_PURPOSE = "To learn from just two of the columns, name them with --left and --right."


def check_pairs(table: Table, free: Sequence[str]) -> None:
    """Refuse triplets and multiple choice. `free` are the columns that could hold the texts."""
    texts = [name for name in free if could_be_text(table, name)]
    worded = [n for n in free if n in texts or table.columns[n].is_text]
    better, worse = ([n for n in worded if n in kind] for kind in (_BETTER, _WORSE))
    labelled = any(name in names.LABEL for name in table.columns)
    if worse and (better or (len(worded) > 2 and not labelled)):
        rest = [name for name in texts if name not in (*better, *worse)]
        raise UserError(
            f"{table.name} holds triplets ({_listed([*rest[:2], *better, *worse])}), not labelled "
            f"pairs. Write two rows for each: the anchor and {(better or ['its match'])[0]} with "
            f"the label 1, and the anchor and {worse[0]} with the label 0. {_ON_PURPOSE}"
        )
    for stem, series in _series(free).items():
        others = [name for name in texts if name not in series]
        if stem in _OPTION:
            offered = any(table.columns[name].is_wordy for name in series) or len(others) < 2
        else:
            offered = sum(name in texts for name in series) > 1
        if not offered:
            continue
        prompts = [name for name in others if name in names.QUESTION or name in _PROMPT]
        asked = any(not table.columns[name].is_category for name in prompts)
        judged = stem in names.TEXT and any(name in _WINNER for name in table.columns)
        if stem in _OPTION and (others or len(series) > 2):
            raise _choice(table, series)
        if stem in _RESPONSE and len(series) > 2:
            raise _choice(table, series)
        if asked and (stem in _RESPONSE or judged):
            raise UserError(
                f"{table.name} compares two responses ({_listed(series)}) to one prompt, so a row "
                "is no pair of texts. Write a row for each response: the prompt, the response, and "
                f"the label 1 for the winner, else 0. {_ON_PURPOSE}"
            )
        if stem in names.TEXT and len(series) > 2:
            raise UserError(
                f"{table.name} has {len(series)} texts in a row ({_listed(series)}), as triplets "
                f"do. Write a row for each pair of them, with its label. {_ON_PURPOSE}"
            )
    _check_listed_options(table, worded)


def _check_listed_options(table: Table, texts: Sequence[str]) -> None:
    """A JSON list of options reads as one text, and a list of records as a row for each."""
    keyed = any(name in _KEY and name not in texts for name in table.columns)
    full = [name for name in texts if table.columns[name].is_text]
    for name in texts:
        listing = names.key(name.partition(".")[0])
        # Beside two other texts, `options` is more likely a product's.
        listed = listing in ("choices", "endings") or (listing == "options" and len(full) < 3)
        if listed and (keyed or "." not in name):
            raise _choice(table, [name])


def _choice(table: Table, options: Sequence[str]) -> UserError:
    return UserError(
        f"{table.name} is multiple choice, with the options in {_listed(options)}. Write a row for "
        "each option: the question, the option, and the label 1 if it is right, else 0. "
        f"{_ON_PURPOSE}"
    )


def _series(columns: Sequence[str]) -> dict[str, list[str]]:
    """Columns named alike but for a last letter or number, by what they share."""
    stems: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if match := _LETTERED.fullmatch(names.plain(name)):
            stems[match[1] or match[2] or ""][match[3]] = name
    return {
        stem: list(marked.values())
        for stem, marked in stems.items()
        if any({*first} <= {*marked} for first in ("ab", "01", "12"))
    }


def check_one_label(
    table: Table, candidates: Sequence[str], lacking: Sequence[str], asked: Sequence[str]
) -> None:
    """Refuse a column for each class, and several targets.

    Of the `candidates` for the label, the test file is `lacking` some, and the sample submission
    has `asked` for some.
    """
    named = [name for name in candidates if name in names.LABEL]
    wanted = [name for name in asked if name in lacking or not (lacking or named)]
    if len(wanted) == 1 or (named and len(wanted) < 2):
        return
    pool = wanted or lacking or candidates
    classes = one_hot(table, pool)
    if classes and not any(name in names.OUTCOME for name in pool if name not in classes):
        raise UserError(
            f"{table.name} has a column for each class ({_listed(classes)}): one-hot or soft "
            "labels. Replace them with one column that names each row's class. To predict just "
            f"one column, name it, as in --label {classes[0]}."
        )
    suspects = (names.ANNOTATION, names.BOOKKEEPING, names.PLACE)
    pool = [name for name in pool if not any(name in kind for kind in (classes, *suspects))]
    # One column named like an outcome does not outrank others on its scale.
    outcomes = [name for name in pool if name in names.OUTCOME]
    alike = on_scale_of(table, (outcomes or pool)[0], pool) if pool else []
    if wanted or len(alike) >= (2 if lacking else 3):
        targets = wanted or alike
        raise UserError(
            f"{table.name} seems to have several targets ({_listed(targets)}), and a run predicts "
            f"one. Make a run for each with --label, as in --label {targets[0]}"
            + (", and cut the sample submission down to that column." if wanted else ".")
        )


def one_hot(table: Table, columns: Sequence[str]) -> list[str]:
    """Adjacent columns that add up to 1, or to 100, in nearly every row."""
    shares = {name: shares_of(table, name) for name in columns}
    kept = [name for name, values in shares.items() if values.min() >= 0]
    for start in range(len(kept) - 1):
        sums = np.cumsum([shares[name] for name in kept[start:]], axis=0)
        for whole in (1, 100):
            full = np.flatnonzero((abs(sums - whole) <= 0.025 * whole).mean(axis=1) >= 0.95)
            if len(full) and full[0] > 0 and sums[0].any():
                return kept[start : start + full[0] + 1]
    return []


def shares_of(table: Table, name: str) -> Floats:
    """Some of a column's rows as numbers: 0 where blank, and NaN for a word."""
    cells = table[name][spread(len(table), SHARES_READ)]
    return numbers(strings(meaning(cell or "0") for cell in cells))


def on_scale_of(table: Table, label: str, columns: Sequence[str]) -> list[str]:
    """The columns whose numbers, like the label's, go from 0 or more up to 1, or 2, … or 10."""

    def top(name: str) -> int | None:
        column = table.columns[name]
        if not column.is_numeric:
            return None
        values = numbers(strings(column.sample))
        low, high = np.nanmin(values), np.nanmax(values)
        return max(1, int(np.ceil(high))) if low >= 0 and high <= 10 else None

    scale = top(label)
    return [name for name in columns if scale is not None and top(name) == scale]


def _listed(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - 6} more" if len(columns) > 6 else ""
    return ", ".join(columns[:6]) + more
