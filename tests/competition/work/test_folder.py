import numpy as np
import pytest

from pairstack.competition.runtime.digest import digest, digest_strings
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.work.folder import WorkFolder
from pairstack.competition.work.lock import holder


def made(artifact):
    with artifact.writing() as folder:
        (folder / "file").write_text("content")
    return artifact


def test_an_interrupted_write_leaves_nothing(tmp_path):
    artifact = WorkFolder(tmp_path).artifact("kind", "name", version=1, depends=1)
    with pytest.raises(KeyboardInterrupt), artifact.writing() as folder:
        (folder / "file").write_text("half")
        raise KeyboardInterrupt
    assert not artifact.exists()
    assert not list(artifact.home.iterdir())


@pytest.mark.parametrize("name", ["file", "manifest.json"])
def test_damage_is_noticed(tmp_path, caplog, name):
    artifact = made(WorkFolder(tmp_path).artifact("kind", "name", version=1, depends=1))
    assert artifact.exists()
    (artifact.path / name).write_text("contend")
    assert not artifact.exists()
    assert "damaged" in caplog.text
    assert made(artifact).exists()


@pytest.mark.parametrize(
    "content", ["[]", '{"files": {}}', '{"format": 2, "versions": {}, "seconds": 1, "files": []}']
)
def test_a_manifest_of_the_wrong_shape_is_damage(tmp_path, content):
    artifact = made(WorkFolder(tmp_path).artifact("kind", "name", version=1, depends=1))
    (artifact.path / "manifest.json").write_text(content)
    assert WorkFolder(tmp_path).artifact("kind", "name", version=2, depends=1).outdated() is None
    assert not artifact.exists()


def test_a_parents_new_version_outdates_its_children_but_keeps_them(tmp_path):
    def child(version, data=1):
        parent = WorkFolder(tmp_path).artifact("kind", "parent", version=version, depends=data)
        return WorkFolder(tmp_path).artifact(
            "kind", "child", version=1, depends=None, parents=[parent]
        )

    old = made(child(1))
    assert not child(2).exists()
    assert child(2).outdated() == old
    assert child(2, data=2).outdated() is None


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "work.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        WorkFolder(tmp_path)


def test_a_plain_flock_as_earlier_releases_take_it_keeps_a_command_out(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    assert holder(tmp_path) is None
    assert not list(tmp_path.iterdir())
    with (tmp_path / "work.lock").open("w") as file:
        file.write('{"process": 7, "host": "h", "since": "noon", "command": "pairstack oof"}')
        file.flush()
        fcntl.flock(file, fcntl.LOCK_EX)
        assert holder(tmp_path) == "process 7 on h since noon: pairstack oof"
        with pytest.raises(UserError, match="in use by process 7"), WorkFolder(tmp_path).held():
            pass
    assert holder(tmp_path) is None


def test_hashes_see_boundaries_and_types():
    assert digest_strings(["ab", "c"]) != digest_strings(["a", "bc"])
    assert digest(np.zeros(2, np.int64)) != digest(np.zeros(2, np.float64))
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})


def test_looking_at_a_damaged_artifact_leaves_it_as_it_is(tmp_path):
    artifact = made(WorkFolder(tmp_path).artifact("kind", "name", version=1, depends=1))
    (artifact.path / "file").write_text("contend")
    assert not artifact.exists()
    assert (artifact.path / "file").read_text() == "contend"
