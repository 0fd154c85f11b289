import pytest

from pairstack.stacking.ensemble.studies import search


def run(journal, seen, stop_at=None, **limits):
    def evaluate(options):
        if len(seen) == stop_at:
            raise KeyboardInterrupt
        seen.append(options.get("x", 0))
        yield from [-((seen[-1] - 3) ** 2)] * 2

    return search(journal, lambda trial: {"x": trial.suggest_float("x", -9, 9)}, evaluate, **limits)


def test_a_resumed_study_goes_on_as_an_unbroken_one(tmp_path):
    whole, resumed = [], []
    outcome = run(tmp_path / "whole", whole, trials=14)
    run(tmp_path / "resumed", resumed, trials=3)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "resumed", resumed, stop_at=5, trials=14)
    assert run(tmp_path / "resumed", resumed, trials=14) == outcome
    assert run(tmp_path / "resumed", resumed, trials=14) == outcome
    assert resumed == whole
    assert len(set(whole)) == 14
    assert outcome.default_score == -9 < outcome.score
    assert outcome.pruned > 0


def test_a_time_limit_still_scores_the_defaults(tmp_path):
    outcome = run(tmp_path / "journal", [], trials=None, seconds=0)
    assert (outcome.trials, outcome.options) == (1, {})


def test_a_cheap_first_score_stops_hopeless_trials_and_counts_for_nothing_else(tmp_path):
    seen, screened = [], []

    def screen(options):
        screened.append(options.get("x", 0))
        return -100 - (screened[-1] - 3) ** 2

    outcome = run(tmp_path / "journal", seen, trials=14, screen=screen)
    assert len(screened) == 14 > len(seen) >= 14 - outcome.pruned
    assert outcome.default_score == -9
    assert outcome.options["x"] == min(screened, key=lambda x: abs(x - 3))
