"""Evidence is found wherever it stands in a long text."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    LayerNorm,
    Pooling,
    Transformer,
)
from torch.nn import Identity

from pairstack.api import PairFeatures
from pairstack.competition.member import Context
from pairstack.features.families import sentence
from pairstack.features.families.sentence import Sentence, SentenceOptions
from pairstack.features.family import Layout
from pairstack.features.pretrained import passages
from pairstack.features.pretrained.packing import AS_STATED
from pairstack.features.pretrained.passages import MOST_PIECES, Passages
from pairstack.stacking.candidates.embedding import Embedder
from pairstack.stacking.models.specs import MemberSpec
from tests.nets.synthetic import BINARY, examples_of, inputs_of

FILLER = ["a b c d e.", "c d f g.", "b e f a g h.", "h a c."] * 10
CLAIM = "x y"


def words(texts):
    return [[int.from_bytes(w.strip(".").encode()[:6]) for w in text.split()] for text in texts]


def article(place, verdict):
    return " ".join([*FILLER[:place], verdict, *FILLER[place:]])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("ab .\n。", max_size=400), st.integers(12, 40))
def test_pieces_hold_the_whole_text_in_order(text, room):
    (pieces,) = Passages(lambda texts: [[1] * len(t.split()) for t in texts], room).pieces([text])
    assert "".join(pieces) == text


def test_pieces_fit_and_end_with_sentences_and_a_huge_text_has_few():
    short, long, huge = Passages(words, 20).pieces(["a b.", article(0, ""), "a b. " * 9000])
    assert short == ["a b."] and len(long) > 5 and len(huge) <= MOST_PIECES
    assert all(len(piece.split()) <= 20 and piece.strip().endswith(".") for piece in long)


@pytest.mark.parametrize(("place", "verdict"), [(0, "x y z."), (21, "x y z."), (40, "q.")])
def test_an_excerpt_fits_and_has_the_evidence_on_either_side(place, verdict):
    text = article(place, verdict)
    found = Passages(words, 24).excerpts([(CLAIM, text), (text, CLAIM), ("a", "b")])
    assert found[0] == found[1][::-1] and found[0][0] == CLAIM and found[2] == ("a", "b")
    assert verdict in found[0][1] and len(found[0][1].split()) <= 22


@pytest.mark.parametrize("family", ["sentence", "cross"])
@pytest.mark.parametrize("place", [21, 40])
def test_a_late_verdict_moves_the_columns(family, place, bert, scorer):
    texts = [article(place, f"x y {verdict}.") for verdict in "12"]
    rows = pd.DataFrame({"left": [CLAIM] * 2 + ["a", "b"], "right": [*texts, "b c", "d"]})
    options = {family: {"model": scorer if family == "cross" else bert}}
    made = PairFeatures(families=[family], options=options, threads=1)
    whole = made.fit_transform(rows)
    assert np.abs(whole[0] - whole[1]).max() > 1e-3
    np.testing.assert_allclose(made.transform(rows[::-1])[::-1], whole, atol=1e-5)
    del made.states_[family][AS_STATED]  # as an earlier release stored it
    np.testing.assert_allclose(*made.transform(rows)[:2], atol=1e-6)


def test_long_texts_are_tokenised_a_few_at_a_time(monkeypatch):
    pairs, sizes = [(CLAIM, article(place, "x y z.")) for place in range(30)], []
    expected = Passages(words, 24).excerpts(pairs)
    monkeypatch.setattr(passages, "_CHARACTERS_AT_ONCE", 1000)
    few = Passages(lambda texts: sizes.append(sum(map(len, texts))) or words(texts), 24)
    assert few.excerpts(pairs) == expected and max(sizes) < 1500


def test_the_long_partners_of_one_text_are_encoded_a_few_at_a_time(bert, monkeypatch):
    rights = [article(place, "x y.") for place in range(12)]
    rows = pd.DataFrame({"left": article(0, "1 2 3 4 5."), "right": rights})
    options = {"sentence": {"model": bert, "max_tokens": 32}}
    made = PairFeatures(families=["sentence"], options=options, threads=1)
    expected, counts, real = made.fit_transform(rows), [], sentence.encode
    monkeypatch.setattr(sentence, "_CHARACTERS_AT_ONCE", 1000)
    monkeypatch.setattr(sentence, "_PIECES_AT_ONCE", 5)
    monkeypatch.setattr(
        sentence, "encode", lambda m, own, *a, **k: counts.append(len(own)) or real(m, own, *a, **k)
    )
    np.testing.assert_allclose(made.transform(rows), expected, atol=1e-5)
    assert max(counts) <= 4 and sum(counts) == 13


def test_a_corpus_vector_is_of_the_whole_document(bert):
    family = Sentence(SentenceOptions(model=bert), Layout())
    vectors = Embedder(family, family.packed_model, "cpu", 1).documents(
        [article(21, "1 1 1."), article(21, "2 2 2.")]
    )
    assert np.abs(vectors[0] - vectors[1]).max() > 1e-3


@pytest.mark.parametrize("name", ["cross-encoder", "bi-encoder"])
def test_a_fine_tuned_member_reads_the_middle(name, bert, tmp_path):
    texts = [article(21, "x y 0."), article(21, "x y 1.")]
    rows = examples_of(inputs_of({"left": [CLAIM] * 2, "right": texts}), np.arange(2))
    gaps = []
    for way in ("whole", "cut"):
        spec = MemberSpec(name, name, BINARY, 1, {"model": bert, "long_texts": way})
        (member := spec.make()).fit(rows, Context(device="cpu"))
        member.save(tmp_path)
        (loaded := spec.make()).load(tmp_path)
        gaps.append(np.ptp(loaded.predict(rows.inputs, Context(device="cpu"))))
    assert gaps[0] > 1e-4 > 1e-6 > gaps[1]


def test_a_reranker_whose_head_is_modules_loads_whole(bert, tmp_path):
    head = [Dense(32, 32, module_output_name="sentence_embedding"), LayerNorm(32)]
    head.append(Dense(32, 1, activation_function=Identity(), module_output_name="scores"))
    modules = [Transformer(bert), Pooling(32, "cls"), *head]
    CrossEncoder(modules=modules, device="cpu").save(str(tmp_path), create_model_card=False)
    pairs = [("a b", "b a"), ("key 12", "c")]
    options = {"cross": {"model": str(tmp_path), "precision": "float32", "state": False}}
    made = PairFeatures(families=["cross"], options=options, threads=1, symmetric=False)
    before = torch.get_rng_state()
    found = made.fit_transform(pd.DataFrame(pairs, columns=["left", "right"]))
    assert torch.equal(torch.get_rng_state(), before)  # or a fit that loads it would draw otherwise
    expected = CrossEncoder(str(tmp_path), activation_fn=Identity(), device="cpu").predict(pairs)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
