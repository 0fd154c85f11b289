"""From the blend's test predictions to a submission and the files beside it."""

import io
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...competition.competition import Competition
from ...competition.io.output_formats import check_length
from ...competition.runtime.arrays import Floats
from ...competition.runtime.destination import check_file, check_folder
from ...competition.runtime.errors import UserError
from ...competition.submission.file import SubmissionFile
from ...competition.submission.history import (
    SUBMISSIONS,
    companions,
    free_path,
    is_description,
    write_submission,
)
from ..ensemble.ensemble import Ensemble

_REHEARSED_ROWS = 100


def check_destination(competition: Competition, out: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse, before anything trains, a submission that cannot or must not be written.

    Without `out`, it goes to a new file in `submissions/`.
    """
    if competition.test is None:
        if out is not None:
            raise UserError("--out needs rows to predict. Name their file with --test.")
        return
    if out is None:
        check_folder(SUBMISSIONS, "The submission")
    path = out or _new_path(competition, b"")
    check_file(path, inputs, "The submission")
    work = competition.work.root if out else None
    check_companions(path, inputs, work, _rehearse(competition, path))


def check_companions(
    path: Path, inputs: Sequence[Path], work: Path | None, numbers: bytes | None
) -> None:
    """Neither the submission nor the files beside it may replace what is not an earlier one's.

    `numbers` is the start of the file of scores, if there will be one.
    """
    description, scores = companions(path)
    in_work = work is not None and path.resolve().is_relative_to(work.resolve())
    if in_work and path.exists() and not is_description(description):
        raise UserError(f"{path} is a file of the work folder. Name another place with --out.")
    is_ours: dict[Path, Callable[[Path], bool]] = {description: is_description}
    if numbers is not None:
        # A command may have been killed before it wrote the description.
        header = numbers.partition(b"\n")[0]
        is_ours[scores] = lambda file: (
            is_description(description) or (path.exists() and file.read_bytes().startswith(header))
        )
    for companion, may_replace in is_ours.items():
        check_file(companion, inputs, f"What goes beside {path}")
        if companion.exists() and not may_replace(companion):
            raise UserError(
                f"{companion} is written beside {path}, but a file of that name is there which "
                "belongs to no earlier submission. Move it, or name another file with --out."
            )


def _rehearse(competition: Competition, path: Path) -> bytes | None:
    """Write made-up predictions to memory. Returns the file of scores, if there will be one."""
    assert competition.test is not None
    task, form, rows = competition.task, competition.dataset.form, competition.test.rows
    file = SubmissionFile(path, form)
    if not form.has_lists:
        check_length(path, len(rows))
        tried = rows["id"].duplicated(keep=False) | (np.arange(len(rows)) < _REHEARSED_ROWS)
        rows = rows[rows["group"].isin(rows["group"][tried]) if "group" in rows else tried]
    predictions = np.full((len(rows), task.width), 1 / task.width)
    decisions = np.zeros(len(rows)) if _with_labels(competition) else None
    top_k = competition.metric.cut
    content = competition.shape.write_answers(
        file.form, task, rows, predictions, decisions, top_k=top_k
    )
    file.write([content], io.BytesIO())
    return (
        None if decisions is None else competition.shape.write_scores(form, task, rows, predictions)
    )


def deliver(
    competition: Competition,
    ensemble: Ensemble,
    blended: Floats,
    scores: Mapping[str, Any],
    out: Path | None,
) -> Path:
    """Decode, check and write the submission. Only `out` may replace a different file."""
    assert competition.test is not None
    task, form, rows = competition.task, competition.dataset.form, competition.test.rows
    settings, decoder = competition.settings, ensemble.test_decoder
    predictions = decoder.calibrate(task, blended)
    with_labels = _with_labels(competition)
    decisions = decoder.decide(task, blended) if with_labels else None
    file, sink = SubmissionFile(out or _new_path(competition, b""), form), io.BytesIO()
    top_k = competition.metric.cut
    rendered = competition.shape.write_answers(
        file.form, task, rows, predictions, decisions, top_k=top_k
    )
    file.write([rendered], sink)
    content = sink.getvalue()
    numbers = competition.shape.write_scores(form, task, rows, predictions) if with_labels else None
    path = out or _new_path(competition, content)
    about = {
        "pairstack": version("pairstack"),
        "members": list(scores["members"]),
        "weights": ensemble.weights,
        "threshold": decoder.cuts[0] if task.has_threshold and with_labels else None,
        "data": competition.data_hashes(),
        "settings": without_folders(settings.model_dump(mode="json")),
        "scores": scores,
    }
    write_submission(competition.work, path, content, numbers, about)
    return path


def _with_labels(competition: Competition) -> bool:
    return competition.metric.wants_labels or competition.dataset.form.needs_decisions


def _new_path(competition: Competition, content: bytes) -> Path:
    settings = competition.settings
    return free_path(f"{settings.name}-{settings.preset}", competition.dataset.form.suffix, content)


def without_folders(value: Any, is_path: Callable[[str], bool] = lambda text: True) -> Any:
    """What gets shared names files, but not where they lie."""
    if isinstance(value, dict):
        return {key: without_folders(inner, is_path) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_folders(inner, is_path) for inner in value]
    if isinstance(value, str) and Path(value).is_absolute() and is_path(value):
        return Path(value).name or value
    return value
