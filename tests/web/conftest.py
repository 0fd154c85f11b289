import pytest

from pairstack.api import Run
from pairstack.web import label
from tests.web.people import people


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labelling():
    """Starts the page for one table or two, and stops it after the test."""
    pages = []

    def start(left=None, right=None, labels="labels.csv"):
        tables = {"left_table": people() if left is None else left}
        tables |= {} if right is None else {"right_table": right}
        run = Run(task="dedupe" if right is None else "link", preset="quick", work="w", **tables)
        pages.append(label(run, labels))
        return pages[-1]

    yield start
    for page in pages:
        page.stop()
