"""From a trained run to a bundle, which must reproduce the run's predictions before it is kept."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ...competition.competition import Competition
from ...competition.dataset.reading import Reading
from ...competition.dataset.tokenising import vocabularies_of
from ...competition.member import FeatureTable
from ...competition.runtime.arrays import Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.files import write_json
from ...competition.runtime.plugins import plugin_files, split_reference
from ...competition.runtime.progress import log, muted
from ...competition.settings.sections import TextSettings
from ...features.family import Layout
from ...features.storage import save_state
from ...features.store import FeatureStore
from ..ensemble.ensemble import Ensemble
from ..ensemble.stackers import STACKERS
from ..execution.hardware import Hardware
from ..stages.delivery import without_folders
from ..stages.oof import Predictions, Trained, restore_models
from .description import (
    BLEND,
    DICTIONARY,
    VOCABULARY,
    Code,
    Component,
    Description,
    Probes,
    family_folder,
    model_folder,
    table_file,
)
from .loading import load_scorer
from .scorer import Scorer

EXACT, TOLERANCE = 1e-5, 1e-2
"""How far a member's predictions may be from the run's: without a warning, and at all."""

_CHECKED_ROWS = 64
_PROBES, _PROBE_TOKENS, _COMMON_TOKENS = 8, 9, 60


def write_blend(
    competition: Competition,
    features: FeatureStore,
    trained: Trained,
    ensemble: Ensemble,
    hardware: Hardware,
    folder: Path,
) -> Scorer:
    """Fill an empty folder, and return it as loaded."""
    names = [member.name for member in trained.predictions if member.name in ensemble.candidates]
    _refuse_members(trained, names)
    used = [trained.members[name] for name in names]
    needs_features = any(one.spec.make().needs().features for one in used) or any(
        STACKERS[name].features for name in ensemble.stackers
    )
    chosen = features.families if needs_features or competition.dataset.retrieval else {}
    _refuse_families(competition, chosen)
    restore_models(competition, features, used, hardware)

    own = competition.settings.features.custom
    families = [component(name, own.get(name, name), kind, folder) for name, kind in chosen.items()]
    for number, family in enumerate(families):
        save_state(features.state(family.name), family_folder(folder, number, family))
    members = []
    for number, one in enumerate(used):
        members.append(
            component(one.name, one.spec.base, one.spec.make(), folder, len(one.predicting))
        )
        for fold, job in enumerate(one.predicting):
            place = model_folder(folder, number, members[-1], fold)
            place.mkdir(parents=True)
            for name in job.model.manifest()["files"]:
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(job.model.path / name, place / name)
    vocabularies = vocabularies_of(competition.train.pairs.texts)
    references = [*(one.spec.base for one in used if one.spec.is_own), *own.values()]
    allow = [split_reference(reference)[0] for reference in references]
    parts = families, members, ensemble, vocabularies
    return finish(folder, competition, features.layout, *parts, allow, hardware.threads)


def component(name: str, base: str, made: Any, folder: Path, folds: int = 1) -> Component:
    """The entry for a family or a member. If it is the user's own, its files are copied too."""
    options = TypeAdapter(type(made.options)).dump_python(made.options, mode="json")
    code = None
    if ".py:" in base:
        path, class_name = split_reference(base)
        files = plugin_files(base)
        helpers = {key: source.sha256 for key, source in files.helpers.items()}
        code = Code(file=path.name, sha256=files.main.sha256, name=class_name, helpers=helpers)
        files.copy_to(code.copy_in(folder).parent)
    plain = without_folders(options, os.path.exists)
    return Component(name=name, base=code or base, version=made.version, options=plain, folds=folds)


def finish(
    folder: Path,
    competition: Competition,
    layout: Layout,
    families: list[Component],
    members: list[Component],
    ensemble: Ensemble,
    vocabularies: Mapping[Any, Sequence[str]],
    allow: Sequence[Path],
    threads: int,
) -> Scorer:
    """Write all but the families' states and the members' models, and load the whole."""
    tokenizer, metric, dataset = (
        competition.train.tokenizer,
        competition.metric,
        competition.dataset,
    )
    write_json(folder / VOCABULARY, {level: list(tokens) for level, tokens in vocabularies.items()})
    if tokenizer.dictionary:
        (folder / DICTIONARY).write_bytes(tokenizer.dictionary.encode())
    for side, table in dataset.tables.items():
        table.save(table_file(folder, side))
    (folder / BLEND).mkdir()
    ensemble.save(folder / BLEND)
    has_code = any(isinstance(one.base, Code) for one in (*families, *members))
    reading = dataset.reading
    if not (families or has_code or ensemble.stackers):
        reading = _of_texts_alone(reading, keep_group=dataset.form.kind == "top-k")
    about = Description(
        pairstack=version("pairstack"),
        name=competition.settings.name,
        task=competition.task,
        metric=Path(metric.name).name,
        wants_labels=metric.wants_labels,
        top_k=metric.cut,
        text=TextSettings(**tokenizer.settings.model_dump(include={"tokenizer", "lowercase"})),
        text_version=tokenizer.version,
        layout=replace(layout, vector_file=layout.vector_file and Path(layout.vector_file).name),
        families=families,
        members=members,
        stackers={name: model.version for name, model in ensemble.stackers.items()},
        reading=reading,
        form=dataset.form,
    )
    about.save(folder)
    scorer = load_scorer(folder, allow, device="cpu", threads=threads)
    about.model_copy(update={"probes": _probes(scorer)}).save(folder)
    return scorer


def _refuse_members(trained: Trained, names: Sequence[str]) -> None:
    if imported := [name for name in names if name not in trained.members]:
        offer = "Train a member of your own."
        if others := ",".join(trained.members):
            offer = f"To export the blend without it, add --members {shlex.quote(others)}."
        raise UserError(
            f"The blend uses {', '.join(imported)}, which is imported: there are its predictions "
            f"but no model, so it cannot score new pairs. {offer}"
        )
    if old := [m.name for m in trained.predictions if m.name in names and "outdated" in m.marks]:
        raise UserError(
            f"An earlier version trained {', '.join(old)}, whose models this one does not export. "
            "Train them again with `pairstack run`."
        )


def _refuse_families(competition: Competition, families: Mapping[str, Any]) -> None:
    whole = [name for name, kind in families.items() if kind.across_rows and not kind.within_groups]
    if whole:
        without = ",".join([*competition.settings.features.without, *whole])
        raise UserError(
            f"The feature family {', '.join(whole)} needs the whole test set, so it cannot score "
            "pairs as they come. To export the blend without it, add --without-features "
            f"{without}: the members that read features are then trained again."
        )


def _of_texts_alone(reading: Reading, *, keep_group: bool) -> Reading:
    """So that a model which reads only the texts asks for no other column."""
    unread = ("position", "author", "asker", *(() if keep_group else ("group",)))
    columns = {role: name for role, name in reading.columns.items() if role not in unread}
    return reading.model_copy(update={"columns": columns, "extra": {}})


def _probes(scorer: Scorer) -> Probes:
    """Pairs of common tokens in random order, so that no training text is given away."""
    words, random = scorer.vocabularies.get("word"), np.random.default_rng(0)
    common = (words or scorer.vocabularies["char"] or [""])[:_COMMON_TOKENS]
    texts = [
        (" " if words else "").join(common[at] for at in chosen)
        for chosen in random.integers(len(common), size=(2 * _PROBES, _PROBE_TOKENS))
    ]
    pairs = list(zip(texts[:_PROBES], [texts[0], *texts[_PROBES + 1 :]], strict=True))
    with (
        muted(),
        suppress(UserError),
    ):  # the user's own family may insist on columns that these lack
        return Probes(pairs=pairs, scores=scorer.blended(scorer.rows_of(pairs)).tolist())
    return Probes()


def check_reproduced(
    competition: Competition, features: FeatureStore, members: Sequence[Predictions], scorer: Scorer
) -> float:
    """How far a few whole groups of rows, scored from the bundle alone, are from the run."""
    split, fold = competition.splits[-1], None
    rows: Ints = np.arange(len(split))
    if split is competition.train and competition.settings.refit:
        return 0.0  # its models have predicted nothing to compare with
    if split is competition.train:
        rows, fold = competition.folds.held_out(0), 0
    rows = rows[:_CHECKED_ROWS]
    scored = rows
    if (groups := split.pairs.group) is not None:
        scored = np.flatnonzero(np.isin(groups, groups[rows]))
    pairs, made = scorer.pairs_of(split.rows.iloc[scored]), {one.name: one for one in members}

    def gaps(known: Mapping[str, FeatureTable]) -> Iterator[tuple[str, float]]:
        table = scorer.table(pairs, fold, known)
        for name, values in zip(table.names, table.values[:, np.isin(scored, rows)], strict=True):
            expected = made[name].values[split.name][rows]
            yield name, float(np.abs(values - expected).max() / max(np.abs(expected).max(), 1))

    # A pretrained model rounds differently on another device, and a tree can make much of that.
    pretrained = [name for name, (family, _) in scorer.families.items() if family.downloads()]
    found = dict(gaps({}))
    faults = found
    if pretrained and not max(found.values()) <= TOLERANCE:
        faults = dict(gaps({n: features.table_of(n, split).take(scored) for n in pretrained}))
    for name, gap in faults.items():
        if not gap <= TOLERANCE:
            raise UserError(
                f"Exported, {name} scores some {split.name} rows {gap:.2g} away from the run, so "
                "nothing was written. A member or family of your own must store all that it "
                "needs, and read no rows outside a row's group."
            )
        if found[name] > EXACT:
            log.warning("On this CPU, %s scores up to %.1g away from the run.", name, found[name])
    return max(found.values())
