import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import load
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
