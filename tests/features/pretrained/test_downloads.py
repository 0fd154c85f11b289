"""Cached, broken and half-finished copies of a model."""

import json
import shutil
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest

from pairstack.api import Run
from pairstack.competition.runtime.errors import UserError
from pairstack.features.pretrained import downloads
from pairstack.features.pretrained.encoder_spec import read_pretrained
from pairstack.features.pretrained.hub import locate, model_size, why_unobtainable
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


@pytest.fixture
def hub(bert, tmp_path, monkeypatch):
    """A hub on the loopback. `statuses` are its next answers, before it serves its `files`."""
    files = {path.name: path.read_bytes() for path in Path(bert).iterdir()}
    files["1_Pooling/config.json"] = b'{"pooling_mode_cls_token": true}'
    state = SimpleNamespace(files=files, statuses=[], gated=False, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(path := unquote(urlsplit(self.path).path))
            status, headers = state.statuses.pop(0) if state.statuses else 200, {}
            if "/resolve/" in path:
                body = files[path.partition("/resolve/")[2].partition("/")[2]]
                headers = {"X-Repo-Commit": COMMIT, "ETag": sha1(body).hexdigest()}
                if state.gated:
                    status, headers = 401, {"X-Error-Code": "GatedRepo"}
            else:
                listed = [
                    {
                        "type": "file",
                        "path": n,
                        "rfilename": n,
                        "size": len(b),
                        "oid": sha1(b).hexdigest(),
                    }
                    for n, b in files.items()
                ]
                info = {"id": "someone/tiny", "sha": COMMIT, "siblings": listed}
                body = json.dumps(listed if "/tree/" in path else info).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        constants = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in constants.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setattr(downloads, "_PAUSES", (0, 0))
        yield state
        server.shutdown()


@pytest.mark.parametrize("kind", ["bert", "albert"])
def test_a_first_run_knows_whether_an_uncached_model_can_be_divided(kind, hub, bert, tmp_path):
    hub.files["config.json"] = json.dumps({"model_type": kind}).encode()
    options = {"sentence": {"model": bert}, "cross": {"model": "someone/tiny"}}
    run = Run(train=pair_rows(500), features={"options": options}, work=tmp_path / "w")
    assert ("top-layers" in run.pipeline.specs) == (kind == "bert")
    assert not list(tmp_path.glob("models--*"))


@pytest.mark.parametrize("lost", [[], ["tokenizer.json", "config.json"]])
def test_a_download_is_finished(lost, cached, hub):
    for name in lost:
        (cached / name).unlink()
    assert read_pretrained("someone/tiny", None)[0].pooling == "first"


@pytest.mark.parametrize("statuses", [[], [429, 503], [200, 429]], ids=str)
def test_a_model_is_downloaded_once_even_if_the_hub_is_busy(statuses, hub):
    hub.statuses, hub.files["own.py"] = statuses, b"raise SystemExit"
    folder = locate("someone/tiny")
    assert (folder / "model.safetensors").exists() and not (folder / "own.py").exists()
    hub.requests.clear()
    assert locate("someone/tiny") == folder and why_unobtainable("someone/tiny") is None
    assert not hub.requests


def test_a_rate_limit_is_no_reason_for_a_smaller_preset(hub):
    hub.statuses = [429] * 6
    assert why_unobtainable("someone/tiny") is None
    with pytest.raises(UserError, match=r"busy \(status 429\)\. Try again"):
        locate("someone/tiny")
    hub.statuses = [404]
    assert "no such model" in why_unobtainable("someone/tiny")


def test_a_gated_model_says_to_log_in(hub):
    hub.gated = True
    for _ in range(2):
        with pytest.raises(UserError, match="hf auth login"):
            locate("someone/tiny")
    hub.statuses = [401]
    assert "hf auth login" in why_unobtainable("someone/tiny")


def test_pickled_weights_are_refused_before_any_download(hub):
    hub.files["pytorch_model.bin"] = hub.files.pop("model.safetensors")
    with pytest.raises(UserError, match="save_pretrained") as refusal:
        locate("someone/tiny")
    assert "Delete" not in str(refusal.value)
    assert not any("/resolve/" in path for path in hub.requests)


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
