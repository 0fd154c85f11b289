"""From bytes to text, whatever the encoding and the line ends."""

import codecs
from collections.abc import Callable, Iterable, Iterator

import chardet

from ...runtime.errors import UserError
from ...runtime.progress import log
from . import limits

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
"""chardet's names for files that start with a byte-order mark."""
_CANDIDATES = (
    *_MARKED,
    *("ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252", "iso8859-1", "cp1251"),
    *("gb18030", "cp950", "cp949", "cp932"),
)
"""Without Latin-1, one byte that cp1252 lacks would have a Western file taken for Japanese."""
_READ_AS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "iso8859-1": "cp1252"}
_CHUNK = 64
"""A multiple of four, so that leaving chunks out cuts no unit of UTF-16 or UTF-32."""
_SAMPLE_START = 1024
_SAMPLE_NON_ASCII = 256
"""Enough to tell the candidates apart. Few, because one bad byte among them rules UTF-8 out."""
_TEXT_CONTROLS = bytes.maketrans(b"\x01\x1a\x1b\x1c\x1d\x1e\x1f", b" " * 7)
"""Separators, DOS's end mark and colour codes, for which chardet would call a file binary."""
_LOST = "\ufffd"
_END_MARKS = "\x1a\x00"
_LONGEST_LINE = 64 * limits.FIELD_CHARACTERS


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line ended by `\\n`, and the name of its encoding."""
    encoding = _choose(name, [content], encoding)
    try:
        text = _plain_line_ends(content.decode(encoding))
    except UnicodeError:
        text = _plain_line_ends(content.decode(encoding, errors="replace"))
        _report_lost_bytes(name, text.split("\n"), encoding)
    return text.lstrip("\ufeff").rstrip(_END_MARKS), encoding


class DecodedLines:
    """The lines of what `decode` gives, for a file too big to hold. Each loop reads it anew."""

    def __init__(self, name: str, blocks: Callable[[], Iterator[bytes]], encoding: str | None):
        self._name, self._blocks = name, blocks
        self.encoding = _choose(name, blocks(), encoding)
        try:
            for _ in codecs.iterdecode(blocks(), self.encoding):
                pass
        except UnicodeError:
            _report_lost_bytes(name, self, self.encoding)

    def __iter__(self) -> Iterator[str]:
        rest = None
        for block in codecs.iterdecode(self._blocks(), self.encoding, "replace"):
            text = block.lstrip("\ufeff") if rest is None else rest + block
            settled = text.rstrip("\r")  # the next block may start with the line feed
            *lines, rest = _plain_line_ends(settled).split("\n")
            rest += text[len(settled) :]
            if len(rest) > _LONGEST_LINE:
                raise limits.field_too_long(self._name)
            yield from lines
        yield from _plain_line_ends(rest or "").rstrip(_END_MARKS).split("\n")


def _choose(name: str, blocks: Iterable[bytes], given: str | None) -> str:
    """`given` overrules a guess. It is for all of a run's files, so a file's own mark stands."""
    sample = _sample(blocks)
    found = chardet.detect(
        sample + b"\0",  # a byte beyond `max_bytes` says that the sample may end inside a character
        max_bytes=len(sample),
        include_encodings=_CANDIDATES,
        compat_names=False,
    )["encoding"]
    if given and found not in _MARKED:
        encoding = given
    elif found:
        encoding = _READ_AS.get(found, found)
    else:
        raise UserError(
            f"{name} is not text. Save it as CSV, JSON Lines, Parquet or xlsx. "
            "If it is text, name its encoding with --encoding."
        )
    try:
        b" ".decode(encoding, errors="replace")
    except LookupError:
        raise UserError(f"Unknown --encoding {encoding!r}. Try utf-8, gb18030 or cp1252.") from None
    return encoding


def _sample(blocks: Iterable[bytes]) -> bytes:
    """The file's start, and its first bytes that are not ASCII, however late those come.

    chardet's statistics see only the first 16 kB of what it is given.
    """
    sample, non_ascii = b"", 0
    for chunk in _chunks(blocks):
        # A character's last byte may look like ASCII, and lie in the next chunk.
        if not chunk.isascii() or len(sample) < _SAMPLE_START or sample[-1] > 127:
            sample += chunk
            non_ascii += sum(byte > 127 for byte in chunk)
            if non_ascii > _SAMPLE_NON_ASCII:
                break
    return sample.rstrip(b"\0").translate(_TEXT_CONTROLS) or b"\n"


def _chunks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        content = rest + block
        end = len(content) - len(content) % _CHUNK
        yield from (content[start : start + _CHUNK] for start in range(0, end, _CHUNK))
        rest = content[end:]
    yield rest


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
        raise UserError(f"{problem} Name its encoding with --encoding, or save it as UTF-8.")
    log.warning("%s They are read as %s.", problem, _LOST)
