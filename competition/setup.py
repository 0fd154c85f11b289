"""A run's data and settings, as far as they can be checked before its pairs are at hand."""

from functools import cached_property

from .dataset.dataset import Dataset
from .folds.schemes import Folds
from .runtime.errors import UserError
from .scoring.metrics.catalogue import metric_for
from .settings.sections import Settings
from .shapes.catalogue import shape_of
from .work.folder import WorkFolder


class Setup:
    """Making one writes nothing."""

    def __init__(self, settings: Settings, dataset: Dataset, work: WorkFolder) -> None:
        self.settings, self.dataset, self.work, self.task = settings, dataset, work, dataset.task
        self.shape, self.schema = shape_of(dataset.reading), dataset.schema
        metric = self.shape.metric_name(settings, dataset)
        self.metric = metric_for(metric, self.task, grouped=self.schema.grouped)
        self.shape.check(settings, self.metric)
        if settings.blend.prior is not None and not self.task.has_threshold:
            raise UserError("A prior is the share of positives, so it needs a binary task.")
        self.fold_seed = settings.seed if settings.folds.seed is None else settings.folds.seed

    @cached_property
    def own_folds(self) -> Folds | None:
        """The shape's, such as a fold for each training query."""
        return self.shape.own_folds(self.dataset, self.settings.folds.count, self.fold_seed)

    @property
    def shown_folds(self) -> Folds | None:
        """Of what the user's files hold."""
        return self.own_folds

    def describe(self) -> list[str]:
        """What was understood and chosen, in a few lines."""
        lines = self.shape.describe(self.dataset)
        if (folds := self.shown_folds) is None:
            return lines
        lines += [f"Metric: {self.metric.name}."]
        lines += [f"Folds: {folds.count}, {folds.scheme}: {folds.reason}."]
        if unscored := (~folds.scored[folds.own]).sum():
            what = self.shape.counted.lower() if self.own_folds else "rows"
            lines.append(f"Fold -1: {unscored:,} {what} are trained on and not scored.")
        return lines

    def warnings(self) -> list[str]:
        form = self.dataset.form
        if self.settings.metric is not None or form.needs_decisions or self.dataset.entities:
            return []
        holds = form.contents or ("LABELS" if self.metric.wants_labels else "NUMBERS, not labels")
        is_known = not (form.is_plain and self.shape.has_own_answers(form, self.task))
        effect = f", so the submission will hold {holds}" if is_known else ""
        return [
            f"THE METRIC IS A GUESS: {self.metric.name}{effect}. "
            "Check the competition's rules, and name its metric with --metric."
        ]
