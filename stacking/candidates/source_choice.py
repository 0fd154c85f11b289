"""Which sources of candidates a corpus can afford."""

from collections.abc import Sequence
from math import inf

from ...competition.io.cells import spread
from ...competition.runtime.arrays import Strings
from ...competition.runtime.errors import UserError
from ...competition.runtime.overrides import override
from ...competition.runtime.progress import duration
from ...competition.setup import Setup
from ...features.pretrained.hub import DIVISIBLE, is_divisible
from ...features.pretrained.passages import MOST_PIECES
from ...nets.architectures.retriever_options import RetrieverOptions
from ..selection.encoder_choice import EncoderChoice
from .embedding import TOKENS, Embedder
from .sources import LONGEST_FOR_CHARACTERS, TUNED

_MOST_CHARACTERS = 120_000_000
"""Their runs take about 30 bytes each."""
_MOST_SECONDS = 600
"""For encoding the corpus, on two plain cores or a GPU. The choice must not depend on the CPU."""
_SECONDS_TO_TUNE = 3600
"""Likewise, for the retrievers of all folds."""
_SHARE_OF_A_LIMIT = 0.25
"""They cannot stop early, so they may take no more of a time limit than this."""
_ON_A_GPU = {"layers": 12, "tokens": None, "matches": None, "epochs": 3, "learning_rate": 1e-3}
_TOP_SHARE, _READINGS_TO_LEARN = 0.5, 3


def choose_sources(
    setup: Setup, embedder: Embedder | None, encoders: EncoderChoice
) -> tuple[list[str], list[str]]:
    """Those to try, and a note on each that is left out for its cost."""
    assert setup.dataset.retrieval is not None
    if asked := setup.settings.retrieval.sources:
        _check(asked, embedder)
        return list(dict.fromkeys(asked)), []
    texts = setup.dataset.retrieval.corpus.texts
    sample, sources, notes = texts[spread(len(texts), 1000)], ["bm25"], []
    scale, force = len(texts) / len(sample), "To have it all the same, name it in --sources."
    if scale * sum(min(len(text), LONGEST_FOR_CHARACTERS) for text in sample) > _MOST_CHARACTERS:
        notes.append(f"The source `characters` is left out: it would need several GB. {force}")
    elif not setup.dataset.anonymised:
        sources.append("characters")
    if embedder is not None:
        tokens = len(texts) * _mean_tokens(texts)
        seconds = encoders.seconds_to_read(tokens, embedder.options.model, 2, integers=False)
        if seconds <= _MOST_SECONDS:
            sources += ["vectors", "map"]
        else:
            notes.append(
                "The source `vectors` is left out: encoding the corpus would take about "
                f"{duration(seconds)} on two cores. {force}"
            )
    sources += ["neighbours"] * (len(sources) > 1)
    if setup.settings.retrieval.tuned:
        sources.append(TUNED)
        _check(sources, embedder)
    elif setup.settings.preset == "best" and embedder and "vectors" in sources and encoders.revised:
        model, limit = embedder.options.model, setup.settings.limit_in_seconds or inf
        seconds = _seconds_to_tune(setup, model, encoders)
        if not is_divisible(model):
            notes.append(f"The source `tuned` is left out: it cannot divide the layers of {model}.")
        elif seconds <= min(_SECONDS_TO_TUNE, _SHARE_OF_A_LIMIT * limit):
            sources.append(TUNED)
        else:
            notes.append(
                f"The source `tuned` is left out: it would take about {duration(seconds)}. {force}"
            )
    return sources, notes


def retriever_options(setup: Setup, encoders: EncoderChoice) -> RetrieverOptions:
    ours = _ON_A_GPU if encoders.on_gpu else {}
    return override(RetrieverOptions(), ours | setup.settings.retrieval.tuned, "the source `tuned`")


def _seconds_to_tune(setup: Setup, model: str, encoders: EncoderChoice) -> float:
    """The lower layers read each text once, and each fold's top layers read the whole corpus."""
    retrieval, options = setup.dataset.retrieval, retriever_options(setup, encoders)
    assert retrieval is not None and retrieval.queries["train"].matches is not None
    tables = retrieval.queries["train"].table, retrieval.corpus
    means = [_mean_tokens(table.texts) for table in tables]
    queries, corpus = (len(table.ids) * mean for table, mean in zip(tables, means, strict=True))
    pairs = min(len(retrieval.queries["train"].matches.grades), options.matches or inf)
    learnt = options.epochs * pairs * sum(min(mean, options.tokens or TOKENS) for mean in means)
    top = queries + (setup.settings.folds.count + 1) * (corpus + _READINGS_TO_LEARN * learnt)
    return encoders.seconds_to_read(queries + corpus + _TOP_SHARE * top, model, 2, integers=True)


def _mean_tokens(texts: Strings) -> float:
    sample = texts[spread(len(texts), 1000)]
    sizes = (
        min(len(text.encode(errors="replace")) / 4 + 2, MOST_PIECES * TOKENS) for text in sample
    )
    return sum(sizes) / len(sample)


def _check(sources: Sequence[str], embedder: Embedder | None) -> None:
    for name in ("vectors", TUNED):
        if name in sources and embedder is None:
            raise UserError(
                f"The source `{name}` needs the family `sentence`. Use --preset standard."
            )
    for name in ("map", TUNED):
        if name in sources and "vectors" not in sources:
            raise UserError(f"The source `{name}` needs `vectors`. Add that to --sources.")
    if TUNED in sources and embedder and not is_divisible(embedder.options.model):
        raise UserError(
            f"The source `tuned` cannot divide the layers of {embedder.options.model}. Leave it "
            f"out, or give `sentence` a model of one of these kinds: {', '.join(DIVISIBLE)}."
        )
    if "neighbours" in sources and not {"characters", "vectors"} & set(sources):
        raise UserError(
            "The source `neighbours` needs `characters` or `vectors`. Add one to --sources."
        )
