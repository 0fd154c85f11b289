"""A server on loopback that answers only its own pages."""

import socket
import threading
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ..competition.runtime.errors import UserError

LOOPBACK = "127.0.0.1"

_HEADERS = {
    # A notebook on this machine may show the page in a frame. No other site may.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self' http://localhost:* http://127.0.0.1:* vscode-webview: vscode-file:",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def local_app() -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)

    @app.middleware("http")
    async def own_pages_only(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        own, headers = f"http://{request.headers.get('host')}", request.headers
        is_foreign = headers.get("origin", own) != own
        if request.url.path != "/":  # a link from anywhere may open the page, which holds no data
            is_foreign |= headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if request.method != "GET":  # a form of another site cannot send this type
            is_foreign |= not headers.get("content-type", "").startswith("application/json")
        if is_foreign:
            return JSONResponse({"detail": "Only this server's own page may ask."}, 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(UserError)
    def refuse(request: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    # Or a site could point its own name at this address.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return app


def listen(port: int) -> socket.socket:
    """With the port 0, on any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UserError(
            f"The port {port} cannot be used ({error.strerror}). Name another with --port."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class BackgroundServer:
    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        self._thread.join()

    def stop(self) -> None:
        """Requests that were accepted are answered first."""
        self._server.should_exit = True
        self.wait()
