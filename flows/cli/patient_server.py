"""Prefect's server for `dimred up`, which tries a request again when it finds SQLite busy.

A transaction that has read cannot go on to write if another wrote meanwhile. SQLite fails it at
once, whatever its timeout, and Prefect rolls it back and answers 503. Prefect's Python client asks
again, but its UI does not.
"""

import asyncio
from dataclasses import dataclass, field
from http import HTTPStatus

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 1.0, 2.0)


@dataclass(frozen=True)
class Patient:
    app: ASGIApp
    # Held by the request that is being tried again, which new ones could otherwise beat every time.
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
            return
        body = await Request(scope, receive).body()
        if not self._turn.locked() and await self._served(scope, _replaying(body, receive), send):
            return
        async with self._turn:
            for pause in _PAUSES:
                if await self._served(scope, _replaying(body, receive), send):
                    return
                await asyncio.sleep(pause)
            await self.app(scope, _replaying(body, receive), send)

    async def _served(self, scope: Scope, receive: Receive, send: Send) -> bool:
        is_busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not is_busy:
                await send(message)

        try:
            await self.app(dict(scope), receive, send_unless_busy)
        except Exception:  # Starlette raises again what it has answered.
            if not is_busy:
                raise
        return not is_busy


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


if __name__ == "__main__":
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    api = get_current_settings().server.api
    uvicorn.run(
        Patient(create_app(final=True)),
        host=api.host,
        port=api.port,
        timeout_keep_alive=api.keepalive_timeout,
        log_level="warning",
    )
