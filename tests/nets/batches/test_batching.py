"""Rows, batches and the layers that work on them."""

import numpy as np
import pytest
import torch

from pairstack.nets.batches.batching import Rows, prediction_batches, training_batches
from pairstack.nets.batches.ragged import Spans
from pairstack.nets.layers.operations import Dropout, pool_max
from tests.nets.synthetic import inputs_of, random_columns


def rows_of(columns, max_tokens=1000, join_body=False):
    return Rows(inputs_of(columns), "word", max_tokens, join_body=join_body)


def epoch(rows, seed=0, chosen=None, **changes):
    settings = {"size": 16, "token_budget": 10_000, "share": 4} | changes
    chosen = np.arange(len(rows)) if chosen is None else chosen
    return training_batches(rows, chosen, np.random.default_rng(seed), **settings)


@pytest.mark.parametrize(
    ("join_body", "expected"),
    [
        (False, [[["a", "b"], ["f"], ["d", "e"]], [[""], [""], ["d"]]]),
        (True, [[["a", "b", "d", "e"], ["f"]], [["d"], [""]]]),
    ],
)
def test_texts_are_cut_joined_and_never_empty(join_body, expected):
    columns = {"left": ["a b c", ""], "body": ["d e x", "d"], "right": ["f", ""]}
    batch = rows_of(columns, 2, join_body).batch(np.arange(2))
    fields = [field for field in (batch.left, batch.right, batch.body) if field is not None]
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


def test_max_pooling_shares_the_gradient_among_ties():
    items = torch.tensor([[1.0, 5], [1, 2], [-3, -4]], requires_grad=True)
    pooled = pool_max(items, Spans(np.array([2, 1])))
    pooled.sum().backward()
    assert pooled.tolist() == [[1, 5], [-3, -4]]
    assert items.grad.tolist() == [[0.5, 1], [0.5, 0], [1, 1]]


def test_dropout_drops_its_share_and_only_in_training():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.25), torch.ones(5000, 200)
    dropped = dropout(ones)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.25, abs=0.02)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.03)
    assert torch.equal(dropout.eval()(ones), ones)
