"""What the families of frozen models share: the model, resuming, and ranks within groups."""

import gc
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import PositiveInt

from ..competition.runtime.arrays import Floats
from ..competition.runtime.digest import NEUTRAL
from ..competition.runtime.files import read_arrays, write_arrays
from ..competition.runtime.mapped import return_freed_memory
from ..competition.runtime.parts import PartT, PartWork, ResultT
from ..competition.runtime.progress import progress
from .batch import Batch
from .family import Family, Layout, State
from .primitives.ranks import rank_and_gap

if TYPE_CHECKING:
    from .pretrained.frozen import FrozenModel

_TOKENS = 128
ROWS_PER_PART = 2048
"""A kill loses at most so many rows' work."""

RANK_MEANINGS = {
    "X_rank": "With `ranks`: the share of the group's other rows with a lower X; a tie counts half",
    "X_gap": "With `ranks`: X minus the highest X among the group's other rows",
}


@dataclass(frozen=True, kw_only=True)
class FrozenOptions:
    model: str
    max_tokens: PositiveInt = _TOKENS
    precision: Literal["auto", "float32"] = field(default="float32", metadata=NEUTRAL)
    long_texts: Literal["whole", "cut"] = field(default="whole", metadata=NEUTRAL)
    ranks: bool = field(default=False, metadata=NEUTRAL)


OptionsT = TypeVar("OptionsT", bound=FrozenOptions)


class FrozenFamily(Family[OptionsT]):
    """Its state holds the model's files."""

    reads_pairs: ClassVar[bool]
    """Whether the model takes both texts as one input."""
    capped = False
    """Whether the model's own maximum length holds. Whoever raises `max_tokens` overrules it."""
    _loaded: "tuple[object, str, FrozenModel] | None" = None

    def __init__(self, options: OptionsT, layout: Layout) -> None:
        super().__init__(options, layout)
        self.across_rows = self.within_groups = options.ranks and layout.groups
        self.reads = ("metadata",) if self.across_rows else ()
        self.capped = options.max_tokens <= _TOKENS

    def __getstate__(self) -> dict[str, object]:
        """A worker loads the model for itself."""
        return vars(self) | {"_loaded": None}

    @classmethod
    def by_default(cls, layout: Layout) -> bool:
        return False

    def downloads(self) -> tuple[str, ...]:
        return (self.options.model,)

    def needs_rivals(self, column: str) -> bool:
        return column.endswith(("_rank", "_gap"))

    def release(self) -> None:
        if self._loaded is not None:
            import torch

            self._loaded = None
            gc.collect()  # a model refers to itself
            return_freed_memory()
            torch.cuda.empty_cache()  # for the workers, which train on the same card

    def model(self, state: State, device: str) -> "FrozenModel":
        """Loaded once, since scoring one pair takes far less time than that."""
        from .pretrained.frozen import FrozenModel

        key, options = state.get("model") or id(state), self.options
        if self._loaded is None or self._loaded[:2] != (key, device):
            model = FrozenModel(
                state,
                pairs=self.reads_pairs,
                layers=getattr(options, "layers", None),
                longest=options.max_tokens,
                capped=self.capped,
                whole=options.long_texts == "whole",
                precision=options.precision,
                device=device,
            )
            self._loaded = key, device, model
        return self._loaded[2]

    def in_parts(
        self,
        batch: Batch,
        count: int,
        compute: Callable[[list[slice]], Iterable[Mapping[str, Floats]]],
    ) -> dict[str, Floats]:
        """Columns for `count` rows, with a bar. Finished parts outlast a kill.

        `compute` takes the rows of all parts that are missing, and yields the columns of each.
        """
        many, columns, missing = count > ROWS_PER_PART, dict[str, Floats](), list[slice]()
        folder = batch.checkpoints if many else None

        def place(rows: slice, part: Mapping[str, Floats]) -> None:
            for name, values in part.items():
                if name not in columns:
                    columns[name] = np.empty((count, *values.shape[1:]), np.float32)
                columns[name][rows] = values

        for start in range(0, max(count, 1), ROWS_PER_PART):
            rows = slice(start, min(start + ROWS_PER_PART, count))
            if (kept := _kept(folder and folder / f"{start}")) is None:
                missing.append(rows)
            else:
                place(rows, kept)
        title = f"Reading with {Path(self.options.model).name}"
        has_own_bar = many and batch.report is None
        with progress(title, 1) if has_own_bar else nullcontext(batch.report) as show:
            for rows, part in zip(missing, compute(missing), strict=True):
                if folder:
                    write_arrays(folder / f"{rows.start}", part)
                place(rows, part)
                if show:
                    show(rows.stop / max(count, 1))
        return columns

    def among_rivals(self, batch: Batch, scores: Mapping[str, Floats]) -> dict[str, Floats]:
        group = batch.pairs.group
        if not self.across_rows or group is None:
            return {}
        return {
            f"{name}_{kind}": column
            for name, values in scores.items()
            for kind, column in zip(("rank", "gap"), rank_and_gap(values, group), strict=True)
        }


@dataclass(frozen=True, eq=False)
class ModelWork(PartWork[PartT, ResultT]):
    """The state holds the model's files, so a worker needs neither our disk nor the hub."""

    family: FrozenFamily[Any]
    state: State
    uses_gpu: ClassVar[bool] = True

    @property
    def key(self) -> Hashable:
        model = self.state.get("model") or id(self.state)
        return type(self), self.family.options, self.family.capped, model


def _kept(path: Path | None) -> Mapping[str, Floats] | None:
    from safetensors import SafetensorError

    try:
        return read_arrays(path) if path else None
    except (FileNotFoundError, SafetensorError):
        return None
