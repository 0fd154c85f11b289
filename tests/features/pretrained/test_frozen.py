"""The families of frozen models, against sentence-transformers' own outputs."""

import json
import pickle
import shutil
import weakref
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import log_softmax
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

from pairstack.api import PairFeatures, UserError
from pairstack.competition.dataset.tokenising import encode_rows
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.features import frozen_family, table_building
from pairstack.features.families import sentence as sentence_module
from pairstack.features.family import Layout
from pairstack.features.pretrained import avx2_product, speedups
from pairstack.features.pretrained.encoder_spec import read_pretrained
from pairstack.features.pretrained.frozen import FrozenModel
from pairstack.features.pretrained.packing import AS_STATED, pack, unpack
from pairstack.features.primitives.ranks import rank_and_gap
from pairstack.stacking.candidates.embedding import Embedder
from tests.features.samples import AWKWARD, pair_rows

ROWS = pd.DataFrame(
    {
        "left": ["a b", "key 12", "c", "a b", "q r s t u v w x y z a b c d e f g h"],
        "right": ["b a", "key 12", "xyz 5", "c", "z y x"],
    }
)
PAIRS = list(zip(ROWS["left"], ROWS["right"], strict=True))


def features(name, model, arguments=None, **options):
    made = PairFeatures(families=[name], options={name: {"model": str(model)} | options})
    return made.set_params(threads=1, **arguments or {}).set_output(transform="pandas")


def cosines(left, right):
    return (left * right).sum(1) / np.linalg.norm(left, axis=1) / np.linalg.norm(right, axis=1)


def with_modules(bert, folder, mode="mean", dense=False, **options):
    modules = [Transformer(bert), Pooling(32, mode), *[Dense(32, 8)] * dense]
    SentenceTransformer(modules=modules, device="cpu", **options).save(
        str(folder), create_model_card=False
    )
    return SentenceTransformer(str(folder), device="cpu")


@pytest.mark.parametrize(
    "made",
    [
        {"mode": "cls"},
        {"mode": "max"},
        {"mode": "lasttoken", "dense": True},
        {"prompts": {"query": "key ", "any": "x y "}, "default_prompt_name": "any"},
    ],
    ids=str,
)
def test_the_vectors_are_the_librarys(made, bert, tmp_path):
    library = with_modules(bert, tmp_path, **made)
    expected = cosines(*(library.encode(ROWS[side].tolist()) for side in ROWS))
    table = features("sentence", tmp_path).fit_transform(ROWS)
    np.testing.assert_allclose(table["sentence.cosine"], expected, atol=1e-5)


@pytest.mark.parametrize("document", ["x y ", ""])
def test_a_question_is_a_query_and_its_answers_are_documents(document, bert, tmp_path):
    prompts = {"query": "key ", "document": document}
    library = with_modules(bert, tmp_path, prompts=prompts, default_prompt_name="query")
    left, right = (ROWS[side].tolist() for side in ROWS)
    expected = cosines(library.encode_query(left), library.encode_document(right))
    table = features("sentence", tmp_path, {"group": "left"}).fit_transform(ROWS)
    np.testing.assert_allclose(table["sentence.cosine"], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["deberta-v2", "modernbert", "qwen3", "gemma3_text"])
def test_a_cut_model_gives_the_whole_ones_first_layer(kind, make_encoder, tmp_path):
    folder = make_encoder(tmp_path, kind)
    whole = SentenceTransformer(folder, device="cpu").transformers_model
    for owner in (whole, getattr(whole, "encoder", whole)):
        for name in {"layers", "layer"} & set(owner._modules):
            setattr(owner, name, getattr(owner, name)[:1])
    library = SentenceTransformer(folder, device="cpu")
    library[0].model = whole
    expected = cosines(*(library.encode(ROWS[side].tolist()) for side in ROWS))
    table = features("sentence", folder, layers=1).fit_transform(ROWS)
    np.testing.assert_allclose(table["sentence.cosine"], expected, atol=1e-5)


def test_late_interaction_against_loops(bert):
    library = SentenceTransformer(bert, device="cpu")
    table = features("sentence", bert, late_interaction=True).fit_transform(ROWS)
    for row, pair in enumerate(PAIRS):
        with torch.no_grad():
            inputs = (library.tokenizer(text, return_tensors="pt") for text in pair)
            runs = [library.transformers_model(**one, output_hidden_states=True) for one in inputs]
        for at, layer in enumerate(["first", "middle", "last"]):
            left, right = (run.hidden_states[at][0, 1:-1] for run in runs)
            for side, own, other in (("left", left, right), ("right", right, left)):
                best = [max(torch.cosine_similarity(a, b, 0).item() for b in other) for a in own]
                got = table.filter(like=f"{layer}_{side}_").iloc[row].to_numpy()
                np.testing.assert_allclose(got[:2], [np.mean(best), min(best)], atol=0.01)
                assert sum(v < 0.49 for v in best) <= got[2] <= sum(v < 0.51 for v in best)


@pytest.mark.parametrize(
    ("kind", "labels"), [("bert", 1), ("roberta", 3), ("deberta-v2", 3), ("modernbert", 1)]
)
def test_the_logits_and_states_are_the_librarys(kind, labels, make_encoder, tmp_path):
    folder = make_encoder(tmp_path, kind, labels=labels)
    library = CrossEncoder(folder, device="cpu", activation_fn=torch.nn.Identity())
    table = features("cross", folder, precision="float32", both_orders=True).fit_transform(ROWS)
    states = []
    for prefix, pairs in (("cross.logit", PAIRS), ("cross.reverse", [p[::-1] for p in PAIRS])):
        logits = library.predict(pairs).reshape(len(pairs), labels)
        expected = log_softmax(logits, axis=1) if labels > 1 else logits
        np.testing.assert_allclose(table.filter(like=prefix), expected, atol=1e-4)
        inputs = {k: v for k, v in library.preprocess(pairs).items() if torch.is_tensor(v)}
        states.append(library.transformers_model.base_model(**inputs)[0][:, 0].detach())
    if kind == "modernbert" and version("transformers").startswith("5.0."):
        return  # which leaves the last norm out of the hidden states
    np.testing.assert_allclose(table.filter(like="state_"), sum(states) / 2, atol=1e-4)


def test_a_model_without_a_head_is_no_cross_encoder(bert):
    with pytest.raises(UserError, match="has no head that scores a pair"):
        features("cross", bert).fit(ROWS)


@pytest.fixture(params=["this processor's", "without VNNI"])
def products(request, monkeypatch):
    if request.param == "without VNNI":
        monkeypatch.setattr(speedups, "has_vnni", lambda: False)


@pytest.mark.parametrize("outputs", [2, 32])
def test_integer_sums_do_not_overflow(outputs, products):
    linear, rows = torch.nn.Linear(1536, outputs, bias=False), torch.ones(2, 1536)
    linear.weight.data[::2], linear.weight.data[1::2], rows[1] = 1, -1, -1
    expected = np.tile([[1536, -1536], [-1536, 1536]], outputs // 2)
    np.testing.assert_allclose(
        speedups.IntegerLinear(linear.weight, linear.bias)(rows), expected, rtol=1e-6
    )


@pytest.mark.skipif(not speedups.has_instructions("avx2"), reason="needs AVX2")
@pytest.mark.parametrize(("inputs", "outputs"), [(4, 32), (100, 96), (1536, 384)])
def test_our_product_has_the_bits_of_onednns(inputs, outputs, monkeypatch):
    monkeypatch.setattr(speedups, "has_vnni", lambda: False)
    torch.manual_seed(0)
    weight, bias, rows = (
        torch.randn(outputs, inputs),
        torch.randn(outputs),
        torch.randn(201, inputs),
    )
    ours = speedups.IntegerLinear(weight, bias)
    monkeypatch.setattr(avx2_product, "fits", lambda weights: False)
    expected = speedups.IntegerLinear(weight, bias)(rows)
    for threads in (1, 2):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        for count in (1, 2, 95, 97, 201):
            assert torch.equal(ours(rows[:count]), expected[:count])
        assert ("_product" in vars(ours)) == (threads == 2)
    with pytest.raises(ValueError, match="do not fit these weights"):
        ours(torch.zeros(2, inputs + 4))


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("ways", [["c2p", "p2c"], ["c2p"]])
def test_distances_projected_once_give_debertas_own_states(shared, ways):
    from transformers import DebertaV2Config, DebertaV2Model

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "vocab_size": 9}
    relative = {"share_att_key": shared, "pos_att_type": ways, "position_buckets": 8}
    relative |= {"relative_attention": True, "norm_rel_ebd": "layer_norm"}
    config = DebertaV2Config(num_hidden_layers=2, initializer_range=0.5, **sizes, **relative)
    torch.manual_seed(0)
    model = DebertaV2Model(config).eval().requires_grad_(False)
    inputs = [torch.randint(9, (3, tokens)) for tokens in (1, 3, 8, 9, 30, 3)]
    expected = [model(ids)[0] for ids in inputs]
    speedups.project_distances_once(model)
    for ids, states in zip(inputs, expected, strict=True):
        np.testing.assert_allclose(model(ids)[0], states, atol=1e-5)


def test_integer_layers_are_close_and_keep_rows_apart(products):
    torch.manual_seed(0)
    linear, rows = torch.nn.Linear(64, 48), torch.randn(3, 11, 64)
    rows[0] *= 1000
    rows[2, 0] = 0
    integer = speedups.IntegerLinear(linear.weight, linear.bias)
    np.testing.assert_allclose(integer(rows)[1:], linear(rows)[1:].detach(), atol=0.03)
    assert torch.equal(integer(rows)[1:2], integer(rows[1:2]))


@pytest.mark.parametrize("name", ["sentence", "cross"])
def test_in_8_bits_a_row_depends_on_no_other(name, bert, scorer, monkeypatch):
    monkeypatch.setattr(speedups, "has_fast_integers", lambda: True)
    own = {"late_interaction": True} if name == "sentence" else {}
    model = bert if name == "sentence" else scorer
    exact, fast = (
        features(name, model, precision=precision, **own).fit(pair_rows())
        for precision in ("float32", "auto")
    )
    fast = pickle.loads(pickle.dumps(fast))
    rows = pd.DataFrame({"left": AWKWARD, "right": AWKWARD[::-1]})
    together = fast.transform(rows)
    assert 0 < np.abs(together - exact.transform(rows)).iloc[:, :2].to_numpy().max() < 0.1
    for some in (rows[:1], rows[3:5], rows[::-1]):
        np.testing.assert_allclose(fast.transform(some), together.loc[some.index], atol=1e-5)
    assert fast.transform(rows[:0]).shape == (0, together.shape[1])


@pytest.mark.parametrize(("name", "held"), [("sentence", 1e9), ("sentence", 0), ("cross", 0)])
def test_each_text_or_pair_is_read_once_while_memory_lasts(name, held, bert, scorer, monkeypatch):
    made = features(name, bert if name == "sentence" else scorer).fit(ROWS)
    rows, read, run = pd.concat([ROWS] * 3), [], FrozenModel.run
    expected = made.transform(rows)
    monkeypatch.setattr(frozen_family, "ROWS_PER_PART", 2)
    monkeypatch.setattr(sentence_module, "_BYTES_HELD", held)
    monkeypatch.setattr(
        FrozenModel,
        "run",
        lambda m, inputs, *a, **k: read.extend(inputs) or run(m, inputs, *a, **k),
    )
    np.testing.assert_allclose(made.transform(rows), expected, atol=1e-5)
    distinct = set(PAIRS) if name == "cross" else {text for pair in PAIRS for text in pair}
    assert set(read) == distinct
    assert (len(read) == len(distinct)) == (name == "cross" or held > 0)


def test_one_bar_covers_all_batches_and_counts_only_what_is_read(bert, tmp_path, monkeypatch):
    made = features("sentence", bert).fit(ROWS)
    family = sentence_module.Sentence(sentence_module.SentenceOptions(model=str(bert)), Layout())
    pairs = encode_rows(pd.concat([ROWS] * 2)[:8], Tokenizer(TextSettings()))
    monkeypatch.setattr(frozen_family, "ROWS_PER_PART", 2)
    monkeypatch.setattr(table_building, "ROWS_PER_BATCH", 4)

    def shares():
        builder, shown = table_building.TableBuilder(symmetric=False, threads=1), []
        given = family, made.states_["sentence"], pairs, shown.append, tmp_path
        assert len([*builder.parts("sentence", *given)]) == 2
        return shown

    assert shares() == [0.25, 0.5, 0.75, 1]
    (tmp_path / "4" / "2").unlink()
    assert shares() == [1]


def test_ranks_and_gaps():
    values, group = np.array([1.0, 5, 3, 7, 2, 2]), np.array([0, 0, 0, 9, 4, 4])
    rank, gap = rank_and_gap(values, group)
    assert rank.tolist() == [0, 1, 0.5, 0.5, 0.5, 0.5]
    assert gap.tolist() == [-4, 2, -2, 0, 0, 0]


@pytest.mark.parametrize("count", [0, 1, 2, 9, 60])
def test_ranks_and_gaps_against_loops(count):
    values, group = np.random.default_rng(count).integers(4, size=(2, count))
    for row, found in enumerate(zip(*rank_and_gap(values, group), strict=True)):
        own, others = values[row], np.delete(values, row)[np.delete(group, row) == group[row]]
        lower = np.sum(others < own) + np.sum(others == own) / 2
        assert found == ((lower / len(others), own - others.max()) if len(others) else (0.5, 0))


@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_the_first_releases_state_gives_its_vectors(pooling, encoder, tmp_path):
    spec, weights = read_pretrained(encoder, 1)
    made = features("sentence", encoder, layers=1).fit(ROWS)
    state = {name: made.states_["sentence"][name] for name in ("mean", "axes")}
    state |= {f"weight/{name}": tensor.numpy() for name, tensor in weights.items()}
    made.states_["sentence"] = state | {"blueprint": asdict(spec) | {"pooling": pooling}}
    model, tokenizer = spec.build(weights), SentenceTransformer(encoder, device="cpu").tokenizer

    def vector(text):
        states = model(input_ids=torch.tensor([tokenizer(text)["input_ids"]]))[0][0].detach()
        return states.mean(0) if pooling == "mean" else states[0]

    expected = cosines(*(np.stack([vector(text) for text in ROWS[side]]) for side in ROWS))
    np.testing.assert_allclose(made.transform(ROWS)["sentence.cosine"], expected, atol=1e-5)


def test_a_module_of_the_models_own_never_runs(bert, tmp_path):
    source, mark = shutil.copytree(bert, tmp_path / "source"), tmp_path / "ran"
    (source / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    (source / "modules.json").write_text(json.dumps([{"name": "0", "path": "", "type": "own.A"}]))
    with pytest.raises(UserError, match="never runs a model's own code"):
        features("sentence", source).fit(ROWS)
    assert not mark.exists()


def test_a_state_unpacks_to_a_models_files_and_no_others(bert, tmp_path):
    names = ["../config.json", f"{tmp_path}/config.json", "own.py", "pytorch_model.bin"]
    state = pack(bert, None) | {f"file/{name}": np.zeros(1, np.uint8) for name in names}
    (folder := tmp_path / "inner").mkdir()
    unpack(state, None, folder)
    assert list(tmp_path.iterdir()) == [folder]
    assert {path.name for path in folder.iterdir()} == {path.name for path in Path(bert).iterdir()}


def embedder(folder, *, stored=False, **options):
    family = sentence_module.Sentence(
        sentence_module.SentenceOptions(model=str(folder), **options), Layout()
    )
    state = {k: v for k, v in family.packed_model().items() if not (stored and k == AS_STATED)}
    return Embedder(family, lambda: state, "cpu", 1)


def test_a_models_own_length_holds_unless_more_is_asked_or_was_stored(bert, tmp_path):
    library, texts = with_modules(bert, tmp_path), ROWS["left"].tolist()
    whole, library.max_seq_length = library.encode(texts), 6
    library.save(str(tmp_path), create_model_card=False)
    cut = library.encode(texts)
    assert cosines(whole, cut).min() < 0.999
    for made, expected in (
        ({"long_texts": "cut"}, cut),
        ({"max_tokens": 200}, whole),
        ({"stored": True}, whole),
    ):
        found = embedder(tmp_path, **made).documents(texts)
        np.testing.assert_allclose(cosines(found, expected), 1, atol=1e-5)
    expected = cosines(cut, library.encode(ROWS["right"].tolist()))
    table = features("sentence", tmp_path, long_texts="cut").fit_transform(ROWS)
    np.testing.assert_allclose(table["sentence.cosine"], expected, atol=1e-5)


def test_a_stored_state_keeps_the_prompt_that_its_members_learnt_from(bert, tmp_path):
    prompts, texts = {"query": "key ", "document": ""}, ROWS["right"].tolist()
    library = with_modules(bert, tmp_path, prompts=prompts, default_prompt_name="query")
    found = embedder(tmp_path, stored=True).documents(texts)
    np.testing.assert_allclose(cosines(found, library.encode_query(texts)), 1, atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("name", ["sentence", "cross"])
def test_two_threads_give_the_values_of_one(name, precision, bert, scorer):
    words = np.random.default_rng(0).choice(list("abcdefgh"), (2, 200, 20))
    texts = [[" ".join(row[: 1 + at % 20]) for at, row in enumerate(side)] for side in words]
    rows = pd.DataFrame({"left": texts[0], "right": texts[1]})
    own = {"model": bert, "late_interaction": True} if name == "sentence" else {"model": scorer}
    made = features(name, precision=precision, **own).fit(ROWS)
    expected = made.transform(rows)
    pd.testing.assert_frame_equal(made.set_params(threads=2).transform(rows), expected)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "deberta-v2", "modernbert"])
def test_half_precision_rounds_neither_the_head_nor_the_angles(
    kind, make_encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(speedups, "has_bfloat16", lambda device: True)
    library = CrossEncoder(make_encoder(tmp_path, kind, labels=1), device="cpu")
    model = library.transformers_model
    inputs = {k: v for k, v in library.preprocess(PAIRS).items() if torch.is_tensor(v)}
    with torch.inference_mode():
        exact = model(**inputs).logits
        speedups.use_half_precision(model, torch.device("cpu"))
        rounded = model(**inputs).logits
    assert 0 < (rounded - exact).abs().max() < 0.05
    assert (rounded != rounded.bfloat16().float()).all()
    assert all(b.dtype == torch.float32 for name, b in model.named_buffers() if "inv_freq" in name)


def test_a_released_model_is_gone_before_the_cards_memory_is_given_back(bert, monkeypatch):
    made, alive = embedder(bert), []
    made.queries(["a"])
    weights = weakref.ref(next(made._family._loaded[2]._model.parameters()))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: alive.append(weights() is not None))
    made.release()
    assert alive == [False]


def test_a_tokenizer_may_be_a_sentencepiece_file_alone(make_encoder, tmp_path):
    import sentencepiece

    folder = make_encoder(tmp_path, "xlm-roberta")
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*ROWS["left"], *ROWS["right"]]),
        model_prefix=str(tmp_path / "sentencepiece.bpe"),
        model_type="char",
        minloglevel=2,
    )
    cosine = features("sentence", folder).fit_transform(ROWS)["sentence.cosine"]
    assert cosine[1] == pytest.approx(1) and cosine[2] < 0.999
