"""The end of a run on whole tables: the answer, and the next pairs to judge."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..competition.io.output_formats import check_ending, check_length, write_texts
from ..competition.readers.entity_labels import PAIR
from ..competition.readers.entity_tables import read_labels
from ..competition.runtime.arrays import Floats
from ..competition.runtime.cores import limited_to
from ..competition.runtime.destination import check_file, check_folder
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import write_atomically, write_json
from ..competition.submission.history import SUBMISSIONS, free_path, write_submission
from ..stacking.entities.entity_source import EntitySource, Resolved
from ..stacking.entities.matching import Decided
from ..stacking.stages.blending import apply_blend
from ..stacking.stages.submitting import check_companions, without_folders
from .pipeline import Pipeline
from .results import Result, Scores

_CONTRADICTIONS_SHOWN = 10
_NO_SCORE = (
    "No score: only pairs that were drawn at random and judged can tell it. `pairstack label` "
    "mixes those in, and 80 answers there give a first estimate."
)


def entity_source(pipeline: Pipeline) -> EntitySource:
    if not isinstance(pipeline.source, EntitySource):
        raise UserError("That is for whole tables. Give the run --task dedupe or --task link.")
    return pipeline.source


@contextmanager
def comparing(pipeline: Pipeline) -> Iterator[EntitySource]:
    """The source, with its work folder held and ready."""
    source = entity_source(pipeline)
    with pipeline.work.held(), limited_to(pipeline.hardware.most_threads):
        pipeline.announce()
        pipeline.usage.note_run(pipeline.source_needs())
        yield source


def resolve(pipeline: Pipeline) -> Resolved:
    with comparing(pipeline) as source:
        if source.resolved is None:
            margins = _with_members(pipeline, source) if source.has_examples else None
            source.resolved = source.resolve(margins)
    return source.resolved


def write_answer(pipeline: Pipeline, out: Path | None) -> Result:
    """Without `out`, to a new file in `submissions/`."""
    source, settings, inputs = (
        entity_source(pipeline),
        pipeline.setup.settings,
        pipeline.input_files,
    )
    if out is None:
        check_folder(SUBMISSIONS, "The answer")
    else:
        check_ending(out)
        if len(source.entities.originals) == 1:
            check_length(out, len(source.entities.originals[0]))
        check_file(out, inputs, "The answer")
        check_companions(out, inputs, pipeline.work.root, None)
        if source.entities.previous is not None:
            check_file(changes_beside(out), inputs, "The list of changes")
    resolved = resolve(pipeline)
    scores, answer = entity_scores(source, resolved), resolved.answer
    content = _bytes_of(answer.table, out or Path("answer.csv"))
    path = out or free_path(f"{settings.name}-{source.shape.name}", ".csv", content)
    if answer.changes is not None:
        write_atomically(changes_beside(path), _bytes_of(answer.changes, changes_beside(path)))
        scores["summary"].append(f"All changes: {changes_beside(path)}")
    write_json(pipeline.work.root / "scores.json", scores, indent=1)
    about: dict[str, Any] = {"pairstack": version("pairstack"), "members": pipeline.selection.names}
    about |= {"settings": without_folders(settings.model_dump(mode="json")), "scores": scores}
    write_submission(pipeline.work, path, content, None, about)
    return Result(scores, path)


def entity_scores(source: EntitySource, resolved: Resolved) -> dict[str, Any]:
    """What `scores.json` holds."""
    estimate, contradictions = resolved.outcome.estimate, source.fit.contradictions
    lines = [*resolved.answer.lines, describe_estimate(source, resolved.outcome)]
    if contradictions:
        lines.append(f"Labels that contradict each other: {len(contradictions):,}.")
        lines += [f"  {line}" for line in contradictions[:_CONTRADICTIONS_SHOWN]]
    return Scores(
        metric="pairwise-f1",
        members={},
        blend={"method": "mean", "cv": None, "valid": estimate and estimate["f1"][0]},
        estimate=estimate,
        **({} if estimate else {"no_score": _NO_SCORE}),
        counts=resolved.answer.counts,
        contradictions=contradictions,
        summary=lines,
        failed={},
        notes=[],
    )


def describe_estimate(source: EntitySource, outcome: Decided) -> str:
    if outcome.estimate is None or (sample := source.fit.sample) is None:
        return _NO_SCORE
    figures = (
        f"{n} {own[0]:.2f} [{own[1]:.2f}, {own[2]:.2f}]" for n, own in outcome.estimate.items()
    )
    return (
        f"From {len(sample.rows):,} random pairs, with 95% intervals: {', '.join(figures)}. "
        "Recall counts only the pairs that were compared."
    )


def suggest(pipeline: Pipeline, count: int) -> pd.DataFrame:
    if count < 1:
        raise UserError("Ask for at least 1 pair.")
    with comparing(pipeline) as source:
        rows, graph = source.matching.questions(source.fit, source.outcome, count), source.fit.graph
    first, second = source.records.rows[graph.first[rows]], source.records.rows[graph.second[rows]]
    pairs = source.shape.side_by_side(source.entities, source.reading, first, second)
    pairs.insert(2, "label", None)
    return pairs


def add_labels(pipeline: Pipeline, labels: pd.DataFrame | Path) -> None:
    """They are also appended to a file in the work folder, so that none is lost with the run."""
    source = entity_source(pipeline)
    more = read_labels(labels, source.entities)
    if len(more.labels):
        ids, words = source.entities.ids, np.array(["0", "1", "unsure"])[more.labels]
        rows = pd.DataFrame(
            dict(zip((*PAIR, "label"), (ids[more.first], ids[more.second], words), strict=True))
        )
        path = pipeline.work.root / f"labels-{source.entities.tables[0].digest[:8]}.csv"
        with comparing(pipeline):
            rows.to_csv(path, mode="a", header=not path.exists(), index=False)
    source.set_verdicts(source.entities.verdicts + more)
    pipeline.forget_pairs()


def _with_members(pipeline: Pipeline, source: EntitySource) -> Floats:
    trained, blend, _ = pipeline.whole_blend()
    pipeline.usage.note_blend(blend.artifact)
    competition, ensemble = pipeline.competition, blend.ensemble
    train = np.full(len(competition.train), np.nan)
    train[blend.rows] = blend.cross_fitted.predictions[:, 0]
    if competition.test is None:
        return source.refined(train, np.zeros(0))
    blended = apply_blend(pipeline.features, trained.predictions, ensemble, competition.test)
    return source.refined(train, ensemble.decoder.calibrate(competition.task, blended)[:, 0])


def _bytes_of(table: pd.DataFrame, out: Path) -> bytes:
    write_texts(table, out, sink := io.BytesIO())
    return sink.getvalue()


def changes_beside(out: Path) -> Path:
    return out.with_suffix(".changes.csv")
