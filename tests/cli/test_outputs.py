"""Where the commands write: refused before training if at all, and in the format that is named."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pairstack.api import UserError, load
from tests.real_data import ROOT
from tests.samples import thread_rows, unlabelled
from tests.stacking.bundle.runs import numbers, small_run
from tests.stacking.bundle.test_damage import rewrite

pytestmark = pytest.mark.usefixtures("here")

STORED = ROOT / "tests" / "fixtures" / "format-1"
PAIRS, TEST = STORED / "pairs", STORED / "pairs-test.csv"


def outside_work():
    return sorted(name for name in os.listdir() if name != "work")  # noqa: PTH208


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("new/" + "x" * 300, "too long"),
        ("broken", "link to nowhere"),
        ("test.csv", "is a file"),
        pytest.param(
            "/proc/new",
            "system refuses",
            marks=pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs /proc"),
        ),
    ],
    ids=["long", "link", "file", "proc"],
)
def test_every_command_refuses_a_place_before_training(folder, cause, pairstack):
    Path("broken").symlink_to("nowhere")
    run, before = small_run(), outside_work()
    writers = {"a.csv": run.blend, "a.html": run.report, "b": run.export}
    for name, write in (writers | {"p": run.export_predictions}).items():
        with pytest.raises(UserError, match=cause):
            write(f"{folder}/{name}")
    assert cause in pairstack(f"predict {PAIRS} {TEST} -o {folder}/a.csv", 2)
    assert cause in pairstack(f"search {PAIRS} train.csv word -o {folder}/a.csv", 2)
    assert not Path("work/models").exists()
    assert outside_work() == before


def test_files_beside_the_submission_are_not_overwritten_unless_ours():
    run = small_run(metric="accuracy")
    Path("a.json").write_text('{"mine": 1}')
    Path("b.scores.csv").write_text("id,prediction\n")
    Path("c.json").mkdir()
    Path("submissions").touch()
    causes = {"a.csv": "no earlier", "b.csv": "no earlier", "c.csv": "folder", None: "is a file"}
    for out, cause in (causes | {"d.xls": "does not write"}).items():
        with pytest.raises(UserError, match=cause):
            run.blend(out)
    assert not Path("work/models").exists()

    expected = pd.read_csv(run.blend("e.csv").submission)
    pd.testing.assert_frame_equal(pd.read_excel(run.blend("e.xlsx").submission), expected)
    stated = json.loads(Path("e.json").read_text())["sha256"]
    assert stated == hashlib.sha256(Path("e.xlsx").read_bytes()).hexdigest()


def test_ids_that_no_list_can_hold_are_refused_before_training():
    test = unlabelled(thread_rows(30, seed=1))
    test.loc[149, "id"] = "two words"
    run = small_run(train=thread_rows(40), test=test, metric="map", data={"top_k": 2})
    with pytest.raises(UserError, match="'two words' cannot go in a list"):
        run.blend("run.trec")
    assert not Path("work/models").exists()


def test_predict_and_search_write_what_the_name_says(pairstack):
    expected = numbers(STORED / "pairs.scores.csv")
    for name, read in {"a.xlsx": pd.read_excel, "a.parquet": pd.read_parquet}.items():
        load(PAIRS).predict_file(TEST, name, scores=True)
        assert read(name)["prediction"].to_numpy() == pytest.approx(expected, abs=1e-5)
    Path("corpus.csv").write_text("id,text\n007,=red lamp\n008,a blue chair\n")
    pairstack(f"search {PAIRS} corpus.csv lamp -o b.xlsx")
    found = pd.read_excel("b.xlsx", dtype=str).set_index("id")["text"]
    assert found["007"] == "=red lamp"
    assert "does not write" in pairstack(f"search {PAIRS} corpus.csv lamp -o b.xls", 2)


def test_a_stored_form_of_ids_alone_keeps_its_ids(caplog):
    bundle, ids = Path(shutil.copytree(PAIRS, "bundle")), {"header": ["id"], "outputs": ["id"]}
    rewrite(bundle / "model.json", lambda about: about["form"].update(ids, copied=True))
    load(bundle).predict_file(TEST, "a.csv")
    assert pd.read_csv("a.csv")["id"].tolist() == pd.read_csv(TEST)["id"].tolist()
    assert "predictions in its ids" in caplog.text


def test_a_bundle_that_git_gave_crlf_scores_alike_from_any_folder(monkeypatch):
    bundle = Path(shutil.copytree(PAIRS, "bundle"))
    for path in (*bundle.rglob("*.json"), *bundle.rglob("*.txt")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    model, inside = load(bundle), bundle.absolute() / "a.csv"
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    model.predict_file(TEST, "a.csv", scores=True)
    assert numbers("a.csv") == pytest.approx(numbers(STORED / "pairs.scores.csv"), abs=1e-5)
    with pytest.raises(UserError, match="inside the bundle"):
        model.predict_file(TEST, inside)


def test_a_pointer_of_git_lfs_is_named():
    weights = next(Path(shutil.copytree(PAIRS, "bundle")).rglob("weights.safetensors"))
    weights.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    with pytest.raises(UserError, match=r"LFS pointer in place of .*weights.* `git lfs pull`"):
        load("bundle")


def test_a_bundle_guards_its_line_ends_and_keeps_the_users_attributes():
    run, attributes = small_run(), Path("bundle/.gitattributes")
    run.export("bundle")
    assert attributes.read_text() == "* -text\n"
    attributes.write_text("*.safetensors filter=lfs\n")
    run.export("bundle")
    assert attributes.read_text() == "*.safetensors filter=lfs\n"
    attributes.unlink()
    assert load("bundle").classes == ("0", "1")
