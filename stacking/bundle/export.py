"""From a trained run to a bundle, which must reproduce the run's predictions before it is kept."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ...competition.competition import Competition
from ...competition.dataset.pairs import LEVELS
from ...competition.dataset.reading import Reading
from ...competition.member import FeatureTable, Traits
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ...competition.runtime.plugins import plugin_files, split_reference
from ...competition.runtime.progress import log, muted
from ...competition.settings.sections import TextSettings
from ...features.family import Layout
from ...features.pretrained.licence import licence_of
from ...features.primitives.counting import RARE, count, texts_having
from ...features.storage import save_state
from ...features.store import FeatureStore
from ..ensemble.ensemble import Ensemble
from ..ensemble.stackers import STACKERS
from ..execution.hardware import Hardware
from ..models.boosting import hide_ranges
from ..models.token_matrix import hide_authors
from ..stages.oof import Predictions, Trained, restore_models
from ..stages.submitting import without_folders
from .description import (
    BLEND,
    DICTIONARY,
    MODELS,
    SHARED,
    Code,
    Component,
    Description,
    Pretrained,
    family_folder,
    model_folder,
    table_file,
)
from .given_predictions import imported_names, with_stand_ins
from .imported_member import BASE, ImportedMember, ImportedOptions
from .loading import load_scorer
from .probes import make_probes
from .scorer import Scorer
from .vocabulary import Vocabulary

EXACT, TOLERANCE = 1e-5, 1e-2
"""How far a member's predictions may be from the run's: without a warning, and at all."""
_HALF_TOLERANCE = 0.1
"""For a base model, whose rounding in half precision depends on the other rows of a batch."""

_CHECKED_ROWS = 64


def write_blend(
    competition: Competition,
    features: FeatureStore,
    trained: Trained,
    ensemble: Ensemble,
    hardware: Hardware,
    folder: Path,
    *,
    with_data: bool,
) -> Scorer:
    """Fill an empty folder, and return it as loaded, with the run's tables."""
    names = [member.name for member in trained.predictions if member.name in ensemble.candidates]
    _refuse_outdated(trained, names)
    used = [trained.members[name] for name in names if name in trained.members]
    needs_features = any(one.spec.make().needs().features for one in used) or any(
        STACKERS[name].features for name in ensemble.stackers
    )
    chosen = features.families if needs_features or competition.shape.source else {}
    _refuse_families(competition, chosen)
    restore_models(competition, features, used, hardware)

    own = competition.settings.features.custom
    families = [component(name, own.get(name, name), kind, folder) for name, kind in chosen.items()]
    for number, family in enumerate(families):
        state = features.state(family.name)
        state = state if with_data else chosen[family.name].without_data(state)
        save_state(state, family_folder(folder, number, family))
    members = []
    for number, called in enumerate(names):
        if (one := trained.members.get(called)) is None:
            stand_in = ImportedMember(ImportedOptions(called), competition.task)
            members.append(component(called, BASE, stand_in, folder))
            continue
        members.append(
            component(one.name, one.spec.base, one.spec.make(), folder, len(one.predicting))
        )
        one.spec.make().save_shared(folder / SHARED)
        for fold, job in enumerate(one.predicting):
            place = model_folder(folder, number, members[-1], fold)
            place.mkdir(parents=True)
            for name in job.model.manifest()["files"]:
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(job.model.path / name, place / name)
    references = [*(one.spec.base for one in used if one.spec.is_own), *own.values()]
    references += filter(None, [competition.settings.postprocess])
    allow = [split_reference(reference)[0] for reference in references]
    models = [model for family in chosen.values() for model in family.downloads()]
    models += [model for one in used for model in one.spec.traits.downloads]
    pretrained = [
        Pretrained(name=Path(m).name if Path(m).is_dir() else m, licence=licence_of(m))
        for m in dict.fromkeys(models)
    ]
    traits = [one.spec.traits for one in used]
    about = describe(competition, features.layout, families, members, ensemble, traits)
    device = features.device if any(one.has_base_model for one in traits) else "cpu"
    about = about.model_copy(update={"with_data": with_data, "pretrained": pretrained})
    if ensemble.postprocess and (function := competition.settings.postprocess):
        code, options = _code(function, folder), asdict(ensemble.postprocess.before)
        last = Component(name="postprocess", base=code, version=1, options=options)
        about = about.model_copy(update={"postprocess": last})
    texts, tables = competition.train.pairs.texts, competition.dataset.tables
    if with_data:
        whole = Vocabulary.whole(texts)
        return finish(folder, competition, about, ensemble, whole, allow, hardware.threads, device)

    if ensemble.lone and ensemble.lone.columns:
        table = features.inputs(competition.train, features=True).features
        assert table is not None
        ensemble = replace(ensemble, lone=ensemble.lone.without_names(table.names))
    hide = partial(
        Vocabulary.without_data, texts, features.corpus, tables, records=about.layout.records
    )
    scorer = finish(
        folder, competition, about, ensemble, hide(rare=False), allow, hardware.threads, device
    )
    scorer = scorer.with_tables(tables) if tables else scorer
    gap = _gap_without_rare_tokens(competition, features, scorer)
    if gap > EXACT and tables:
        (vocabulary := hide(rare=True)).save(folder)
        scorer = replace(scorer, vocabulary=vocabulary.with_tables(tables, scorer.tokenizer))
        gap = _gap_without_rare_tokens(competition, features, scorer)
    if gap > TOLERANCE:
        raise UserError(
            "These models read tokens that only one or two training texts have, which a bundle "
            f"leaves out. Scores would move by up to {gap:.2g}, so nothing was written. Export "
            "with --with-data (in Python, with_data=True). Or, if an earlier version or a "
            "min_texts below 3 trained them, train without that in a new work folder."
        )
    if gap > EXACT:
        log.warning(
            "A bundle leaves out the tokens that only one or two training texts have, which moves "
            "scores by up to %.1g. With --with-data they stay as they are.",
            gap,
        )
    return scorer


def component(name: str, base: str, made: Any, folder: Path, folds: int = 1) -> Component:
    """The entry for a family or a member. If it is the user's own, its files are copied too."""
    options = TypeAdapter(type(made.options)).dump_python(made.options, mode="json")
    code = _code(base, folder) if ".py:" in base else None
    plain = without_folders(options, os.path.exists)
    return Component(name=name, base=code or base, version=made.version, options=plain, folds=folds)


def _code(reference: str, folder: Path) -> Code:
    """Copies the user's files into the bundle."""
    (path, name), files = split_reference(reference), plugin_files(reference)
    helpers = {key: source.sha256 for key, source in files.helpers.items()}
    code = Code(file=path.name, sha256=files.main.sha256, name=name, helpers=helpers)
    files.copy_to(code.copy_in(folder).parent)
    return code


def finish(
    folder: Path,
    competition: Competition,
    about: Description,
    ensemble: Ensemble,
    vocabulary: Vocabulary,
    allow: Sequence[Path],
    threads: int,
    device: str = "cpu",
) -> Scorer:
    """Write all but the families' states and the members' models, and load the whole."""
    vocabulary.save(folder)
    if dictionary := competition.train.tokenizer.dictionary:
        (folder / DICTIONARY).write_bytes(dictionary.encode())
    (folder / BLEND).mkdir()
    ensemble.save(folder / BLEND)
    if about.with_data:
        for side, table in competition.dataset.tables.items():
            table.save(table_file(folder, side))
    else:
        for models in (folder / MODELS, folder / BLEND):
            hide_authors(models)
            hide_ranges(models)
    about.save(folder)
    scorer = load_scorer(folder, allow, device=device, threads=threads)
    about.model_copy(update={"probes": make_probes(scorer)}).save(folder)
    return with_stand_ins(scorer)


def describe(
    competition: Competition,
    layout: Layout,
    families: list[Component],
    members: list[Component],
    ensemble: Ensemble,
    traits: Sequence[Traits] = (),
) -> Description:
    tokenizer, metric, dataset = (
        competition.train.tokenizer,
        competition.metric,
        competition.dataset,
    )
    tables = [(one.ids.tolist(), one.texts.tolist()) for one in dataset.tables.values()]
    has_code = any(isinstance(one.base, Code) for one in (*families, *members))
    reading = dataset.reading
    reads_more = any(one.reads_metadata for one in traits)
    if not (families or has_code or reads_more or ensemble.stackers or ensemble.postprocess):
        by_group = dataset.form.has_lists or competition.task.picks_one
        reading = _of_texts_alone(reading, keep_group=by_group)
    return Description(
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
        one_table=len(tables) == 2 and tables[0] == tables[1],
    )


def _refuse_outdated(trained: Trained, names: Sequence[str]) -> None:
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


def _gap_without_rare_tokens(
    competition: Competition, features: FeatureStore, scorer: Scorer
) -> float:
    """How far the scores of the training rows with most of them move for want of them.

    Models of earlier versions read them, and so may the user's own.
    """
    train, rows = competition.train, []
    for level, times in product(LEVELS, range(1, RARE + 1)):
        tokens = train.pairs.texts.at(level)
        per_text = count(tokens).matrix @ (texts_having(tokens) == times)
        per_row = np.sum([per_text[field] for field in train.pairs.fields], axis=0)
        most = np.argsort(-per_row, kind="stable")[: _CHECKED_ROWS // 2]
        rows += most[per_row[most] > 0].tolist()
    if not len(chosen := np.unique(rows)):
        return 0.0
    pretrained = [name for name, (family, _) in scorer.families.items() if family.downloads()]
    known = {name: features.table_of(name, train).take(chosen) for name in pretrained}

    def scores(vocabulary: Vocabulary) -> Floats:
        pairs = vocabulary.encode(train.rows.iloc[chosen], scorer.tokenizer)
        table, ensemble = scorer.table(pairs, known=known), scorer.ensemble
        alone = [ensemble.lone.predict(table)] if ensemble.lone else []
        return np.stack([*table.values, ensemble.predict(table), *alone])

    with muted():
        whole, without = scores(Vocabulary.whole(train.pairs.texts)), scores(scorer.vocabulary)
    return float(np.abs(whole - without).max() / max(np.abs(whole).max(), 1))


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

    def gaps(scorer: Scorer, known: Mapping[str, FeatureTable]) -> Iterator[tuple[str, float]]:
        table = scorer.table(pairs, fold, known)
        for name, values in zip(table.names, table.values[:, np.isin(scored, rows)], strict=True):
            is_merged = len(scorer.members[name]) < made[name].folds
            if name in imported_names(scorer) or (is_merged and fold is not None):
                continue
            expected = made[name].values[split.name][rows]
            yield name, float(np.abs(values - expected).max() / max(np.abs(expected).max(), 1))

    # A pretrained model rounds differently on another device, and a tree can make much of that.
    pretrained = [name for name, (family, _) in scorer.families.items() if family.downloads()]
    found = dict(gaps(scorer, {}))
    faults = found
    if pretrained and not max(found.values(), default=0) <= TOLERANCE:
        known = {name: features.table_of(name, split).take(scored) for name in pretrained}
        # Tuned top layers run the model itself, so they need the run's device too.
        faults = dict(gaps(replace(scorer, device=features.device), known))
    for name, gap in faults.items():
        model = scorer.members[name][0]
        is_rounded = model.traits().has_base_model or model.needs().top_layers
        if not gap <= (_HALF_TOLERANCE if is_rounded else TOLERANCE):
            raise UserError(
                f"Exported, {name} scores some {split.name} rows {gap:.2g} away from the run, so "
                "nothing was written. A member or family of your own must store all that it "
                "needs, and read no rows outside a row's group."
            )
        if found[name] > EXACT:
            log.warning("Exported, %s scores up to %.1g away from the run.", name, found[name])
    return max(found.values(), default=0.0)
