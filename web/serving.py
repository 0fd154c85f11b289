"""`pairstack serve`: a bundle's scores, searches and rankings as JSON."""

import os
import signal
import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from ..competition.runtime.errors import UserError
from .batching import Batcher
from .guard import BODY_BYTES, BODY_SECONDS, LOOPBACK_NAMES, MOST_REQUESTS
from .messages import (
    MOST_PAIRS,
    TEXT_CHARACTERS,
    PredictRequest,
    PredictResponse,
    RefusalResponse,
    RerankRequest,
    RerankResponse,
    SearchRequest,
    SearchResponse,
)
from .served_model import ServedModel
from .server import BackgroundServer, guarded_app

TOKEN = "PAIRSTACK_TOKEN"

_LIMITS = (
    f"A body has at most {BODY_BYTES:,} bytes, and arrives within {BODY_SECONDS} seconds. It holds "
    f"at most {MOST_PAIRS:,} pairs or documents, and a text at most {TEXT_CHARACTERS:,} "
    f"characters. At most {MOST_REQUESTS} requests are open at once."
)


def token_for(host: str, file: Path | None) -> bytes | None:
    """It is never a flag's value, which other users could read in the list of processes."""
    try:
        text = file.read_text(encoding="utf-8-sig") if file else os.environ.get(TOKEN)
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise UserError(f"--token-file {file} cannot be read: {cause}.") from None
    if text is None:
        if host not in LOOPBACK_NAMES:
            raise UserError(
                f"With --host {host}, other machines can reach the model, so it needs a token. "
                f"Put a long random one in the variable {TOKEN}, or in a file for --token-file."
            )
        return None
    if len(text.split()) != 1 or not text.isascii():
        raise UserError(f"The token in {file or TOKEN} must be one word of ASCII characters.")
    return text.strip().encode()


def serve_model(model: ServedModel, listener: socket.socket, token: bytes | None) -> None:
    """Until SIGTERM or Ctrl-C, and then until all accepted requests are answered."""
    server = BackgroundServer(model_app(model, token), listener)

    def finish(number: int, frame: object) -> None:
        server.finish()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a further Ctrl-C does not wait

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, finish)
    print(f"Serving on {server.url}", flush=True)
    server.wait()


def model_app(model: ServedModel, token: bytes | None = None) -> FastAPI:
    app = guarded_app(token, title="pairstack", version=version("pairstack"), description=_LIMITS)
    batcher = Batcher(model)
    usual: dict[str, Any] = {
        "responses": {"4XX": {"model": RefusalResponse, "description": "A bad request."}},
        "response_model_exclude_unset": True,
        # This only tells OpenAPI. The guard checks the token, before a body is read.
        "dependencies": [Depends(HTTPBearer(auto_error=False))] if token else [],
    }

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/predict", response_model=PredictResponse, **usual)
    async def predict(given: PredictRequest) -> dict[str, Any]:
        """Score pairs of texts or of records."""
        scores = await batcher.predict(given.pairs)
        return {"scores": scores.tolist()} | ({"classes": model.classes} if scores.ndim > 1 else {})

    @app.post("/search", response_model=SearchResponse, **usual)
    async def search(given: SearchRequest) -> dict[str, Any]:
        """The best matches for a query in the server's corpus."""
        found = await batcher.alone(lambda: model.search(given.query, given.top))
        return {"matches": found.to_dict("records")}

    @app.post("/v2/rerank", response_model=RerankResponse, **usual)
    @app.post("/v1/rerank", response_model=RerankResponse, **usual)
    @app.post("/rerank", response_model=RerankResponse, **usual)
    async def rerank(given: RerankRequest) -> dict[str, Any]:
        """Rank the given documents for a query, as hosted rerankers do."""
        pairs = model.pairs_to_rank(given.query, given.documents)
        scores = model.relevance(await batcher.predict(pairs))
        results = []
        for at in np.argsort(-scores, kind="stable")[: given.top_n].tolist():
            results.append({"index": at, "relevance_score": float(scores[at])})
            if given.return_documents:
                own = given.documents[at]
                results[-1]["document"] = own if isinstance(own, dict) else {"text": own}
        return {"results": results}

    return app
