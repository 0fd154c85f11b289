import pytest

from tests.report.runs import hostile_run


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hostile_report(tmp_path_factory):
    """A report with every section filled, whose texts, ids, labels and names look like code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("hostile"))
        return hostile_run().report().absolute()
