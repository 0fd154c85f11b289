from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairstack.api import Inputs, load
from pairstack.competition.dataset.tokenising import encode_rows
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.nets.architectures.student import _by_kind
from pairstack.nets.batches.batching import Rows
from pairstack.stacking.bundle import distill
from pairstack.stacking.bundle.student import Student
from tests.samples import pair_rows, thread_rows, unlabelled
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(autouse=True)
def small_student(monkeypatch):
    usual = distill.StudentOptions
    small = {"hidden": 12, "vector_size": 8, "vectors": "random", "learning_rate": 0.02}
    monkeypatch.setattr(
        distill, "StudentOptions", lambda **own: usual(**own | small | {"epochs": 1})
    )


def test_the_reported_loss_is_that_of_the_bundles_on_valid():
    run, valid = (
        small_run(valid="valid.csv", metric="accuracy", data={"symmetric": True}),
        pd.read_csv("valid.csv", dtype=str),
    )
    loss = run.export("small", distill=True, distill_pairs=1200).loss
    assert loss.blend == run.blend().scores["blend"]["valid"]
    bundles = load("small"), load(run.export("whole").path)
    ours, theirs = (np.array(bundle.decide(bundle.predict(valid))) for bundle in bundles)
    assert loss.student == np.mean(ours == valid["label"])
    assert loss.agreement == np.mean(ours == theirs) > 0.8
    assert loss.interval[0] <= loss.student - loss.blend <= loss.interval[1]
    assert [path.name for path in Path("small/members").iterdir()] == ["1-student"]
    assert not list(Path("small").glob("[ft]ea*"))
    swapped = valid[["question2", "question1"]].to_numpy()
    assert bundles[0].predict(swapped) == pytest.approx(bundles[0].predict(valid), abs=1e-5)


def test_without_valid_no_teacher_and_no_student_sees_the_scored_fold(monkeypatch, pairstack):
    run, taught = small_run(), []
    lessons = distill.soft_labels
    monkeypatch.setattr(
        distill, "soft_labels", lambda *given: taught.append(given) or lessons(*given)
    )
    loss = run.export("small", distill=True, distill_pairs=400).loss
    ((_, rows, _, fold, _),) = taught
    competition = run.pipeline.competition
    scored = competition.train.rows.iloc[competition.folds.held_out(0)]
    assert (loss.measured_on, loss.rows, fold) == ("fold 1", len(scored), 0)
    assert not set(rows["id"]) & set(scored["id"])
    assert "goes with --distill" in pairstack("export demo -o x --distill-pairs 5", 2)


@pytest.mark.parametrize(("kind", "metric"), [("multiclass", "logloss"), ("regression", "rmse")])
def test_other_tasks(kind, metric):
    run = small_run(train=pair_rows(300, kind=kind), valid=pair_rows(80, 1, kind), metric=metric)
    loss = run.export("small", distill=True, distill_pairs=1200).loss
    assert loss.student < 1.35 * loss.blend


def test_a_student_of_threads_needs_only_the_texts(monkeypatch):
    fit, seen = Student.fit, []
    monkeypatch.setattr(Student, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    test = unlabelled(thread_rows(4, seed=2))
    run = small_run(
        train=thread_rows(60).assign(author="a"),
        test=test.assign(author="b"),
        metric="map",
        features={"families": ["overlap", "thread"]},
    )
    run.export("small", distill=True, distill_pairs=500)
    assert 500 <= len(seen[0]) < 505
    assert len(set(seen[0].targets[:, 0].tolist())) > 100
    assert load("small").predict(test[["question", "answer"]]).shape == (20,)


def test_tokens_are_sorted_by_what_the_texts_share():
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("abcde"), random.integers(1, 7))) for _ in range(60)]
    pairs = encode_rows(
        pd.DataFrame({"left": texts[:30], "right": texts[30:]}), Tokenizer(TextSettings())
    )
    batch = Rows(Inputs(pairs), "char", 100, join_fields=True).batch(np.arange(30))
    both = np.concatenate([batch.left, batch.right])
    bags = _by_kind(batch, both)
    for side, text in enumerate(texts):
        other, start = texts[side - 30], batch.texts.spans.starts[both[side]]
        for at, token in enumerate(text):
            runs = [text[n : n + 2] for n in (at - 1, at) if 0 <= n < len(text) - 1]
            kind = (token in other) + any(run in other for run in runs)
            assert start + at in bags[3 * side + kind]
    assert len(bags.values) == sum(map(len, texts))
