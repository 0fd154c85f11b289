"""From a path to its bytes, through gzip, bzip2, xz and zip. Nothing is unpacked to disk."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

from ..runtime.errors import UserError, unknown
from . import limits

_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ\x00"
_WORKBOOK = "xl/workbook.xml"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_LAYERS = 3
_BLOCK = 1 << 20


def read_bytes(path: Path) -> bytes:
    """The content of `path`, which may lead into an archive, as in `data.zip/train.csv`."""
    with _open(path) as (file, member):
        if os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
            raise UserError(f"{path} is over the limit of {limits.FILE_BYTES >> 30} GB. Split it.")
        content = file.read()
    packed = len(content)
    with _unpacking(path):
        for _ in range(_LAYERS + 1):
            stream = _open_layer(path, BytesIO(content), member, packed)
            if stream is None:
                return content
            content, member = _drain(path, stream, packed), None
    raise UserError(f"{path} is packed more than {_LAYERS} times over. Unpack it yourself.")


def read_blocks(path: Path) -> Iterator[bytes]:
    """The content of a file of any size in blocks, with one layer of packing undone."""
    with _open(path) as (file, member), _unpacking(path):
        stream = _open_layer(path, file, member, None) or file
        yield from iter(lambda: stream.read(_BLOCK), b"")


def is_packed(content: bytes) -> bool:
    return content.startswith((_GZIP, _XZ, *_ZIP)) or _BZIP2.match(content) is not None


def is_workbook(content: bytes) -> bool:
    return content.startswith(_ZIP) and _WORKBOOK in zipfile.ZipFile(BytesIO(content)).namelist()


@contextmanager
def _open(path: Path) -> Iterator[tuple[IO[bytes], str | None]]:
    """The file, and the rest of a path that leads into it."""
    archive = next((p for p in path.parents if p.is_file()), None)
    try:
        with (archive or path).open("rb") as file:
            yield file, None if archive is None else path.relative_to(archive).as_posix()
    except FileNotFoundError:
        raise UserError(f"The file {path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name a file inside it.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Download it again.") from None


def _open_layer(
    path: Path, file: IO[bytes], member: str | None, packed: int | None
) -> IO[bytes] | BufferedIOBase | None:
    """`packed` is the size of a file that will be held whole, and so must not unpack to much."""
    start = file.read(16)
    file.seek(0)
    if member and not start.startswith(_ZIP):
        archive_path = path.parents[member.count("/")]
        raise UserError(f"{path} does not exist: {archive_path} is not a folder or a zip file.")
    if start.startswith(_GZIP):
        return gzip.GzipFile(fileobj=file)
    if _BZIP2.match(start):
        return bz2.BZ2File(file)
    if start.startswith(_XZ):
        return lzma.LZMAFile(file)
    if not start.startswith(_ZIP):
        return None
    archive = zipfile.ZipFile(file)
    names = archive.namelist()
    wanted = names if _WORKBOOK in names else [_choose_member(path, names, member)]
    if packed is not None:
        limits.check_unpacked(str(path), sum(archive.getinfo(n).file_size for n in wanted), packed)
    file.seek(0)
    return None if _WORKBOOK in names else archive.open(wanted[0])


def _choose_member(path: Path, names: list[str], wanted: str | None) -> str:
    files = [n for n in names if not n.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", n)]
    if wanted is not None:
        matches = [name for name in files if name == wanted] or [
            name for name in files if name.endswith(f"/{wanted}")
        ]
        if len(matches) != 1:
            raise unknown(f"file in the archive of {path}:", wanted, files[:20])
        return matches[0]
    data = [n for n in files if not re.match(r"(?i)readme|licen[cs]e", PurePosixPath(n).name)]
    if not data:
        raise UserError(f"The archive {path} holds no data file. Download it again.")
    if len(data) > 1:
        raise UserError(
            f"{path} holds several files ({', '.join(data[:10])}). "
            f"Name one, as in {path / data[0]}."
        )
    return data[0]


def _drain(path: Path, stream: IO[bytes] | BufferedIOBase, packed: int) -> bytes:
    content = BytesIO()
    with stream:
        while chunk := stream.read(1 << 22):
            content.write(chunk)
            limits.check_unpacked(str(path), content.tell(), packed)
    return content.getvalue()
