"""Time limits. The order of jobs runs on our own clock, so a loaded machine changes nothing."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from pairstack.api import UserError
from pairstack.competition.settings.sections import Settings
from pairstack.features.families.edit import Edit
from pairstack.stacking.execution import pool
from pairstack.stacking.execution.pool import JobHandle
from pairstack.stacking.models.specs import MemberSpec
from pairstack.stacking.selection import deadline as scheduling
from pairstack.stacking.selection import forecast
from tests.samples import BINARY, pair_rows, unlabelled
from tests.stacking.execution.runs import diary, run

pytestmark = pytest.mark.usefixtures("own_members")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("30m", 1800), ("1h30m", 5400), ("1.5 h", 5400), ("none", None)],
)
def test_times_are_read(text, seconds):
    assert Settings(time_limit=text).limit_in_seconds == seconds


@pytest.mark.parametrize("text", ["30", 30, "0s", "-5m", "soon", ""])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(UserError, match="such as 90s"):
        run(time_limit=text)


def simulate(monkeypatch, costs, deadline, *, reports=True):
    """One worker. Returns the jobs that ended well, the time at the end, and any lateness."""
    now, done, late = [1.0], [], []
    for module in (scheduling, pool):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    specs = [MemberSpec(name, name, BINARY, 5) for name in costs]
    waiting = [SimpleNamespace(spec=r, fold=fold) for r in specs for fold in range(5)]
    scheduler = scheduling.DeadlineScheduler(
        costs, dict.fromkeys(costs, 5), {}, 1 + deadline, on_change=dict, on_late=late.append
    )
    while ranked := scheduler.ranked(waiting, []):
        waiting.remove(job := ranked[0])
        (handle := JobHandle(job)).report(0)
        cost = costs[job.spec.name]
        while handle.seconds < cost and not scheduler.overdue(handle):
            now[0] += 1
            handle.report(handle.seconds / cost * reports)
        done += [job.spec.name] * (handle.seconds >= cost)
        scheduler.ended(handle, "done" if handle.seconds >= cost else "stopped")
    return done, now[0] - 1, late


def test_first_folds_come_first_and_then_the_most_worth_per_second(monkeypatch):
    done, end, _ = simulate(monkeypatch, {"qcn": 300, "lightgbm": 20, "linear": 12}, 800)
    assert done[:4] == ["linear", "lightgbm", "qcn", "lightgbm"]
    assert [done.count(name) for name in ("linear", "lightgbm", "qcn")] == [5, 5, 2]
    assert end == 760


def test_a_hopeless_member_is_given_up_early_and_the_others_get_its_time(monkeypatch):
    done, end, _ = simulate(monkeypatch, {"qcn": 5000, "linear": 100}, 600)
    assert done == ["linear"] * 5
    assert end < 520


def test_a_member_that_reports_nothing_is_stopped_at_the_deadline(monkeypatch):
    done, end, _ = simulate(monkeypatch, {"qcn": 5000, "linear": 100}, 600, reports=False)
    assert (done, end) == (["linear"], 601)


def test_one_job_is_done_whatever_it_takes_and_its_lateness_is_known_early(monkeypatch):
    done, _, late = simulate(monkeypatch, {"qcn": 1000}, 600)
    assert done == ["qcn"]
    assert late[0] == pytest.approx(400)
    assert len(late) > 950


def test_a_slow_member_is_dropped_and_the_plan_holds_for_later_commands(monkeypatch):
    def limited():
        member = {"fast": {"base": "stunts.py:Stunt"}}
        slow = {"seconds": 1e6, "diary": "diary", "folds": 1}
        return run(["fast", "stunt"], slow, member=member, time_limit="1h")

    monkeypatch.setattr(scheduling, "_SHARE_TO_JUDGE", 0)
    first = limited().blend()
    assert [(name, m["folds"]) for name, m in first.scores["members"].items()] == [("fast", 3)]
    assert first.scores["notes"][-1].startswith("Dropped for the time limit of 1h: stunt.")
    assert limited().status()["members"]["stunt"][0]["detail"] == "dropped for the time limit"
    assert limited().blend() == first
    assert list(limited().pipeline.whole_blend()[0].members) == ["fast"]
    assert len(diary()) == 1


def test_a_limit_that_is_too_short_says_so_first_and_still_leaves_a_submission(caplog):
    def limited(limit):
        return run(["forest", "linear"], time_limit=limit)

    result = limited("0.1s").blend()
    assert caplog.text.index("is too short") < caplog.text.index("linear, fold 1")
    assert result.submission.is_file()
    assert result.scores["members"]["linear"]["folds"] == 1
    assert "forest; 2 of the 3 folds of linear." in result.scores["notes"][-1]
    assert limited("0.1s").blend() == result
    assert len(list(Path("w/models").iterdir())) == 1


def test_a_blend_that_there_is_no_time_for_gives_way_to_a_plain_one():
    run().oof()
    scores = run(time_limit="0.01s", blend={"method": "stack-linear"}).blend().scores
    assert (scores["blend"]["method"], scores["members"]["linear"]["folds"]) == ("greedy", 3)
    assert "0.01s: the stackers and the choice of the blend." in scores["notes"][-1]
    scores = run(time_limit="1h", blend={"method": "stack-linear"}).blend().scores
    assert (scores["blend"]["method"], scores["notes"]) == ("stack-linear", [])


def test_slow_features_are_foreseen_from_a_few_rows(monkeypatch):
    """On a clock that moves by 10 ms for each row that a family is given, and by nothing else."""
    now, transform = [0.0], Edit.transform

    def slow(family, batch, state):
        now[0] += 0.01 * len(batch)
        return transform(family, batch, state)

    monkeypatch.setattr(Edit, "transform", slow)
    monkeypatch.setattr(forecast, "time", SimpleNamespace(monotonic=lambda: now[0]))
    started = run(
        test=unlabelled(pair_rows(40)).sample(20_000, replace=True).assign(id=range(20_000))
    )
    assert (
        200
        < forecast.seconds_to_begin(
            started.pipeline.competition,
            started.pipeline.features,
            [*started.pipeline.specs.values()],
        )
        < 220
    )
    assert now[0] < 5
    assert not Path("w").exists()
