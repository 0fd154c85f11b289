"""Made-up pairs with their scores, by which a bundle shows that it still scores as it did."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ...competition.dataset.records import Lookup
from ...competition.readers.records.given import cells_of
from ...competition.runtime.arrays import Floats
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import log, muted
from .description import Probes
from .given_predictions import with_stand_ins
from .scorer import Scorer

_PAIRS, _TOKENS, _COMMON_TOKENS = 8, 9, 60
_DRIFT, _DRIFT_ON_A_GPU = 1e-4, 1e-2


def make_probes(scorer: Scorer) -> Probes:
    """Common tokens, or else nonsense, in random order, so that no training text is given away.

    The pairs range from equal texts to ones that share next to nothing.
    """
    tokens, random = scorer.vocabulary.tokens, np.random.default_rng(0)
    common = [*filter(None, tokens.get("word", tokens["char"]))][:_COMMON_TOKENS]
    common = common or ["".join(random.choice([*"bcdfgkqxz"], 6)) for _ in range(_COMMON_TOKENS)]
    left, right = random.integers(len(common), size=(2, _PAIRS, _TOKENS))
    right = np.where(np.arange(_TOKENS) < np.arange(_PAIRS)[:, None], right, left)
    space = " " if "word" in tokens else ""
    texts = ([space.join(common[at] for at in own) for own in side] for side in (left, right))
    probes = Probes(pairs=list(zip(*texts, strict=True)), own_tables=True)
    with suppress(UserError):  # the user's own family may insist on columns that these lack
        return probes.model_copy(update={"scores": _scores(scorer, probes).tolist()})
    return Probes()


def check_probes(folder: Path, scorer: Scorer) -> None:
    """Done at every loading: no version number tells all that scores depend on."""
    about = scorer.about
    if not about.probes.pairs:
        return
    expected = np.array(about.probes.scores)
    moved = np.abs(_scores(scorer, about.probes) - expected).max()
    limit = _DRIFT * max(np.abs(expected).max(), 1)
    if not moved <= limit and not (moved <= _DRIFT_ON_A_GPU and _uses_gpu(scorer)):
        log.warning(
            "The scores of the test pairs in the bundle %s have moved by up to %.2g since "
            "pairstack %s wrote it. The code, a library or the processor differs. Export it "
            "again here, or use the versions that wrote it.",
            *(folder, moved, about.pairstack),
        )


def _scores(scorer: Scorer, probes: Probes) -> Floats:
    layout, tables = scorer.about.reading.records, {}
    for side in scorer.about.table_sides if probes.own_tables else ():
        assert layout is not None
        texts = [pair[side == "right"] for pair in probes.pairs]
        tables[side] = Lookup("", np.array(texts, object), cells_of(texts, layout, side))
    with muted():
        scorer = with_stand_ins(scorer.with_tables(tables) if tables else scorer)
        return scorer.blended(scorer.rows_of(probes.pairs))


def _uses_gpu(scorer: Scorer) -> bool:
    if not (
        scorer.has_frozen_models
        or any(models[0].traits().uses_gpu for models in scorer.members.values())
    ):
        return False
    from ...competition.runtime.devices import choose_device

    return choose_device(scorer.device).type != "cpu"
