"""`pairstack label`: the page, and the same questions as a spreadsheet."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from ..api.entities import comparing, entity_source
from ..api.run import Run
from ..competition.io.output_formats import check_ending, write_texts
from ..competition.readers.entity_tables import read_labels
from ..competition.runtime.destination import check_file
from ..competition.runtime.errors import UserError
from ..competition.runtime.files import drafting
from ..competition.runtime.progress import printable
from .label_file import LabelFile, holds_only_questions, is_blank
from .label_session import LabelSession
from .label_views import ROWS_SHOWN
from .server import BackgroundServer, guarded_app, listen


class _Answer(BaseModel):
    records: tuple[int, int]
    label: Literal["1", "0", "unsure"]


class _Split(BaseModel):
    leaving: list[int] = Field(max_length=ROWS_SHOWN)
    staying: list[int] = Field(max_length=ROWS_SHOWN)


class LabelPage:
    """A notebook shows it in place. It is served until `stop`, or until Python ends."""

    def __init__(self, session: LabelSession, server: BackgroundServer) -> None:
        self._session, self._server, self.url = session, server, server.url

    def wait(self) -> None:
        self._server.wait()

    def stop(self) -> None:
        self._server.stop()
        self._session.close()

    def __repr__(self) -> str:
        return f"<LabelPage {self.url}>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:640px;border:0"
        return f'<iframe title="Labelling" src="{self.url}" style="{style}"></iframe>'


def label(run: Run, labels: str | Path = "labels.csv", *, port: int = 0) -> LabelPage:
    """Serve the page for a run of dedupe or link. Each answer is added to the file `labels`.

    page = label(run, "labels.csv")
    run.add_labels("labels.csv")  # when you have answered enough
    """
    path = Path(labels).absolute()
    check_file(path, _tables_of(run), "The labels", "--labels")
    file = LabelFile(path)
    if len(file.rows):
        read_labels(path, entity_source(run.pipeline).entities)  # its faults are named by line
    listener = listen(port)
    try:
        with comparing(run.pipeline) as source:
            _ = source.matching
            session = LabelSession(source, file)
    except BaseException:
        listener.close()
        raise
    return LabelPage(session, BackgroundServer(_app(session), listener))


def serve_page(run: Run, labels: Path, port: int) -> None:
    page = label(run, labels, port=port)
    print(f"Open {page.url} and answer. Each answer is saved at once. Ctrl-C ends it.", flush=True)
    with suppress(KeyboardInterrupt):
        page.wait()
    page.stop()
    if labels.exists():
        print(printable(f"To use the answers, run dedupe or link with --train {labels}"))


def write_questions(run: Run, labels: Path, count: int, out: Path) -> int:
    """Returns how many there are. A file that holds answers is never replaced."""
    check_ending(out)
    check_file(out, [*run.pipeline.input_files, labels], "The questions")
    if not holds_only_questions(out):
        raise UserError(
            f"{out} holds answers or other data, so it is not replaced. Name another file with "
            "-o, and give each file of answers with --train."
        )
    if not is_blank(labels):
        source = entity_source(run.pipeline)
        source.set_verdicts(source.entities.verdicts + read_labels(labels, source.entities))
    pairs = run.suggest(count)
    if pairs.empty:
        raise UserError("No pair is left to ask about. Run dedupe or link with your answers.")
    with drafting(out) as draft, draft.open("wb") as sink:
        write_texts(pairs, out, sink)
    return len(pairs)


def _tables_of(run: Run) -> list[Path | None]:
    data = run.pipeline.setup.settings.data
    return [data.left_table, data.right_table, data.previous]


def _app(session: LabelSession) -> FastAPI:
    app = guarded_app(openapi_url=None)

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return session.state()

    @app.post("/api/answer")
    def answer(given: _Answer) -> dict[str, Any]:
        session.answer(given.records, given.label)
        return session.state()

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        session.undo()
        return session.state()

    @app.get("/api/clusters")
    def clusters() -> dict[str, Any]:
        return session.clusters()

    @app.post("/api/split")
    def split(given: _Split) -> dict[str, Any]:
        session.split(given.leaving, given.staying)
        return session.state()

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "assets", html=True))
    return app
