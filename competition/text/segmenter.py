"""jieba's default segmentation of many texts at once, in compiled loops.

It takes the dictionary and the hidden Markov model from jieba and gives the same words. The texts
are one array of code points, and each step marks more places at which a word begins.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.arrays import Bools, Floats, Ints
from ..runtime.compiled import compiled

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BUCKET_SHIFT = np.uint64(44)
_STATES = "BEMS"
"""A character begins a word, ends one, is in the middle, or is a single word."""
_FIRST_HAN, _LAST_HAN = 0x4E00, 0x9FD5
_SPACE, _POINT, _PERCENT = b" .%"
_OUTSIDE, _SYMBOL, _LETTER, _DIGIT, _HAN = range(5)


class Segmenter:
    def __init__(self, cutter: Any) -> None:
        """`cutter` is an initialised `jieba.Tokenizer`."""
        from jieba import finalseg

        # The dictionary holds each word's prefixes too, with a frequency of 0.
        frequencies = np.fromiter(cutter.FREQ.values(), np.float64, len(cutter.FREQ))
        hashes = np.zeros(len(frequencies), np.uint64)
        _hash_lines(_code_points(list(cutter.FREQ)), hashes)
        order = np.argsort(hashes)
        distinct, which = np.unique(frequencies[order], return_inverse=True)
        unseen = -math.log(cutter.total)
        scores = np.array([math.log(f) + unseen if f else -np.inf for f in distinct])[which]
        sizes = np.bincount((hashes >> _BUCKET_SHIFT).astype(np.int64), minlength=1 << 20)
        buckets = np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
        self._dictionary = hashes[order], buckets, scores, unseen

        self._kinds = np.zeros(_LAST_HAN + 2, np.uint8)
        for kind, pattern in ((_SYMBOL, "[+#&._%-]"), (_LETTER, "[a-zA-Z]"), (_DIGIT, "[0-9]")):
            self._kinds[[c for c in range(128) if re.match(pattern, chr(c))]] = kind
        self._kinds[_FIRST_HAN : _LAST_HAN + 1] = _HAN

        han, least = [chr(c) for c in range(_FIRST_HAN, _LAST_HAN + 1)], finalseg.MIN_FLOAT
        self._model = (
            np.array([finalseg.start_P[s] for s in _STATES]),
            np.array([[finalseg.trans_P[a].get(b, -np.inf) for b in _STATES] for a in _STATES]),
            np.array([[finalseg.emit_P[s].get(c, least) for s in _STATES] for c in han]),
        )

    def spaced(self, texts: Sequence[str]) -> list[str]:
        """Each text with spaces between its words. A text must hold no line break."""
        points = _code_points(texts)
        kinds = self._kinds[np.minimum(points, _LAST_HAN + 1)]
        begins, loose = np.zeros(len(points), bool), np.zeros(len(points), bool)
        _likeliest_words(points, kinds, *self._dictionary, begins, loose)
        _join_loose_han(points, loose & (kinds == _HAN), *self._model, begins)
        _join_loose_latin(points, np.where(loose, kinds, 0).astype(np.uint8), begins)
        spaced = np.insert(points, np.flatnonzero(begins), _SPACE)
        return spaced.tobytes().decode("utf-32-le").split("\n")[:-1]


def _code_points(lines: Sequence[str]) -> Ints:
    return np.frombuffer("\n".join([*lines, ""]).encode("utf-32-le"), "<u4")


@compiled
def _hash_lines(points: Ints, hashes: Ints) -> None:
    line = 0
    for point in points:
        if point == 10:
            line += 1
        else:
            hashes[line] = (hashes[line] + point) * _MULTIPLIER


@compiled
def _likeliest_words(
    points: Ints,
    kinds: Ints,
    hashes: Ints,
    buckets: Ints,
    scores: Floats,
    unseen: float,
    begins: Bools,
    loose: Bools,
) -> None:
    """The likeliest path of dictionary words. A run of single characters on it is left loose."""
    best, ends = np.zeros(len(points)), np.zeros(len(points), np.int64)
    longest_word = np.zeros(len(points), np.int64)
    for start in range(len(points) - 1, -1, -1):
        ends[start], hashed, end = start + 1, np.uint64(0), start
        while kinds[end] != _OUTSIDE:
            hashed, end = (hashed + points[end]) * _MULTIPLIER, end + 1
            bucket = np.int64(hashed >> _BUCKET_SHIFT)
            entry = buckets[bucket]
            while entry < buckets[bucket + 1] and hashes[entry] != hashed:
                entry += 1
            if entry == buckets[bucket + 1]:
                break
            if scores[entry] > -np.inf:
                if not longest_word[start] or scores[entry] + best[end] >= best[start]:
                    best[start], ends[start] = scores[entry] + best[end], end
                longest_word[start] = end - start
        if kinds[start] != _OUTSIDE and not longest_word[start]:
            best[start] = unseen + best[start + 1]
    start = 0
    while start < len(points):
        end = start
        while kinds[end] != _OUTSIDE and ends[end] == end + 1:
            end += 1
        is_word = False
        if 1 < end - start <= longest_word[start]:
            hashed = np.uint64(0)
            for at in range(start, end):
                hashed = (hashed + points[at]) * _MULTIPLIER
            entry = buckets[np.int64(hashed >> _BUCKET_SHIFT)]
            while hashes[entry] != hashed:
                entry += 1
            is_word = scores[entry] > -np.inf
        begins[start] = True
        for at in range(start, end):
            # A word that lost to its own characters stays split.
            begins[at], loose[at] = True, not is_word
        start = max(end, ends[start])


@compiled
def _join_loose_han(
    points: Ints, loose: Bools, initial: Floats, moves: Floats, emissions: Floats, begins: Bools
) -> None:
    """Viterbi over each run of loose Chinese characters. On a tie the later state wins."""
    totals, sources = np.empty((len(points), 4)), np.empty((len(points), 4), np.int8)
    start = 0
    for at in range(len(points)):
        if loose[at]:
            for state in range(4):
                emission = emissions[points[at] - _FIRST_HAN, state]
                totals[at, state] = initial[state] + emission if at == start else -np.inf
                for source in range(4 if at > start else 0):
                    total = totals[at - 1, source] + moves[source, state] + emission
                    if total >= totals[at, state]:
                        totals[at, state], sources[at, state] = total, source
        else:
            state = 3 if at > start and totals[at - 1, 3] >= totals[at - 1, 1] else 1
            for back in range(at - 1, start, -1):
                begins[back] = state == 0 or state == 3
                state = sources[back, state]
            start = at + 1


@compiled
def _join_loose_latin(points: Ints, kinds: Ints, begins: Bools) -> None:
    """Loose letters and digits join as in "v2.5%", and so do the symbols between such words."""
    start = 0
    while start < len(points):
        end = start + 1
        if kinds[start] == _SYMBOL:
            while kinds[end] == _SYMBOL:
                end += 1
        elif _LETTER <= kinds[start] <= _DIGIT:
            while _LETTER <= kinds[end] <= _DIGIT:
                end += 1
            if kinds[end] and points[end] == _POINT and kinds[end + 1] == _DIGIT:
                end += 1
                while kinds[end] == _DIGIT:
                    end += 1
            if kinds[end] and points[end] == _PERCENT:
                end += 1
        for at in range(start + 1, end):
            begins[at] = False
        start = end
