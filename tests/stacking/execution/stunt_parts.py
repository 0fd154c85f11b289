"""Parts that tell where they were done, and how often their work was sent there."""

import os
import time

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.runtime.parts import PartWork

ARRIVALS = []


class Squaring(PartWork):
    key = "squaring"

    def __reduce__(self):
        return arrive, (type(self),)

    def do(self, part, threads, device):
        if part < 0:
            raise UserError(f"{part} is negative")
        time.sleep(0.03 * (part % 3))  # so that they end out of order
        place = {"node": os.environ["NODE"], "gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}
        return place | {"square": part**2, "arrivals": len(ARRIVALS)}


class SquaringOnGpus(Squaring):
    uses_gpu = True


def arrive(kind):
    ARRIVALS.append(kind)
    return kind()
