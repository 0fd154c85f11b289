"""GloVe (Pennington, Socher and Manning, 2014), trained by AdaGrad as in the paper."""

from collections.abc import Callable

import numpy as np

from ...competition.dataset.pairs import Tokens
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.compiled import compiled_sums
from ..primitives.counting import Sparse
from ..primitives.ragged import owners

WINDOW = 10
_SATURATION = 10
"""The paper's x_max. Its 100 is meant for billions of tokens."""
_RATE = np.float32(0.05)
_UPDATES = 40_000_000
"""Small collections get more epochs, up to about this many updates."""
_TOKENS_PER_STEP = 4_000_000


def train_glove(tokens: Tokens, size: int, seed: int, report: Callable[[float], None]) -> Floats:
    """The sum of each known token's word and context vector; zeros if it has no neighbour."""
    random, table = np.random.default_rng(seed), cooccurrences(tokens).tocoo()
    order = random.permutation(table.nnz)
    words, contexts = table.row[order].astype(np.int32), table.col[order].astype(np.int32)
    counts = table.data[order]
    targets, weights = np.log(counts), np.minimum(counts / _SATURATION, 1) ** np.float32(0.75)
    contexts += tokens.known
    shape = 2 * tokens.known, size + 1  # words, then contexts; the last column is the bias
    vectors = (random.random(shape, np.float32) - 0.5) / size
    squares = np.ones(shape, np.float32)
    epochs = int(np.clip(_UPDATES // max(table.nnz, 1), 8, 50))
    for epoch in range(epochs):
        _epoch(words, contexts, targets, weights, vectors, squares)
        report((epoch + 1) / epochs)
    seen = np.bincount(words, minlength=tokens.known) > 0
    return np.asarray(np.add(*np.split(vectors[:, :size], 2)) * seen[:, None])


def cooccurrences(tokens: Tokens) -> Sparse:
    """Known tokens of one text that are d ≤ WINDOW apart count 1 / d, in both directions."""
    from scipy.sparse import csr_array

    texts, shape = owners(tokens.offsets), (tokens.known, tokens.known)
    table = csr_array(shape, dtype=np.float32)
    for distance in range(1, WINDOW + 1):
        for start in range(0, len(texts) - distance, _TOKENS_PER_STEP):
            at = np.arange(start, min(start + _TOKENS_PER_STEP, len(texts) - distance))
            first, second = tokens.ids[at], tokens.ids[at + distance]
            keep = (texts[at] == texts[at + distance]) & (np.maximum(first, second) < tokens.known)
            ones = np.ones(keep.sum(), np.float32)
            table += csr_array((ones, (first[keep], second[keep])), shape) / np.float32(distance)
    return (table + table.T).astype(np.float32)


@compiled_sums
def _epoch(
    words: Ints, contexts: Ints, targets: Floats, weights: Floats, vectors: Floats, squares: Floats
) -> None:
    size = vectors.shape[1] - 1
    for at in range(len(words)):
        word, context = vectors[words[at]], vectors[contexts[at]]
        word_squares, context_squares = squares[words[at]], squares[contexts[at]]
        error = word[size] + context[size] - targets[at]
        for k in range(size):
            error += word[k] * context[k]
        step = _RATE * weights[at] * error
        for k in range(size):
            for_word, for_context = step * context[k], step * word[k]
            word[k] -= for_word / np.sqrt(word_squares[k])
            context[k] -= for_context / np.sqrt(context_squares[k])
            word_squares[k] += for_word * for_word
            context_squares[k] += for_context * for_context
        for row in (words[at], contexts[at]):
            vectors[row, size] -= step / np.sqrt(squares[row, size])
            squares[row, size] += step * step
