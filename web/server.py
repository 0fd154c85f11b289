"""The server under the labelling page and `pairstack serve`."""

import socket
import threading
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from ..competition.runtime.errors import UserError
from .guard import LOOPBACK, Guard, refusal


def guarded_app(token: bytes | None = None, **about: Any) -> FastAPI:
    """`about` is for FastAPI. Its pages of docs are off, as they load scripts from elsewhere."""
    app = FastAPI(docs_url=None, redoc_url=None, **about)
    app.add_middleware(Guard, token=token)

    @app.exception_handler(UserError)
    async def refuse(request: Request, error: UserError) -> Response:
        return refusal(400, str(error))

    @app.exception_handler(RequestValidationError)
    async def name_the_cause(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            place = f"{first['ctx']['error']} at character {first['loc'][-1]}"
            return refusal(400, f"The body is not JSON: {place}.")
        # A step in angle brackets names a branch of a union.
        steps = (step for step in first["loc"] if not str(step).startswith("<"))
        place = "".join(f"[{one}]" if isinstance(one, int) else f".{one[:40]}" for one in steps)
        return refusal(422, f"{place.removeprefix('.body.').lstrip('.')}: {first['msg']}.")

    return app


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    """With the port 0, on any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        flags = "--port" if host == LOOPBACK else "--port or --host"
        raise UserError(
            f"The port {port} of {host} cannot be used: {error.strerror}. Change {flags}."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class BackgroundServer:
    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():  # on Windows, no signal interrupts an endless wait
            self._thread.join(0.5)

    def finish(self) -> None:
        """Accept nothing new, and end once all that was accepted is answered."""
        self._server.should_exit = True

    def stop(self) -> None:
        self.finish()
        self.wait()
