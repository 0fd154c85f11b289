"""The whole pipeline as scikit-learn estimators."""

import shutil
import weakref
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from ..competition.runtime.arrays import Floats
from ..competition.runtime.errors import UserError, unknown
from ..competition.runtime.progress import show_messages, silenced
from ..competition.settings.data import DataSettings
from ..competition.settings.loading import with_fold_table
from ..competition.settings.sections import Settings
from ..stacking.bundle.folder import MANIFEST, writing
from .bundle import Bundle, load
from .estimator_inputs import GROUP, as_frame, label_roles, with_roles
from .run import Run

_KEYWORDS = {*Settings.model_fields, *DataSettings.model_fields, "jobs", "device", "ray", "work"}
_KEYWORDS |= {"with_data"}
_KEYWORDS -= {"train", "valid", "test", "sample_submission", "label", "train_labels", "choice"}
_KEYWORDS -= {"train_only"}


class _PairEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        metric: Any = None,
        preset: str | None = None,
        members: Any = None,
        seed: int = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.metric, self.preset, self.members = metric, preset, members
        self.seed, self.verbose = seed, verbose
        self.__dict__.update(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        further = {name: value for name, value in vars(self).items() if name.strip("_") == name}
        return dict(super().get_params(deep=False) | further)

    def set_params(self, **params: Any) -> Self:
        """Takes any keyword of `Run`, and its parts, as in `member__lightgbm__leaves`."""
        for key, value in params.items():
            name, *inner = key.split("__")
            if name not in self.get_params():
                _check_name(name)
            old = getattr(self, name, None)
            old = old if old is None else with_fold_table({name: old})[name]
            setattr(self, name, _replaced(old, inner, value))
        self.__dict__.pop("_bundle", None)
        return self

    def export(self, out: str | Path) -> Path:
        """Write the fitted model as a bundle. A classifier's labels are places in `classes_`."""
        check_is_fitted(self)
        with writing(Path(out)) as folder:
            self._unpack(folder)
            (folder / MANIFEST).unlink()
        return Path(out)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_bundle"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _fit(
        self, X: Any, labels: Mapping[str, Any], groups: Any, weights: Any, **fixed: Any
    ) -> Self:
        settings = {name: value for name, value in self.get_params().items() if value is not None}
        verbose, frame = settings.pop("verbose"), as_frame(X)
        for name in settings:
            _check_name(name)
        with_data = settings.pop("with_data", False)
        check_consistent_length(frame, *labels.values(), groups, weights)
        self.n_features_in_ = frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = X.columns.to_numpy(object)
        self._columns = list(frame.columns)
        frame, settings = with_roles(frame, labels, groups, weights, settings | fixed)
        self._is_grouped = GROUP in frame
        show_messages()
        with TemporaryDirectory(prefix="pairstack-") as place, silenced(unless=verbose):
            settings.setdefault("work", Path(place, "work"))
            run, bundle = Run(train=frame, **settings), Path(place, "bundle")
            options = run.pipeline.setup.dataset.reading.options
            if options and len(options.columns) != len(np.unique(labels["label"])):
                raise UserError(
                    f"X has the options {', '.join(options.columns)}, so y must name each of them "
                    "at least once, and nothing else. `Run` reads other labels, and ties."
                )
            self.scores_ = run.blend().scores
            self._needs_tables = bool(run.export(bundle, with_data=with_data).needs)
            files = [path for path in bundle.rglob("*") if path.is_file()]
            self._files = {path.relative_to(bundle).as_posix(): path.read_bytes() for path in files}
        self.__dict__.pop("_bundle", None)
        return self

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        frame = as_frame(X, self._columns)
        return self._opened().predict(frame.assign(**{GROUP: ""}) if self._is_grouped else frame)

    def _opened(self) -> Bundle:
        if "_bundle" not in vars(self):
            folder = Path(mkdtemp(prefix="pairstack-"))
            self._unpack(folder)
            own, settings = [*folder.glob("code/*/*.py")], self.get_params()
            hardware = {key: settings[key] for key in ("device", "threads") if settings.get(key)}
            bundle = load(folder, allow=own, **hardware)
            # A member of the user's own may read its files only when it predicts.
            remove = weakref.finalize(
                bundle._scorer.ensemble, shutil.rmtree, folder, ignore_errors=True
            )
            if not own:
                remove()
            if vars(self).get("_needs_tables"):
                bundle = bundle.with_tables(settings.get("left_table"), settings.get("right_table"))
            self._bundle = bundle
        return self._bundle

    def _unpack(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


class PairClassifier(ClassifierMixin, _PairEstimator):  # type: ignore[misc]
    """Features, members and the blend, fitted by cross-validation inside `fit`.

        model = PairClassifier().fit(pairs, labels)
        model.predict_proba([("How do I repay?", "How can I pay it back?")])

    It takes the keywords of `Run`. `scores_` holds the cross-validation.
    """

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """X is a DataFrame or a list of pairs. Rows of one of the `groups` stay in one fold.

        `sample_weight` counts in training, and not in the scores.
        """
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        fixed: dict[str, Any] = {"task": "binary" if len(self.classes_) == 2 else "multiclass"}
        fixed["metric"] = self.metric or "accuracy"
        spelled = [str(label) for label in self.classes_]
        fixed |= label_roles(as_frame(X), spelled, places, self.get_params() | fixed)
        return self._fit(X, {"label": places}, groups, sample_weight, **fixed)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        scores = self._scores(X)
        chances = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
        return chances[:, np.argsort(np.array(self._opened().classes, int))]

    def predict(self, X: Any) -> np.ndarray:
        """By the threshold that suits the metric, which need not be one half."""
        scores = self._scores(X)
        return np.asarray(self.classes_[np.array(self._opened().decide(scores), int)])


class PairRegressor(RegressorMixin, _PairEstimator):  # type: ignore[misc]
    """As `PairClassifier`, for a number or, if y has several columns, for several."""

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        values = check_array(y, ensure_2d=False, input_name="y").astype(np.float64)
        columns = values.reshape(len(values), -1).T
        labels = {f"label {n}" if n else "label": own for n, own in enumerate(columns)}
        return self._fit(
            X, labels, groups, sample_weight, task="regression", metric=self.metric or "rmse"
        )

    def predict(self, X: Any) -> Floats:
        return self._scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _check_name(name: str) -> None:
    if name not in _KEYWORDS:
        raise ValueError(f"Invalid parameter. {unknown('parameter', name, sorted(_KEYWORDS))}")


def _replaced(tree: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    return {**(tree or {}), keys[0]: _replaced((tree or {}).get(keys[0]), keys[1:], value)}
