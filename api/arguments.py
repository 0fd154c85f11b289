"""Checking the arguments of `Run`, and sorting them into settings and DataFrames."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..competition.runtime.errors import UserError, unknown
from ..competition.settings.data import DataSettings
from ..competition.settings.loading import Tree, anchor_paths, merge, with_fold_table
from ..competition.settings.sections import Settings


def check_hardware(jobs: int | None, device: str, ray: str | None) -> None:
    if jobs is not None and jobs < 1:
        raise UserError(f"--jobs must be at least 1, not {jobs}.")
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise unknown("device", device, ["auto", "cpu", "mps", "cuda", "cuda:N"])
    if ray is not None and device not in ("auto", "cpu", "cuda"):
        raise UserError("Ray chooses each job's GPU. Set --device to auto, cpu or cuda.")


def sort_arguments(
    splits: Mapping[str, Any], keywords: Mapping[str, Any]
) -> tuple[Tree, dict[str, pd.DataFrame]]:
    """The changes to the settings, with absolute paths, and the splits that are DataFrames."""
    frames = {name: rows for name, rows in splits.items() if isinstance(rows, pd.DataFrame)}
    files = {n: rows for n, rows in splits.items() if rows is not None and n not in frames}
    of_data = DataSettings.model_fields.keys() - Settings.model_fields.keys()
    data = {key: keywords[key] for key in of_data if keywords.get(key) is not None}
    if twice := sorted(data.keys() & dict(keywords.get("data") or {})):
        raise UserError(f"{twice[0]} is given both as a keyword and in `data`. Leave one out.")
    others = {key: value for key, value in keywords.items() if key not in of_data}
    return anchor_paths(merge(with_fold_table(others), {"data": data | files}), Path.cwd()), frames
