import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import FineTuned, UserError, load
from tests.real_data import ROOT
from tests.samples import thread_rows, unlabelled
from tests.stacking.bundle.runs import numbers, small_run
from tests.tiny_encoders import save_encoder

pytestmark = pytest.mark.usefixtures("here")


def test_a_bundle_needs_its_pretrained_encoder_no_more(here):
    encoder = {"model": save_encoder(here / "encoder"), "max_tokens": 12}
    Path("encoder/README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    tuned = encoder | {"epochs": 0.1, "folds": 2}
    run = small_run(
        members=["linear", "cross-encoder", "bi-encoder"],
        member={"cross-encoder": tuned, "bi-encoder": tuned},
        features={"families": ["sentence"], "options": {"sentence": encoder}},
    )
    run.blend("submitted.csv")
    assert run.export("bundle").pretrained == {"encoder": "cc-by-nc-4.0"}
    assert '"licence": "cc-by-nc-4.0"' in Path("bundle/model.json").read_text()
    shutil.rmtree("encoder")
    shutil.rmtree("work")
    scores = load("bundle", threads=2).predict(pd.read_csv("test.csv"))
    assert scores == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert not any(str(here) in path.read_text() for path in Path("bundle").rglob("*.json"))


def test_a_bundle_holds_the_base_model_once_and_reads_context_and_siblings(here):
    for name, rows in {"train": thread_rows(24), "test": unlabelled(thread_rows(4, 1))}.items():
        rows.assign(topic=rows["answer"].str[0]).to_csv(f"{name}.csv", index=False)
    model = {"model": save_encoder(here / "model", "llama"), "lora": 2, "epochs": 0.5, "folds": 2}
    templates = {"cross-encoder": "{left} {topic} {right} {siblings}", "bi-encoder": None}
    settings = {
        "members": list(templates),
        "member": {name: model | {"template": text} for name, text in templates.items()},
        "context": ["topic"],
    }
    with pytest.raises(UserError, match=r"names \{topic\}"):
        small_run(**settings | {"context": [], "extra": ["none"], "work": "other"}).oof()
    assert not list(Path("other").glob("models/*"))
    run = small_run(**settings)
    run.blend("submitted.csv")
    run.export("bundle")
    (copy,) = Path("bundle").rglob("model*.safetensors")
    assert copy.read_bytes() == Path("model/model.safetensors").read_bytes()
    shutil.rmtree("model")
    shutil.rmtree("work")
    bundle, test = load("bundle", threads=2), pd.read_csv("test.csv")
    scores = bundle.predict(test)
    assert scores == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert bundle.predict(test.assign(topic="7")) != pytest.approx(scores, abs=1e-5)
    assert bundle.predict(test[1:]) != pytest.approx(scores[1:], abs=1e-5)
    assert bundle.explain(test[:5])["score"].tolist() == pytest.approx(scores[:5], abs=1e-4)
    assert not any(str(here) in path.read_text() for path in Path("bundle").rglob("*.json"))


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_the_manuals_own_head_and_loss_are_shipped(in_a_cell, bert):
    page = (ROOT / "docs" / "encoders.md").read_text(encoding="utf-8")
    (code,), cell = re.findall("```python\n(.*?)```", page, re.DOTALL), {"__name__": "__main__"}
    Path("mine.py").write_text(code)
    exec(code, cell)
    assert issubclass(cell["Mine"], FineTuned)
    base = cell["Mine"] if in_a_cell else "mine.py:Mine"
    options = {"base": base, "model": bert, "epochs": 0.2, "max_tokens": 8}
    run = small_run(members=["mine"], member={"mine": options})
    run.blend("submitted.csv")
    run.export("bundle")
    with pytest.raises(UserError, match="--allow"):
        load("bundle")
    bundle = load("bundle", allow=list(Path("bundle/code").rglob("*.py")))
    scores = bundle.predict(pd.read_csv("test.csv"))
    assert scores == pytest.approx(numbers("submitted.csv"), abs=1e-5)
    assert b"head.own.weight" in next(Path("bundle").rglob("weights.safetensors")).read_bytes()
