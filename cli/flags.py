"""The flags that all commands about a competition share, and the settings they stand for."""

import inspect
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from ..competition.recipes import RECIPES
from ..competition.runtime.errors import UserError
from ..competition.settings.data import DataSettings


@dataclass(frozen=True)
class Flag:
    kind: Any
    help: str
    setting: str | None = None
    """Its dotted key in the settings. None for one that `Invocation` keeps apart."""
    panel: str = "Run"
    metavar: str | None = None


@dataclass(frozen=True)
class Invocation:
    """What a command line says about the competition."""

    competition: str | None
    data: Path | None
    changes: dict[str, Any]
    work: Path | None
    jobs: int | None
    device: str
    ray: str | None = None
    unconfirmed: bool = False
    """Whether it comes from a record that may be of an earlier use of its folder."""


_FLAGS = {
    "data": Flag(Path, "The folder that holds a recipe's files."),
    "work": Flag(Path, "The work folder; by default work/NAME."),
    "preset": Flag(str, "standard (the default), quick, paper, full or best.", "preset"),
    "members": Flag(str, "The members, in place of the preset's.", "members", metavar="A,B"),
    "metric": Flag(str, "Such as accuracy, f1, logloss, auc, map or FILE.py:function.", "metric"),
    "folds": Flag(int, "How many folds.", "folds.count"),
    "fold_scheme": Flag(
        str, "auto, group, graph, left, right, stratified, random or column.", "folds.scheme"
    ),
    "seed": Flag(int, "The seed of the folds and the models.", "seed"),
    "train_on_valid": Flag(bool, "Train on the validation rows too.", "train_on_valid"),
    "refit": Flag(bool, "Predict with members that are fitted on all training rows.", "refit"),
    "jobs": Flag(int, "How many models train at once; by default one per core."),
    "threads": Flag(int, "Cores in all; by default OMP_NUM_THREADS, else all.", "threads"),
    "device": Flag(str, "For the nets: auto, cpu, mps, cuda or cuda:N."),
    "encoders": Flag(str, "Pretrained encoders sized for: auto, cpu or gpu.", "encoders"),
    "ray": Flag(str, "Work on the Ray cluster at this address, or `local`.", metavar="ADDRESS"),
    "time_limit": Flag(str, "Such as 30m or 2h: drop what does not fit.", "time_limit"),
    "set": Flag(list[str], "Any setting, as in member.lightgbm.leaves=63.", metavar="KEY=VALUE"),
    "with_features": Flag(str, "Feature families to add.", "features.add", "Features", "A,B"),
    "without_features": Flag(str, "Families to leave out.", "features.without", "Features", "A,B"),
    "vectors": Flag(Path, "A GloVe, word2vec or fastText file.", "features.vectors", "Features"),
    "corpus": Flag(list[Path], "Unlabelled text, a document a line.", "text.corpus", "Features"),
    "dictionary": Flag(Path, "A user dictionary for jieba.", "text.dictionary", "Features"),
    "candidates": Flag(int, "For retrieval: how many to rerank per query.", "retrieval.candidates"),
    "sources": Flag(
        str, "For retrieval: where they come from.", "retrieval.sources", metavar="A,B"
    ),
    "method": Flag(str, "auto, or one such as mean, vote or greedy.", "blend.method", "Blend"),
    "stackers": Flag(str, "The stackers to try, or 'none'.", "blend.stackers", "Blend", "A,B"),
    "stacker_trials": Flag(int, "Optuna trials per stacker.", "blend.stacker_trials", "Blend"),
    "prior": Flag(float, "The share of positives in the test set.", "blend.prior", "Blend"),
    "collective": Flag(
        bool, "Let a row's score depend on the file's other rows.", "collective", "Blend"
    ),
    "postprocess": Flag(
        str, "Your function of the blend's scores.", "postprocess", "Blend", "FILE.py:FUNCTION"
    ),
    "import_": Flag(list[str], "Predictions to blend in.", None, "Blend", "NAME=OOF,TEST[,VALID]"),
}


def _plain_type(annotation: Any) -> Any:
    """The last type before `| None`, and a Literal as str: the settings check the value."""
    if type(None) in get_args(annotation):
        annotation = get_args(annotation)[-2]
    return str if get_origin(annotation) is Literal else annotation


_FLAGS |= {
    name: Flag(_plain_type(field.annotation), field.description or "", f"data.{name}", "Data")
    for name, field in DataSettings.model_fields.items()
}


def with_competition(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared argument and flags. They reach it as its first parameter."""
    return with_flags(command, names_competition=True)


def with_flags(
    command: Callable[..., None], *, names_competition: bool = False
) -> Callable[..., None]:
    @wraps(command)
    def wrapper(competition: str | None = None, **values: Any) -> None:
        shared = {name: values.pop(name) for name in _FLAGS}
        command(_invocation(competition, shared), **values)

    about = f"A TOML file, or a recipe: {', '.join(RECIPES)}."
    argument = Annotated[str | None, typer.Argument(metavar="[COMP]", help=about)]
    options: dict[str, Any] = {}
    for name, flag in _FLAGS.items():
        spelled = name.strip("_").replace("_", "-")
        spelled = f"--{spelled}/--no-{spelled}" if flag.kind is bool else f"--{spelled}"
        info = typer.Option(
            spelled, help=flag.help, rich_help_panel=flag.panel, metavar=flag.metavar
        )
        options[name] = Annotated[flag.kind | None, info]
    return with_options(wrapper, command, options, argument if names_competition else None)


def with_options(
    wrapper: Callable[..., None],
    command: Callable[..., None],
    options: Mapping[str, Any],
    competition: Any = None,
) -> Callable[..., None]:
    """Show Typer the command's parameters after its first, and then these annotated `options`."""
    only = inspect.Parameter.KEYWORD_ONLY

    def optional(name: str, annotation: Any) -> inspect.Parameter:
        return inspect.Parameter(name, only, default=None, annotation=annotation)

    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [] if competition is None else [optional("competition", competition)]
    parameters += [p.replace(kind=only) for p in own]
    parameters += [optional(*option) for option in options.items()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def _invocation(competition: str | None, values: Mapping[str, Any]) -> Invocation:
    changes: dict[str, Any] = {}
    for name, flag in _FLAGS.items():
        value = values[name]
        if flag.setting and value is not None:
            if flag.metavar == "A,B":
                value = [
                    part.strip() for part in value.split(",") if part.strip() not in ("", "none")
                ]
            _put(changes, flag.setting.split("."), value)
    for assignment in values["import_"] or ():
        name, files = _split(assignment, "--import", "NAME=OOF,TEST")
        paths = zip(("oof", "test", "valid"), files.split(","), strict=False)
        _put(changes, ["imported", name], {split: path for split, path in paths if path})
    for assignment in values["set"] or ():
        key, text = _split(assignment, "--set", "KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        _put(changes, key.split("."), value)
    hardware = values["jobs"], values["device"] or "auto", values["ray"]
    return Invocation(competition, values["data"], changes, values["work"], *hardware)


def named_files(assignments: Sequence[str] | None) -> dict[str, str]:
    """For `predict --import`."""
    return dict(_split(assignment, "--import", "NAME=FILE") for assignment in assignments or ())


def _split(assignment: str, flag: str, form: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals or not key.strip():
        raise UserError(f"{flag} takes {form}, not {assignment!r}.")
    return key.strip(), value


def _put(tree: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        tree = tree.setdefault(key, {})
        if not isinstance(tree, dict):
            raise UserError(f"{'.'.join(keys)} cannot be set, because {key} is not a table.")
    tree[keys[-1]] = value
