"""Distillation: one small net learns the blend's predictions, and is measured against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from ...competition.competition import Competition
from ...competition.dataset.pairs import Level
from ...competition.dataset.schema import Schema
from ...competition.member import Context, Examples, Inputs
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.progress import log, progress
from ...features.store import FeatureStore
from ..ensemble.averages import Average
from ..ensemble.ensemble import Ensemble
from ..ensemble.uncertainty import estimate
from ..execution.hardware import Hardware
from ..stages.blending import prediction_table
from ..stages.oof import Predictions
from .description import model_folder
from .export import component, describe, finish
from .scorer import Scorer
from .student import NAME, Student, StudentOptions
from .variations import Variations
from .vocabulary import Vocabulary

_TOKENS, _TOKENS_WITH_FROZEN_MODELS = 14_000_000, 2_000_000
"""How much text the teacher labels by default: some minutes for `quick` and for `standard`."""
_MOST_VARIATIONS = 30
"""For each training row."""
_ROWS_PER_PART = 10_000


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
    competition: Competition,
    features: FeatureStore,
    teacher: Scorer,
    hardware: Hardware,
    folder: Path,
    pairs: int | None,
) -> Scorer:
    """Fill an empty folder. `pairs` is how many the teacher labels."""
    train, task = competition.train, competition.task
    # Without a validation set, the first fold stays unseen by the student and by its teachers.
    fold = 0 if competition.valid is None else None
    rows = train.rows if fold is None else train.rows.iloc[competition.folds.training(fold)]
    by_character = teacher.about.layout.rich_characters
    level: Level = "char" if by_character else "word"
    lengths = train.pairs.texts.at(level).lengths
    tokens = _TOKENS_WITH_FROZEN_MODELS if teacher.has_frozen_models else _TOKENS
    affordable = int(tokens / max(sum(lengths[field].mean() for field in train.pairs.fields), 1))
    pairs = pairs or min(affordable, (1 + _MOST_VARIATIONS) * len(rows))
    teacher = replace(teacher, device=hardware.device)
    texts, soft = soft_labels(teacher, rows, pairs, fold, competition.settings.seed)

    wanted = ("char",) if by_character else ("word", "char")
    vocabulary = Vocabulary({n: own for n, own in teacher.vocabulary.tokens.items() if n in wanted})
    student = Student(StudentOptions(level=level, max_tokens=300 if by_character else 150), task)
    inputs = Inputs(vocabulary.encode(texts, teacher.tokenizer))
    vectors = {spec: features.vectors(spec) for spec in student.needs().vectors}
    log.info("The student learns from %s pairs.", f"{len(soft):,}")
    with progress("Training the student", 1) as show:
        seed = competition.settings.seed
        context = Context(seed, hardware.threads, hardware.device, vectors, report=show)
        student.fit(Examples(inputs, soft, np.ones(len(soft))), context)

    entry = component(NAME, NAME, student, folder)
    model_folder(folder, 0, entry, 0).mkdir(parents=True)
    student.save(model_folder(folder, 0, entry, 0))
    alone = replace(
        teacher.ensemble,
        method="distilled",
        candidates=(NAME,),
        average=Average((1.0,)),
        stackers={},
    )
    about = describe(competition, features.layout, [], [entry], alone)
    about = about.model_copy(update={"with_data": teacher.about.with_data})
    return finish(folder, competition, about, alone, vocabulary, [], hardware.threads)


def soft_labels(
    teacher: Scorer, rows: pd.DataFrame, pairs: int, only_fold: int | None, seed: int
) -> tuple[pd.DataFrame, Floats]:
    """Training rows and variations of them, with the teacher's predictions.

    Each part is labelled by one fold's models. The student averages over the parts, so for the
    time of one label by all five folds it gets five different pairs.
    """
    variations = Variations(rows, teacher.tokenizer, seed)
    real = variations.sample(max(pairs // 2, 1))
    folds = max(map(len, teacher.members.values()))
    size = min(_ROWS_PER_PART, -(-len(real) // folds))
    unit = pd.factorize(real["group"])[0] if "group" in real else np.arange(len(real))
    waiting = [part for _, part in real.groupby(unit % -(-len(real) // size))]
    columns = [c for f in Schema.of(rows).fields for c in (f.column, f.characters) if c]
    texts, soft, done = [], [], 0
    with progress("Asking the blend", pairs) as show:
        for number in count():
            if not waiting and done >= pairs:
                break
            part = (
                waiting.pop() if waiting else variations.varied(min(pairs - done, _ROWS_PER_PART))
            )
            soft.append(teacher.blended(part, number if only_fold is None else only_fold))
            texts.append(part[columns])
            done += len(part)
            show(done)
    return pd.concat(texts, ignore_index=True), np.concatenate(soft).astype(np.float32)


def measure_loss(
    competition: Competition,
    features: FeatureStore,
    predictions: Sequence[Predictions],
    blend: Ensemble,
    student: Scorer,
) -> Loss:
    metric, task, decoder = competition.metric, competition.task, blend.decoder
    split, labels = competition.valid, competition.valid_labels
    rows: Ints = np.arange(len(split or ()))
    if split is None or labels is None:
        split, labels, rows = (
            competition.train,
            competition.train_labels,
            competition.folds.held_out(0),
        )
    members = [member for member in predictions if member.name in blend.candidates]
    table = prediction_table(features, members, split, list(blend.stackers)).take(rows)
    counted = np.flatnonzero(labels.scored[rows])
    answers = labels.take(rows[counted])
    both = blend.predict(table)[counted], student.blended(split.rows.iloc[rows])[counted]
    theirs, ours = (decoder.output(task, metric, values) for values in both)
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
