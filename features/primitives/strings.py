"""Texts in the form that RapidFuzz compares fastest, and its measures over many pairs."""

import sys
from itertools import pairwise
from typing import Any

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Floats, Ints, Strings


def symbols(tokens: Tokens) -> Strings:
    """Each text as a string with one code point per token."""
    flat: Any
    if len(tokens.vocabulary) <= sys.maxunicode:
        flat = tokens.ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    else:
        flat = tokens.ids.tolist()  # RapidFuzz takes lists too, more slowly
    texts = (flat[start:end] for start, end in pairwise(tokens.offsets.tolist()))
    return np.fromiter(texts, object, len(tokens))


def spellings(tokens: Tokens, longest: int) -> Strings:
    """Each text as a list of its tokens, each cut to `longest` characters."""
    vocabulary = tokens.vocabulary
    flat = [vocabulary[token][:longest] for token in tokens.ids.tolist()]
    texts = (flat[start:end] for start, end in pairwise(tokens.offsets.tolist()))
    return np.fromiter(texts, object, len(tokens))


def score(scorer: Any, texts: Strings, left: Ints, right: Ints) -> Floats:
    if len(left) == 1:
        return np.array([scorer(texts[left[0]], texts[right[0]])], np.float64)
    from rapidfuzz.process import cpdist

    firsts, seconds = texts[left].tolist(), texts[right].tolist()
    return np.asarray(cpdist(firsts, seconds, scorer=scorer, dtype=np.float64))
