"""Masked-language training: what it learns, and that a run does it once, from no label."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from pairstack.api import Run, load
from pairstack.competition.member import PRETRAINED, Context
from pairstack.competition.runtime.errors import MemberError, UserError
from pairstack.competition.runtime.files import read_arrays
from pairstack.nets.masked_training import MaskedTraining
from pairstack.nets.training import trainer
from pairstack.nets.training.products import RoundedProducts
from pairstack.stacking.execution import remote
from pairstack.stacking.execution.jobs import Job
from pairstack.stacking.execution.pool import InProcessPool
from tests.nets.gpu import needs_cuda
from tests.nets.synthetic import examples_of, fine_tuned, inputs_of, random_examples
from tests.samples import CHEAP, pair_rows, unlabelled
from tests.tiny_encoders import save_encoder

pytestmark = pytest.mark.usefixtures("here")

RUNS = [" ".join(letter * length) for letter in "abcdefgh" for length in range(6, 14)]
"""Any other token of a text tells a masked one."""


@pytest.fixture(scope="module")
def headless(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("headless"), mask=True)


@pytest.fixture
def fits(monkeypatch):
    """The texts and the targets of each masked-language fit."""
    seen, fit = [], MaskedTraining.fit

    def noting(model, examples, context):
        seen.append((set(examples.inputs.pairs.texts.raw), examples.targets))
        fit(model, examples, context)

    monkeypatch.setattr(MaskedTraining, "fit", noting)
    return seen


def masked(model, epochs=1, layers=None, **changes):
    first = fine_tuned("cross-encoder", model, masked_epochs=epochs, layers=layers).pretraining()
    return MaskedTraining(replace(first.options, **changes), first.task)


def texts(raw=RUNS):
    return examples_of(inputs_of({"left": raw, "right": raw}), np.zeros(len(raw)))


def run_of(model, **changes):
    own = {"model": model, "masked_epochs": 1, "epochs": 0.5}
    usual = {
        "train": pair_rows(60, 0),
        "test": unlabelled(pair_rows(10, 1)),
        "metric": "auc",
        "members": ["cross-encoder", "bi-encoder"],
        "member": {"cross-encoder": own | {"folds": 2}, "bi-encoder": own | {"max_tokens": 9}},
        "folds": {"count": 2},
        "blend": {"method": "mean"},
        "work": "w",
    }
    return Run(**CHEAP | usual | {"jobs": 1} | changes)


@pytest.mark.parametrize(
    "kind", ["bert", "roberta", "mpnet", "distilbert", "deberta-v2", "modernbert"]
)
def test_the_loss_is_that_of_transformers_and_the_member_starts_from_the_result(kind, tmp_path):
    import transformers

    folder = save_encoder(tmp_path / kind, kind, mask=True, masked_head=True)
    running = (model := masked(folder)).start(texts(), Context())
    network, batch = model.network.eval(), running.rows.batch(np.arange(16))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    collator = transformers.DataCollatorForLanguageModeling(tokenizer)
    torch.manual_seed(0)
    ours = network(batch).sum().item()
    torch.manual_seed(0)
    given = collator([tokenizer(text, return_token_type_ids=False) for text in RUNS[:16]])
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(folder).eval()(**given).loss.item()
    guessed = (given["labels"] >= 0).sum().item()
    assert ours == pytest.approx(theirs * guessed / (0.15 * 9.5), rel=1e-4)
    assert [rate for _, rate in network.parameter_groups()] == [1, 1]

    model.fit(texts(), Context())
    model.save(tmp_path)
    member = fine_tuned("cross-encoder", folder, masked_epochs=1)
    member.start(random_examples(), Context(pretrained=read_arrays(tmp_path / PRETRAINED)))
    before = transformers.AutoModel.from_pretrained(folder).get_input_embeddings().weight
    after = model.network.model.get_input_embeddings().weight
    assert torch.equal(member.network.vectors.table, after) and not torch.equal(before, after)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_new_head_learns_to_fill_masks_from_their_context(device, headless):
    model = masked(headless, 40, learning_rate=3e-3)
    model.fit(texts(), Context(device=device))
    losses = [loss for _, loss in model.curve.train]
    assert np.mean(losses[-5:]) < np.log(8) / 2 < np.mean(losses[:3])


@pytest.mark.parametrize("cut", [False, True])
def test_a_head_that_does_not_fit_learns_alone_at_first(cut, tmp_path):
    folder = save_encoder(tmp_path / "model", mask=True, masked_head=cut)
    running = (model := masked(folder, 2.5, layers=1 if cut else None)).start(texts(), Context())
    weights, moved = model.network.model.state_dict(), []
    start = {name: own.clone() for name, own in weights.items()}
    for _ in range(3):
        running.step()
        parts = {name.split(".")[0] for name in start if not start[name].equal(weights[name])}
        moved.append(sorted(parts))
    assert moved == [["cls"], ["cls"], ["bert", "cls"]]


@pytest.mark.parametrize(
    "mode", [torch.autocast("cpu", torch.bfloat16), RoundedProducts(0)], ids=["gpu's", "cpu's"]
)
def test_half_precision_has_nearly_the_same_losses(mode, headless, monkeypatch):
    plain, rounded = masked(headless, 2, precision="float32"), masked(headless, 2)
    plain.fit(texts(), Context())
    monkeypatch.setattr(trainer, "mixed_precision", lambda device: mode)
    rounded.fit(texts(), Context())
    np.testing.assert_allclose(rounded.curve.train, plain.curve.train, rtol=0.03)


def test_all_of_a_step_is_placed_on_the_device(tmp_path, monkeypatch):
    """The meta device refuses any tensor that was left on the CPU, and any wait for a value."""
    meta, adam = torch.device("meta"), torch.optim.Adam
    folder = save_encoder(tmp_path / "model", "deberta-v2", mask=True, masked_head=True)
    monkeypatch.setattr("pairstack.competition.runtime.devices.choose_device", lambda name: meta)
    monkeypatch.setattr(torch.optim, "Adam", lambda own, **given: adam(own))
    running = masked(folder).start(texts(), Context())
    running.step()
    assert {own.device for own in running.adam.state} == {meta}


def test_a_long_text_is_read_whole_and_an_empty_one_is_not(headless):
    rows = masked(headless).start(texts([" ".join("a" * 100), "", "b"]), Context()).rows
    assert sorted(rows.lengths[0] - 2) == [1, 8, 46, 46]


def test_an_interrupted_fit_ends_as_an_unbroken_one(headless, monkeypatch):
    def stop(done):
        if done > 0.5:
            raise KeyboardInterrupt

    whole, resumed, shares = masked(headless, 2), masked(headless, 2), []
    whole.fit(texts(), Context())
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        masked(headless, 2).fit(texts(), Context(checkpoints=Path("kept"), report=stop))
    resumed.fit(texts(), Context(checkpoints=Path("kept"), report=shares.append))
    assert shares[0] == 0.75
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())


def test_folds_members_and_trials_share_one_fit_on_the_training_texts(headless, fits):
    Path("more.txt").write_text("a line of the corpus\n")
    settings = {"text": {"corpus": ["more.txt"]}}
    rows, run = pair_rows(60, 0), run_of(headless, **settings)
    run.blend()
    run.clean()
    run_of(headless, **settings).tune(trials=1)
    run_of(headless, train=rows.assign(label=1 - rows["label"]), **settings).blend()
    ((seen, targets),) = fits
    assert seen == {*rows["question1"], *rows["question2"], "a line of the corpus"}
    assert not targets.any()


def test_a_bundle_needs_neither_the_work_folder_nor_the_model(headless, fits):
    run = run_of(model := str(shutil.copytree(headless, "model")), members=["cross-encoder"])
    expected = run.predictions("test")["cross-encoder"].to_numpy()
    shutil.rmtree("w/pretrained")
    run.export("bundle")
    plain = run_of(model, members=["cross-encoder"], member={"cross-encoder": {"model": model}})
    assert plain.pipeline.needs() != run.pipeline.needs() and len(fits) == 1
    for folder in ("w", "model"):
        shutil.rmtree(folder)
    found = load("bundle").predict(unlabelled(pair_rows(10, 1)))
    assert np.corrcoef(found, expected)[0, 1] > 0.999


def test_a_node_without_the_work_folder_gives_the_same(headless, monkeypatch):
    def elsewhere(pool, handle):
        sent = pickle.loads(pickle.dumps(remote.pack(handle.job)))
        shutil.rmtree("far/pretrained", ignore_errors=True)
        result = remote.run_remotely(sent, 1, handle.report)
        handle.future.set_result(remote.unpack(handle.job, result))

    expected = run_of(headless, members=["cross-encoder"]).predictions("test")
    monkeypatch.setattr(InProcessPool, "start", elsewhere)
    assert (
        run_of(headless, members=["cross-encoder"], work="far").predictions("test").equals(expected)
    )


def test_a_failure_stops_only_the_members_that_wait_for_it(headless, monkeypatch):
    monkeypatch.setattr(MaskedTraining, "fit", lambda *_: 1 / 0)
    with pytest.raises(MemberError, match=r"cross-encoder: ZeroDiv.*bi-encoder: ZeroDiv"):
        run_of(headless, members=["linear", "cross-encoder", "bi-encoder"]).blend()
    assert {path.name.split(".")[0] for path in Path("w/models").iterdir()} == {"linear"}


def test_what_cannot_work_is_refused_before_any_training(bert, llama, headless, monkeypatch):
    monkeypatch.setattr(Job, "run", None)
    with_lora = {"cross-encoder": {"model": headless, "masked_epochs": 1, "lora": 2}}
    for model, changes, message in (
        (llama, {}, "is a decoder"),
        (bert, {}, "no token for masks"),
        (headless, {"member": with_lora}, "masked_epochs must be 0 with lora"),
        (headless, {"time_limit": "1h"}, "no --time-limit"),
    ):
        with pytest.raises(UserError, match=message):
            run_of(model, members=["linear", "cross-encoder"], **changes).blend()
