"""The contract of a stage that finds the pairs of a shape whose files do not give them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...competition.dataset.dataset import Dataset
from ...competition.runtime.parts import IN_PROCESS, PartRunner
from ...competition.setup import Setup
from ...competition.work.folder import Artifact
from ...features.family import Family
from ..selection.encoder_choice import EncoderChoice


class PairSource(ABC):
    """It ends before features begin. Making one only checks the settings."""

    runner: PartRunner = IN_PROCESS

    def __init__(
        self,
        setup: Setup,
        families: Mapping[str, Family[Any]],
        encoders: EncoderChoice,
        threads: int,
    ) -> None:
        self._setup, self._work, self._threads = setup, setup.work, threads
        self.notes: list[str] = []
        """What it leaves out, and why."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Of all that is learnt from."""

    @abstractmethod
    def artifacts(self) -> list[Artifact]:
        """What it stores, whether or not that exists yet."""

    @property
    def has_examples(self) -> bool:
        """Whether `find` will give enough to learn from."""
        return True

    @abstractmethod
    def find(self) -> tuple[Dataset, list[str]]:
        """The dataset with its pairs, and some lines about them."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """For `scores.json`."""

    @abstractmethod
    def export(self, folder: Path, index: Path, *, with_data: bool) -> None:
        """What finds the pairs of new rows and, `with_data`, any index of the tables."""
