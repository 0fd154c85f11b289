"""Reading all files of a retrieval task into a `Dataset`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...dataset.dataset import PSEUDO_LABELS, TRAINING_ONLY, Dataset
from ...dataset.form import SubmissionForm
from ...dataset.reading import LASTING, QueryReading, Reading
from ...dataset.records import Lookup, Lookups
from ...dataset.retrieval import Queries, Retrieval
from ...dataset.schema import SIDES, Side
from ...folds.overlap import text_key
from ...inference.language import name_language
from ...inference.matching import renamed
from ...inference.sample import sample_form, stated_header
from ...io.cells import Column, spread
from ...io.detection import read_table
from ...io.table import Table, end_to_end
from ...io.trec import split_at_spaces
from ...io.typed import read_frame
from ...runtime.arrays import Bools, Strings
from ...runtime.errors import UserError
from ...runtime.progress import log
from ...scoring.metrics.catalogue import get_metric
from ...scoring.tasks.binary import Binary
from ...settings.data import NONE, DataSettings, flag
from ..input_tables import read_setting
from ..records.joining import TEXT, make_lookup
from ..rows import without_damage
from .columns import MatchColumns, find_columns, find_grade
from .lists import find_series, with_one_list
from .one_table import both_ways, closed, is_one_table, with_partners
from .queries import lacks_ids, read_queries, with_judgments
from .wide import in_long_form, is_wide

_NOT_FOR_RETRIEVAL = (
    *("texts", "body", "right_body", "left_chars", "right_chars", "position", "author", "asker"),
    *("extra", "context", "weight", "scored", "label_order", "drop_repeats", "symmetric"),
    *("choice", "train_labels", "valid_labels", PSEUDO_LABELS),
)
_LABELLED = ("train", "valid", TRAINING_ONLY)
_SPLITS = (*_LABELLED, "test")
_USUAL_TOP_K = 10


def read_retrieval(
    data: DataSettings, frames: Mapping[str, pd.DataFrame], metric: str | None
) -> Dataset:
    """Its rows are the known matches, until the candidates are found."""
    if stray := [name for name in _NOT_FOR_RETRIEVAL if getattr(data, name) or name in frames]:
        raise UserError(f"{flag(stray[0])} is for given pairs, not for retrieval. Leave it out.")
    if isinstance(data.label, list):
        raise UserError("In retrieval, --label names the one column of grades. Give it once.")
    files = _read_files(data, frames)
    if wide := "left_table" not in files and is_wide(files["train"]):
        files |= {s: in_long_form(files[s]) for s in _SPLITS if s in files}
    has_queries = "left_table" in files
    if series := find_series(files["train"], files["right_table"], has_queries=has_queries):
        files |= {s: with_one_list(files[s], series) for s in _SPLITS if s in files}
    sources: dict[Side, Table] = {s: files[f"{s}_table"] for s in SIDES if f"{s}_table" in files}
    columns = find_columns(files["train"], sources, data)
    layout = columns.layout
    tables = {side: make_lookup(table, layout, side) for side, table in sources.items()}
    left, corpus = tables.get("left"), tables["right"]
    _check_corpus(corpus, sources["right"], files.get("sample_submission"))
    reading = QueryReading(id=columns.query, wide=wide)

    queries: dict[str, Queries] = {}
    split: str
    for split in (split for split in _LABELLED if split in files):
        table = _as_in_training(files[split], files["train"], columns)
        table = table.take(table[columns.document] != "") if wide else table  # not labelled
        found, places = read_queries(table, layout, reading, left, corpus, labelled=True)
        if split == TRAINING_ONLY:
            table = table.take(_are_new(found, queries.values(), table.name)[places])
            found, places = read_queries(table, layout, reading, left, corpus, labelled=True)
        grade = columns.grade
        if grade not in table.columns and data.label != NONE:  # valid may name its own otherwise
            others = [name for name in table.columns if name not in files["train"].columns]
            grade = find_grade(table, others, has_queries=left is not None)
        found = with_judgments(found, table, places, corpus, columns.document, grade)
        if wide or data.complete_labels:
            found = replace(found, complete=np.ones(len(found), bool))
        queries[split] = _with_units(found, table, places, columns.unit, sources.get("left"), left)
    named = np.concatenate([one.table.ids for one in queries.values()])
    train = queries["train"]
    by_text = lacks_ids(layout, reading)
    may_be_one = columns.query is not None or (not wide and data.typed is not False)
    if one_table := may_be_one and is_one_table(
        left or train.table, corpus, train, by_text=by_text
    ):
        reading = reading.model_copy(update={"one_table": True})
        if TRAINING_ONLY in queries:
            raise UserError(
                "Within one table, matches from --train-only could name the rows that are scored. "
                "Add them to --train, with -1 in --fold-column."
            )
    for split, found in queries.items():
        if one_table:
            found = _within_the_corpus(
                found, left, corpus, named, files[split].name, by_text=by_text
            )
        elif found.complete is not None and found.complete.any():
            # Who says that a row has no match has looked for all.
            found = replace(found, complete=np.ones(len(found), bool))
        if not (found.matches and len(found.matches.grades)):
            raise UserError(
                f"{files[split].name} lists no match. Give it rows with a right id, and a grade "
                "above 0."
            )
        queries[split] = (
            found if found.units is not None else replace(found, units=found.table.texts)
        )
    own = len(queries["train"])
    if TRAINING_ONLY in queries:
        queries["train"] = queries["train"].followed_by(queries.pop(TRAINING_ONLY), TRAINING_ONLY)
    sample = files.get("sample_submission")
    if asked := files.get("test") or (sample if left else None):
        if asked is not sample and asked.find(columns.document):
            log.info("%s has matches. They are dropped, and nothing is fitted on them.", asked.name)
        queries["test"] = read_queries(asked, layout, reading, left, corpus)[0]
    elif left is not None and len((rest := left.without(named)).ids):
        queries["test"] = Queries.of(rest, corpus if one_table else None, by_text=by_text)
    if sample and "test" in queries:
        queries["test"] = _in_order_of(sample, queries["test"])

    form, guess = _form(sample, columns, files["train"], data, metric)
    labelled = np.concatenate([one.table.ids for one in queries.values() if one.matches])
    retrieval = Retrieval(
        queries,
        corpus,
        data.fold_column is not None,
        left and left.without(labelled),
        one_table,
        by_text,
        range(own, len(queries["train"])),
    )
    examples = [*queries["train"].table.texts[spread(len(queries["train"]), 250)]]
    examples += [*corpus.texts[spread(len(corpus.ids), 250)]]
    anonymised = bool(data.anonymised) or (
        data.anonymised is None and Column(np.array(examples, object)).is_token_ids
    )
    roles = {"left": TEXT["left"], "right": TEXT["right"], "group": columns.query or TEXT["left"]}
    stated = data.model_dump(include=set(LASTING), exclude_none=True)
    shown = {"id": None if left else columns.query, "label": columns.grade}
    shown["fold_column" if data.fold_column else "group"] = columns.unit
    dataset = Dataset(
        pd.DataFrame(),
        None,
        None,
        Binary(),
        guess,
        anonymised=anonymised,
        columns={side: layout.named(side) for side in SIDES}
        | {r: n for r, n in shown.items() if n},
        why_unused=dict(columns.unused),
        language="anonymised token ids" if anonymised else name_language(examples),
        file_format=files["train"].format,
        form=form,
        reading=Reading(settings=stated, columns=roles, records=layout, queries=reading),
        tables=tables,
        retrieval=retrieval,
        notes=("Each lettered option but the right one is a query.",) if wide else (),
    )
    return dataset.with_known_matches()


def later_queries(
    rows: Path | pd.DataFrame, data: DataSettings, reading: Reading, tables: Lookups
) -> Queries:
    """Those of a file that comes after training, read as the test file was."""
    layout, about = reading.records, reading.queries
    assert layout is not None and about is not None
    known = [*filter(None, [about.id]), *layout.sources]
    if isinstance(rows, Path):
        table = without_damage(split_at_spaces(read_table(rows, data, known)))
    else:
        table = read_frame("The DataFrame", rows)
    table = in_long_form(table) if about.wide else table
    if data.id not in (None, reading.settings.get("id")):
        about = about.model_copy(update={"id": table.require(str(data.id), "--id")})
    return read_queries(table, layout, about, tables.get("left"), tables["right"])[0]


def _are_new(outside: Queries, own: Iterable[Queries], file: str) -> Bools:
    """Those that repeat no scored query. A corpus's documents are known to every fold."""
    known = {text_key(text) for queries in own for text in queries.table.texts}
    are_new = np.array([text_key(text) not in known for text in outside.table.texts])
    if not are_new.any():
        raise UserError(f"Every query of {file} repeats one that is scored. Leave it out.")
    if repeats := int((~are_new).sum()):
        log.info("%s queries of %s repeat scored ones, and are left out.", f"{repeats:,}", file)
    return are_new


def _within_the_corpus(
    queries: Queries,
    left: Lookup | None,
    corpus: Lookup,
    named: Strings,
    file: str,
    *,
    by_text: bool,
) -> Queries:
    """`named` are the ids of all labelled queries."""
    queries = replace(queries, itself=queries.table.rows_in(corpus, by_text=by_text))
    assert queries.complete is not None
    if queries.complete.all():
        return both_ways(queries, len(corpus.ids))
    queries = with_partners(queries, left, corpus, named, by_text=by_text) if left else queries
    return closed(both_ways(queries, len(corpus.ids)), corpus, file)


def _read_files(data: DataSettings, frames: Mapping[str, pd.DataFrame]) -> dict[str, Table]:
    files: dict[str, Table] = {}
    for name in ("right_table", "left_table", *_SPLITS, "sample_submission"):
        own, named = name in _SPLITS, getattr(data, name)
        paths: list[Path] = named if isinstance(named, list) else [*filter(None, [named])]
        known = [column for table in files.values() for column in table.columns] if own else []
        if name == "left_table" and name not in frames and paths == [data.right_table]:
            files[name] = files["right_table"]
        elif parts := read_setting(name, paths, data, frames, known):
            parts = [without_damage(split_at_spaces(part)) for part in parts]
            if differing := [
                part for part in parts if part.columns.keys() != parts[0].columns.keys()
            ]:
                raise UserError(
                    f"{differing[0].name} has other columns than {parts[0].name}. Name them alike."
                )
            files[name] = end_to_end(parts)
    if "right_table" not in files:
        raise UserError("Retrieval needs a corpus to search. Name its file with --right-table.")
    if "train" not in files:
        raise UserError("Retrieval needs some known matches. Name their file with --train.")
    return files


def _check_corpus(corpus: Lookup, table: Table, sample: Table | None) -> None:
    if len(corpus.ids) < 2 or not any(corpus.texts):
        raise UserError(
            f"{table.name} has nothing to choose among. A corpus needs two texts or more."
        )
    if (blank := corpus.ids == "").any():
        raise UserError(
            f"{table.name} has a row without an id ({table.where(blank)}). Give it one."
        )
    if sample and (spaced := np.array([len(one.split()) > 1 for one in corpus.ids])).any():
        raise UserError(
            f"{table.name} has the id {corpus.ids[spaced][0]!r} ({table.where(spaced)}), which "
            f"cannot go in the lists of {sample.name}: spaces separate them. Use ids without any."
        )


def _as_in_training(table: Table, train: Table, columns: MatchColumns) -> Table:
    if table.header is None or train.header is None:
        table = renamed(table, dict(zip(table.columns, train.columns, strict=False)))
    table = renamed(table, {own: name for name in train.columns if (own := table.find(name))})
    if columns.document not in table.columns:
        raise UserError(
            f"{table.name} lacks the column {columns.document}, which holds the matches in "
            f"{train.name}. It has: {', '.join(list(table.columns)[:20])}. Name them alike."
        )
    return table


def _with_units(
    queries: Queries,
    table: Table,
    places: np.ndarray,
    unit: str | None,
    source: Table | None,
    left: Lookup | None,
) -> Queries:
    if unit in table.columns:
        units = table[unit][np.unique(places, return_index=True)[1]]
    elif source and left and unit in source.columns:
        units = source[unit][left.index.rows(queries.table.ids)]
    else:
        return queries
    return replace(queries, units=np.where(units == "", "query " + queries.table.ids, units))


def _in_order_of(sample: Table, queries: Queries) -> Queries:
    ids = sample[next(iter(sample.columns))]
    rows = queries.table.index.rows(ids)
    if (
        (unknown := rows < 0).any()
        or len(set(rows.tolist())) != len(queries)
        or len(rows) != len(queries)
    ):
        which = f" (the first stranger: {ids[unknown][0]!r})" if unknown.any() else ""
        raise UserError(
            f"{sample.name} has {len(ids):,} rows, and must have one for each of the "
            f"{len(queries):,} queries of {queries.table.name}{which}. Check both files."
        )
    return Queries(replace(queries.table.take(rows), ids=ids), queries.itself[rows])


def _form(
    sample: Table | None,
    columns: MatchColumns,
    train: Table,
    data: DataSettings,
    metric: str | None,
) -> tuple[SubmissionForm, str]:
    """The submission's form, and the metric for a user who names none."""
    header = (columns.query or "id", columns.document) if train.header else ("id", "prediction")
    header = stated_header(data) or header
    form, top_k = SubmissionForm(header=header, outputs=header[1:]), data.top_k
    if sample is not None:
        if len(sample.columns) != 2:
            raise UserError(
                f"{sample.name} needs two columns: the query's id, and the list of its matches."
            )
        output = list(sample.columns)[1]
        form, longest = sample_form(sample, [output]), max(len(c.split()) for c in sample[output])
        top_k = top_k or (longest if longest > 1 else None)
    guess = f"ndcg@{top_k or _USUAL_TOP_K}"
    measure = get_metric(metric or guess)
    top_k = data.top_k if measure.wants_labels else data.top_k or measure.cut or top_k
    if top_k and top_k < (measure.cut or 0):
        log.warning(
            "--top-k %d lists fewer than %s reads, so the file will score lower.",
            top_k,
            measure.name,
        )
    return form.model_copy(
        update={"kind": "top-k", "top_k": top_k, "decided": measure.wants_labels}
    ), guess
