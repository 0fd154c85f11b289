"""From bytes to text, whatever the encoding and the line ends."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator

from ..runtime.errors import UserError
from ..runtime.progress import log
from . import limits

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
"""chardet's names for files that start with a byte-order mark."""
_CANDIDATES = (
    *_MARKED,
    *("ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252", "iso8859-1", "cp1251"),
    *("gb18030", "cp950", "cp949", "cp932"),
)
"""Without Latin-1, one byte that cp1252 lacks would have a Western file taken for Japanese."""
_READ_AS = {None: "utf-8", "ascii": "utf-8", "utf-8-sig": "utf-8", "iso8859-1": "cp1252"}
_UNSURE = 0.03
"""UTF-8 with a few bad bytes gets any code page, below this confidence. Real ones get over 0.08."""
_GARBLED = re.compile("[Â-ß][^\0-\x7fÀ-ÿ]|[à-ô][^\0-\x7fÀ-ÿ]{2}")
"""UTF-8 as it looks in cp1252."""
_UNDEFINED = re.compile("[\x80-\x9f]")
_LOST = "\ufffd"
_END_MARKS = "\x1a\x00"
_LONGEST_LINE = 64 * limits.FIELD_CHARACTERS


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line ended by `\\n`, and the name of its encoding."""
    encoding, codec = _choose(content, len(content) + 1, encoding)
    text = _plain_line_ends(content.decode(codec, errors="replace"))
    if codec != encoding:
        text = "\n".join(map(_mended, text.split("\n")))
    if _LOST in text and not _decodes([content], encoding):
        _report_lost_bytes(name, text.split("\n"), encoding)
    return text.lstrip("\ufeff").rstrip(_END_MARKS), encoding


class DecodedLines:
    """The lines of what `decode` gives, for a file too big to hold. Each loop reads it anew."""

    def __init__(self, name: str, blocks: Callable[[], Iterator[bytes]], encoding: str | None):
        self._name, self._blocks = name, blocks
        first = next(blocks(), b"")
        telling = next((one for one in blocks() if not one.isascii() or b"\0" in one), first)
        # A full block may end inside a character, which chardet forgives beyond `max_bytes`.
        self.encoding, self._codec = _choose(telling, max(len(first) - 4, 1 << 16), encoding)
        if not _decodes(blocks(), self.encoding):
            _report_lost_bytes(name, self, self.encoding)

    def __iter__(self) -> Iterator[str]:
        return self._lines() if self._codec == self.encoding else map(_mended, self._lines())

    def _lines(self) -> Iterator[str]:
        rest = None
        for block in codecs.iterdecode(self._blocks(), self._codec, "replace"):
            text = block.lstrip("\ufeff") if rest is None else rest + block
            settled = text.rstrip("\r")  # the next block may start with the line feed
            *lines, rest = _plain_line_ends(settled).split("\n")
            rest += text[len(settled) :]
            if len(rest) > _LONGEST_LINE:
                raise limits.field_too_long(self._name)
            yield from lines
        yield from _plain_line_ends(rest or "").rstrip(_END_MARKS).split("\n")


def _choose(content: bytes, most: int, given: str | None) -> tuple[str, str]:
    """The encoding's name, and the codec: for a guess of cp1252, ftfy's, which loses no byte.

    `given` overrules a guess. It is for all of a run's files, so a file's own mark stands.
    """
    import chardet
    import ftfy.bad_codecs  # noqa: F401 - it registers its codecs

    guess = chardet.detect(
        content, max_bytes=most, include_encodings=_CANDIDATES, compat_names=False
    )
    found = guess["encoding"] if guess["confidence"] >= _UNSURE else "cp1252"
    if not given or found in _MARKED:
        encoding = _READ_AS.get(found) or str(found)
        return encoding, "sloppy-cp1252" if encoding == "cp1252" else encoding
    try:
        b" ".decode(given, errors="replace")
    except LookupError:
        raise UserError(f"Unknown --encoding {given!r}. Try utf-8, gb18030 or cp1252.") from None
    return given, given


def _mended(line: str) -> str:
    if line.isascii():
        return line
    if _GARBLED.search(line):
        import ftfy

        line = ftfy.fix_encoding(line, restore_byte_a0=False, fix_c1_controls=False)
    return _UNDEFINED.sub(_LOST, line)


def _decodes(blocks: Iterable[bytes], encoding: str) -> bool:
    try:
        for _ in codecs.iterdecode(blocks, encoding):
            pass
    except UnicodeError:
        return False
    return True


def _plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    # Among line feeds, an odd carriage return is part of a text and does not end its row.
    return text.replace("\r", "\n" if 2 * text.count("\r") >= text.count("\n") else " ")


def _report_lost_bytes(name: str, lines: Iterable[str], encoding: str) -> None:
    damaged = [number for number, line in enumerate(lines, 1) if _LOST in line]
    problem = f"{name} has bytes that are not {encoding} in {limits.listed('line', damaged)}."
    if limits.is_widespread(len(damaged), sum(1 for _ in lines)):
        raise UserError(
            f"{problem} If it is text, name its encoding with --encoding. If it is not text, "
            "save it as CSV, JSON Lines, Parquet or xlsx."
        )
    if damaged:
        log.warning("%s They are read as %s.", problem, _LOST)
