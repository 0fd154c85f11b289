import os
import shutil
from pathlib import Path

import pytest

# Several test processes share the cores, and idle OpenMP threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# No test finds a pretrained model but the tiny ones that it makes.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = str(Path(__file__).parent / "no-models")

pytest_plugins = ["tests.tiny_encoders"]

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The test runs in an empty folder that holds a small competition's files."""
    from tests.samples import pair_rows, unlabelled  # NumPy must load after the lines above

    monkeypatch.chdir(tmp_path)
    pair_rows(300).to_csv("train.csv", index=False)
    pair_rows(80, seed=1).to_csv("valid.csv", index=False)
    unlabelled(pair_rows(40, seed=2)).to_csv("test.csv", index=False)
    return tmp_path


@pytest.fixture
def pairstack(capsys):
    """Run a command line. Returns its standard output, or for a failure its standard error."""
    from pairstack.cli.main import main

    def run(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def own_members(here):
    """`here`, with a file of members that misbehave."""
    source = Path(__file__).parent / "stacking" / "execution" / "stunts.py"
    Path("stunts.py").write_bytes(source.read_bytes())


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)
