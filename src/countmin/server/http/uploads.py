"""Reading requests' bodies, within a budget of memory for each board."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from countmin.server.boards.errors import TooLargeError, UnavailableError
from countmin.server.http.bodies import LARGEST_BODY, body_too_large

SPARE = 4 << 20  # bytes that bodies may hold besides one of the largest
REQUEST_BYTES = 2 << 10  # what a request is taken to weigh besides its body
PATIENCE = 60  # seconds for a body to arrive
STALLED = 1  # seconds of silence after which a body gives up its room, if another needs it
LARGE = 128 << 10  # bytes from which a body waits for its turn
LONGEST_WAIT = 2  # seconds for which it waits
TICK = 0.01  # seconds between two looks for room meanwhile
MOST_WAITING = 32  # bodies


@dataclass(eq=False)
class _Upload:
    """One request's share of the budget."""

    announced_bytes: int  # by its Content-Length
    deadline: asyncio.Timeout
    held_bytes: int = 0
    last_heard: float = field(default_factory=time.monotonic)


class Uploads:
    """A budget of memory for bodies of up to `largest` bytes. A request that finds no room in it gets 503.

    A body is charged as it arrives, so a sender that stalls holds no more than it has sent.
    """

    def __init__(self, largest: int = LARGEST_BODY, too_large: Callable[[], TooLargeError] = body_too_large) -> None:
        self._largest = largest
        self._budget = largest + SPARE
        self._too_large = too_large
        self._held_bytes = 0
        self._announced_bytes = 0
        self._waiting_bodies = 0
        self._arriving: set[_Upload] = set()

    @contextlib.asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytearray]:
        """Read a request's body, which then counts against the budget until the block ends."""
        announced = int(request.headers.get("content-length", 0))
        if announced > self._largest:
            raise self._too_large()
        if announced >= LARGE:
            await self._wait_for_turn(announced)
        self._make_room(REQUEST_BYTES + announced)
        upload = _Upload(announced, asyncio.timeout(PATIENCE), REQUEST_BYTES)
        self._held_bytes += upload.held_bytes
        self._announced_bytes += announced
        try:
            yield await self._read(request, upload)
        finally:
            self._release(upload)

    async def _wait_for_turn(self, announced: int) -> None:
        """Wait a little, until a large body would fit beside the whole of those that have begun.

        Large bodies that all began at once would all run out of room halfway.
        """
        if self._waiting_bodies >= MOST_WAITING:
            raise _busy()
        self._waiting_bodies += 1
        try:
            for _ in range(round(LONGEST_WAIT / TICK)):
                if self._announced_bytes + announced <= self._budget:
                    break
                self._drop_stalled()
                await asyncio.sleep(TICK)
        finally:
            self._waiting_bodies -= 1

    async def _read(self, request: Request, upload: _Upload) -> bytearray:
        body = bytearray()
        self._arriving.add(upload)
        try:
            async with upload.deadline:
                async for chunk in request.stream():
                    if upload not in self._arriving:  # it was dropped as stalled
                        raise TimeoutError
                    if len(body) + len(chunk) > self._largest:
                        raise self._too_large()
                    upload.last_heard = time.monotonic()
                    self._make_room(len(chunk))
                    body += chunk
                    upload.held_bytes += len(chunk)
                    self._held_bytes += len(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the body stalled, or took over {PATIENCE} s; send it again") from None
        finally:
            self._arriving.discard(upload)
        return body

    def _make_room(self, size: int) -> None:
        """See that so many more bytes fit in the budget, or refuse the request."""
        if self._held_bytes + size > self._budget:
            self._drop_stalled()
        if self._held_bytes + size > self._budget:
            raise _busy()

    def _drop_stalled(self) -> None:
        """Take back the room of the bodies whose senders have fallen silent, and end their requests."""
        since = time.monotonic() - STALLED
        for upload in [upload for upload in self._arriving if upload.last_heard < since]:
            self._arriving.remove(upload)
            self._release(upload)
            if not upload.deadline.expired():
                upload.deadline.reschedule(0)

    def _release(self, upload: _Upload) -> None:
        self._held_bytes -= upload.held_bytes
        self._announced_bytes -= upload.announced_bytes
        upload.held_bytes = 0
        upload.announced_bytes = 0


def _busy() -> UnavailableError:
    return UnavailableError("this board is busy with other requests; send this one again in a moment")
