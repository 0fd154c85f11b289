"""Made-up pairs whose label is how much they overlap: 0, 1 or 2."""

import numpy as np
import pandas as pd

from tests.samples import WORDS


def overlapping_pairs(count=150, seed=0):
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        words, shared = random.choice(WORDS, 10, replace=False).tolist(), random.integers(3)
        right = [*words[: 2 * shared], *words[5 : 10 - shared]]
        rows.append((f"p{seed}-{number}", " ".join(words[:5]), " ".join(right), shared))
    return pd.DataFrame(rows, columns=["id", "query", "title", "label"])
