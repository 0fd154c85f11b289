"""Made-up columns of 120 rows, to arrange as competitions do."""

import numpy as np

from tests.competition.readers.samples import labels, numbers, repeated, sentences

N = 120
A, B, C = sentences(N, 1), sentences(N, 2), sentences(N, 3, words=14)
QUERIES = repeated(sentences(N // 6, 4, words=3), 6)
GROUPS = repeated(numbers(N // 6, 500), 6)
IDS, BINARY = numbers(N), labels(N)
INFERENCE = labels(N, ("entailment", "neutral", "contradiction"))
SCORES = [f"{value:.2f}" for value in np.random.default_rng(0).uniform(1, 5, N)]
CHINESE = ["".join(chr(0x4E00 + len(word) * 7 + ord(word[0])) for word in s.split()) for s in A + B]


def token_ids(prefix, seed, length):
    ids = np.random.default_rng(seed).integers(0, 900, (N, length))
    return [" ".join(f"{prefix}{token}" for token in row) for row in ids]
