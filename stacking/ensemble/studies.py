"""Optuna studies that live in the work folder and resume without repeating a trial."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from ...competition.member import Trial

Options = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """Scores are signed so that higher is better."""

    options: Options
    score: float
    default_score: float
    trials: int
    pruned: int


def quiet_optuna() -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def search(
    journal: Path,
    space: Callable[[Trial], Options],
    evaluate: Callable[[Options], Iterable[float]],
    *,
    trials: int | None,
    seconds: float | None = None,
    seed: int = 0,
    at_once: int = 1,
    screen: Callable[[Options], float] | None = None,
    on_trial: Callable[[int, Mapping[str, Any], float | None], None] = lambda *_: None,
) -> Outcome:
    """Go on until the study holds `trials` finished trials, or for `seconds` more.

    `evaluate` yields a score per fold, higher being better. A trial that trails the median of the
    others after a fold is pruned. The first trial is the defaults, so tuning never picks worse.
    `screen` gives a cheap first score, which only prunes, in the same way.
    With more than one trial `at_once`, what is tried depends on which ends first.
    """
    optuna, study = quiet_optuna(), _open(journal)
    states, start = optuna.trial.TrialState, time.monotonic()
    running: list[Options] = []
    turn, over = threading.Lock(), threading.Event()

    def finished() -> list[Any]:
        return list(study.get_trials(deepcopy=False, states=(states.COMPLETE, states.PRUNED)))

    def ask() -> tuple[Any, Options] | None:
        tried = [*(trial.user_attrs["options"] for trial in finished()), *running]
        out_of_time = seconds is not None and time.monotonic() - start >= seconds
        if {} in tried and (out_of_time or (trials is not None and len(tried) >= trials)):
            return None
        # A seed per trial: one seed for the study would replay its first trials after a resume.
        trial_seed = int(np.random.SeedSequence([seed, len(tried)]).generate_state(1)[0])
        study.sampler = optuna.samplers.TPESampler(
            seed=trial_seed, n_startup_trials=6, constant_liar=at_once > 1
        )
        trial = study.ask()
        running.append(space(trial) if {} in tried else {})
        trial.set_user_attr("options", running[-1])
        return trial, running[-1]

    def work() -> None:
        while not over.is_set():
            with turn:
                if (asked := ask()) is None:
                    return
            trial, options = asked
            if screen is not None:
                trial.report(float(np.nan_to_num(screen(options), nan=-1e30)), 0)
            is_hopeless = bool(options) and trial.should_prune()
            score = (
                None if is_hopeless else _score(trial, evaluate(options), may_prune=bool(options))
            )
            with turn:
                study.tell(trial, score, state=states.PRUNED if score is None else states.COMPLETE)
                running.remove(options)
                on_trial(len(finished()), options, score)

    try:
        _run_in_threads(work, at_once)
    finally:
        over.set()
    done, best = finished(), study.best_trial
    default = next(trial for trial in done if not trial.user_attrs["options"])
    pruned = sum(trial.state == states.PRUNED for trial in done)
    return Outcome(best.user_attrs["options"], best.value, default.value, len(done), pruned)


def _open(journal: Path) -> Any:
    """A journal that was cut short or damaged is kept up to its last intact line."""
    optuna = quiet_optuna()
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(map(len, takewhile(_is_intact, file))))
    # The work folder is ours alone, so a lock of Optuna's is one that a killed command left.
    journal.with_name(journal.name + ".lock").unlink(missing_ok=True)
    # The default lock is a symbolic link, which Windows and some mounted drives refuse.
    lock = optuna.storages.journal.JournalFileOpenLock(str(journal))
    backend = optuna.storages.journal.JournalFileBackend(str(journal), lock)
    return optuna.create_study(
        study_name="study",
        storage=optuna.storages.JournalStorage(backend),
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )


def _is_intact(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and "op_code" in json.loads(line)
    except (ValueError, TypeError):
        return False


def _run_in_threads(work: Callable[[], None], count: int) -> None:
    """The first error is raised at once: Ctrl-C does not wait for the other threads' trials."""
    if count == 1:
        return work()
    ends = SimpleQueue[Exception | None]()

    def run() -> None:
        try:
            work()
            ends.put(None)
        except Exception as error:
            ends.put(error)

    for _ in range(count):
        threading.Thread(target=run, daemon=True).start()
    for _ in range(count):
        if error := ends.get():
            raise error
    return None


def _score(trial: Any, fold_scores: Iterable[float], *, may_prune: bool) -> float | None:
    """The mean over the folds, or None if the trial was pruned."""
    scores: list[float] = []
    for score in fold_scores:
        scores.append(float(np.nan_to_num(score, nan=-1e30)))
        trial.report(float(np.mean(scores)), len(scores))
        if may_prune and trial.should_prune():
            return None
    return float(np.mean(scores))
