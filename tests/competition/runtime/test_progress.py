"""The lines that stand for a bar where standard error is a file."""

import logging
from types import SimpleNamespace

import pytest

from pairstack.competition.runtime import progress


@pytest.fixture
def lines(caplog, monkeypatch):
    """What is written for these pairs of seconds and percent."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)

    def lines(*updates):
        with caplog.at_level(logging.INFO, "pairstack"), progress.progress("Reading", 100) as show:
            for clock.now, done in updates:
                show(done)
        return caplog.messages

    return lines


def test_the_time_left_is_not_flattered_by_an_earlier_runs_work(lines):
    found = lines((1, 0), (5, 70), (15, 71), (55, 75), (305, 100))
    assert found == ["Reading: 75%, about 4.2 min left"]


def test_nor_by_a_job_that_resumes_after_another_has_begun(lines):
    found = lines((1, 0.1), (10, 71), (20, 72), (50, 75))
    assert found == ["Reading: 75%, about 4.2 min left"]


def test_no_time_is_foretold_while_nothing_moves(lines):
    assert lines((1, 1), (2, 50), (40, 50), (400, 50)) == []
