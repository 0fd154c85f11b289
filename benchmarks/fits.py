"""What the benchmarks share that fit a member themselves, outside a run."""

import numpy as np

from pairstack.competition.competition import Competition
from pairstack.competition.member import Examples, Inputs
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.competition.settings.loading import load_settings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.work.folder import WorkFolder
from pairstack.stacking.ensemble.uncertainty import estimate


def open_competition(name, data, work, train=None, metric=None, **changes):
    """A recipe or a TOML file, or else the file `train`. It gets a folder of its own in `work`."""
    changes |= {"data": {"train": [train]}} if train else {}
    settings = load_settings(name, data, changes | ({"metric": metric} if metric else {}))
    dataset = read_dataset(settings.data, metric=settings.metric)
    return Competition(settings, dataset, WorkFolder(work / settings.name))


def examples_of(competition, features=None):
    """All training rows."""
    inputs = Inputs(competition.train.pairs, features)
    return Examples(inputs, competition.train_labels.truth.targets, competition.weights)


def gain_cells(labels, ours, other):
    """Accuracy and AUC of the probabilities `ours`, each with its paired gain over `other`."""
    cells = []
    for name, pair in ("accuracy", np.round([ours, other])[..., 0]), ("auc", (ours, other)):
        metric = get_metric(name)
        gain = estimate(labels, metric, *pair)
        cells.append(f"{metric(labels.truth, pair[0]):.4f}")
        cells.append(f"{gain.value:+.4f} [{gain.low:+.3f}, {gain.high:+.3f}]")
    return cells


def stored(path, compute):
    """The arrays that `compute` returns by name. They are kept in the .npz file `path`."""
    if not path.exists():
        arrays = compute()
        path.parent.mkdir(exist_ok=True)
        np.savez(draft := path.with_suffix(".draft.npz"), **arrays)
        draft.rename(path)
    with np.load(path) as arrays:
        return dict(arrays)
