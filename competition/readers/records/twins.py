"""Twin columns: `name_1` and `name_2`, or `left_name` and `right_name`."""

from collections.abc import Sequence

from ...io import names
from ...io.table import Table
from .kinds import is_named_for_digits

_MARKS = (
    *(("left", "right"), ("ltable", "rtable"), ("l", "r")),
    *(("1", "2"), ("a", "b"), ("x", "y"), ("one", "two")),
)
_NO_FIELD = (names.ANY_ID, names.ANNOTATION, names.OUTCOME, names.ROW_NUMBER, names.CHARACTERS)
_PLAIN_TEXT = names.Names(r"q|question|s|sent|sentence|text|string|phrase|句子|文本|问题|问句")

Twins = dict[str, tuple[str, str]]
"""For what two columns' names share, the left and the right one."""


def twins_among(columns: Sequence[str]) -> Twins:
    """By the pair of marks that gives most of them."""
    return max((_marked_with(columns, marks) for marks in _MARKS), key=len)


def _marked_with(columns: Sequence[str], marks: tuple[str, str]) -> Twins:
    spelled = {tuple(names.plain(name).split("_")): name for name in columns if "." not in name}
    ways: dict[str, Twins] = {}
    for words, name in spelled.items():
        for at in (at for at, word in enumerate(words) if word == marks[0] and len(words) > 1):
            if twin := spelled.get((*words[:at], marks[1], *words[at + 1 :])):
                way = ways.setdefault("last" if at == len(words) - 1 else str(at), {})
                way["_".join(words[:at] + words[at + 1 :])] = name, twin
    return max(ways.values(), key=len, default={})


def record_twins(table: Table, test: Table | None) -> Twins:
    """The fields, if the twin columns are those of records and not one pair of texts with notes."""
    if table.header is None or table.convention:
        return {}
    twins = {
        stem: pair
        for stem, pair in twins_among(list(table.columns)).items()
        if not any(stem in kind for kind in _NO_FIELD)
        and not all(table.columns[name].is_blank for name in pair)
        and (table[pair[0]] != table[pair[1]]).any()
    }
    columns = [table.columns[name] for pair in twins.values() for name in pair]
    tokens = [
        stem for stem, pair in twins.items() if any(table.columns[n].is_token_ids for n in pair)
    ]
    if table.notation:  # a phone's groups of digits look the same, but stand beside plain words
        has_words = any(c.is_text and not c.is_token_ids for c in columns)
        tokens = [s for s in tokens if s in names.TEXT or not (has_words or is_named_for_digits(s))]
    if tokens or any(stem in _PLAIN_TEXT for stem in twins):
        return {}
    if test is not None and not any(test.find(name) for pair in twins.values() for name in pair):
        return {}
    # Such as title_zh and title_en, or title and title_tokens: one text in several forms.
    titles = {stem.split("_")[0] for stem in twins}
    one_text = len(titles) == 1 and all(stem in names.TEXT for stem in twins)
    return twins if len(twins) > 1 and not one_text and any(c.is_wordy for c in columns) else {}
