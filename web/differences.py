"""Two values as pieces of text, with those marked that the other lacks."""

from difflib import SequenceMatcher, get_close_matches

import regex

Pieces = list[tuple[str, bool]]

_WORD = regex.compile(r"(\p{Han}|[^\W\p{Han}]+)")
_LONGEST, _MOST_WORDS = 2000, 60


def marked(value: str, other: str) -> Pieces:
    """Case, punctuation and the order of words make no difference. Nor does a missing value.

    The order of numbers does where nothing else differs, as in 1.5 and 5.1, or in two dates.
    """
    own_words, other_words = (_WORD.findall(one[:_LONGEST].lower()) for one in (value, other))
    theirs = set(other_words)
    numbers = filter(str.isdecimal, other_words) if set(own_words) == theirs else None
    pieces: Pieces = []
    for at, part in enumerate(_WORD.split(value[:_LONGEST])):
        is_new = bool(at % 2 and theirs and part.lower() not in theirs)
        near = (
            get_close_matches(part.lower(), theirs, 1)
            if is_new and len(theirs) < _MOST_WORDS
            else []
        )
        is_new |= bool(numbers and part.isdecimal() and part != next(numbers, None))
        pieces += _letters(part, near[0]) if near else [(part, is_new)]
    return [piece for piece in pieces if piece[0]] + [("…", False)] * (len(value) > _LONGEST)


def _letters(word: str, near: str) -> Pieces:
    steps = SequenceMatcher(None, [letter.lower() for letter in word], list(near)).get_opcodes()
    pieces = [(word[start:end], step != "equal") for step, start, end, *_ in steps]
    return pieces if any(text and mark for text, mark in pieces) else [(word, True)]
