"""Which sources of candidates a corpus can afford."""

from collections.abc import Sequence

from ...competition.io.cells import spread
from ...competition.runtime.errors import UserError
from ...competition.runtime.progress import duration
from ...competition.setup import Setup
from ..selection.encoder_choice import EncoderChoice
from .embedding import TOKENS, Embedder
from .sources import LONGEST_FOR_CHARACTERS

_MOST_CHARACTERS = 120_000_000
"""Their runs take about 30 bytes each."""
_MOST_SECONDS = 600
"""For encoding the corpus, on two plain cores or a GPU. The choice must not depend on the CPU."""


def choose_sources(
    setup: Setup, embedder: Embedder | None, encoders: EncoderChoice
) -> tuple[list[str], list[str]]:
    """Those to try, and a note on each that is left out for its cost."""
    assert setup.dataset.retrieval is not None
    if asked := setup.settings.retrieval.sources:
        _check(asked, has_model=embedder is not None)
        return list(dict.fromkeys(asked)), []
    texts = setup.dataset.retrieval.corpus.texts
    sample, sources, notes = texts[spread(len(texts), 1000)], ["bm25"], []
    scale, force = len(texts) / len(sample), "To have it all the same, name it in --sources."
    if scale * sum(min(len(text), LONGEST_FOR_CHARACTERS) for text in sample) > _MOST_CHARACTERS:
        notes.append(f"The source `characters` is left out: it would need several GB. {force}")
    elif not setup.dataset.anonymised:
        sources.append("characters")
    if embedder is not None:
        tokens = scale * sum(
            min(len(text.encode(errors="replace")) / 4 + 2, TOKENS) for text in sample
        )
        seconds = encoders.seconds_to_read(tokens, embedder.options.model, 2, integers=False)
        if seconds <= _MOST_SECONDS:
            sources += ["vectors", "map"]
        else:
            notes.append(
                "The source `vectors` is left out: encoding the corpus would take about "
                f"{duration(seconds)} on two cores. {force}"
            )
    return sources + ["neighbours"] * (len(sources) > 1), notes


def _check(sources: Sequence[str], *, has_model: bool) -> None:
    if "vectors" in sources and not has_model:
        raise UserError("The source `vectors` needs the family `sentence`. Use --preset standard.")
    if "map" in sources and "vectors" not in sources:
        raise UserError("The source `map` needs `vectors`. Add that to --sources.")
    if "neighbours" in sources and not {"characters", "vectors"} & set(sources):
        raise UserError(
            "The source `neighbours` needs `characters` or `vectors`. Add one to --sources."
        )
