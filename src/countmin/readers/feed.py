"""Deals the pieces of the input to threads, each of which parses and counts its own.

There is no reading thread to wake: whichever thread runs out of work reads on, and deals what it finds.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator

from countmin.readers.batch import Batch, Piece

REFRESH = 0.05  # seconds
AHEAD = 4  # pieces read and not yet counted, besides one for each thread


def feed(
    pieces: Iterator[Piece], threads: int, count: Callable[[int, Batch], None], waiting: Callable[[], None]
) -> None:
    """Call `count(thread, batch)` for every batch, and `waiting` here every REFRESH seconds meanwhile.

    A piece's turn picks its thread, so each thread sees the same rows in the same order on every run. Of several
    errors, the earliest in the input is raised. On Ctrl-C, what was already read is counted first.
    """
    table = _Table(pieces, threads)
    workers = [threading.Thread(target=table.work, args=(n, count), daemon=True) for n in range(threads)]
    for worker in workers:
        worker.start()
    try:
        while not table.ended.wait(REFRESH):
            waiting()
    finally:
        reader = table.close()
    for number, worker in enumerate(workers):
        if number != reader:  # which may wait for ever on an open pipe
            worker.join()
    if table.errors:
        raise table.errors[min(table.errors)]


class _Table:
    """The threads' hands. A piece stays in its hand until it has been counted."""

    def __init__(self, pieces: Iterator[Piece], threads: int) -> None:
        self.errors: dict[float, BaseException] = {}
        self.ended = threading.Event()
        self._pieces = enumerate(pieces)
        self._hands: list[deque[tuple[int, Piece]]] = [deque() for _ in range(threads)]
        self._reader: int | None = None
        self._changed = threading.Condition(threading.Lock())

    def close(self) -> int | None:
        """Deal no more, wait until the hands are empty, and return the thread that is still reading."""
        with self._changed:
            self.ended.set()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not any(self._hands))
            return self._reader

    def work(self, thread: int, count: Callable[[int, Batch], None]) -> None:
        hand = self._hands[thread]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: hand or self.ended.is_set() or self._may_read())
                if not hand and self.ended.is_set():
                    return
                self._reader = self._reader if hand else thread
            if self._reader == thread:
                self._deal()
            else:
                self._play(hand, lambda batch: count(thread, batch))

    def _may_read(self) -> bool:
        return self._reader is None and sum(map(len, self._hands)) < AHEAD + len(self._hands)

    def _deal(self) -> None:
        try:
            dealt = next(self._pieces, None)
        except BaseException as error:
            self.errors[math.inf], dealt = error, None
        with self._changed:
            if dealt is None:
                self.ended.set()
            elif not self.ended.is_set():
                self._hands[dealt[1].turn % len(self._hands)].append(dealt)
            self._reader = None
            self._changed.notify_all()

    def _play(self, hand: deque[tuple[int, Piece]], count: Callable[[Batch], None]) -> None:
        number, piece = hand[0]
        try:
            if not self.errors or number < min(self.errors.copy()):
                for batch in piece.read():
                    count(batch)
        except BaseException as error:
            self.errors[number] = error
            self.ended.set()
        with self._changed:
            hand.popleft()
            self._changed.notify_all()
