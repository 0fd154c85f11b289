"""Long work in parts, which are done here or, if the run has a cluster, on its nodes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Generic, TypeVar

PartT = TypeVar("PartT")
ResultT = TypeVar("ResultT")


class PartWork(ABC, Generic[PartT, ResultT]):
    """What all parts share, such as a model. It is pickled, as are the parts and their results."""

    uses_gpu: ClassVar[bool] = False

    @property
    def key(self) -> Hashable:
        """A worker gets each key's work once, and keeps it with whatever it has loaded."""
        return id(self)

    @abstractmethod
    def do(self, part: PartT, threads: int, device: str) -> ResultT:
        """It reads no file, and its result does not depend on the parts before it."""


class PartRunner:
    """This one does each part in this process, when its result is asked for."""

    def map(
        self, work: PartWork[PartT, ResultT], parts: Iterable[PartT], threads: int, device: str
    ) -> Iterator[ResultT]:
        """In the order of the `parts`, whose making must not call `map` in turn.

        `threads` and `device` are this process's.
        """
        return (work.do(part, threads, device) for part in parts)

    def session(self) -> AbstractContextManager[None]:
        """Any workers stay until the outermost session ends."""
        return nullcontext()


IN_PROCESS = PartRunner()
