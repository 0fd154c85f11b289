"""The manual's examples run."""

import re
from dataclasses import fields
from pathlib import Path
from textwrap import indent

import pytest

from pairstack.api import Run, Traits
from pairstack.competition.scoring.metrics.catalogue import METRICS
from pairstack.competition.settings.loading import load_settings
from pairstack.nets.catalogue import NETS
from pairstack.stacking.models.catalogue import MEMBERS
from tests.real_data import ROOT
from tests.samples import CHEAP

pytestmark = pytest.mark.usefixtures("here")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language, number=-1):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)[number]


def test_the_settings_example():
    Path("bank.toml").write_text(block("settings.md", "toml"))
    assert load_settings("bank.toml", None, {}).member["deep"].leaves == 255


def test_the_own_member_and_metric():
    member = block("members.md", "python", 0) + indent(block("members.md", "python", 1), "    ")
    Path("mine.py").write_text(member + block("metrics.md", "python"))
    Path("mine.toml").write_text(block("members.md", "toml"))
    run = Run(
        "mine.toml", train="train.csv", members=["nearest"], metric="mine.py:mean_error", **CHEAP
    )
    assert run.blend().scores["blend"]["cv"] < 0.3


def test_every_trait_is_explained():
    text = (ROOT / "docs" / "members.md").read_text(encoding="utf-8")
    assert [trait.name for trait in fields(Traits) if f"| `{trait.name}` |" not in text] == []


def test_every_metric_and_tabular_member_is_in_the_manual():
    for page, names in {"metrics.md": METRICS, "members.md": MEMBERS.keys() - NETS.keys()}.items():
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        assert [name for name in names if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text(encoding="utf-8").split("## Manual")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


# The page on the architecture also names files that a reader would add.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != "architecture.md"], ids=lambda p: p.name
)
def test_source_paths_exist(page):
    folders = "competition|features|nets|stacking|report|api|web|cli|tests|benchmarks"
    paths = re.findall(rf"[` ]((?:{folders})/[\w/]+\.py)", page.read_text(encoding="utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
