"""What keeps many senders of large bodies from costing memory, or from missing their replies."""

import asyncio
import contextlib

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

READ_SIZE = 16 << 10
LINGER = 5  # seconds


class SmallReads(H11Protocol):
    """asyncio reads 256 KiB from every ready connection before any request gets the chance to be refused."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        transport.max_size = READ_SIZE  # type: ignore[attr-defined]
        super().connection_made(transport)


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

        await self._app(scope, watching_receive, unfinished_send)
        if unread:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LINGER):
                    while (await receive()).get("more_body"):
                        pass
            await send({"type": "http.response.body"})
