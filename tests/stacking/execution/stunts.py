"""A member that does on request what goes wrong in long runs."""

import errno
import gc
import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pairstack.api import Member, Traits


@dataclass(frozen=True)
class Options:
    seconds: float = 0.0
    fault: str = ""
    gpu: bool = False
    diary: str = ""
    """A folder that gets a file for each fit."""
    gate: str = ""
    """A fit waits until this file exists."""


class Stunt(Member[Options]):
    def traits(self):
        return Traits(uses_gpu=self.options.gpu)

    def fit(self, examples, context):
        options, first = self.options, True
        if options.diary:
            Path(options.diary).mkdir(exist_ok=True)
            first = not list(Path(options.diary).glob(f"{context.seed}-*"))
            entry = {name: os.environ.get(name) for name in ("CUDA_VISIBLE_DEVICES", "NODE")}
            entry |= {"paths": [__file__, str(context.checkpoints)]}
            entry |= {"threads": context.threads, "blas": os.environ.get("OPENBLAS_NUM_THREADS")}
            draft = Path(options.diary, f".{os.getpid()}")
            draft.write_text(json.dumps(entry))
            draft.rename(draft.with_name(f"{context.seed}-{os.getpid()}-{time.time_ns()}"))
        while options.gate and not Path(options.gate).exists():
            time.sleep(0.05)
        start = time.monotonic()
        while (gone := time.monotonic() - start) < options.seconds:
            context.report(gone / options.seconds)
            time.sleep(0.02)
        print("a member may print")
        if options.fault == "die" or (options.fault == "die once" and first and not context.seed):
            os.kill(os.getpid(), signal.SIGKILL)
        if options.fault == "litter":  # as a pretrained model does, it refers to itself
            gc.disable()
            assert not any(
                type(one) is list and one and one[0] is ... and one[-1] is one
                for one in gc.get_objects()
            )
            (cycle := [...]).append(cycle)
        if options.fault == "memory":
            raise MemoryError
        if options.fault == "full disk" and first and context.seed == 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def predict(self, inputs, context):
        words, pairs = inputs.pairs.texts.word, inputs.pairs
        sides = zip(pairs.left, pairs.right, strict=True)
        shared = np.array([len({*words[left]} & {*words[right]}) for left, right in sides])
        return (
            (shared[:, None] + 1)
            / (shared[:, None] + 4)
            * (np.nan if self.options.fault == "nan" else 1)
        )

    def save(self, folder):
        pass

    def load(self, folder):
        pass
