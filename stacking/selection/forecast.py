"""Rough times of what a run cannot drop, from small trials on this machine."""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...competition.competition import Competition, Labels
from ...competition.dataset.splits import Split
from ...competition.member import DataSize
from ...competition.runtime.progress import silenced
from ...competition.scoring.metrics.metric import Metric
from ...competition.work.folder import WorkFolder
from ...features.embeddings.word_vectors import TOKENS_TO_READ
from ...features.family import Layout
from ...features.store import FeatureStore
from ..ensemble.uncertainty import DRAWS
from ..models.specs import MemberSpec

_SAMPLES, _SECONDS_TO_MEASURE = (20, 200, 800, 3200), 1.0
_WORTH_MEASURING, _USUAL_SECONDS_PER_ROW = 20_000, 2e-4
"""With fewer rows, a trial would take about as long as the features themselves."""
_LEARNING = 1.5
"""Fitting the families and a cheap member takes about so many times as long as their table."""
_VECTOR_TOKENS_PER_SECOND = 200_000
_LOADING = 3.0
"""Seconds for a worker to start and for the libraries to load."""
_PYTHON = 1.5
"""Seconds for the command itself to start and to end, which no clock of ours sees."""


def estimate_cost(competition: Competition, spec: MemberSpec) -> float:
    """Rough seconds for one of the member's jobs."""
    rows, schema = competition.train.rows, competition.train.schema
    sample = rows.iloc[:: len(rows) // 1000 + 1]
    texts = schema.text(sample, "left") + " " + schema.text(sample, "right")
    tokens = texts.str.len() if Layout.of(sample).rich_characters else texts.str.count(" ") + 1
    trained_on = len(rows) - int(competition.folds.scored.sum()) // competition.folds.count
    return spec.make().estimate_cost(DataSize(trained_on, float(tokens.mean())))


def seconds_to_begin(
    competition: Competition, features: FeatureStore, members: Sequence[MemberSpec]
) -> float:
    """For the vectors and features that are missing, and a cheap member's first fold."""
    needs = [member.make().needs() for member in members]
    specs, rows = {spec for need in needs for spec in need.vectors}, 0.0
    if any(need.features for need in needs):
        specs |= {spec for family in features.families.values() for spec in family.vectors()}
        for split in competition.splits:
            if not all(table.path.exists() for table in features.artifacts(split)):
                rows += len(split) * (1 + _LEARNING * (split is competition.train))
    letters = sum(competition.train.rows[side].str.len().sum() for side in ("left", "right"))
    tokens = [
        letters / (5 if spec.level == "word" else 1)
        for spec in specs
        if spec.method != "file" and not features.vectors_artifact(spec).path.exists()
    ]
    read = sum(float(np.clip(TOKENS_TO_READ, 2 * count, 30 * count)) for count in tokens)
    per_row = (
        _seconds_per_row(competition.train, features)
        if rows >= _WORTH_MEASURING
        else _USUAL_SECONDS_PER_ROW
    )
    return _LOADING + read / _VECTOR_TOKENS_PER_SECOND + rows * per_row


def seconds_to_finish(competition: Competition, members: int, reading: float) -> float:
    """For a plain blend and its scores. Writing is taken to last as long as `reading` did."""
    splits = filter(None, (competition.train_labels, competition.valid_labels))
    draw = sum(_seconds_per_draw(labels, competition.metric) for labels in splits)
    return 1.5 * draw * DRAWS * (members + 3) + reading + _PYTHON


def _seconds_per_draw(labels: Labels, metric: Metric) -> float:
    truth, count, random = labels.truth, len(labels.unit), np.random.default_rng(0)
    guess = truth.task.from_margins(random.normal(size=(count, truth.task.width)))
    output, rows = truth.targets if metric.wants_labels else guess, random.permutation(count)
    return min(_timed(lambda: metric(truth.take(rows), output[rows])) for _ in range(3))


def _seconds_per_row(train: Split, features: FeatureStore) -> float:
    """Of tokenising and of all families, fitted on a few rows in a folder that is thrown away."""
    counts, times = list[int](), list[float]()
    rows = train.rows.sample(min(len(train), _SAMPLES[-1]), random_state=0).sort_index()
    with tempfile.TemporaryDirectory(prefix="pairstack-") as folder, silenced():
        few = Split("sample", train.rows[: _SAMPLES[1]], train.tokenizer, WorkFolder(Path(folder)))
        store = features.in_miniature(few)
        store.table(few)  # which loads the libraries and compiles the loops
        for count in _SAMPLES:
            some = rows[-count:].reset_index(drop=True)
            counts.append(len(some))
            times.append(
                _timed(partial(store.table, Split("more", some, few.tokenizer, few.work, few)))
            )
            if times[-1] - times[0] > _SECONDS_TO_MEASURE:
                break
    return max(times[-1] - times[0], 0) / max(counts[-1] - counts[0], 1)


def _timed(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start
