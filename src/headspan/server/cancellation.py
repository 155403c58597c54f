"""Stopping the work of a request whose client has disconnected."""

import asyncio
from contextvars import ContextVar

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_disconnection: ContextVar[asyncio.Event] = ContextVar("disconnection")


def check_connection() -> None:
    """Raise `ClientDisconnect` if the current request's client has gone. A thread can't be cancelled, so it polls."""
    if (event := _disconnection.get(None)) and event.is_set():
        raise ClientDisconnect


async def run_until_disconnect(app: ASGIApp, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
    """Run `app` on a request, and cancel it if the client disconnects.

    Args:
        app: The application.
        scope: The request's scope.
        body: The request's whole body.
        receive: The server's channel, from which only the disconnection is taken.
        send: The server's channel for the response.
    """
    pending: list[Message] = [{"type": "http.request", "body": body}]
    _disconnection.set(disconnection := asyncio.Event())

    async def receive_body() -> Message:
        if pending:
            return pending.pop()
        await disconnection.wait()
        return {"type": "http.disconnect"}

    async def watch_connection(timeout: asyncio.Timeout) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        disconnection.set()
        timeout.reschedule(0)  # which cancels `app`

    try:
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.create_task(watch_connection(timeout))
            try:
                await app(scope, receive_body, send)
            finally:
                watcher.cancel()
    except TimeoutError:
        if not disconnection.is_set():
            raise
