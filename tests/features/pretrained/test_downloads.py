"""Cached, broken and half-finished copies of a model."""

import json
import shutil

import pytest

from pairstack.api import Run
from pairstack.competition.runtime.errors import UserError
from pairstack.features.pretrained.hub import locate, model_size
from pairstack.features.pretrained.loading import read_pretrained
from tests.samples import CHEAP, pair_rows

COMMIT = "0" * 40
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def lose_a_shard(folder):
    (folder / "model.safetensors").rename(folder / "model-1.safetensors")
    shards = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))


DAMAGES = {
    "model.safetensors cannot be read": lambda f: cut(f / "model.safetensors"),
    "model.safetensors is only a Git LFS": lambda f: (f / "model.safetensors").write_text(POINTER),
    "model-2.safetensors is missing": lose_a_shard,
    "tokenizer.json is missing": lambda f: (f / "tokenizer.json").unlink(),
    "tokenizer.json cannot be read": lambda f: cut(f / "tokenizer.json"),
    "config.json cannot be read": lambda f: (f / "config.json").write_text("[]"),
    "config.json is missing": lambda f: [path.unlink() for path in f.glob("*.json")],
    "1_Pooling/config.json is missing": lambda f: (f / "modules.json").write_text(
        '[{"path": "1_Pooling"}]'
    ),
}


@pytest.fixture
def cached(bert, tmp_path, monkeypatch):
    home = tmp_path / "models--someone--tiny"
    (home / "refs").mkdir(parents=True)
    (home / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return shutil.copytree(bert, home / "snapshots" / COMMIT)


@pytest.mark.parametrize("fault", DAMAGES)
def test_the_message_names_the_file_the_folder_and_the_fix(fault, cached):
    DAMAGES[fault](cached)
    with pytest.raises(UserError, match=f"folder {cached} .*{fault}.*Download or copy"):
        locate(str(cached))
    with pytest.raises(UserError, match=f"{fault}.*Delete the folder {cached.parents[1]} "):
        locate("someone/tiny")


@pytest.mark.parametrize("lost", [[], ["tokenizer.json", "config.json"]])
def test_a_download_is_finished(lost, cached, bert, monkeypatch):
    from huggingface_hub import snapshot_download

    def download(name, *, revision, local_files_only=False, **options):
        if not local_files_only:
            assert revision == COMMIT
            shutil.copytree(bert, cached, dirs_exist_ok=True)
            (cached / "1_Pooling").mkdir()
            (cached / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
        return snapshot_download(name, revision=revision, local_files_only=True, **options)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    for name in lost:
        (cached / name).unlink()
    assert read_pretrained("someone/tiny", None)[0].pooling == "first"


def test_a_copy_that_may_lack_its_pooling_is_warned_of(cached, monkeypatch):
    warned = []
    monkeypatch.setattr(
        "pairstack.competition.runtime.progress.log.warning", lambda *a: warned.append(a)
    )
    assert locate("someone/tiny") == cached
    assert [warning[-2:] for warning in warned] == [(cached, "1_Pooling/config.json")]


def test_a_cross_encoder_needs_no_pooling(cached, scorer, monkeypatch):
    monkeypatch.setattr("pairstack.competition.runtime.progress.log.warning", pytest.fail)
    shutil.copytree(scorer, cached, dirs_exist_ok=True)
    assert locate("someone/tiny") == cached


@pytest.mark.parametrize("by_name", [True, False])
def test_no_member_trains_before_the_refusal(by_name, cached, tmp_path):
    cut(cached / "model.safetensors")
    member = {"bi-encoder": {"model": "someone/tiny" if by_name else str(cached)}}
    settings = CHEAP | {"members": ["linear", "bi-encoder"], "member": member, "device": "cpu"}
    with pytest.raises(UserError, match="cut short"):
        Run(train=pair_rows(100), work=tmp_path / "work", **settings).oof()
    assert not list(tmp_path.glob("work/models/*"))


@pytest.mark.parametrize("layers", [None, 1, 99])
def test_the_size_is_that_of_the_weights_without_the_embeddings(layers, cached):
    weights = read_pretrained(str(cached), layers)[1]
    size = sum(tensor.numel() for name, tensor in weights.items() if "embeddings" not in name)
    for model in (str(cached), "someone/tiny", f"someone/tiny@{COMMIT}"):
        assert model_size(model, layers) == size


def test_a_model_that_is_not_at_hand_has_the_size_of_bert_base(cached):
    cut(cached / "config.json")
    for model in ("someone/other", "not/a/hub name", str(cached)):
        assert model_size(model, None) == 85_054_464
