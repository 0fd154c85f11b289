"""Rows as tokens: each distinct text once, and every field as indices."""

import numpy as np
import pandas as pd

from pairstack.competition.dataset.tokenising import (
    encode_rows,
    load_texts,
    save_texts,
    vocabularies_of,
)
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer

TOKENIZER = Tokenizer(TextSettings())
ROWS = pd.DataFrame(
    {
        "left": ["Visa", "Visa", "car"],
        "body": ["a visa", "a visa", "Visa"],
        "right": ["car", "a car", "no"],
        "group": ["T9", "T9", "T1"],
        "author": ["ann", "", "bo"],
        "extra:votes": [1.0, 2.0, 3.0],
    }
)


def fields(pairs):
    return [field.tolist() for field in pairs.fields]


def test_texts_are_numbered_by_left_then_right_then_further_fields():
    pairs = encode_rows(ROWS, TOKENIZER)
    assert pairs.texts.raw == ["Visa", "car", "a car", "no", "a visa"]
    assert fields(pairs) == [[0, 0, 1], [4, 4, 0], [1, 2, 3]]
    assert [side.tolist() for side in (pairs.left, pairs.body, pairs.right)] == fields(pairs)
    assert (pairs.group.tolist(), pairs.position, pairs.asker) == ([0, 0, 1], None, None)
    assert encode_rows(ROWS[["left", "right"]], TOKENIZER).body is None


def test_taking_and_swapping():
    pairs = encode_rows(ROWS, TOKENIZER).take(np.array([2, 0]))
    assert fields(pairs) == [[1, 0], [0, 4], [3, 1]]
    assert (pairs.group.tolist(), pairs.author.tolist()) == ([1, 0], ["bo", "ann"])
    assert pairs.extra["votes"].tolist() == [3, 1]
    assert fields(pairs.swapped()) == [[3, 1], [0, 4], [1, 0]]


def test_new_words_come_after_the_training_vocabulary():
    known = vocabularies_of(encode_rows(ROWS, TOKENIZER).texts)
    assert known["word"] == ["a", "car", "visa", "no"]
    later = pd.DataFrame({"left": ["no bus"], "right": ["bus car"]})
    words = encode_rows(later, TOKENIZER, known).texts.word
    assert (words.ids.tolist(), words.known) == ([3, 4, 4, 1], 4)


def test_one_text_with_other_character_ids_is_another_text():
    rows = pd.DataFrame(
        [["W1", "W1", "C1 C2", "C3"]], columns=["left", "right", "left_chars", "right_chars"]
    )
    texts = encode_rows(rows, TOKENIZER).texts
    assert texts.raw == ["W1", "W1"]
    assert [texts.char.spell(0), texts.char.spell(1)] == [["C1", "C2"], ["C3"]]


def test_saved_texts_load_again(tmp_path):
    save_texts(encode_rows(ROWS, TOKENIZER).texts, tmp_path)
    texts = load_texts(tmp_path)
    assert (texts.raw[0], texts.clean[0], texts.word.spell(4)) == ("Visa", "visa", ["a", "visa"])
