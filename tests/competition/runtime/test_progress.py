"""The lines that stand for a bar where standard error is a file."""

import logging
from types import SimpleNamespace

from pairstack.competition.runtime import progress


def test_the_time_left_is_not_flattered_by_an_earlier_runs_work(caplog, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    with caplog.at_level(logging.INFO, "pairstack"), progress.progress("Reading", 100) as show:
        for seconds, done in [(1, 0), (5, 70), (15, 71), (55, 75), (305, 100)]:
            clock.now = seconds
            show(done)
    assert caplog.messages == ["Reading: 75%, about 4.2 min left"]
