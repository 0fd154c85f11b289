import tracemalloc

import numpy as np
import pandas as pd

from pairstack.competition.dataset.tokenising import encode_rows
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.features.batch import Batch
from tests.features.samples import sentences

SIDES = ("left", "body", "both")


def batch_of(**columns):
    return Batch(encode_rows(pd.DataFrame(columns), Tokenizer(TextSettings())), symmetric=True)


def spelled(batch, texts):
    return [batch.texts.raw[text] for text in texts]


def test_the_left_fields_are_given_apart_and_joined_and_never_exchanged():
    batch = batch_of(left=["car loan", "visa"], body=["which bank", ""], right=["a", "b"])
    assert {name: spelled(batch, batch.side(name)) for name in SIDES} == {
        "left": ["car loan", "visa"],
        "body": ["which bank", ""],
        "both": ["car loan which bank", "visa"],
    }
    assert list(batch.left_fields) == ["left", "body"]
    assert batch.texts.word.spell(batch.whole_left[0]) == ["car", "loan", "which", "bank"]


def test_with_one_field_a_symmetric_task_has_the_shorter_text_on_the_left():
    batch = batch_of(left=["long text", "b", "a"], right=["short", "a", "longer"])
    assert [spelled(batch, batch.side(name)) for name in SIDES] == [["short", "a", "a"]] * 3
    assert spelled(batch, batch.right) == ["long text", "b", "longer"]
    assert list(batch.left_fields) == ["left"]


def test_what_a_batch_keeps_of_long_texts_does_not_grow_with_their_pairs():
    articles = [" ".join(sentences(150, seed)) for seed in range(10)]

    def kept(repeats):
        batch = batch_of(left=sentences(10) * repeats, right=articles * repeats)
        batch.left = batch.left[random.permutation(len(batch))]
        counts = batch.counts("char", 3)
        tracemalloc.start()
        batch.map(
            lambda *sides: {"a": counts.compared(*sides).ours}, "char", batch.left, batch.right
        )
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    random = np.random.default_rng(0)
    assert kept(200) < 1.5 * kept(20)
