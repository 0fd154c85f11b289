"""The shape of the source, as docs/architecture.md describes it."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module

import pytest

from tests.real_data import ROOT

FOLDERS = ["competition", "features", "nets", "stacking", "report", "api", "web", "cli"]
SOURCES = {
    path.relative_to(ROOT).with_suffix("").parts: path.read_text(encoding="utf-8")
    for folder in FOLDERS
    for path in (ROOT / folder).rglob("*.py")
}


@cache
def nodes(module):
    return list(ast.walk(ast.parse(SOURCES[module])))


def imports(module):
    """The modules that one imports, even inside a function or only for its types."""
    for node in nodes(module):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                options = [(*base, alias.name), (*base, alias.name, "__init__"), base]
                yield next((one for one in options if one in SOURCES), (*base, "__init__"))
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("pairstack"), f"{module}: use a relative import"


def test_imports_point_up_the_list():
    wrong = [
        (module, other)
        for module in SOURCES
        for other in imports(module)
        if FOLDERS.index(other[0]) > FOLDERS.index(module[0])
    ]
    assert wrong == []


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_no_circle_joins_the_files_and_subpackages_of_a_folder(depth):
    graph = {}
    for module in SOURCES:
        others = {other[:depth] for other in imports(module)} - {module[:depth]}
        graph.setdefault(module[:depth], set()).update(others)
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_only_formats_and_recipes_know_of_a_data_set():
    knowing = {
        module[-1]
        for module, source in SOURCES.items()
        if re.search("semeval|quora", source, re.IGNORECASE)
    }
    assert knowing <= {"semeval", "catalogue", "detection"}  # the last two hold tables


def test_nothing_outside_scoring_switches_on_a_tasks_or_a_metrics_name():
    switch = re.compile(r"(task\.kind|metric\.name) +(==|!=|in|not in) ")
    assert [
        m for m, source in SOURCES.items() if "scoring" not in m and switch.search(source)
    ] == []


def test_nothing_asks_by_name_which_shape_it_serves():
    switch = re.compile(r"(form\.kind|data\.task|shape\.name|reading\.shape) +(==|!=|in) ")
    asking = [m for m, source in SOURCES.items() if switch.search(source)]
    assert asking == [("competition", "shapes", "catalogue")]


def test_the_command_line_leaves_a_runs_private_state_alone():
    assert [m for m in SOURCES if m[0] == "cli" and re.search(r"\w\._[a-z]", SOURCES[m])] == []


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for module in SOURCES
        for node in nodes(module)
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_subpackage_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {".".join(["pairstack", *module[:-1]]) for module in SOURCES}


@pytest.mark.parametrize(
    "path",
    [
        "features.transformer.PairFeatures",
        "features.family.Family",
        "features.family.Layout",
        "features.reference.reference",
        "competition.text.Tokenizer",
        "competition.settings.TextSettings",
        "competition.settings.FeatureSettings",
        "competition.demo.generate.generate",
    ],
)
def test_the_paths_that_pickles_and_programs_name_are_kept(path):
    module, _, name = path.rpartition(".")
    assert getattr(import_module(f"pairstack.{module}"), name).__name__ == name


def test_no_module_beside_the_launcher_shadows_a_library():
    names = {path.stem for path in (ROOT / "stacking").glob("*.py")}
    assert not names & {*sys.stdlib_module_names, "lightgbm", "optuna", "torch", "sklearn"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("pairstack.cli.main", {"pandas", "torch", "sklearn", "lightgbm", "scipy"}),
        ("pairstack.api.run", {"torch", "sklearn", "lightgbm", "optuna", "gensim", "numba"}),
    ],
)
def test_heavy_libraries_load_on_use(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.split())
