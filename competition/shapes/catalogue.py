"""The table of shapes, and finding the one that some files have."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ..dataset.dataset import Dataset
from ..dataset.reading import Reading
from ..readers.input_tables import InputFiles
from ..runtime.errors import UserError, unknown
from ..scoring.tasks.catalogue import TASKS
from ..settings.data import DataSettings
from .choice import ChoiceShape
from .dedupe import DedupeShape
from .link import LinkShape
from .pairs import PairsShape
from .retrieval import RetrievalShape
from .shape import Shape
from .triplets import TripletsShape

SHAPES: dict[str, Shape] = {
    shape.name: shape
    for shape in (
        DedupeShape(),
        LinkShape(),
        TripletsShape(),
        ChoiceShape(),
        RetrievalShape(),
        PairsShape(),
    )
}
"""Files are offered to each in turn, so `pairs`, which takes any, comes last."""


def shape_of(reading: Reading) -> Shape:
    return SHAPES[reading.shape]


def read_dataset(
    data: DataSettings,
    frames: Mapping[str, pd.DataFrame] | None = None,
    *,
    metric: str | None = None,
) -> Dataset:
    """Read the files that `data` names, and work out what it leaves open.

    `frames` gives "train", "valid", or any other setting's table in place of files.
    `metric`, if the user named one, decides whether labels such as 1 to 4 are classes or values.
    """
    if shape := SHAPES.get(data.task or ""):
        files = InputFiles(data.model_copy(update={"task": None}), frames or {})
    elif data.task is None or data.task in TASKS:
        files = InputFiles(data, frames or {})
        shape = next(one for one in SHAPES.values() if one.recognises(files))
    else:
        raise unknown("task", data.task, [*TASKS, *SHAPES])
    dataset = shape.read(files, metric)
    if (data.previous or "previous" in files.frames) and dataset.entities is None:
        raise UserError("--previous keeps the ids of clusters, so it is for dedupe.")
    return replace(dataset, reading=dataset.reading.model_copy(update={"shape": shape.name}))
