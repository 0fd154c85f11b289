"""Language models under adapters. All that a GPU would do is tried here on a CPU."""

import shutil
import time

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context
from pairstack.competition.runtime.errors import UserError
from pairstack.features.pretrained import base_models
from pairstack.nets.architectures.encoders import CrossEncoder
from pairstack.nets.layers.lora import Lora
from pairstack.nets.training import trainer
from pairstack.nets.training.products import RoundedProducts
from pairstack.nets.training.weights import read_tensors
from pairstack.stacking.bundle.fold_models import mean_prediction
from tests.nets.gpu import needs_cuda
from tests.nets.synthetic import examples_of, fine_tuned, inputs_of, random_examples
from tests.tiny_encoders import save_encoder

CONTEXT = Context()
QUICK = {"epochs": 4, "learning_rate": 0.01, "head_rate": 0.3, "template": "{left} {right} k"}


def adapted(model, name="cross-encoder", **changes):
    return fine_tuned(name, model, **{"lora": 4, "dropout": 0, "max_tokens": 12} | changes)


def scores(member, examples, context=CONTEXT):
    member.fit(examples, context)
    return member.predict(examples.inputs, context)


def both_are_one():
    left, right = np.random.default_rng(0).integers(0, 2, (2, 160))
    inputs = inputs_of({"left": [f"key {n}" for n in left], "right": [f"a {n}" for n in right]})
    return examples_of(inputs, left & right)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen3", "gemma3_text"])
def test_it_is_the_model_of_transformers_with_the_adapters_merged(kind, tmp_path):
    import transformers

    member = adapted(save_encoder(tmp_path, kind), learning_rate=0.02)
    member.fit(random_examples(rows=20, body=False), CONTEXT)
    network, model = member.network.eval(), transformers.AutoModel.from_pretrained(tmp_path).eval()
    tokenizer, lora = transformers.AutoTokenizer.from_pretrained(tmp_path), network.lora
    assert network.body.config._attn_implementation == "sdpa" and not network.body.use_kernels
    assert all(up.weight.abs().max() > 1e-3 for up in lora.up)
    inputs = inputs_of({"left": ["a", "b c d e"], "right": ["f", "g"]})
    with torch.no_grad():
        for name, down, up in zip(lora.sizes, lora.down, lora.up, strict=True):
            change = 2 * up.weight @ down.weight
            model.get_submodule(name).weight += change.T if kind == "gpt2" else change
        prompts = ["A: a\nB: f\nAnswer:", "A: b c d e\nB: g\nAnswer:"]
        last = [model(tokenizer(text, return_tensors="pt").input_ids)[0][0, -1] for text in prompts]
        ours = network.encode(network.readings(member.read(inputs).batch(np.arange(2))))
    theirs = torch.nn.functional.layer_norm(torch.stack(last), [32])
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["cross-encoder", "bi-encoder"])
def test_folds_store_their_adapters_and_share_the_model(name, llama, tmp_path):
    examples, expected, folds = random_examples(), [], []
    for seed in (0, 1):
        expected.append(scores(member := adapted(llama, name), examples, Context(seed)))
        member.save(tmp_path)
        folds.append(adapted(llama, name))
        folds[-1].load(tmp_path)
    stored = read_tensors(tmp_path / "weights.safetensors")
    assert {key.partition(".")[0] for key, own in stored.items() if own.numel()} == {"lora", "head"}
    for fold in (0, 1, 0):
        assert np.array_equal(folds[fold].predict(examples.inputs, CONTEXT), expected[fold])
    first, second = (fold.network.body.layers[0].mlp.up_proj.base_layer for fold in folds)
    assert first.weight is second.weight and not np.allclose(*expected)
    assert not any("lora" in name for name, _ in folds[0].network.base.named_modules())


def test_other_weights_under_the_same_name_are_refused(llama, tmp_path):
    source, examples = shutil.copytree(llama, tmp_path / "source"), random_examples(rows=8)
    scores(member := adapted(str(source)), examples)
    member.save(tmp_path)
    shutil.rmtree(source)
    (loaded := adapted(save_encoder(source, "llama", seed=1))).load(tmp_path)
    with pytest.raises(UserError, match="other weights"):
        loaded.predict(examples.inputs, CONTEXT)


def test_frozen_layers_get_no_adapters(bert):
    member = adapted(bert, frozen=1)
    member.start(random_examples(), CONTEXT)
    assert {name.split(".")[2] for name in member.network.lora.sizes} == {"1"}
    assert member.network.pooling == "mean"
    with pytest.raises(UserError, match="frozen = 2"):
        adapted(bert, frozen=2).start(random_examples(), CONTEXT)


@pytest.mark.parametrize(
    ("bits", "half"), [(32, None), (16, torch.bfloat16), (16, torch.float16), (4, None)], ids=str
)
def test_it_learns_in_each_precision(bits, half, llama, monkeypatch, tmp_path):
    monkeypatch.setattr(base_models, "half_precision", lambda device: half)
    member, examples = adapted(llama, bits=bits, **QUICK), both_are_one()
    found = scores(member, examples)
    assert np.array_equal(found[:, 0] > 0.5, examples.targets)
    weight = member.network.body.layers[0].mlp.up_proj.base_layer.weight
    assert weight.dtype == (torch.uint8 if bits == 4 else half or torch.float32)
    assert {own.dtype for own in member.network.parameters()} == {torch.float32}
    member.save(tmp_path)
    (loaded := adapted(llama, bits=bits)).load(tmp_path)
    assert np.array_equal(loaded.predict(examples.inputs, CONTEXT), found)


def test_an_overflow_in_float16_skips_the_step(llama, monkeypatch):
    monkeypatch.setattr(base_models, "half_precision", lambda device: torch.float16)
    monkeypatch.setattr(trainer, "_LOSS_SCALE", 2.0**40)
    running = adapted(llama, bits=16).start(random_examples(), CONTEXT)
    running.step()
    assert running.scaler.get_scale() == 2.0**39
    assert not any(weight.any() for weight in running.network.lora.up.parameters())


@pytest.mark.parametrize(
    "mode", [torch.autocast("cpu", torch.bfloat16), RoundedProducts(0)], ids=["gpu's", "cpu's"]
)
def test_half_precision_trains_nearly_as_float32_does(mode, llama, monkeypatch):
    plain = scores(adapted(llama, precision="float32"), random_examples())
    monkeypatch.setattr(trainer, "mixed_precision", lambda device: mode)
    np.testing.assert_allclose(scores(adapted(llama, bits=16), random_examples()), plain, atol=0.03)


@pytest.mark.parametrize("lora", [0, 4])
@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_checkpointing_computes_each_layer_again_and_changes_nothing(kind, lora, request):
    examples, calls, found = random_examples(rows=16), [], []
    for checkpointing in (False, True):
        changes = {"lora": lora, "checkpointing": checkpointing, "precision": "float32"}
        member = adapted(request.getfixturevalue(kind), **changes)
        found.append(scores(member, examples))
    np.testing.assert_allclose(*found, atol=1e-4)
    running = member.start(examples, CONTEXT)
    name = (
        "layers.0.self_attn.q_proj" if kind == "llama" else "encoder.layer.0.attention.self.query"
    )
    layer = member.network.body.get_submodule(name)
    layer.register_forward_pre_hook(lambda *_: calls.append(torch._C._current_graph_task_id() >= 0))
    running.step()
    assert sum(calls) == len(calls) / 2 > 0


def test_all_of_a_step_is_placed_on_the_device(llama, monkeypatch):
    """The meta device refuses any tensor that was left on the CPU, and any wait for a value."""
    meta, adam = torch.device("meta"), torch.optim.Adam
    monkeypatch.setattr("pairstack.competition.runtime.devices.choose_device", lambda name: meta)
    monkeypatch.setattr(torch.optim, "Adam", lambda own, **given: adam(own))
    # Transformers 5.0 asks this of the meta device, which has no autocast.
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *device: False)
    changes = {"bits": 16, "accumulate": 2, "batch_size": 4, "adversarial": 0.1}
    running = adapted(llama, pooling="attention", **changes).start(random_examples(), CONTEXT)
    network = running.network
    # Transformers looks at the mask's values to choose a fused kernel.
    network.body.set_attn_implementation("eager")
    running.step()
    assert {own.device for own in (*network.parameters(), *network.body.parameters())} == {meta}
    assert network.body.dtype == torch.bfloat16 and len(running.adam.state) == len(
        running.parameters
    )


def test_out_of_memory_halves_the_batch_and_goes_on_where_it_was(llama, monkeypatch, tmp_path):
    examples, forward, sizes, shares = random_examples(rows=80), CrossEncoder.forward, [], []
    expected = scores(adapted(llama, precision="float32"), examples)

    def cramped(network, batch):
        sizes.append(len(batch))
        if len(sizes) > 2 and len(batch) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(network, batch)

    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(CrossEncoder, "forward", cramped)
        member = adapted(llama, precision="float32")
        member.fit(examples, Context(checkpoints=tmp_path, report=shares.append))
    assert sizes == [16, 16, 16, 8, *[4] * 12]
    assert shares == pytest.approx([0.2, 0.4, 0.6, 0.8, 1, 1])
    np.testing.assert_allclose(member.predict(examples.inputs, CONTEXT), expected, atol=1e-4)


def test_folds_on_several_threads_attach_their_adapters_in_turn(llama, monkeypatch, tmp_path):
    examples, member, over, steps = random_examples(rows=16), adapted(llama), Lora.over, []
    expected, folds = scores(member, examples), [adapted(llama), adapted(llama)]
    member.save(tmp_path)
    for fold in folds:
        fold.load(tmp_path)

    def slowly(lora, base):
        steps.append("in")
        time.sleep(0.2)
        steps.append("out")
        return over(lora, base)

    monkeypatch.setattr(Lora, "over", slowly)
    found = mean_prediction(folds, examples.inputs, device="cpu", threads=2)
    assert steps == ["in", "out"] * 2
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_model_that_does_not_fit_at_all_names_the_remedy(tmp_path, monkeypatch):
    def too_large(*_, **given):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(base_models, "load_weights", too_large)
    with pytest.raises(UserError, match="bits = 4"):
        adapted(save_encoder(tmp_path, "llama", seed=9)).fit(random_examples(), CONTEXT)


@needs_cuda
@pytest.mark.parametrize("bits", [None, 4])
def test_it_learns_on_a_gpu(bits, llama):
    member = adapted(llama, bits=bits, checkpointing=True, **QUICK)
    found = scores(member, examples := both_are_one(), Context(device="cuda"))
    assert np.array_equal(found[:, 0] > 0.5, examples.targets)
    assert member.network.body.dtype != torch.float32
