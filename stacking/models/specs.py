"""Which members a run has, with which options and on which folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, get_args

from ...competition.competition import Competition
from ...competition.member import Entry, Member, Traits
from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.options import override
from ...competition.runtime.plugin_files import PluginFiles
from ...competition.runtime.plugins import load_plugin, own_line, plugin_digest
from ...competition.runtime.progress import log
from ...competition.scoring.tasks.task import Task
from ...competition.settings.sections import MemberSettings
from ...features.pretrained.hub import fingerprint
from ...nets.catalogue import ABLATIONS, ENCODERS, NETS, PAPER_FORMS
from ..selection.presets import Preset
from .boosting import Boosting, BoostingOptions
from .forest import Forest, ForestOptions
from .linear import Linear, LinearOptions

MEMBERS: dict[str, Entry] = {
    "linear": Entry(Linear, LinearOptions()),
    "lightgbm": Entry(Boosting, BoostingOptions()),
    "forest": Entry(Forest, ForestOptions()),
    **NETS,
    **ENCODERS,
}


@dataclass(frozen=True)
class MemberSpec:
    """A member of this run, as plain data that a worker process can rebuild it from."""

    name: str
    base: str
    """A key of `MEMBERS`, or "file.py:Class"."""
    folds: int
    changes: Mapping[str, Any] = field(default_factory=dict)
    tuned: bool = False
    files: PluginFiles | None = field(default=None, compare=False, repr=False)
    """In a job, the code of a user's own member. Otherwise it is read from the disk."""

    @property
    def traits(self) -> Traits:
        return Traits(uses_gpu=self.is_net)

    @property
    def is_net(self) -> bool:
        return self.base in NETS or self.is_encoder

    @property
    def is_encoder(self) -> bool:
        return self.base in ENCODERS

    @property
    def cost(self) -> int:
        """About how long a job takes, where one that is no net takes 1."""
        return 60 if self.is_encoder else 4 if self.is_net else 1

    @property
    def is_own(self) -> bool:
        return ".py:" in self.base

    @property
    def identity(self) -> object:
        """For keys: the base, and the content of any file that it is made from."""
        if self.is_encoder:
            return [self.base, *fingerprint(str(self.changes.get("model", "-")))]
        return plugin_digest(self.base) if self.is_own else self.base

    def make(self, task: Task) -> Member[Any]:
        entry = own_entry(self.base, self.files) if self.is_own else MEMBERS[self.base]
        return entry.member(override(entry.options, self.changes, self.name), task)

    def with_changes(self, changes: Mapping[str, Any], *, tuned: bool = False) -> "MemberSpec":
        return replace(self, changes={**self.changes, **changes}, tuned=tuned)


def member_names(competition: Competition, preset: Preset) -> list[str]:
    """The run's members in order, imported ones included."""
    settings = competition.settings
    own = [name for name, member in settings.member.items() if member.base]
    for name, member in settings.member.items():
        if not member.base and name not in MEMBERS:
            raise UserError(
                f"{unknown('member', name, MEMBERS)} A new name needs a `base` in [member.{name}]."
            )
    for name in settings.member:
        recruit(name, competition, preset)  # a bad option is refused even if the member rests
    if clash := sorted(set(settings.imported) & {*MEMBERS, *own}):
        raise UserError(f"The imported member {clash[0]!r} has another member's name. Rename it.")
    if settings.members is None:
        return list(dict.fromkeys([*preset.members, *own, *settings.imported]))
    if not settings.members:
        raise UserError("The list of members is empty. Name some with --members.")
    known = [*MEMBERS, *own, *settings.imported]
    for name in settings.members:
        if name not in known:
            raise unknown("member", name, known)
    for name in settings.imported:
        if name not in settings.members:
            log.warning("%s is imported, but not blended: --members does not name it.", name)
    return list(dict.fromkeys(settings.members))


def recruit(name: str, competition: Competition, preset: Preset) -> MemberSpec:
    """The user's settings for a member, over the preset's, over its defaults."""
    wanted = competition.settings.member.get(name, MemberSettings())
    base = wanted.base or name
    if base not in MEMBERS and ".py:" not in base:
        raise unknown(f"base of {name}:", base, [*MEMBERS, "file.py:Class"])
    given = preset.members.get(base, MemberSettings())
    if base in ENCODERS and preset.encoders is not None:
        affordable = preset.encoders.member(base, (wanted.model_extra or {}).get("model"))
        given = MemberSettings(**affordable | given.model_dump(exclude_unset=True))
    count = competition.folds.count
    start = given.model_extra if wanted.variant is None else _variant(base, wanted.variant)
    changes = {**(start or {}), **(wanted.model_extra or {})}
    chosen = MemberSpec(name, base, min(wanted.folds or given.folds or count, count), changes)
    try:
        chosen.make(competition.task).needs()  # a bad option is refused before anything trains
    except Exception as error:
        if line := own_line(error):
            raise UserError(f"The member {name!r} failed at {line}: {error!r}.") from error
        raise
    return chosen


def _variant(base: str, name: str) -> dict[str, Any]:
    variants = {"paper": PAPER_FORMS[base]} if base in PAPER_FORMS else {}
    variants |= ABLATIONS if base == "qcn" else {}
    if name not in variants:
        raise unknown(f"variant of {base}:", name, variants)
    return variants[name]


@dataclass(frozen=True)
class _NoOptions:
    pass


def own_entry(reference: str, files: PluginFiles | None = None) -> Entry:
    member = load_plugin(reference, files)
    if not (isinstance(member, type) and issubclass(member, Member)):
        raise UserError(f"{reference} must be a subclass of pairstack.api.Member.")
    if missing := sorted(member.__abstractmethods__):
        raise UserError(f"{reference} must define {', '.join(missing)}.")
    bases = (base for cls in member.__mro__ for base in getattr(cls, "__orig_bases__", ()))
    options = next((kind for base in bases for kind in get_args(base) if is_dataclass(kind)), None)
    return Entry(member, options() if isinstance(options, type) else _NoOptions())
