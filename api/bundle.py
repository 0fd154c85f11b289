"""An exported model, ready to score new pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..competition.dataset.reading import FILE_FORMAT
from ..competition.dataset.records import Lookup
from ..competition.dataset.schema import SIDES
from ..competition.imported import ImportSource
from ..competition.io.output_formats import check_ending, check_length, write_texts
from ..competition.readers.corpus import Corpus, records_of
from ..competition.readers.entity_tables import new_entity_tables
from ..competition.readers.input_tables import Rows, read_beside
from ..competition.readers.records.joining import make_lookup
from ..competition.runtime.arrays import Floats
from ..competition.runtime.cores import available_cores, default_threads, limited_to
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import drafting
from ..competition.runtime.progress import log, progress, show_messages
from ..competition.shapes.whole_tables import WholeTablesShape
from ..competition.submission.file import SubmissionFile
from ..stacking.bundle.folder import output_file
from ..stacking.bundle.given_predictions import as_one, read_imported, with_imported
from ..stacking.bundle.loading import open_bundle
from ..stacking.bundle.scorer import Scorer
from ..stacking.ensemble.second_pass import COLLECTIVE
from .bundle_inputs import BundleInputs
from .bundle_tables import candidates_of, with_users_data

if TYPE_CHECKING:
    from ..stacking.bundle.reranking import Reranker
    from .reasons import Explained, Reasons
    from .search import Index


def load(
    folder: str | Path,
    *,
    allow: str | Path | Sequence[str | Path] = (),
    device: str = "auto",
    threads: int | None = None,
) -> "Bundle":
    """Open a bundle that `Run.export` or `pairstack export` wrote. No code in it is run.

    `allow` names the Python files of your own families and members, if the bundle uses any.
    `threads` defaults to OMP_NUM_THREADS, else to the cores that the process may use.
    """
    show_messages()
    if threads is not None and threads < 1:
        raise UserError(f"--threads must be at least 1, not {threads}.")
    files = [Path(allow)] if isinstance(allow, str | Path) else [Path(file) for file in allow]
    folder = Path(folder).absolute()
    threads = (
        1 if threads == 1 else min(threads, available_cores()) if threads else default_threads()
    )
    return Bundle(folder, open_bundle(folder, files, device=device, threads=threads), files)


class Bundle:
    """What `load` returns.

    bundle = load("model")
    scores = bundle.predict([("How do I repay?", "How can I pay it back?")])
    labels = bundle.decide(scores)
    """

    def __init__(
        self,
        folder: Path,
        scorer: Scorer,
        inputs: Sequence[Path] = (),
        known_queries: Sequence[Path | pd.DataFrame] = (),
    ) -> None:
        self._inputs, self._known_queries = [path.absolute() for path in inputs], known_queries
        self._folder, self._scorer, self._task = folder, scorer, scorer.about.task
        self._asked = BundleInputs(scorer)
        self._shape, reading = scorer.about.shape, scorer.about.reading
        self.classes: tuple[str, ...] = self._shape.classes(scorer.about.form, self._task, reading)
        """The labels as the training file spells them; for a binary task (negative, positive).
        With several targets, their names."""

    def __repr__(self) -> str:
        return f"<Bundle {self._folder}: {self._task.kind}, {', '.join(self._scorer.members)}>"

    def predict(
        self,
        pairs: Iterable[Any] | pd.DataFrame,
        *,
        imported: Mapping[str, ImportSource] | None = None,
        **data: Any,
    ) -> Floats:
        """A score per row or, with several classes, a row of probabilities in `classes`' order.

        `pairs` holds (left, right) or (subject, body, answer), or is a DataFrame with the test
        file's columns. Keywords name its columns where they differ, as in `left="question"`.
        A record is a dict of its fields, or its id. A dict in place of a pair is a row of a file.
        A question with options is (question, option, option, …), and gets a row of probabilities.
        A retrieval model gives a pair the score that a search of its corpus would.
        `imported` has each imported member's predictions: a file or a DataFrame with ids, or
        numbers as this method returns them.
        """
        if isinstance(pairs, str | Path):
            raise UserError("predict takes pairs or a DataFrame. For a file, use predict_file.")
        scorer, form, task = self._ready, self._scorer.about.form, self._task
        scores_of = scorer.scores if scorer.finder is None else self._reranker.scores_of
        answers: list[Floats] = [np.zeros((0, len(self._shape.titles(form, task))))]
        files, frames = read_imported(scorer, imported), self._frames(pairs, data)
        if files and scorer.finder:
            raise UserError("With an imported member, retrieval takes its queries by predict_file.")
        if files and (frames := list(frames)):
            frames = [whole := as_one(frames)]
            scores_of = with_imported(scorer, files, whole).scores
        for rows in map(self._asked.warn_if_alone, frames):
            answers.append(self._shape.answers(form, task, rows, scores_of(rows)).values)
        scores = np.concatenate(answers)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    def explain(
        self,
        pairs: Iterable[Any] | pd.DataFrame,
        *,
        words: bool = False,
        label: str | None = None,
        **data: Any,
    ) -> "Reasons":
        """A row for each pair, whose columns with `base` sum to the `score` that `predict` gives.

        There is a column for each field of records, for each family of texts or, with `words`, for
        each word. `label` names one of several classes, options or targets in place of the
        likeliest. A notebook draws the first rows as waterfalls.
        """
        from .reasons import as_frame

        if isinstance(pairs, str | Path):
            raise UserError("explain takes pairs or a DataFrame. For a file, use explain_file.")
        found = list(self._explained(self._frames(pairs, data), label, words=words))
        return as_frame(found, pairs.index if isinstance(pairs, pd.DataFrame) else None)

    def explain_file(
        self, file: str | Path, *, words: bool | None = None, label: str | None = None, **data: Any
    ) -> Iterator[dict[str, Any]]:
        """For each of a file's pairs, what `pairstack explain --json` prints."""
        if words is None:
            words = not self._ready.about.has_fields
            if words and self._scorer.has_frozen_models:
                log.info("The words of a pair take some seconds. --no-words leaves them out.")
        frames = tee(self._frames(Path(file), data))
        by_word = self._explained(frames[1] if words else (), label, words=True)
        for pair, of, (base, parts, score, _) in self._explained(frames[0], label, words=False):
            found: dict[str, Any] = {"id": str(pair), **({} if of is None else {"label": of})}
            found |= {"score": score, "base": base, "parts": parts}
            if more := next(by_word, None):
                found["words"] = {"base": more.reason.base, "parts": more.reason.parts}
            yield found

    def with_tables(
        self,
        left: Rows | None = None,
        right: Rows | None = None,
        *,
        known_queries: Rows | Sequence[Rows] = (),
        encoding: str | None = None,
    ) -> "Bundle":
        """The same model with these tables of records: ids, and rivals, are looked up in them.

        `known_queries` holds the training queries, for a retrieval model that compares new queries
        with them, where the left table does not.
        """
        about, tables = self._scorer.about, {}
        if not about.with_data:
            encoding = encoding or about.reading.settings.get("encoding")
        one_table = isinstance(self._shape, WholeTablesShape) and len(self._shape.sides) == 1
        if right is None and (one_table or (about.one_table and self._scorer.lacking_tables)):
            right = left
        for side, given in zip(SIDES, (left, right), strict=True):
            if given is None:
                continue
            layout = about.reading.records
            if layout is None or not (side in about.table_sides or self.resolves_tables):
                raise UserError(f"This model was trained without a {side} table. Leave that out.")
            table = read_beside(given, f"The {side} table", encoding)
            tables[side] = make_lookup(table, layout, side)
        many = [known_queries] if isinstance(known_queries, Rows) else known_queries
        queries = [one if isinstance(one, pd.DataFrame) else Path(one).absolute() for one in many]
        files = [Path(one) for one in (left, right, *queries) if isinstance(one, str | Path)]
        scorer = self._scorer.with_tables(tables) if tables else self._scorer
        return Bundle(
            self._folder, scorer, [*self._inputs, *files], [*self._known_queries, *queries]
        )

    def decide(self, scores: ArrayLike) -> list[str]:
        """The labels for what `predict` gave, by the threshold or the cuts that the run chose."""
        task, scorer, about = self._task, self._scorer, self._scorer.about
        if task.has_targets or not (task.has_classes or scorer.ensemble.test_decoder.levels):
            raise UserError("This bundle predicts numbers, so its scores are the answer.")
        try:
            values = np.asarray(scores, np.float64)
        except (TypeError, ValueError):
            raise UserError("decide takes the numbers that predict returns.") from None
        width = len(self._shape.titles(about.form, task))
        if not values.ndim or values.shape[1:] != (width,) * (width > 1):
            raise UserError(f"decide takes what predict returns, not the shape {values.shape}.")
        values = values.reshape(len(values), width)
        return self._shape.decide(about.form, task, about.reading, values, scorer.decisions)

    def predict_file(
        self,
        file: str | Path,
        out: str | Path,
        *,
        scores: bool = False,
        imported: Mapping[str, ImportSource] | None = None,
        **data: Any,
    ) -> int:
        """Write a file's predictions in the submission's form, and return how many rows it has.

        With `scores`, numbers take the place of labels. Keywords are `[data]` settings for this
        file, such as `left`, `id`, `encoding` or `texts`.
        """
        if self.resolves_tables:
            return self.resolve_file(file, None, out, **data)
        file, named, rows = Path(file), Path(out), self._asked.new_rows(data)
        theirs = [Path(one) for one in (imported or {}).values() if isinstance(one, str | Path)]
        out = output_file(named, self._folder, [file, *rows.data.texts, *theirs, *self._inputs])
        scorer = self._scorer = self._ready
        files = read_imported(scorer, imported)
        given = self._scorer.about.reading.settings.items()
        if kept := [f"{key} = {v}" for key, v in given if key in FILE_FORMAT and key not in data]:
            log.info("Reading %s as in training: %s.", file, ", ".join(kept))
        if self._scorer.ensemble.is_collective:
            log.warning("%s", COLLECTIVE)
        finds = self._scorer.finder is not None
        parts = candidates_of(file, rows.data, self._reranker) if finds else rows.of_file(file)
        first, done, lines = next(parts), 0, 0
        if files:
            first = replace(first, rows=as_one(part.rows for part in chain([first], parts)))
            scorer = with_imported(scorer, files, first.rows)
        by_group = not self._shape.has_lone_pairs
        written = SubmissionFile(named, first.form, scores=scores)
        if scores or not first.form.has_lists:
            check_length(named, first.total)

        def rendered() -> Iterator[bytes]:
            nonlocal done, lines
            reformed = (replace(part, form=written.form) for part in chain([first], parts))
            for part, content in scorer.render(reformed, scores=scores):
                done += len(part.rows)
                lines += part.rows["group"].nunique() if by_group else len(part.rows)
                show(done / part.total)
                yield content

        with progress("Predicting", 1) as show, drafting(out) as draft, draft.open("wb") as sink:
            written.write(rendered(), sink)
        return lines

    @property
    def resolves_tables(self) -> bool:
        """Whether dedupe or link made it."""
        return self._scorer.entities is not None

    def resolve(self, left: Rows, right: Rows | None = None, **data: Any) -> pd.DataFrame:
        """Deduplicate a table, or link two, as the run did its own. Returns what that writes.

        Keywords say how the files are laid out, such as `encoding` or `sheet`.
        """
        scorer, shape, reading = self._scorer, self._shape, self._scorer.about.reading
        if scorer.entities is None or not isinstance(shape, WholeTablesShape):
            raise UserError("This bundle scores pairs. Only one of dedupe or link takes tables.")
        given = [left] if right is None else [left, right]
        if len(given) != len(shape.sides):
            wanted = "two tables" if right is None else "one table"
            raise UserError(f"A bundle of {shape.name} takes {wanted}.")
        entities = new_entity_tables(given, reading, self._asked.new_rows(data).data)
        with limited_to(scorer.threads):
            found = scorer.entities.resolve(
                entities, reading, lambda rows: scorer.scores(rows)[:, 0], scorer.threads
            )
        return shape.answer(entities, reading, found).table

    def resolve_file(
        self, left: str | Path, right: str | Path | None, out: str | Path, **data: Any
    ) -> int:
        """Write what `resolve` gives, and return how many rows it has."""
        check_ending(Path(out))
        inputs = [*map(Path, filter(None, [left, right])), *self._inputs]
        destination, answer = (
            output_file(Path(out), self._folder, inputs),
            self.resolve(left, right, **data),
        )
        with drafting(destination) as draft, draft.open("wb") as sink:
            write_texts(answer, Path(out), sink)
        return len(answer)

    def index(
        self,
        corpus: Corpus | None = None,
        *,
        column: str | None = None,
        encoding: str | None = None,
        positive: str | None = None,
    ) -> "Index":
        """Prepare texts for searching: a list, a Series, a file of lines, or a table's `column`.

        A folder is one that `Index.save` wrote. Without a corpus, it is the bundle's right table.
        Results are ranked by the probability of the label `positive`, by default the run's.
        """
        from ..stacking.bundle.saved_index import open_index
        from .search import Index

        scorer = self._scorer
        if self._task.has_targets or self._task.picks_one:
            what = "has several targets" if self._task.has_targets else "chooses among options"
            raise UserError(f"This bundle {what}, so it has no one score to search by.")
        self._asked.check_bare_texts()

        def index(table: Lookup, stored: Path | None = None) -> Index:
            own = scorer
            if "right" in scorer.tables and table.digest == scorer.tables["right"].digest:
                stored = stored or scorer.index
            elif "right" in scorer.about.table_sides:
                own = scorer.with_tables({"right": table})
            return Index(self._complete(own), table, positive, stored)

        if isinstance(corpus, str | Path) and Path(corpus).is_dir():
            return open_index(Path(corpus), scorer, index)
        if corpus is not None:
            return index(
                records_of(corpus, scorer.about.reading.records, "right", column, encoding)
            )
        if "right" not in scorer.tables:
            raise UserError("This bundle holds no corpus. Name one to search.")
        return index(scorer.tables["right"])

    @cached_property
    def _ready(self) -> Scorer:
        return self._complete(self._scorer)

    @cached_property
    def _reranker(self) -> "Reranker":
        from ..stacking.bundle.reranking import Reranker

        return Reranker(self._ready, self._ready.tables["right"], self._ready.index)

    def _explained(
        self, frames: Iterable[pd.DataFrame], label: str | None, *, words: bool
    ) -> Iterator["Explained"]:
        from .reasons import explained

        reranker = self._reranker if self._ready.finder else None
        return explained(self._ready, reranker, frames, label, words=words)

    def _frames(self, pairs: Iterable[Any] | Rows, data: dict[str, Any]) -> Iterable[pd.DataFrame]:
        _ = self._ready  # a missing table is the first thing to say
        return self._asked.frames(pairs, data)

    def _complete(self, scorer: Scorer) -> Scorer:
        return with_users_data(scorer, self._folder, self._known_queries, self._asked)
