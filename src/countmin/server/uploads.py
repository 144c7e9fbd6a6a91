"""Reading requests' bodies, within one budget of memory for all of them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from countmin.server.bodies import form_of
from countmin.server.limits import LARGEST_BODY, LONGEST_IDEMPOTENCY_KEY, body_too_large, unavailable
from countmin.server.writer import Outcome, Writer

BUDGET = 12 << 20
REQUEST_BYTES = 16 << 10  # what a request is taken to weigh besides its body
PATIENCE = 60  # seconds for a body to arrive
LARGE = 128 << 10  # bodies that take turns
LONGEST_WAIT = 2  # seconds, for a turn
MOST_WAITING = 32


class Uploads:
    """A body is charged as it arrives, so a sender that stalls holds no more than it has sent."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._held = self._announced = self._waiting = 0

    async def deliver(self, request: Request) -> Outcome:
        headers = request.headers
        announced = int(headers.get("content-length", 0))
        if announced > LARGEST_BODY:
            raise body_too_large()
        form = form_of(headers.get("content-type", ""), headers.get("content-encoding", ""))
        key = headers.get("idempotency-key")
        if key is not None and not 0 < len(key) <= LONGEST_IDEMPOTENCY_KEY:
            raise HTTPException(
                400, f"an Idempotency-Key has 1 to {LONGEST_IDEMPOTENCY_KEY} characters, not {len(key)}; use a UUID"
            )
        async with self._room_for(announced) as body:
            await self._read(request, body)
            return await asyncio.wrap_future(self._writer.submit(body, form, key.encode("latin-1") if key else None))

    @contextlib.asynccontextmanager
    async def _room_for(self, announced: int) -> AsyncIterator[bytearray]:
        if announced >= LARGE:
            await self._turn(announced)
        self._check_room(REQUEST_BYTES + announced)
        body = bytearray()
        self._held += REQUEST_BYTES
        self._announced += REQUEST_BYTES + announced
        try:
            yield body
        finally:
            self._held -= REQUEST_BYTES + len(body)
            self._announced -= REQUEST_BYTES + announced

    async def _turn(self, announced: int) -> None:
        """Large bodies that all began at once would all run out of room halfway."""
        if self._waiting >= MOST_WAITING:
            raise _busy()
        self._waiting += 1
        try:
            for _ in range(LONGEST_WAIT * 100):
                if self._announced + REQUEST_BYTES + announced <= BUDGET:
                    break
                await asyncio.sleep(0.01)
        finally:
            self._waiting -= 1

    async def _read(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                async for chunk in request.stream():
                    if len(body) + len(chunk) > LARGEST_BODY:
                        raise body_too_large()
                    self._check_room(len(chunk))
                    body += chunk
                    self._held += len(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the body did not arrive whole within {PATIENCE} s; send it again") from None

    def _check_room(self, size: int) -> None:
        if self._held + size > BUDGET:
            raise _busy()


def _busy() -> HTTPException:
    return unavailable("the server is busy with other requests; send this one again in a moment")
