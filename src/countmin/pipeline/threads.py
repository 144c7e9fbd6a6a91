"""Runs jobs on several threads, and gives their results in order.

There is no reading thread to wake. A thread that is free reads the next block itself, and so parses it while it is
still in that core's cache.
"""

import functools
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from countmin._kernel.scan.blocks import unwritten
from countmin._kernel.tables.parallel import usable_cores

Result = TypeVar("Result")

MOST_THREADS = 6  # by default; only one thread reads at a time, which cannot keep more than these busy
# glibc gives freed blocks back to the system, to fault them in again, until it has seen a larger one freed.
KEPT_BY_ALLOCATOR = 8 * 1024 * 1024  # bytes
PATIENCE = 0.02  # seconds


def default_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


def in_order(
    jobs: Iterator[Callable[[], Result]], threads: int, patience: float = PATIENCE, *, live: bool = True
) -> Generator[Result | None, None, None]:
    """Run jobs on threads and yield their results in order, or None whenever none came for `patience` seconds.

    A job's error is raised in its turn. With `live`, taking the next job may wait for ever, as on an open pipe, so only
    other threads take jobs, and closing the generator waits for those that they have taken. Otherwise the calling
    thread runs jobs too while it has no result to yield, so that there are no more threads than cores.
    """
    unwritten(KEPT_BY_ALLOCATOR)
    pool = _Pool(jobs, threads, workers=threads if live else threads - 1)
    early: dict[int, Result | BaseException] = {}  # results by their turns, until those come
    turn = 0
    try:
        while True:
            if turn in early:
                result = early.pop(turn)
                turn += 1
                if isinstance(result, StopIteration):
                    return
                if isinstance(result, BaseException):
                    raise result
                pool.room.put(None)
                yield result
                continue
            if not live and pool.results.empty():
                pool.run_one_here()
            try:
                early.update([pool.results.get(timeout=patience)])
            except Empty:
                yield None
    finally:
        pool.close(wait=live)


def made_ahead(items: Iterator[Result], threads: int) -> Generator[Result, None, None]:
    """Yield the same items, which another thread makes while the caller uses the ones before."""
    jobs = (functools.partial(lambda item: item, item) for item in items)
    with closing(in_order(jobs, min(threads, 2), live=False)) as results:
        yield from (item for item in results if item is not None)


class _Pool(Generic[Result]):
    """Threads that take jobs one at a time, run them, and put each result on `results` with the job's turn."""

    def __init__(self, jobs: Iterator[Callable[[], Result]], threads: int, workers: int) -> None:
        self.results: SimpleQueue[tuple[int, Result | BaseException]] = SimpleQueue()
        self.room: SimpleQueue[None] = SimpleQueue()  # an item for each job that may be taken
        self._jobs = jobs
        self._taken = 0
        self._closed = False
        self._taking = threading.Lock()
        self._running = [threading.Lock() for _ in range(workers)]  # a thread holds its own during a job
        for _ in range(2 * threads):
            self.room.put(None)
        for running in self._running:
            threading.Thread(target=self._work, args=(running,), daemon=True).start()

    def close(self, wait: bool) -> None:
        """Take no more jobs. With `wait`, wait for those that run, but never for a thread that is taking one."""
        self._closed = True
        for running in self._running:
            self.room.put(None)
            if wait:
                with running:
                    pass

    def run_one_here(self) -> None:
        with suppress(Empty):
            self.room.get_nowait()
            self._run_next(threading.Lock())

    def _work(self, running: "threading.Lock") -> None:
        while not self._closed:
            self.room.get()
            self._run_next(running)

    def _run_next(self, running: "threading.Lock") -> None:
        with self._taking:
            if self._closed:
                return
            turn = self._taken
            self._taken += 1
            try:
                job = next(self._jobs)
            except BaseException as error:
                self._closed = True
                self._fail(turn, error)
                return
            running.acquire()
            if self._closed:  # it was closed while this thread waited for its job
                running.release()
                return
        try:
            self.results.put((turn, job()))
        except BaseException as error:
            self._fail(turn, error)
        finally:
            running.release()

    def _fail(self, turn: int, error: BaseException) -> None:
        self.results.put((turn, error))
        if isinstance(error, KeyboardInterrupt):  # which does not wait for its turn
            raise error
