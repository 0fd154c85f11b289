"""A bundle that is not as it was written, or is from a later version, is refused by name."""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import pytest

from pairstack.api import UserError, load
from pairstack.stacking.models.linear import Linear
from tests.samples import pair_rows
from tests.stacking.bundle.runs import small_run

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    return small_run(train=pair_rows(200), test=None, work=folder / "w").export(folder / "b").path


@pytest.fixture
def bundle(exported):
    return Path(shutil.copytree(exported, "bundle"))


def rewrite(path, change):
    """Edit a JSON file as another version might have written it, with a hash that fits."""
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    manifest = json.loads(Path("bundle/manifest.json").read_text())
    if (name := path.relative_to("bundle").as_posix()) in manifest["files"]:
        manifest["files"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
        Path("bundle/manifest.json").write_text(json.dumps(manifest))


def refusal(folder="bundle"):
    with pytest.raises(UserError) as error:
        load(folder)
    return str(error.value)


def test_any_changed_cut_or_missing_file_is_named(bundle):
    files = [path for path in bundle.rglob("[!.]*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        whole, name = path.read_bytes(), path.relative_to(bundle).as_posix()
        for damaged in (whole[:-2], b"\0" + whole[1:-1] + b"\1", pickle.dumps(print)):
            path.write_bytes(damaged)
            assert f"is damaged: {name}" in refusal()
        path.unlink()
        assert name in refusal()
        path.write_bytes(whole)
    load(bundle)


def test_nothing_outside_the_folder_or_the_manifest_is_read(bundle):
    model = next(bundle.glob("members/*/fold-1"))
    (model / ".DS_Store").touch()
    load(bundle)
    (model / "extra.bin").touch()
    assert "extra.bin does not belong" in refusal()
    (model / "extra.bin").unlink()

    (bundle / "vocabulary.json").rename("outside.json")
    (bundle / "vocabulary.json").symlink_to("../outside.json")
    assert "vocabulary.json is a link" in refusal()

    def point_outside(manifest):
        manifest["files"] = {"../outside.json": manifest["files"]["vocabulary.json"]}

    rewrite(bundle / "manifest.json", point_outside)
    assert "../outside.json is missing" in refusal()


def test_a_file_of_code_cannot_pose_as_a_member(bundle):
    Path("other.py").write_text("open('ran', 'w')")
    rewrite(bundle / "model.json", lambda m: m["members"][0].update(base="other.py:Member"))
    assert "other.py:Member" in refusal()
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("manifest.json", lambda m: m.update(format=99), "format 99"),
        ("model.json", lambda m: m.update(novelty=1), "novelty"),
        ("model.json", lambda m: m.update(text_version=99), "text processing has version 99"),
        ("model.json", lambda m: m["members"][0].update(version=99), "linear has version 99"),
        ("model.json", lambda m: m["members"][0]["options"].update(depth=1), "'depth'"),
        ("model.json", lambda m: m["families"][0].update(base="sound"), "family 'sound'"),
        ("model.json", lambda m: m["stackers"].update(deep=1), "stacker 'deep'"),
    ],
)
def test_a_newer_bundle_asks_for_an_upgrade(bundle, file, change, named):
    rewrite(bundle / file, change)
    assert named in refusal()
    assert refusal().endswith("Upgrade pairstack.")


def test_an_older_member_opens_and_warns_only_if_its_scores_moved(bundle, monkeypatch, caplog):
    monkeypatch.setattr(Linear, "version", Linear.version + 1)
    load(bundle)
    assert not caplog.text
    margins = Linear._margins_of_few
    monkeypatch.setattr(Linear, "_margins_of_few", lambda *given: 0.9 * margins(*given))
    load(bundle)
    assert "have moved by up to" in caplog.text


def test_moved_scores_are_noticed_though_no_version_has_changed(bundle, monkeypatch, caplog):
    load(bundle)
    assert not caplog.text
    margins = Linear._margins_of_few
    monkeypatch.setattr(Linear, "_margins_of_few", lambda *given: 0.99 * margins(*given))
    load(bundle)
    assert "have moved by up to" in caplog.text


def test_what_is_no_bundle_and_where_output_must_not_go(bundle, pairstack):
    assert "does not exist" in refusal("nowhere")
    assert "is no bundle" in refusal(".")
    for out, problem in (("test.csv", "overwrite"), ("bundle/o.csv", "inside"), (".", "folder")):
        assert problem in pairstack(f"predict bundle test.csv -o {out}", 2)
    assert "is a file" in pairstack("predict bundle test.csv -o test.csv/out.csv", 2)
    assert "missing.csv does not exist" in pairstack("predict bundle missing.csv -o out.csv", 2)
    Path("out.csv").write_text("earlier")
    Path("one.csv").write_text("id,text\n1,some words\n")
    assert "--left and --right" in pairstack("predict bundle one.csv -o out.csv", 2)
    assert Path("out.csv").read_text() == "earlier"
