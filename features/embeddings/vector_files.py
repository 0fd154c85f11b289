"""Reading GloVe, word2vec and fastText files as streams, keeping only the tokens needed."""

import gzip
import struct
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log, progress

_FASTTEXT = struct.pack("<i", 793712314)
_LONGEST_LINE = 1 << 20
_EXPECTED = "Expected GloVe, word2vec or fastText vectors, plain or gzipped."


def read_vectors(path: Path, tokens: Sequence[str]) -> Floats:
    """A float32 row per token, zeros where the file has none. The content tells the format.

    A token takes the entry spelled exactly like it, or else the first that is once lower-cased.
    """
    with path.open("rb") as raw, progress(f"Reading {path.name}", path.stat().st_size) as report:
        zipped = raw.peek(2)[:2] == b"\x1f\x8b"
        file = cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if zipped else raw
        try:
            vectors = _read(file, _Wanted(tokens, lambda: report(raw.tell())))
        except (ValueError, EOFError, struct.error, gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{path}: {error}. {_EXPECTED}") from None
    if (broken := ~np.isfinite(vectors).all(axis=1)).any():
        token = tokens[int(broken.argmax())]
        raise UserError(f"{path}: the vector of {token!r} is not finite. Correct or remove it.")
    found = int(vectors.any(axis=1).sum())
    if len(tokens) and not found:
        raise UserError(
            f"{path} has none of the training tokens, such as {tokens[0]!r}. "
            "Use vectors for the language of the texts."
        )
    log.info("%s has vectors for %s of %s tokens.", path.name, f"{found:,}", f"{len(tokens):,}")
    return vectors


class _Wanted:
    """Decides, entry by entry, which tokens take a file's vector."""

    def __init__(self, tokens: Sequence[str], tick: Callable[[], None]) -> None:
        self.tokens = tokens
        self._without_exact = {token: row for row, token in enumerate(tokens)}
        self._without_any = dict(self._without_exact)
        self._tick, self._seen = tick, 0

    def claim(self, entry: bytes) -> list[int]:
        """The rows that this entry fills."""
        self._seen += 1
        if self._seen % 10_000 == 0:
            self._tick()
        word, rows = entry.decode(errors="replace"), []
        if word in self._without_exact:
            self._without_any.pop(word, None)
            rows.append(self._without_exact.pop(word))
        if (folded := unicodedata.normalize("NFKC", word).lower()) in self._without_any:
            rows.append(self._without_any.pop(folded))
        return rows


def _read(file: BinaryIO, wanted: _Wanted) -> Floats:
    magic = file.read(4)
    if magic == _FASTTEXT:
        return _read_fasttext(file, wanted)
    if magic == b"PK\x03\x04":
        raise ValueError("this is a zip archive; unpack it first")
    file.seek(0)
    first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
    fields, lines = first.split(), iter(lambda: file.readline(_LONGEST_LINE), b"")
    if len(fields) != 2 or not all(map(bytes.isdigit, fields)):
        size = _numbers_in(first)
        if not size:
            raise ValueError("line 1 is not a token followed by numbers")
        return _read_text(enumerate(chain([first], lines), 1), size, None, wanted)
    entries, size = map(int, fields)
    if not 0 < size < _LONGEST_LINE // 16:
        raise ValueError(f"line 1 gives the size of a vector as {size}")
    second = next(lines, b"")
    if _numbers_in(second) >= min(size, 2):
        return _read_text(enumerate(chain([second], lines), 2), size, entries, wanted)
    file.seek(len(first))
    return _read_binary(file, size, entries, wanted)


def _numbers_in(line: bytes) -> int:
    """How many numbers end a line, after a token that may itself be a number or hold spaces."""
    fields = line.split()[1:]
    for found, field in enumerate(reversed(fields)):
        try:
            float(field)
        except ValueError:
            return found
    return len(fields)


def _read_text(
    lines: Iterator[tuple[int, bytes]], size: int, entries: int | None, wanted: _Wanted
) -> Floats:
    vectors, read = np.zeros((len(wanted.tokens), size), np.float32), 0
    for number, line in lines:
        if not (line := line.rstrip().replace(b"\t", b" ")):
            continue
        read += 1
        spaces = line.count(b" ")
        if spaces < size:
            raise ValueError(f"line {number} has {spaces} numbers, where {size} are due")
        # Further spaces belong to the token: GloVe's largest file has such tokens.
        entry = line[: line.index(b" ")] if spaces == size else line.rsplit(b" ", size)[0]
        if rows := wanted.claim(entry):
            try:
                vectors[rows] = np.array(line.rsplit(b" ", size)[1:], np.float32)
            except ValueError:
                raise ValueError(f"line {number} has a value that is not a number") from None
    if entries is not None and read < entries:
        raise ValueError(f"the file ends after {read:,} of its {entries:,} vectors")
    return vectors


def _read_binary(file: BinaryIO, size: int, entries: int, wanted: _Wanted) -> Floats:
    vectors = np.zeros((len(wanted.tokens), size), np.float32)
    for entry, content in _records(file, b" ", 4 * size, entries):
        if rows := wanted.claim(entry.lstrip(b"\n")):
            vectors[rows] = np.frombuffer(content, "<f4")
    return vectors


def _records(
    file: BinaryIO, separator: bytes, width: int, entries: int
) -> Iterator[tuple[bytes, bytes]]:
    """Records of a token, a separator and `width` bytes. Reads beyond the last."""
    buffer, start = b"", 0
    for read in range(entries):
        while (end := buffer.find(separator, start)) < 0 or end + width >= len(buffer):
            more = file.read(_LONGEST_LINE)
            if not more or len(buffer) - start > _LONGEST_LINE:
                raise ValueError(f"the file breaks off after {read:,} of its {entries:,} entries")
            buffer, start = buffer[start:] + more, 0
        yield buffer[start:end], buffer[end + 1 : end + 1 + width]
        start = end + 1 + width


def _read_fasttext(file: BinaryIO, wanted: _Wanted) -> Floats:
    """A word's vector is the mean of its own row, if it has one, and its character n-grams'."""
    from gensim.models.fasttext import ft_ngram_hashes

    _, size, *_, buckets, shortest, longest, _, _ = _unpack(file, "<13id")
    entries, words, _, _, pruned = _unpack(file, "<3i2q")
    own_rows, end = dict[int, int](), file.tell()
    for number, (entry, _) in enumerate(_records(file, b"\0", 9, entries)):
        own_rows |= dict.fromkeys(wanted.claim(entry) if number < words else (), number)
        end += len(entry) + 10
    file.seek(end)
    if pruned > 0 or _unpack(file, "<?2q") != (False, words + buckets, size):
        raise ValueError("this fastText model is quantised or too old; use its .vec file")
    start, parts = file.tell(), list(own_rows.items())
    for token, text in enumerate(wanted.tokens if buckets and longest else ()):
        parts += [(token, words + h) for h in ft_ngram_hashes(text, shortest, longest, buckets)]
    sums = np.zeros((len(wanted.tokens), size), np.float32)
    last, vector = None, np.empty(0, np.float32)
    for token, row in sorted(parts, key=lambda part: part[1]):  # gzip only seeks forwards well
        if row != last:
            file.seek(start + 4 * size * row)
            last, vector = row, np.frombuffer(_exactly(file, 4 * size), "<f4")
        sums[token] += vector
    counts = np.bincount([token for token, _ in parts], minlength=len(sums))
    return np.asarray(sums / np.maximum(counts, 1)[:, None], np.float32)


def _unpack(file: BinaryIO, form: str) -> tuple[Any, ...]:
    return struct.unpack(form, _exactly(file, struct.calcsize(form)))


def _exactly(file: BinaryIO, size: int) -> bytes:
    if len(content := file.read(size)) < size:
        raise ValueError("the file ends too early")
    return content
