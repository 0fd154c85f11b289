"""A user's file that imports other files of theirs."""

import pickle
import shutil
import sys
from pathlib import Path

import pytest

from pairstack.competition.runtime.digest import digest, digest_file
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.runtime.plugins import load_plugin, plugin_digest, plugin_files


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(files, folder="."):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def lazily(*lines):
    return "def value():\n" + "".join(f"    {line}\n" for line in lines)


PLAIN = "import helper\n" + lazily("return helper.N")
BY_NAME = "import importlib\nNAME = 'helper'\n" + lazily("return importlib.import_module(NAME).N")
ON_PATH = "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\n"
WAYS = {
    "plain": ({"mine.py": PLAIN}, "helper.py"),
    "lazy": ({"mine.py": lazily("from helper import N", "return N")}, "helper.py"),
    "relative": ({"mine.py": lazily("from . import helper", "return helper.N")}, "helper.py"),
    "in turn": ({"mine.py": PLAIN, "helper.py": "from deep import N"}, "deep.py"),
    "package": ({"mine.py": PLAIN, "helper/__init__.py": "from .a.b import N"}, "helper/a/b.py"),
    "no init": ({"mine.py": lazily("import kit.part", "return kit.part.N")}, "kit/part.py"),
    "star": (
        {
            "mine.py": "from kit import *\n" + lazily("return part.N"),
            "kit/__init__.py": "__all__ = ['part']",
        },
        "kit/part.py",
    ),
    "by name": ({"mine.py": BY_NAME}, "helper.py"),
    "own path": ({"mine.py": ON_PATH + PLAIN}, "lib/helper.py"),
    "own path, lazy": (
        {"mine.py": ON_PATH + lazily("import helper", "return helper.N")},
        "lib/helper.py",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_helper_is_imported_watched_and_kept_apart(way):
    files, helper = WAYS[way]
    write(files | {helper: "N = 1"}, "a")
    write(files | {helper: "N = 2"}, "b")
    first, second = load_plugin("a/mine.py:value"), load_plugin("b/mine.py:value")
    assert (first(), second(), load_plugin("a/mine.py:value")()) == (1, 2, 1)
    before = plugin_digest("a/mine.py:value")
    shutil.copytree("a", "moved")
    write({"unused.py": ""}, "moved")
    assert plugin_digest("moved/mine.py:value") == before != plugin_digest("b/mine.py:value")
    write({helper: "N = 3"}, "a")
    assert plugin_digest("a/mine.py:value") != before
    assert load_plugin("a/mine.py:value")() == 3
    assert not list(Path().rglob("__pycache__"))
    assert not {"helper", "kit", "deep"} & set(sys.modules)


@pytest.mark.parametrize("place", [".", "shared"])
def test_a_helper_in_the_current_folder_or_on_the_path_is_watched(place, tmp_path, monkeypatch):
    write({"own/mine.py": PLAIN, f"{place}/helper.py": "N = 1"})
    sys.path.append(str(tmp_path / "shared"))
    before = plugin_digest(reference := f"{tmp_path}/own/mine.py:value")
    write({f"{place}/helper.py": "N = 2"})
    monkeypatch.chdir("own")
    assert plugin_digest(reference) != before
    assert load_plugin(reference)() == 2


def test_libraries_are_neither_hidden_nor_hashed():
    code = lazily("import colorsys, networkx, kept", "return colorsys.ONE_THIRD, kept.N")
    write({"own/mine.py": code, "own/colorsys.py": "1 / 0", "own/networkx.py": "1 / 0"})
    write({"kept.py": "N = 1", "kept-1.dist-info/METADATA": ""}, "target")
    sys.path.append("target")
    assert load_plugin("own/mine.py:value")() == (1 / 3, 1)
    assert plugin_digest("own/mine.py:value") == digest(digest_file(Path("own/mine.py")), "value")


def test_a_helpers_object_can_be_unpickled_with_a_copy_of_the_files():
    write({"mine.py": lazily("import helper", "return helper.Model()")}, "a")
    write({"helper.py": "class Model:\n    where = __file__"}, "a")
    stored = pickle.dumps(load_plugin("a/mine.py:value")())
    load_plugin("mine.py:value", plugin_files("a/mine.py:value").copy_to(Path("copy")))
    assert pickle.loads(stored).where == "copy/helper.py"


def test_an_import_that_cannot_be_foreseen_is_warned_of(monkeypatch):
    code = lazily("return __import__('HELPER'.lower()).N")
    write({"mine.py": code, "helper.py": "N = 1"})
    warned = []
    monkeypatch.setattr(
        "pairstack.competition.runtime.progress.log.warning", lambda *a: warned.append(a)
    )
    assert load_plugin("mine.py:value")() == 1
    assert [warning[-1] for warning in warned] == ["helper"]


def test_a_fault_in_a_helper_is_placed():
    write({"mine.py": PLAIN, "helper.py": "N = 1\nN / 0"})
    with pytest.raises(UserError, match=r"mine.py failed to load: ZeroDiv.* at .*helper.py:2"):
        load_plugin("mine.py:value")


def test_a_helpers_function_reaches_the_users_own_processes(tmp_path):
    (tmp_path / "helper.py").write_text("def double(x):\n    return 2 * x\n")
    (tmp_path / "mine.py").write_text(
        "from joblib import Parallel, delayed\nfrom helper import double\n"
        "def run():\n    return Parallel(2)(delayed(double)(x) for x in (1, 2))\n"
    )
    assert load_plugin(f"{tmp_path}/mine.py:run")() == [2, 4]
