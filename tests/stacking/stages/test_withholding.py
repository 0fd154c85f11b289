"""How well queries with and without a match can be told apart."""

import numpy as np
import pandas as pd

from pairstack.stacking.stages.withholding import overlap


def test_overlap_counts_the_hidden_copies_that_beat_a_matched_query():
    table = pd.DataFrame({"group": [*"aabbccde"], "hidden": [""] * 4 + ["[1]"] * 3 + [""]})
    targets = np.array([1, 0, 1, 0, 0, 0, 0, 0])
    assert overlap(table, targets, np.array([0.9, 0.1, 0.5, 0.2, 0.1, 0.6, 0.3, 1])) == 0.25
    assert overlap(table.assign(hidden=""), targets, np.zeros(8)) == 0
