"""The states of a cross-encoder's lower layers, which are the same for every fold and epoch."""

import shutil
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...competition.runtime.digest import digest_number

MOST_BYTES = 4_000_000_000
_MORE_FOR_TRAINING = 4
"""Every fold reads the training rows, so their states may take so many times that room."""

Pair = tuple[str, str]

_PAGE = 4096
_COLUMNS = "key INTEGER PRIMARY KEY, size, checksum, content"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class PairStates(NamedTuple):
    """One byte for each value, and a scale for each token."""

    codes: NDArray[np.int8]
    scales: NDArray[np.float32]
    pooled: NDArray[np.float32]
    """The first token's last state, which the frozen top layers make of the others."""

    @classmethod
    def of(cls, states: NDArray[Any], pooled: NDArray[np.float32]) -> "PairStates":
        scales = np.abs(states).max(axis=1, keepdims=True).clip(min=1e-20) / np.float32(127)
        return cls(np.rint(states / scales).astype(np.int8), scales, pooled)


class StateCache:
    """It only saves time: what it has no room for, or has lost, is computed again.

    `depths` are the numbers of top layers whose inputs it keeps, where None stands for a third.
    Without a `path` it lasts as long as the object does.
    """

    def __init__(
        self, depths: Sequence[int | None], path: Path | None = None, *, for_training: bool = False
    ) -> None:
        self.depths, self._path, self._for_training = depths, path, for_training
        self._temporary = None if path else sqlite3.connect("", check_same_thread=False)
        # From Python 3.12 on, threads that share a connection can get each other's rows.
        self._turn = None if path else threading.Lock()

    def __del__(self) -> None:
        if self._temporary:
            self._temporary.close()

    def add(self, depth: int | None, found: Mapping[Pair, PairStates]) -> bool:
        """Whether there was room."""
        rows = []
        for pair, (codes, scales, pooled) in found.items():
            content = pooled.tobytes() + scales.tobytes() + codes.tobytes()
            rows.append((_key(depth, pair), len(pooled), zlib.crc32(content), content))
        with suppress(sqlite3.Error, OSError), self._opened("rwc") as file, file:
            file.execute(f"PRAGMA max_page_count = {max(self._most_bytes() // _PAGE, 1)}")
            file.execute("PRAGMA synchronous = OFF")
            file.execute(f"CREATE TABLE IF NOT EXISTS states ({_COLUMNS})")
            file.executemany("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", rows)
            return True
        return False

    def keep_only(self, pairs: Iterable[Pair]) -> bool:
        """Whether that made room, which earlier test files or other depths had taken."""
        wanted = np.fromiter((_key(one, pair) for pair in pairs for one in self.depths), np.int64)
        with suppress(sqlite3.Error, OSError), self._opened("rw") as file, file:
            keys = np.fromiter((key for (key,) in file.execute("SELECT key FROM states")), np.int64)
            others = keys[~np.isin(keys, wanted)].tolist()
            file.executemany("DELETE FROM states WHERE key = ?", zip(others))
            return bool(others)
        return False

    def lacks(self, depth: int | None, pairs: Sequence[Pair]) -> list[Pair]:
        """Those that are missing or damaged."""
        whole = set[Pair]()
        with suppress(sqlite3.Error, OSError):
            whole = {pair for pair, _ in self._read(depth, pairs)}
        return [pair for pair in dict.fromkeys(pairs) if pair not in whole]

    def get(self, depth: int | None, pairs: Sequence[Pair]) -> dict[Pair, PairStates]:
        """Those that it has, whole."""
        with suppress(sqlite3.Error, OSError):
            return dict(self._read(depth, pairs))
        return {}

    def _read(self, depth: int | None, pairs: Sequence[Pair]) -> Iterator[tuple[Pair, PairStates]]:
        query = "SELECT size, checksum, content FROM states WHERE key = ?"
        with self._opened("ro") as file:
            for pair in dict.fromkeys(pairs):
                for size, checksum, content in file.execute(query, [_key(depth, pair)]):
                    if isinstance(content, bytes) and zlib.crc32(content) == checksum:
                        yield pair, _unpacked(content, size)

    def _most_bytes(self) -> int:
        """It leaves half of the disk's room to the results, which cannot do without."""
        if self._path is None:
            return MOST_BYTES
        room = shutil.disk_usage(self._path.parent).free + self._path.stat().st_size
        return min(MOST_BYTES * (_MORE_FOR_TRAINING if self._for_training else 1), room // 2)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        """A file that proves to be damaged is deleted, so that it can be filled again."""
        if self._path is None:
            assert self._temporary is not None and self._turn is not None
            with self._turn:
                yield self._temporary
            return
        if mode == "rwc":
            self._path.parent.mkdir(parents=True, exist_ok=True)
        address = f"{self._path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as file:
                yield file
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                self._path.unlink(missing_ok=True)
            raise


def _unpacked(content: bytes, size: int) -> PairStates:
    tokens = (len(content) - 4 * size) // (4 + size)
    floats = np.frombuffer(content, np.float32, size + tokens)
    codes = np.frombuffer(content, np.int8, offset=floats.nbytes).reshape(tokens, size)
    return PairStates(codes, floats[size:, None], floats[:size])


def _key(depth: int | None, pair: Pair) -> int:
    return digest_number(str(depth), str(len(pair[0])), *pair)
