"""Reading an encoder's files, and the family of frozen vectors."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import PairFeatures, UserError
from pairstack.features.pretrained.encoder_spec import read_pretrained
from pairstack.features.pretrained.subwords import Subwords
from tests.features.samples import AWKWARD, pair_rows


def sentence(model, symmetric=False, **options):
    options = {"sentence": {"model": model, "left": 2, "right": 2, "gap": 2} | options}
    return PairFeatures(families=["sentence"], options=options, symmetric=symmetric, threads=1)


def edit_config(folder, **changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("layers", [None, 1])
def test_the_cosine_is_that_of_transformers_own_vectors(encoder, literal, layers):
    rows = pd.DataFrame({"left": ["a b", "key 12", "c"], "right": ["b a", "key 12", "xyz 5"]})
    features = sentence(encoder, layers=layers).set_output(transform="pandas")
    left, right = (
        literal(encoder, [[text] for text in rows[side]], num_hidden_layers=layers or 2)
        for side in rows
    )
    expected = (left * right).sum(1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)
    np.testing.assert_allclose(features.fit_transform(rows)["sentence.cosine"], expected, atol=1e-5)


def test_a_row_depends_on_no_other_row_nor_on_the_files(bert, tmp_path):
    source = shutil.copytree(bert, tmp_path / "source")
    features = sentence(str(source), symmetric=True, product=2).fit(pair_rows())
    shutil.rmtree(source)
    features = pickle.loads(pickle.dumps(features))
    rows = pd.DataFrame({"left": AWKWARD, "right": AWKWARD[::-1]})
    together = features.transform(rows)
    assert np.isfinite(together).all() and np.ptp(together, axis=0).min() > 0
    singly = [features.transform(rows[at : at + 1])[0] for at in range(len(rows))]
    np.testing.assert_allclose(singly, together, atol=1e-6)
    swapped = rows.rename(columns={"left": "right", "right": "left"})
    assert np.array_equal(features.transform(swapped), together)
    assert features.transform(rows[:0]).shape == (0, together.shape[1])


def test_gaps_and_products_are_those_of_the_coordinates(bert):
    features = sentence(bert, product=1).set_output(transform="pandas")
    table = features.fit_transform(pair_rows(9)).rename(columns=lambda name: name.split(".")[1])
    assert list(table)[2:] == [
        "left_1",
        "left_2",
        "right_1",
        "right_2",
        "gap_1",
        "gap_2",
        "product_1",
    ]
    assert table["gap_2"].max() > 1e-3
    np.testing.assert_allclose(table["gap_2"], abs(table["left_2"] - table["right_2"]), atol=1e-6)
    np.testing.assert_allclose(table["product_1"], table["left_1"] * table["right_1"], atol=1e-6)


@pytest.mark.parametrize("has_normalizer", [True, False])
@pytest.mark.parametrize(("capital", "tokens"), [(None, "a ##b q ##q"), ("A", "A ##b [UNK]")])
def test_capitals_are_lowered_only_for_a_vocabulary_that_has_none(
    bert, tmp_path, has_normalizer, capital, tokens
):
    file = shutil.copytree(bert, tmp_path / "cased") / "tokenizer.json"
    definition = json.loads(file.read_text())
    cased = definition["normalizer"] | {"lowercase": False}
    definition["normalizer"] = cased if has_normalizer else None
    if capital:
        definition["model"]["vocab"][capital] = definition["model"]["vocab"].pop("key")
    file.write_text(json.dumps(definition))
    subwords = Subwords(read_pretrained(str(file.parent), None)[0].tokenizer)
    assert [subwords.vocabulary[token] for token in subwords.whole(["Ab QQ"])[0]] == tokens.split()


def test_special_tokens_frame_a_pair_and_cannot_be_typed(bert):
    subwords = Subwords(read_pretrained(bert, None)[0].tokenizer)

    def framed(texts, longest):
        each = subwords.frame(subwords.split(texts, 99), longest)
        return " ".join(subwords.vocabulary[token] for token in each.ids), each.segments.tolist()

    assert framed(["a", "b c"], 9) == ("[CLS] a [SEP] b c [SEP]", [0, 0, 0, 1, 1, 1])
    assert framed(["a", "b c d e f"], 7)[0] == "[CLS] a [SEP] b c d [SEP]"
    assert framed(["a b c d", "e f g h"], 8)[0] == "[CLS] a b [SEP] e f [SEP]"
    assert framed(["[SEP]\ud800"], 9)[0] == "[CLS] [ s ##e ##p ] [UNK] [SEP]"


def test_a_models_own_code_never_runs(bert, tmp_path):
    source, mark = shutil.copytree(bert, tmp_path / "source"), tmp_path / "ran"
    (source / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit_config(source, auto_map=own, attn_implementation="someone/kernel")
    spec, weights = read_pretrained(str(source), None)
    assert not {"auto_map", "attn_implementation"} & set(spec.config)
    spec.config.update(auto_map=own, _attn_implementation="someone/kernel")
    assert spec.build(weights).config._attn_implementation == "sdpa"
    edit_config(source, model_type="own")
    with pytest.raises(UserError, match="never runs a model's own code"):
        read_pretrained(str(source), None)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "can hold code"),
        (lambda f: (f / "model.safetensors").write_bytes(b"short"), "cannot be read"),
        (lambda f: (f / "config.json").write_text("{"), "cannot be read"),
        (lambda f: edit_config(f, num_hidden_layers=3), "lack encoder.layer.2"),
        (lambda f: [path.unlink() for path in f.glob("tokenizer*")], "tokenizer"),
    ],
)
def test_a_damaged_folder_is_refused(damage, message, bert, tmp_path):
    damage(source := shutil.copytree(bert, tmp_path / "source"))
    with pytest.raises(UserError, match=message):
        read_pretrained(str(source), None)


def test_a_cached_model_needs_no_network(bert, tmp_path, monkeypatch):
    home, commit = tmp_path / "models--someone--tiny", "0" * 40
    shutil.copytree(bert, home / "snapshots" / commit)
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for name in ("someone/tiny", f"someone/tiny@{commit}"):
        assert read_pretrained(name, None)[0].config["hidden_size"] == 32
    with pytest.raises(UserError, match="someone/other is no folder, is not cached"):
        read_pretrained("someone/other", None)
