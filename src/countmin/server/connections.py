"""Where uvicorn's handling of a connection does not suit this server's senders."""

import asyncio
import contextlib
from urllib.parse import quote_from_bytes

import h11
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

READ_SIZE = 16 << 10
LINGER = 5  # seconds


class Connection(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        # asyncio would read 256 KiB from every ready connection before any request had the chance to be refused.
        transport.max_size = READ_SIZE  # type: ignore[attr-defined]
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        # curl sends ?key=北京 as it was typed, and HTTP allows only ASCII there.
        if self.conn.their_state is h11.IDLE and data.startswith(b"GET "):
            line, newline, rest = data.partition(b"\n")
            data = quote_from_bytes(line, safe=bytes(range(128))).encode() + newline + rest
        super().data_received(data)


class Linger:
    """After refusing a POST, discards the rest of its body before the connection may close.

    Many clients read no reply until they have sent everything, and would see a broken pipe in place of the reason.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = scope["method"] == "POST"

        async def watching_receive() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def unfinished_send(message: Message) -> None:
            await send({**message, "more_body": True} if unread else message)

        with contextlib.suppress(asyncio.CancelledError):  # the server stops, and this client is too slow to wait for
            await self._app(scope, watching_receive, unfinished_send)
            if unread:
                await _discard_body(receive)
                await send({"type": "http.response.body"})


async def _discard_body(receive: Receive) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LINGER):
            while (await receive()).get("more_body"):
                pass
