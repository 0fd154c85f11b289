"""A member of a run as plain data, from which any process can make it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...competition.member import Member, Traits
from ...competition.runtime.overrides import override
from ...competition.runtime.plugin_files import PluginFiles
from ...competition.runtime.plugins import plugin_digest, plugin_files
from ...competition.scoring.tasks.task import Task
from ...features.pretrained.hub import fingerprint
from .catalogue import MEMBERS, own_entry


@dataclass(frozen=True)
class MemberSpec:
    name: str
    base: str
    """A key of `MEMBERS`, or "file.py:Class"."""
    task: Task
    folds: int
    changes: Mapping[str, Any] = field(default_factory=dict)
    """To the base's options."""
    tuned: bool = False
    refits: int = 0
    """How many models are fitted on all training rows."""
    merged: bool = False
    """Whether the folds' models are merged into one, which takes the place of a refit."""
    files: PluginFiles | None = field(default=None, compare=False, repr=False)
    """In a job, the code of a user's own member. Otherwise it is read from the disk."""

    def make(self) -> Member[Any]:
        entry = own_entry(self.base, self.files) if self.is_own else MEMBERS[self.base]
        return entry.member(override(entry.options, self.changes, self.name), self.task)

    @cached_property
    def traits(self) -> Traits:
        return self.make().traits()

    @property
    def is_own(self) -> bool:
        return ".py:" in self.base

    @property
    def identity(self) -> object:
        """For keys: the base, and the content of any file that it is made from."""
        code = plugin_digest(self.base) if self.is_own else self.base
        models = self.traits.downloads
        return (
            [code, *(part for model in models for part in fingerprint(model))] if models else code
        )

    def with_changes(self, changes: Mapping[str, Any], *, tuned: bool = False) -> "MemberSpec":
        return replace(self, changes={**self.changes, **changes}, tuned=tuned)

    def with_files(self) -> "MemberSpec":
        """So that a worker runs the code that the keys were made from, whatever is edited since."""
        return replace(self, files=plugin_files(self.base)) if self.is_own else self


class PretrainingSpec(MemberSpec):
    """Makes the member's `pretraining` in its place."""

    def make(self) -> Member[Any]:
        model = super().make().pretraining()
        assert model is not None
        return model
