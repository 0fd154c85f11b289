"""What every request passes first: who may ask, how much, and how many at once."""

import asyncio
import hmac
import traceback
from contextlib import suppress

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..competition.runtime.progress import log, printable

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = (LOOPBACK, "localhost", "::1")
BODY_BYTES, BODY_SECONDS, MOST_REQUESTS = 4_000_000, 30, 256

_SECONDS_TO_DISCARD = 2
_HEADERS = {
    # A notebook on this machine may show the page in a frame. No other site may.
    b"content-security-policy": b"default-src 'self'; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'self' http://localhost:* http://127.0.0.1:* vscode-webview: vscode-file:",
    b"cache-control": b"no-store",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
}


def refusal(status: int, cause: str) -> JSONResponse:
    """A cause may quote half of a character, which UTF-8 cannot hold."""
    more = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
    return JSONResponse({"detail": printable(cause)}, status, more.get(status))


class Guard:
    """Without a `token`, it admits programs on this machine and the server's own pages."""

    def __init__(self, app: ASGIApp, token: bytes | None) -> None:
        self._app, self._token, self._open = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        try:
            await self._answer(Request(scope, receive), with_headers)
        except ClientDisconnect:
            pass
        except HTTPException as refused:
            # A client that is still sending would see a broken connection, and not the cause.
            await _discard_body(receive, is_read=scope.get("is_read", False))
            await refusal(refused.status_code, refused.detail)(scope, receive, with_headers)
        except Exception as error:  # its message may quote what was sent
            where = "; ".join(f"{one.filename}:{one.lineno}" for one in _last_frames(error))
            log.warning("A request failed with %s, in %s.", type(error).__name__, where)
            cause = f"The server failed with {type(error).__name__}. Its log says where."
            await refusal(500, cause)(scope, receive, with_headers)

    async def _answer(self, request: Request, send: Send) -> None:
        if self._token is None:
            _require_local(request)
        elif request.scope["path"] != "/health":
            _require_token(request, self._token)
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and kind != "application/json":  # which no form can send
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        if self._open >= MOST_REQUESTS:
            raise HTTPException(429, f"{MOST_REQUESTS} requests are waiting. Try again shortly.")
        self._open += 1
        try:
            unread: list[Message] = [{"type": "http.request", "body": await _read_body(request)}]

            async def again() -> Message:
                return unread.pop() if unread else await request.receive()

            await self._app(request.scope, again, send)
        finally:
            self._open -= 1


def _require_local(request: Request) -> None:
    headers, host = request.headers, request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name not in LOOPBACK_NAMES:  # a site could point its own name at this address
        raise HTTPException(403, f"The header Host must name {LOOPBACK} or localhost.")
    is_foreign = headers.get("origin", f"http://{host}") != f"http://{host}"
    if request.scope["path"] != "/":  # a link from anywhere may open the page, which holds no data
        is_foreign |= headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign:
        raise HTTPException(403, "A page of another site may not ask this server.")


def _require_token(request: Request, token: bytes) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if (
        not hmac.compare_digest(given.strip().encode("latin-1"), token)
        or scheme.lower() != "bearer"
    ):
        raise HTTPException(401, "Send the server's token, as Authorization: Bearer TOKEN.")


async def _read_body(request: Request) -> bytes:
    """The bytes are counted as they come, because a chunked body does not state its size."""
    too_large = f"The body is over the limit of {BODY_BYTES:,} bytes. Send it in parts."
    if int(request.headers.get("content-length", 0)) > BODY_BYTES:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while True:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                body += message.get("body", b"")
                request.scope["is_read"] = not message.get("more_body")
                if len(body) > BODY_BYTES:
                    raise HTTPException(413, too_large)
                if request.scope["is_read"]:
                    return bytes(body)
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_SECONDS} s to arrive.") from None


async def _discard_body(receive: Receive, *, is_read: bool) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_DISCARD):
            while not is_read:
                is_read = not (await receive()).get("more_body")


def _last_frames(error: Exception) -> list[traceback.FrameSummary]:
    return traceback.extract_tb(error.__traceback__)[-6:]
