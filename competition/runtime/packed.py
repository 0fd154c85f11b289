"""Millions of strings as one array of bytes, which processes can share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints

_STEP = 65_536


@dataclass(frozen=True, eq=False)
class PackedStrings(Sequence[str]):
    """String `i` is the UTF-8 in `content[starts[i]:ends[i]]`."""

    content: NDArray[np.uint8]
    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: SupportsIndex) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            content, starts, ends = self.content.data, self.starts[index], self.ends[index]
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
            return [str(content[start:end], "utf-8", "surrogatepass") for start, end in spans]
        return str(
            self.content[self.starts[index] : self.ends[index]].data, "utf-8", "surrogatepass"
        )

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _STEP):
            yield from self[start : start + _STEP]


def pack(strings: Sequence[str]) -> tuple[NDArray[np.uint8], Ints]:
    """The bytes of all strings, and the offsets between them."""
    content, lengths = bytearray(), [np.zeros(1, np.int64)]
    for start in range(0, len(strings), _STEP):
        some = [text.encode(errors="surrogatepass") for text in strings[start : start + _STEP]]
        content += b"".join(some)
        lengths.append(np.fromiter(map(len, some), np.int64, len(some)))
    return np.frombuffer(content, np.uint8), np.cumsum(np.concatenate(lengths))


def unpack(content: NDArray[np.uint8], offsets: Ints) -> PackedStrings:
    return PackedStrings(content, offsets[:-1], offsets[1:])


def take_strings(strings: Sequence[str], chosen: Ints) -> Sequence[str]:
    """Packed strings stay packed, so those that nobody reads cost nothing."""
    if isinstance(strings, PackedStrings):
        return PackedStrings(strings.content, strings.starts[chosen], strings.ends[chosen])
    return [strings[at] for at in chosen.tolist()]
