"""Rows and batches."""

from dataclasses import replace

import numpy as np
import pytest

from pairstack.competition.member import Inputs
from pairstack.nets.batches.batching import Rows, prediction_batches, training_batches
from tests.nets.synthetic import inputs_of, random_columns


def rows_of(columns, max_tokens=1000, join_fields=False):
    return Rows(inputs_of(columns), "word", max_tokens, join_fields=join_fields)


def epoch(rows, seed=0, chosen=None, **changes):
    settings = {"size": 16, "token_budget": 10_000, "share": 4} | changes
    chosen = np.arange(len(rows)) if chosen is None else chosen
    return training_batches(rows, chosen, np.random.default_rng(seed), **settings)


@pytest.mark.parametrize(
    ("join_fields", "expected"),
    [
        (False, [[["a", "b"], ["f"], ["d", "e"]], [[""], [""], ["d"]]]),
        (True, [[["a", "b", "d", "e"], ["f"]], [["d"], [""]]]),
    ],
)
def test_texts_are_cut_joined_and_never_empty(join_fields, expected):
    columns = {"left": ["a b c", ""], "body": ["d e x", "d"], "right": ["f", ""]}
    batch = rows_of(columns, 2, join_fields).batch(np.arange(2))
    fields = [batch.left, batch.right, *batch.left_fields[1:]]
    assert [[batch.spell(field[row]) for field in fields] for row in range(2)] == expected


@pytest.mark.parametrize("seed", range(6))
def test_every_chosen_row_comes_once_and_batches_keep_the_budget(seed):
    random = np.random.default_rng(seed)
    rows = rows_of(random_columns(random, 300, body=seed % 2, longest=30))
    chosen = np.sort(random.choice(300, 200, replace=False))
    training = epoch(rows, seed, chosen, token_budget=400)
    assert max(map(len, training)) <= 16
    for batches in (training, prediction_batches(rows, chosen, token_budget=400)):
        assert np.array_equal(np.sort(np.concatenate(batches)), chosen)
        assert all(len(b) * rows.lengths[:, b].max(axis=1).sum() <= 400 for b in batches)


def test_a_text_beyond_the_budget_gets_a_batch_of_its_own():
    rows = rows_of({"left": ["a"] * 50, "right": ["b"] * 49 + ["c " * 900]})
    assert [49] in [batch.tolist() for batch in epoch(rows, token_budget=100)]


def test_batches_gather_similar_lengths():
    rows = rows_of({"left": [f"l{n}" for n in range(256)], "right": ["r " * n for n in range(256)]})
    assert max(np.ptp(rows.lengths[1, batch]) for batch in epoch(rows)) < 16


def test_rows_that_share_a_text_are_batched_together():
    rows = rows_of(
        {"left": [f"l{n}" for n in range(512)], "right": [f"r{n % 64}" for n in range(512)]}
    )
    texts = {
        share: np.mean([len(rows.batch(batch).texts) for batch in epoch(rows, share=share)])
        for share in (1, 4)
    }
    assert texts[4] <= 20 and texts[1] > 28


def test_any_number_of_fields_join_in_order():
    pairs = inputs_of({"left": ["a", "a", "b"], "right": ["c", "d e", ""]}).pairs
    (a, _, b), (c, d_e, blank) = pairs.left, pairs.right
    left = np.array([[a, a, a], [b, b, blank], [c, d_e, c]])
    right = np.array([[c, blank, a], [a, blank, c]])
    inputs = Inputs(replace(pairs, left_fields=tuple(left), right_fields=tuple(right)))
    batch = Rows(inputs, "word", 9, join_fields=True).batch(np.arange(3))
    assert ["".join(batch.spell(text)) for text in batch.left] == ["abc", "abde", "ac"]
    assert ["".join(batch.spell(text)) for text in batch.right] == ["ca", "", "ac"]
