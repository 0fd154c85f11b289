import runpy
from pathlib import Path

import pytest

from pairstack.competition.runtime.notebook_code import as_plugin, without_folder

IMPORTS = """
from dataclasses import dataclass, field
from functools import cache, cached_property
from threading import Lock
from sklearn.preprocessing import FunctionTransformer
"""
CELLS = {
    "a dataclass's own special method": """
@dataclass
class Metric:
    def __call__(self):
        return VALUE
code = Metric()
""",
    "a default factory": """
@dataclass(frozen=True)
class Options:
    sizes: list = field(default_factory=lambda: [VALUE])
code = lambda: Options().sizes[0]
""",
    "a lambda inside a library's object": """
step = FunctionTransformer(lambda x: VALUE)
code = lambda: step.func(0)
""",
    "a function inside a library's object": """
def helper(x):
    return VALUE
step = FunctionTransformer(helper)
code = lambda: step.func(0)
""",
    "a cached function": """
@cache
def helper(depth):
    return helper(depth - 1) if depth else VALUE
code = lambda: helper(2)
""",
    "a cached property": """
class Model:
    @cached_property
    def size(self):
        return VALUE
code = lambda: Model().size
""",
}


def plugin(cell):
    scope = {"__name__": "__main__"}
    exec(IMPORTS + cell, scope)
    return as_plugin(scope["code"], "code")


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_only_an_edit_outdates_a_cell(cell):
    first, again, edited = (plugin(cell.replace("VALUE", value)) for value in "112")
    assert first == again != edited
    assert runpy.run_path(edited.rpartition(":")[0])["code"]() == 2


def test_a_variable_that_is_called_like_an_attribute_plays_no_part():
    cell = "code = lambda y, p: p.mean()\n"
    assert plugin(cell) == plugin(cell + "mean = 3") == plugin(cell + "mean = Lock()")


def test_a_reference_is_compared_without_its_temporary_folder():
    reference = plugin("code = lambda: 1")
    assert Path(without_folder(reference)).parts == Path(reference).parts[-2:]
    assert without_folder("own/model.py:Model") == "own/model.py:Model"
