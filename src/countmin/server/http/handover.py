"""Brings the results of other threads to the event loop, and wakes the loop once for all that are ready."""

import asyncio
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")


class Handover:
    """Does the job of `asyncio.wrap_future` for one loop, and for futures that cannot be cancelled.

    That function wakes the loop for each result. A board's writer has a group's results at once, and would lose its
    turn to run Python at every one of them.
    """

    def __init__(self) -> None:
        self._ready: deque[asyncio.Future[None]] = deque()
        self._is_loop_woken = False

    async def result_of(self, future: Future[Result]) -> Result:
        """Wait until the future is done, and return its result or raise its error."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        future.add_done_callback(partial(self._note_ready, done))
        await done
        return future.result()

    def _note_ready(self, done: asyncio.Future[None], _: Future[Any]) -> None:
        """Called on the thread that finished the future."""
        self._ready.append(done)
        if not self._is_loop_woken and not done.get_loop().is_closed():
            self._is_loop_woken = True
            done.get_loop().call_soon_threadsafe(self._hand_over)

    def _hand_over(self) -> None:
        self._is_loop_woken = False  # first, so that a result that comes from here on wakes the loop again
        while self._ready:
            if not (done := self._ready.popleft()).cancelled():
                done.set_result(None)
