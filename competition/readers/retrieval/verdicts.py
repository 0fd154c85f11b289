"""The words in which people say whether a pair matches."""

import re

import numpy as np

from ...inference.labels import meaning
from ...io.cells import numbers
from ...io.table import strings
from ...runtime.arrays import Floats, Strings
from ...text.gaps import PLACEHOLDERS

_YES = r"match(ed|es|ing)?|same|dup(licate)?s?|link(ed)?|relevant|correct|accept(ed)?|approved"
_YES += r"|confirmed|valid|right|good|pos(itive)?|y|t|x|ok"
_NO = rf"(no|not|non|un|in|ir|mis)[ _-]?(an? |the )?({_YES})|differ(ent)?|distinct|reject(ed)?"
_NO += r"|wrong|bad|neg(ative)?|n|f"
_UNSURE = r"unsure|not[ _-]?sure|maybe|unknown|uncertain|unclear|skip(ped)?|pending|todo|tbd|u"


def grades_of(cells: Strings) -> tuple[Floats, np.ndarray]:
    """1 for yes and 0 for no, or the number; NaN for any other. And which say "not judged"."""
    distinct, places = np.unique(cells, return_inverse=True)
    meant = strings(map(meaning, distinct))
    grades = numbers(meant)
    for value, pattern in ((1, _YES), (0, _NO)):
        grades[[bool(re.fullmatch(pattern, word)) for word in meant]] = value
    unjudged = [word in PLACEHOLDERS or bool(re.fullmatch(_UNSURE, word)) for word in meant]
    return grades[places], np.array(unjudged, bool)[places]


def says_yes_and_no(cells: Strings) -> bool:
    grades, unjudged = grades_of(cells)
    return set(grades[~unjudged].tolist()) == {0, 1}


def names_matches(cells: Strings) -> bool:
    """Whether words such as "match" leave no doubt what a yes is about."""
    return any(
        re.fullmatch(f"{_YES}|{_NO}", word) and len(word) > 2 for word in map(meaning, cells)
    )
