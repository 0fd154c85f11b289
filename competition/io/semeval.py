"""The XML of SemEval Task 3: 2015's questions with comments, and 2016/17's threads."""

import re
from dataclasses import replace
from xml.parsers import expat

from ..dataset.form import SubmissionForm
from ..runtime.errors import UserError
from ..runtime.progress import log
from . import limits
from .table import Convention, Table, make_table

XML = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|[\w:.-]+(\s[^<>]*)?>\s*<)")

_ROLES = {
    "id": "id",
    "group": "thread",
    "left": "subject",
    "body": "body",
    "right": "comment",
    "label": "label",
    "position": "position",
    "author": "author",
    "asker": "asker",
}
SEMEVAL_2015 = Convention(
    _ROLES,
    labels=("Good", "Potential", "Bad", "Dialogue", "Not English", "Other"),
    positive="Good",
    negative="Bad",
    metric="f1",
    form=SubmissionForm(kind="semeval2015", title="SemEval 2015", suffix=".txt"),
    keys=("thread", "id"),
)
SEMEVAL_2016 = replace(
    SEMEVAL_2015,
    metric="semeval-map",
    form=SubmissionForm(kind="semeval2016", title="SemEval 2016/17", suffix=".txt"),
)

_COLUMNS = (*_ROLES.values(), "category", "type", "year")
_QUESTIONS = {"Question": SEMEVAL_2015, "RelQuestion": SEMEVAL_2016}
_COMMENTS = ("Comment", "RelComment")
_TEXTS = {
    "QSubject": "subject",
    "RelQSubject": "subject",
    "QBody": "body",
    "RelQBody": "body",
    "CSubject": "title",
    "CBody": "comment",
    "RelCBody": "comment",
    "RelCText": "comment",
}
_REPEAT = "SubtaskA_Skip_Because_Same_As_RelQuestion_ID"


def read_semeval(name: str, text: str) -> Table:
    reader = _Reader(name)
    try:
        start = text.index("<")
        reader.lines_above = text.count("\n", 0, start)
        reader.parser.Parse(text[start:], True)
    except expat.ExpatError as error:
        raise UserError(
            f"{name}, line {error.lineno + reader.lines_above}: the XML is not well formed "
            f"({expat.ErrorString(error.code)}). Correct it, or download the file again."
        ) from None
    if not reader.rows:
        raise UserError(
            f"{name} is XML, but holds no SemEval <Comment> or <RelComment>. "
            "Save other data as CSV or JSON Lines."
        )
    if reader.repeats:
        skipped = limits.counted(reader.repeats, "thread")
        log.info("%s: skipped %s that the file marks as repeated.", name, skipped)
    columns = list(zip(*reader.rows, strict=True))
    table = make_table(name, f"{reader.convention.form.title} XML", _COLUMNS, columns, reader.lines)
    return replace(table, convention=reader.convention)


class _Reader:
    """Collects a row for each comment as the parser goes by. No entity is declared or loaded."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.convention = SEMEVAL_2016
        self.rows: list[list[str]] = []
        self.lines: list[int] = []
        self.lines_above = self.repeats = 0
        self._depth = self._position = self._line = 0
        self._is_repeat = False
        self._question: dict[str, str] = {}
        self._comment: dict[str, str] = {}
        self._text: list[str] | None = None
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.specified_attributes = True  # a DTD's defaults could multiply a long text
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._characters
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.SkippedEntityHandler = self._refuse_entity

    @property
    def _here(self) -> int:
        return self.parser.CurrentLineNumber + self.lines_above

    def _refuse(self, problem: str) -> UserError:
        return UserError(f"{self.name}, line {self._here}: {problem}")

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise self._refuse(f"the entity {entity!r} is not expanded. Write out its text instead.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.DEPTH:
            raise self._refuse(f"elements nest more than {limits.DEPTH} deep, which is the limit.")
        tag = tag.rpartition(":")[2]
        if tag == "Thread":
            self._is_repeat = _REPEAT in attributes
            self.repeats += self._is_repeat
            self._question = {}
        elif tag in _QUESTIONS:
            self.convention = _QUESTIONS[tag]
            thread = self._identifier(tag, attributes, "QID", "RELQ_ID")
            self._position = 0
            self._question = {
                "thread": thread,
                "asker": _person(attributes, "Q"),
                "category": attributes.get("QCATEGORY") or attributes.get("RELQ_CATEGORY", ""),
                "type": attributes.get("QTYPE", ""),
                # Threads gathered from 2016 on are named for the search that found them: Q1_R4.
                "year": "2016" if re.search(r"_R\d", thread) else "2015",
            }
        elif tag in _COMMENTS:
            if not self._question:
                raise self._refuse(f"a <{tag}> comes before its question. Move it after.")
            self._position += 1
            self._line = self._here
            self._comment = {
                "id": self._identifier(tag, attributes, "CID", "RELC_ID"),
                "author": _person(attributes, "C"),
                "label": attributes.get("CGOLD") or attributes.get("RELC_RELEVANCE2RELQ", ""),
                "position": str(self._position),
            }
        elif tag in _TEXTS:
            self._text = []

    def _identifier(self, tag: str, attributes: dict[str, str], old: str, new: str) -> str:
        wanted = new if tag.startswith("Rel") else old
        if not attributes.get(wanted):
            raise self._refuse(f"a <{tag}> has no {wanted}. Add it.")
        return attributes[wanted]

    def _characters(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def _end(self, tag: str) -> None:
        self._depth -= 1
        tag = tag.rpartition(":")[2]
        if tag in _TEXTS and self._text is not None:
            owner = self._question if "Q" in tag else self._comment
            owner[_TEXTS[tag]] = "".join(self._text).strip()
            self._text = None
        elif tag in _COMMENTS and not self._is_repeat:
            row = self._question | self._comment
            row["comment"] = _with_title(row.get("title", ""), row.get("comment", ""))
            self.rows.append([row.get(column, "") for column in _COLUMNS])
            self.lines.append(self._line)


def _person(attributes: dict[str, str], post: str) -> str:
    """All anonymous posts share a user id, but not a writer."""
    if attributes.get(f"REL{post}_USERNAME") == "anonymous":
        return ""
    return attributes.get(f"{post}USERID") or attributes.get(f"REL{post}_USERID", "")


def _with_title(title: str, body: str) -> str:
    """The forum fills an empty title with 'RE: the subject' or with the body's first words."""
    if not body:
        return title
    start = "".join(title.rstrip(".").split())
    if title.startswith("RE:") or "".join(body.split()).startswith(start):
        return body
    return f"{title}\n{body}"
