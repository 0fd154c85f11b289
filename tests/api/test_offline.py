"""What is gathered for a machine without a network."""

from pathlib import Path

import pytest

from pairstack.api.offline import gather_models, needed
from pairstack.features.pretrained.encoder_spec import read_pretrained
from pairstack.features.pretrained.hub import locate

COMMIT = "0" * 40


@pytest.mark.parametrize("name", ["someone/tiny", f"someone/tiny@{COMMIT}"])
def test_a_gathered_model_has_no_links_and_loads_offline(name, bert, tmp_path, monkeypatch):
    home = tmp_path / "cache" / "models--someone--tiny"
    (home / "refs").mkdir(parents=True)
    (home / "refs" / "main").write_text(COMMIT)
    for file in (path for path in Path(bert).rglob("*") if path.is_file()):
        link = home / "snapshots" / COMMIT / file.relative_to(bert)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home.parent))
    gather_models([name, bert], gathered := tmp_path / "gathered")

    assert [path.name for path in gathered.iterdir()] == [home.name]
    assert not any(path.is_symlink() for path in gathered.rglob("*"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(gathered))
    assert locate(name).is_relative_to(gathered)
    assert read_pretrained(name, None)[0].config["hidden_size"] == 32


def test_the_wheels_are_of_dependencies_at_any_remove_but_torch_and_the_extras():
    names = needed().keys()
    assert {"lightgbm", "llvmlite", "tokenizers"} <= names
    assert not {"torch", "pytest", "ray", "pairstack"} & names
