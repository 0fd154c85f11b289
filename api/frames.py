"""A run's predictions as DataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..competition.competition import Competition
from ..competition.dataset.splits import Split
from ..features.store import FeatureStore
from ..stacking.stages.blending import Blend, apply_blend
from ..stacking.stages.oof import Predictions


def prediction_frame(
    competition: Competition,
    features: FeatureStore,
    members: Sequence[Predictions],
    blend: Blend,
    split: Split,
    index: pd.Index | None,
) -> pd.DataFrame:
    """`index` is that of the DataFrame that the rows came from. A row left out there gets NaN."""
    task, ensemble = competition.task, blend.ensemble
    values = {one.name: one.values[split.name] for one in members if split.name in one.values}
    if split is competition.train:
        values["blend"] = np.full((len(split), task.width), np.nan)
        values["blend"][blend.rows] = blend.cross_fitted.predictions
    else:
        decoder = ensemble.test_decoder if split is competition.test else ensemble.decoder
        values["blend"] = decoder.calibrate(task, apply_blend(features, members, ensemble, split))
    columns = pd.MultiIndex.from_product([values, task.titles]) if task.width > 1 else list(values)
    frame = pd.DataFrame(np.hstack([*values.values()]), pd.Index(split.rows["id"]), columns)
    frame = frame.iloc[competition.folds.own] if split is competition.train else frame
    dataset = competition.dataset
    places = dataset.places.get(split.name)
    joins_valid = split is competition.train and competition.settings.train_on_valid
    if index is None or places is None or joins_valid:
        return frame
    by_place = frame.set_axis(pd.Series(places, dataset.splits[split.name]["id"])[frame.index])
    return by_place.reindex(range(len(index))).set_axis(index)
