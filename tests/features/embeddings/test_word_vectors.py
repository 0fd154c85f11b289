import gzip

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from pairstack.competition.dataset.tokenising import encode_texts, vocabularies_of
from pairstack.competition.member import VectorSpec
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.features.embeddings import vector_files
from pairstack.features.embeddings.glove import WINDOW, cooccurrences
from pairstack.features.embeddings.vector_files import read_vectors
from pairstack.features.embeddings.word_vectors import train_vectors
from tests.features.samples import sentences

FRUIT, CARS = ([f"{theme}{n}" for n in range(25)] for theme in ("fruit", "car"))
THEMES = sentences(400, 0, FRUIT) + sentences(400, 1, CARS)
TOKENIZER = Tokenizer(TextSettings(tokenizer="whitespace"))


def separation(vectors, vocabulary):
    """The share of tokens whose nearest token has their theme."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (units @ units.T - 2 * np.eye(len(units))).argmax(axis=1)
    fruit = np.isin(vocabulary, FRUIT)
    return (fruit == fruit[nearest]).mean()


@pytest.mark.parametrize("method", ["word2vec", "glove"])
def test_training_finds_themes_and_repeats(method):
    tokens, spec = encode_texts(THEMES, TOKENIZER).word, VectorSpec("word", 16, method)
    vectors = train_vectors(tokens, spec, seed=3)
    assert vectors.shape == (tokens.known, 16) and vectors.dtype == np.float32
    assert separation(vectors, tokens.vocabulary) > 0.95
    assert np.array_equal(vectors, train_vectors(tokens, spec, seed=3))
    assert not np.array_equal(vectors, train_vectors(tokens, spec, seed=4))


@pytest.mark.parametrize("method", ["word2vec", "glove"])
def test_a_corpus_teaches_what_the_training_texts_cannot(method):
    texts = encode_texts(FRUIT + CARS, TOKENIZER)
    corpus = encode_texts([f"{text} x" for text in THEMES], TOKENIZER, vocabularies_of(texts))
    vectors = train_vectors(texts.word, VectorSpec("word", 16, method), seed=0, corpus=corpus.word)
    assert separation(vectors, texts.word.vocabulary) > 0.9


def test_cooccurrences_against_loops():
    texts = [" ".join(sentences(4, seed)) for seed in range(8)]
    tokens = encode_texts(texts, TOKENIZER).word
    expected = np.zeros((tokens.known, tokens.known))
    for text in range(len(tokens)):
        for i, a in enumerate(tokens[text]):
            for j, b in enumerate(tokens[text]):
                expected[a, b] += 1 / abs(i - j) if 0 < abs(i - j) <= WINDOW else 0
    assert np.allclose(cooccurrences(tokens).toarray(), expected)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("form", [{"binary": True}, {}, {"write_header": False}])
def test_files_that_gensim_writes(tmp_path, monkeypatch, form, zipped):
    monkeypatch.setattr(vector_files, "_LONGEST_LINE", 200)  # so that records straddle the reads
    words, theirs = ["7", "贷款", *FRUIT], KeyedVectors(5)
    theirs.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 5)))
    path = tmp_path / "vectors"
    theirs.save_word2vec_format(str(path), **form)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    found = read_vectors(path, ["absent", *words[::-1]])
    assert np.array_equal(found, np.vstack([np.zeros(5), theirs.vectors[::-1]]))


def test_the_original_binary_format_has_a_newline_after_each_vector(tmp_path):
    one, two = np.float32([1, 2]).tobytes(), np.float32([3, 4]).tobytes()
    (path := tmp_path / "v.bin").write_bytes(b"2 2\na " + one + b"\nb " + two + b"\n")
    assert read_vectors(path, ["b", "a"]).tolist() == [[3, 4], [1, 2]]


def test_a_fasttext_model_gives_unseen_words_a_vector(tmp_path):
    model = FastText([FRUIT, ["贷款", "car"]], vector_size=6, min_count=1, bucket=500, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    words = ["fruit3", "fruity", "贷款", "还款"]
    assert np.allclose(read_vectors(tmp_path / "model.bin", words), model.wv[words], atol=1e-6)


def test_spelling(tmp_path):
    text = "\ufeffDoha 1 1\r\nDOHA 2 2\nCar 3 3\ncar 4 4 \ncar 5 5\nat home 6 6\n\nat 7 7\n"
    (path := tmp_path / "glove.txt").write_text(text, encoding="utf-8")
    assert read_vectors(path, ["doha", "car", "at"])[:, 0].tolist() == [1, 4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1 is not a token followed by numbers"),
        (b"just some prose\n", "line 1 is not"),
        (b"b 1 2\nc 1\n", "line 2 has 1 numbers, where 2 are due"),
        (b"b 1 2\na 1 x\n", "line 2 has a value that is not a number"),
        (b"a 1 nan\n", "'a' is not finite"),
        (b"3 2\na 1 2\n", "ends after 1 of its 3"),
        (b"2 2\na \0\0\0\0\0\0\0\0b \0\0", "breaks off after 1 of its 2"),
        (b"x 1 2\n", "none of the training tokens"),
        (gzip.compress(b"a 1 2\n" * 99, mtime=0)[:-9], "ended before"),
        (b"PK\x03\x04", "unpack it"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (path := tmp_path / "vectors").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_vectors(path, ["a"])
