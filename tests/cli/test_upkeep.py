"""`pairstack status` and `pairstack clean`."""

import json
from pathlib import Path

import pytest

from pairstack.stacking.models.linear import Linear
from tests.samples import pair_rows
from tests.stacking.execution.runs import LINE, run, states

pytestmark = pytest.mark.usefixtures("own_members")


def files():
    return {path for path in Path("w").rglob("*") if path.is_file()}


def names(paths):
    return {f"{path.parent.name}/{path.name.rsplit('-', 2)[0].split('.')[0]}" for path in paths}


def test_neither_writes_where_nothing_has_run():
    assert states(run()) == {"linear": ["missing"] * 3}
    assert run().clean() == {}
    assert not Path("w").exists()


def test_changed_options_make_a_member_stale_and_only_it_is_removed():
    run(["linear", "stunt"]).blend()
    changed = {"member": {"linear": {"c": 0.5}}}
    assert states(run(["linear", "stunt"], **changed)) == {
        "linear": ["stale"] * 3,
        "stunt": ["done"] * 3,
    }
    submission = run(**changed).blend().submission
    before, listed = files(), run(**changed).clean(dry_run=True)
    assert files() == before
    assert names(listed) == {"models/linear", "predictions/linear", "blends/blend"}
    assert run(**changed).status()["stale_bytes"] == sum(listed.values())
    sizes = {path: path.stat().st_size for path in before}
    assert run(**changed).clean() == listed
    assert sum(sizes[path] for path in before - files()) == sum(listed.values())
    before = files()
    assert run(**changed).blend().submission == submission
    assert files() == before
    assert states(run(["stunt"])) == {"stunt": ["done"] * 3}


def test_another_presets_jobs_are_kept_until_the_training_data_changes():
    other = {"preset": "full", "folds": {"count": 2}}
    run(**other).blend()
    run().blend()
    assert run().clean() == {}
    assert states(run(**other)) == {"linear": ["done"] * 2}
    pair_rows(200, seed=5).to_csv("train.csv", index=False)
    run().blend()
    run().clean()
    assert len(list(Path("w/models").iterdir())) == 3
    assert len(list(Path("w/text").iterdir())) == 2
    assert len(list(Path("w/history").iterdir())) == 3


def test_an_earlier_versions_jobs_stay_until_they_are_replaced(monkeypatch):
    run().blend()
    monkeypatch.setattr(Linear, "version", Linear.version + 1)
    assert run().status()["members"]["linear"][0]["detail"] == "made by an earlier version"
    assert run().clean() == {}
    run().oof()
    assert names(run().clean()) == {"models/linear", "predictions/linear"}
    assert states(run()) == {"linear": ["done"] * 3}


def test_nothing_of_the_users_is_removed():
    run().blend()
    old = next(Path("w/models").iterdir())
    run(member={"linear": {"c": 0.5}}).oof()
    lookalike = Path("w/models", f"mine-{'0' * 16}-{'0' * 6}")
    theirs = [old / "note", lookalike / "x", Path("w/models/a/b"), Path("w/.hidden"), Path("far/x")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    Path("far/manifest.json").write_text('{"files": {"x": ""}}')
    Path("w/features", lookalike.name).symlink_to(Path("far").absolute())
    manifest = json.loads((old / "manifest.json").read_text())
    manifest["files"]["../../../far/x"] = ""
    (old / "manifest.json").write_text(json.dumps(manifest))
    draft = Path("w/models", f".draft-{'a' * 32}")
    draft.mkdir()
    assert {old, draft} <= set(run(member={"linear": {"c": 0.5}}).clean())
    assert all(path.read_text() == "mine" for path in theirs)
    assert list(old.iterdir()) == [old / "note"]
    assert not draft.exists()


def test_the_commands_speak_of_the_run_as_it_was_last_given(pairstack):
    pairstack(f"oof {LINE} --members linear --jobs 1 --seed 3")
    printed = pairstack("status --train train.csv --work w")
    assert "Jobs: 3 done" in printed
    job = json.loads(pairstack("status --json"))["members"]["linear"][0]
    assert job["seconds"] >= 0 < job["bytes"]
    assert "Nothing in w is stale" in pairstack("clean --train train.csv --work w")
    assert "Nothing in w is stale" in pairstack("clean --dry-run --set member.linear.c=2")
    pairstack("oof --jobs 1 --set member.linear.c=2")
    assert "Would remove 9 stale" in pairstack("clean --dry-run")
