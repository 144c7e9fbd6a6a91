"""Deals the pieces of the input to threads, each of which parses and counts its own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from countmin.readers.batch import Batch, Piece

REFRESH = 0.1  # seconds


def feed(
    pieces: Iterable[Piece], threads: int, count: Callable[[int, Batch], None], waiting: Callable[[], None]
) -> None:
    """Call `count(thread, batch)` for every batch, and `waiting` here every REFRESH seconds meanwhile.

    A piece's turn picks its thread, so each thread sees the same rows in the same order on every run. Of several
    errors, the earliest in the input is raised. On Ctrl-C, what was already read is counted first.
    """
    queues: list[SimpleQueue[tuple[int, Piece] | None]] = [SimpleQueue() for _ in range(threads)]
    room = threading.Semaphore(2 * threads)
    errors: dict[float, BaseException] = {}
    ended = threading.Event()

    def deal() -> None:
        try:
            for number, piece in enumerate(pieces):
                queues[piece.turn % threads].put((number, piece))
                room.acquire()
        except BaseException as error:
            errors[float("inf")] = error
        ended.set()

    def work(thread: int) -> None:
        for number, piece in iter(queues[thread].get, None):
            try:
                for batch in piece.read():
                    count(thread, batch)
            except BaseException as error:
                errors[number] = error
                ended.set()
                return
            room.release()

    workers = [threading.Thread(target=work, args=(thread,), daemon=True) for thread in range(threads)]
    # The dealer is never joined: it may be waiting on a pipe that stays open.
    for thread in (*workers, threading.Thread(target=deal, daemon=True)):
        thread.start()
    try:
        while not ended.wait(REFRESH):
            waiting()
    finally:
        for queue in queues:
            queue.put(None)
        for worker in workers:
            worker.join()
    if errors:
        raise errors[min(errors)]
