"""One pass over some rows, as they are read. Every other way through them is built on this loop."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from datetime import tzinfo
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from countmin.pipeline.threads import PATIENCE, in_order
from countmin.readers.batch import Batch, Part
from countmin.readers.options import Options
from countmin.readers.reader import Reader
from countmin.readers.source import CHUNK, Source

Result = TypeVar("Result")
Work = Callable[[Batch, int], Result]  # takes a batch that has rows, and the number of its lane
Gate = SimpleQueue[None]  # gets its one item when the work on a batch is done

TICK = 0.06  # seconds between two reports of progress
# After a stop, pipes are read for this many more bytes, which is more than a pipe holds, or for this long.
LAST_BYTES = 3 * CHUNK
LAST_SECONDS = 0.1


def unchanged(batch: Batch, lane: int) -> Batch:
    """Do no work on a batch, for a caller of `as_read` that wants the batches themselves."""
    return batch


class Startable(Protocol):
    """The rows of `countmin.read`, as the code that passes over them needs them."""

    sources: list[Source]
    options: Options

    @property
    def stopped(self) -> bool: ...

    def start(self, for_window: bool = False, zone: tzinfo | None = None) -> "Pass": ...


class Pass:
    """One reading of all the inputs, on several threads.

    Once `stop` is set, files are read no further, and pipes only until what they held has been read.
    """

    def __init__(self, reader: Reader, threads: int, stop: threading.Event, on_progress: Callable[[], None]) -> None:
        self.reader = reader
        self.threads = threads
        self.stop = stop
        self.files = [source for source in reader.inputs if not source.live]
        self.pipes = [source for source in reader.inputs if source.live]
        self.caught_up = False  # whether the pipes only keep pace with the clock
        self.so_far: Callable[[], Any] | None = None  # returns a sketch with all that has been counted
        self._on_progress = on_progress
        self._next_tick = 0.0

    def report_progress(self) -> None:
        if time.monotonic() >= self._next_tick:
            self._on_progress()
            self._next_tick = time.monotonic() + TICK

    def finish(self) -> None:
        """Refuse input that is mostly bad. What a stop has cut short is not judged."""
        if not self.stop.is_set():
            self.reader.account.check()

    def as_read(
        self,
        work: Work[Result],
        sources: Sequence[Source] | None = None,
        *,
        lanes: int = 0,
        patience: float = PATIENCE,
        lingers: Callable[[], bool] = lambda: False,
        empty_too: bool = False,
    ) -> Generator[Result | None, None, None]:
        """Yield the result of `work` for each batch, in order, and None whenever none came for `patience` seconds.

        The thread that read a batch does the work on it. With `lanes`, a batch's place in the input picks its lane, and
        a lane works on one batch at a time. So each lane gets the same rows in the same order on every run.
        A batch without rows is passed over, unless `empty_too`.

        A read that waits on a pipe cannot be called off. After a stop, its rows are still yielded for as long as
        `lingers()` is true.
        """
        sources = list(self.reader.inputs) if sources is None else sources
        pipes = [source for source in sources if source.live]
        ending = _Ending(pipes)
        under_way: set[int] = set()  # the numbers of the jobs whose results have not been yielded

        def job(number: int, part: Part, before: Gate | None, done: Gate) -> tuple[int, Batch, Result | None]:
            try:
                try:
                    batch = part.read()
                finally:
                    if before is not None:
                        before.get()  # wait until the lane is free
                result = work(batch, part.turn % (lanes or 1)) if batch.size or empty_too else None
                return number, batch.only(), result
            finally:
                done.put(None)

        def jobs() -> Iterator[Callable[[], tuple[int, Batch, Result | None]]]:
            last_in_lane: dict[int, Gate] = {}
            for number, part in enumerate(self.reader.parts(sources)):
                under_way.add(number)
                before = None
                done = Gate()
                if lanes:
                    lane = part.turn % lanes
                    before = last_in_lane.get(lane)
                    last_in_lane[lane] = done
                yield partial(job, number, part, before, done)
                if ending.is_due:
                    return

        with closing(in_order(jobs(), self.threads, patience, live=bool(pipes))) as outcomes:
            asked = time.monotonic()
            for outcome in outcomes:
                if self.stop.is_set():
                    ending.wait(time.monotonic() - asked)  # not the time in which the caller held this up
                result = None
                if outcome is not None:
                    number, batch, result = outcome
                    under_way.remove(number)
                    self.reader.account.add(batch)
                elif ending.is_due and not under_way and not lingers():
                    return
                yield result
                self.report_progress()
                asked = time.monotonic()

    def each_pipe(
        self, work: Work[Result], lingers: Callable[[], bool] = lambda: False
    ) -> list[Generator[Result | None, None, None]]:
        """Return an `as_read` for each pipe by itself, so that one that is quiet does not hold up the others."""
        pipes = self.pipes
        return [self.as_read(work, [pipe], patience=PATIENCE / len(pipes) ** 2, lingers=lingers) for pipe in pipes]


class _Ending:
    """Tells when, after a stop, all that had been written to some pipes has been read."""

    def __init__(self, pipes: Sequence[Source]) -> None:
        self.is_due = False
        self._pipes = pipes
        self._waited_seconds = 0.0
        self._last_byte: int | None = None

    def wait(self, seconds: float) -> None:
        """Note that the pass has waited this much longer since the stop, and decide whether its end is due."""
        position = sum(pipe.position for pipe in self._pipes)
        self._waited_seconds += seconds
        self._last_byte = self._last_byte or position + LAST_BYTES
        self.is_due = not self._pipes or self._waited_seconds >= LAST_SECONDS or position >= self._last_byte
