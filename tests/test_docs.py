"""The manual's examples run."""

import re
from pathlib import Path

import pytest

from pairstack.api import Run
from pairstack.competition.settings.loading import load_settings
from tests.real_data import ROOT
from tests.samples import CHEAP

pytestmark = pytest.mark.usefixtures("here")


def block(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)[-1]


def test_the_settings_example():
    Path("bank.toml").write_text(block("settings.md", "toml"))
    assert load_settings("bank.toml", None, {}).member["deep"].leaves == 255


def test_the_own_member_and_metric():
    Path("mine.py").write_text(block("members.md", "python") + block("metrics.md", "python"))
    Path("mine.toml").write_text(block("members.md", "toml"))
    run = Run(
        "mine.toml", train="train.csv", members=["nearest"], metric="mine.py:mean_error", **CHEAP
    )
    assert run.blend().scores["blend"]["cv"] < 0.3


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
