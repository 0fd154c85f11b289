"""From bytes to text, whatever the encoding and the line ends."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import islice

from ...runtime.errors import UserError
from ...runtime.progress import log
from . import limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 1 << 16
_LOST = "\ufffd"
_END_MARKS = "\x1a\x00"
_LONGEST_LINE = 64 * limits.FIELD_CHARACTERS

# Text in the right encoding is mostly these; the same bytes in a wrong one are rare characters.
_EVERYDAY = {
    "gb18030": "的一是不了在人有我他这个们中来上大为和到以时要就出会可也你能么怎什吗何，。？",
    "cp950": "的一是不了在人有我他這個們中來上大為和到以時要就出會可也你能麼怎什嗎何，。？",
    "cp949": "이다는에의가을를하고지한로서기도사어은나아요리자해니게",
    "cp932": "のにはをたがでてとしれいかすなまるっんこ、。",
    "cp1251": "оеаинтср",
}


def decode(name: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line ended by `\\n`, and the name of its encoding."""
    encoding = _choose(name, content, encoding)
    try:
        text = _plain_line_ends(content.decode(encoding))
    except UnicodeError:
        text = _plain_line_ends(content.decode(encoding, errors="replace"))
        _report_lost_bytes(name, text.split("\n"), encoding)
    return text.lstrip("\ufeff").rstrip(_END_MARKS), encoding


class Lines:
    """The lines of what `decode` gives, for a file too big to hold. Each loop reads it anew."""

    def __init__(self, name: str, blocks: Callable[[], Iterator[bytes]], encoding: str | None):
        self._name, self._blocks = name, blocks
        self.encoding = _choose(name, _telling_part(blocks()), encoding)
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


def _telling_part(blocks: Iterator[bytes]) -> bytes:
    """What the encoding is told by: the file's start, and its first lines that are not ASCII."""
    part = next(blocks, b"")
    if part.isascii():
        part += next((block for block in blocks if not block.isascii()), b"")
    return part + next(blocks, b"").partition(b"\n")[0]


def _choose(name: str, content: bytes, encoding: str | None) -> str:
    marked = next((codec for mark, codec in _MARKS if content.startswith(mark)), None)
    encoding = marked or encoding or _guess(name, content)
    try:
        b" ".decode(encoding, errors="replace")
    except LookupError:
        raise UserError(f"Unknown --encoding {encoding!r}. Try utf-8, gb18030 or cp1252.") from None
    return encoding


def _plain_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    # Among line feeds, an odd carriage return is part of a text and does not end its row.
    return text.replace("\r", "\n" if 2 * text.count("\r") >= text.count("\n") else " ")


def _guess(name: str, content: bytes) -> str:
    head = content[:_SAMPLE_BYTES].rstrip(b"\0")
    even, odd = head[::2].count(0), head[1::2].count(0)
    if even + odd > max(2, len(head) / 200):
        if min(even, odd) > max(even, odd) / 2:
            raise UserError(f"{name} is not text. Save it as CSV, JSON Lines, Parquet or xlsx.")
        return "utf-16-le" if odd > even else "utf-16-be"
    try:
        content.decode()
    except UnicodeDecodeError:
        if not _is_damaged_utf8(content):
            return _guess_legacy(name, content)
    return "utf-8"


def _is_damaged_utf8(content: bytes) -> bool:
    """Other encodings form a sound UTF-8 character by chance, but seldom a whole line."""
    lines = [line.decode(errors="replace") for line in _foreign_lines(content, 100_000)]
    lost = [line.count(_LOST) for line in lines]
    foreign = sum(len(line) - len(line.encode("ascii", errors="ignore")) for line in lines)
    return 2 * lost.count(0) >= len(lines) or foreign > 4 * sum(lost)


def _foreign_lines(content: bytes, most: int) -> Iterator[bytes]:
    return islice((line for line in BytesIO(content) if not line.isascii()), most)


def _guess_legacy(name: str, content: bytes) -> str:
    if declared := re.match(rb"<\?xml[^>]*encoding=[\"']((?!utf)[\w-]+)", content, re.IGNORECASE):
        return declared[1].decode()
    sample = b"".join(_foreign_lines(content, 500))
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    # Accents and curly quotes stand alone among ASCII letters; other scripts come in long runs.
    if sum(run for run in runs if run > 2) <= 0.2 * sum(runs):
        return "cp1252"
    shares = {codec: _everyday_share(sample, codec) for codec in _EVERYDAY}
    best = max(shares, key=shares.__getitem__)
    sparse = sum(runs) < 0.15 * len(sample)
    if shares[best] > (0.1 if sparse else 0):
        return best
    if _LOST not in sample.decode("gb2312" if sparse else "gb18030", errors="replace"):
        return "gb18030"
    if sparse:
        return "cp1252"
    raise UserError(
        f"{name} is not UTF-8, and its encoding cannot be told. "
        "Name it with --encoding, or save the file as UTF-8."
    )


def _everyday_share(sample: bytes, codec: str) -> float:
    """How far the share of everyday characters is above what a wrong encoding gives by chance."""
    foreign = [c for c in sample.decode(codec, errors="replace") if not c.isascii()]
    everyday = sum(c in _EVERYDAY[codec] for c in foreign) - 2 * foreign.count(_LOST)
    return everyday / max(1, len(foreign)) - (0.4 if codec == "cp1251" else 0.03)


def _report_lost_bytes(name: str, lines: Iterable[str], encoding: str) -> None:
    damaged = [number for number, line in enumerate(lines, 1) if _LOST in line]
    problem = f"{name} has bytes that are not {encoding} in {limits.listed('line', damaged)}."
    if limits.is_widespread(len(damaged), sum(1 for _ in lines)):
        raise UserError(f"{problem} Name its encoding with --encoding, or save it as UTF-8.")
    log.warning("%s They are read as %s.", problem, _LOST)
