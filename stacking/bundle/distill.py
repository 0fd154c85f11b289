"""Distillation: one small net learns the blend's predictions, and is measured against it."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.dataset.pairs import Level
from ...competition.dataset.tokenising import encode_rows
from ...competition.member import Context, Examples, Inputs
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.progress import log, progress
from ..ensemble.averages import Average
from ..ensemble.ensemble import Ensemble
from ..ensemble.uncertainty import estimate
from ..stages.blending import panel_of
from ..stages.trained import Trained
from .description import model_folder
from .export import finish, piece
from .scorer import Scorer
from .student import NAME, Student, StudentOptions
from .variations import Variations

_TOKENS = 14_000_000
"""How much text the teacher labels by default: a few minutes for the preset `quick`."""
_MOST_VARIATIONS = 30
"""For each training row."""
_ROWS_PER_LESSON = 10_000
_TEXTS = ["left", "right", "body", "left_chars", "right_chars"]


@dataclass(frozen=True)
class Loss:
    """Both models on rows that neither learnt from, with the blend's threshold and calibration."""

    metric: str
    measured_on: str
    """"valid", or without a validation set "fold 1"."""
    rows: int
    blend: float
    student: float
    interval: tuple[float, float]
    """The paired 95% interval of `student - blend`."""
    agreement: float | None
    """The share of rows that get the same label from both, where there are labels."""


def write_student(
    trained: Trained, teacher: Scorer, folder: Path, pairs: int | None
) -> tuple[Scorer, Loss]:
    """Fill an empty folder. `pairs` is how many the teacher labels."""
    competition, hardware = trained.oof.competition, trained.oof.hardware
    train, task = competition.train, competition.task
    # Without a validation set, the first fold stays unseen by the student and by its teachers.
    fold = 0 if competition.valid is None else None
    rows = train.rows if fold is None else train.rows.iloc[competition.folds.training(fold)]
    by_character = teacher.about.layout.rich_characters
    level: Level = "char" if by_character else "word"
    lengths = train.pairs.texts.at(level).lengths
    sides = [s for s in (train.pairs.left, train.pairs.right, train.pairs.body) if s is not None]
    affordable = int(_TOKENS / max(sum(lengths[side].mean() for side in sides), 1))
    pairs = pairs or min(affordable, (1 + _MOST_VARIATIONS) * len(rows))
    teacher = replace(teacher, device=hardware.device)
    texts, soft = lessons(teacher, rows, pairs, fold, competition.settings.seed)

    wanted = ("char",) if by_character else ("word", "char")
    vocabularies = {name: own for name, own in teacher.vocabularies.items() if name in wanted}
    student = Student(StudentOptions(level=level, max_tokens=300 if by_character else 150), task)
    inputs = Inputs(encode_rows(texts, teacher.tokenizer, vocabularies))
    vectors = {spec: trained.oof.features.vectors(spec) for spec in student.needs().vectors}
    log.info("The student learns from %s pairs.", f"{len(soft):,}")
    with progress("Training the student", 1) as show:
        seed = competition.settings.seed
        context = Context(seed, hardware.threads, hardware.device, vectors, report=show)
        student.fit(Examples(inputs, soft, np.ones(len(soft))), context)

    entry = piece(NAME, NAME, student, folder)
    model_folder(folder, 0, entry, 0).mkdir(parents=True)
    student.save(model_folder(folder, 0, entry, 0))
    alone = replace(
        teacher.ensemble,
        method="distilled",
        candidates=(NAME,),
        average=Average((1.0,)),
        stackers={},
    )
    scorer = finish(folder, trained, [], [entry], alone, vocabularies)
    return scorer, _loss(trained, teacher.ensemble, scorer)


def lessons(
    teacher: Scorer, rows: pd.DataFrame, pairs: int, only_fold: int | None, seed: int
) -> tuple[pd.DataFrame, Floats]:
    """Training rows and variations of them, with the teacher's predictions.

    Each lesson is labelled by one fold's models. The student averages over the lessons, so for the
    time of one label by all five folds it gets five different pairs.
    """
    variations = Variations(rows, teacher.tokenizer, seed)
    real = variations.sample(max(pairs // 2, 1))
    folds = max(map(len, teacher.members.values()))
    size = min(_ROWS_PER_LESSON, -(-len(real) // folds))
    unit = pd.factorize(real["group"])[0] if "group" in real else np.arange(len(real))
    waiting = [part for _, part in real.groupby(unit % -(-len(real) // size))]
    texts, soft, done = [], [], 0
    with progress("Asking the blend", pairs) as show:
        for number in count():
            if not waiting and done >= pairs:
                break
            part = (
                waiting.pop() if waiting else variations.varied(min(pairs - done, _ROWS_PER_LESSON))
            )
            soft.append(teacher.blended(part, number if only_fold is None else only_fold))
            texts.append(part[[name for name in _TEXTS if name in part]])
            done += len(part)
            show(done)
    return pd.concat(texts, ignore_index=True), np.concatenate(soft).astype(np.float32)


def _loss(trained: Trained, blend: Ensemble, student: Scorer) -> Loss:
    competition = trained.oof.competition
    metric, task, decoder = competition.metric, competition.task, blend.decoder
    split, key = competition.valid, competition.valid_labels
    rows: Ints = np.arange(len(split or ()))
    if split is None or key is None:
        split, key, rows = (
            competition.train,
            competition.train_labels,
            competition.folds.held_out(0),
        )
    members = [member for member in trained.members if member.name in blend.candidates]
    panel = panel_of(trained.oof, members, split, list(blend.stackers)).take(rows)
    counted = np.flatnonzero(key.scored[rows])
    answers = key.take(rows[counted])
    both = blend.predict(panel)[counted], student.blended(split.rows.iloc[rows])[counted]
    theirs, ours = (decoder.output(task, metric, predictions) for predictions in both)
    change, agreement = estimate(answers, metric, ours, theirs), None
    if task.has_classes or decoder.levels:
        agreement = float(np.mean(decoder.decide(task, both[0]) == decoder.decide(task, both[1])))
    return Loss(
        student.about.metric,
        "fold 1" if split is competition.train else "valid",
        len(counted),
        metric(answers.truth, theirs),
        metric(answers.truth, ours),
        (change.low, change.high),
        agreement,
    )
