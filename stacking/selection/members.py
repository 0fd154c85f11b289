"""Which members a run has, with which options and on which folds."""

from dataclasses import dataclass, replace

from ...competition.runtime.errors import UserError, unknown
from ...competition.runtime.plugins import own_line
from ...competition.runtime.progress import log
from ...competition.scoring.tasks.task import Task
from ...competition.settings.sections import MemberSettings, Settings
from ..models.catalogue import MEMBERS
from ..models.specs import MemberSpec
from .presets import Preset


@dataclass(frozen=True)
class Selection:
    names: list[str]
    """In order, imported members included."""
    specs: dict[str, MemberSpec]
    """Of those that train here."""


def select_members(settings: Settings, task: Task, folds: int, preset: Preset) -> Selection:
    names = _names(settings, preset)
    for name in settings.member:  # a bad option is refused even if the member rests
        _spec(name, settings, task, folds, preset)
    own = [name for name in names if name not in settings.imported]
    return Selection(names, {name: _spec(name, settings, task, folds, preset) for name in own})


def _names(settings: Settings, preset: Preset) -> list[str]:
    own = [name for name, member in settings.member.items() if member.base]
    for name, member in settings.member.items():
        if not member.base and name not in (*MEMBERS, *preset.members):
            raise UserError(
                f"{unknown('member', name, MEMBERS)} A new name needs a `base` in [member.{name}]."
            )
    if clash := sorted(set(settings.imported) & set(own)):
        raise UserError(f"The imported member {clash[0]!r} has another member's name. Rename it.")
    if settings.members is None:
        for name in settings.imported.keys() & preset.members:
            log.warning("The imported %s takes the place of the preset's member.", name)
        return list(dict.fromkeys([*preset.members_for(settings), *own, *settings.imported]))
    if not settings.members:
        raise UserError("The list of members is empty. Name some with --members.")
    known = [*MEMBERS, *preset.members, *own, *settings.imported]
    for name in settings.members:
        if name not in known:
            raise unknown("member", name, known)
    for name in settings.imported:
        if name not in settings.members:
            log.warning("%s is imported, but not blended: --members does not name it.", name)
    return list(dict.fromkeys(settings.members))


def _spec(name: str, settings: Settings, task: Task, count: int, preset: Preset) -> MemberSpec:
    """The user's settings for a member, over the preset's, over its defaults."""
    wanted = settings.member.get(name, MemberSettings())
    ours = None if wanted.base else preset.members.get(name, wanted).base
    base, own_options = wanted.base or ours or name, wanted.model_extra or {}
    if base not in MEMBERS and ".py:" not in base:
        raise unknown(f"base of {name}:", base, [*MEMBERS, "file.py:Class"])
    given, variants = MemberSettings(), {}
    if entry := MEMBERS.get(base):
        given, variants = (
            preset.settings_for(name if ours else base, entry, own_options),
            dict(entry.variants),
        )
    if wanted.variant is not None and wanted.variant not in variants:
        raise unknown(f"variant of {base}:", wanted.variant, variants)
    start = given.model_extra or {} if wanted.variant is None else variants[wanted.variant]
    folds = min(wanted.folds or given.folds or count, count)
    refits = (1 if wanted.refits is None else wanted.refits) * settings.refit
    spec = MemberSpec(name, base, task, folds, {**start, **own_options}, refits=refits)
    try:  # a bad option is refused before anything trains
        member = spec.make()
        member.needs()
        can_merge = member.traits().merges and folds > 1
    except Exception as error:
        if line := own_line(error):
            raise UserError(f"The member {name!r} failed at {line}: {error!r}.") from error
        raise
    # A time limit may end the run after any fold, so each must have predicted by then.
    return replace(spec, merged=can_merge and not refits and settings.limit_in_seconds is None)
