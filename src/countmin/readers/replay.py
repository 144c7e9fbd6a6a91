"""Plays the input into a window: files as fast as they can be read, an open pipe as it comes."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from queue import Empty, Queue

import pyarrow as pa

from countmin import Trending
from countmin.readers.arrays import extremes
from countmin.readers.batch import Batch
from countmin.readers.faults import InputError
from countmin.readers.intervals import Intervals
from countmin.readers.reader import Reader
from countmin.readers.streams import by_time, in_small_batches
from countmin.readers.timeline import FUTURE

TICK = 0.06  # seconds
CATCHING_UP = 2.0  # a pipe whose times gain more seconds than this in a tick is an old log, not a live one


class Replay:
    """Feeds a window on the event clock. Rows from pipes that have no time column are dated as they arrive.

    With a `period`, rows are fed an interval at a time, and `close` is called between them: see `Intervals`.
    """

    def __init__(
        self,
        reader: Reader,
        window: Trending,
        period: float | None,
        grace: float,
        close: Callable[[float, float], None],
    ) -> None:
        untimed = [source for source, options in reader.inputs.items() if not options.time]
        for source in untimed:
            if not source.live or len(untimed) < len(reader.inputs):
                raise InputError(
                    f"{source.name} is replayed by the time of its rows; name that column with --time, "
                    "or use `countmin top` to count the whole file"
                )
        self.rows = 0
        self._reader, self._window, self._by_arrival = reader, window, bool(untimed)
        self._intervals = Intervals(period, 0 if untimed else grace, self._feed, close) if period else None
        self._newest, self._newest_came = -math.inf, 0.0

    @property
    def tardy(self) -> int:
        """Rows that came after their interval was closed."""
        return self._intervals.tardy if self._intervals else 0

    def run(self, tick: Callable[[bool], None], stop: threading.Event, keep_moving: bool) -> None:
        """Read until the input ends or `stop` is set.

        `tick(live)` is called every TICK seconds. It is `live` when a pipe has nothing more to catch up on: then no
        row is held back, and with `keep_moving` the window has followed the machine's clock through the quiet.
        """
        due, newest_then = time.monotonic() + TICK, self._newest
        for batch in _arrivals(self._streams(), stop):
            if batch is not None:
                self._take(batch)
            if time.monotonic() >= due:
                live = self._reader.live and (self._by_arrival or not self._newest > newest_then + CATCHING_UP)
                if live:
                    self._catch_up(keep_moving)
                tick(live)
                due, newest_then = time.monotonic() + TICK, self._newest
        self._catch_up(keep_moving and self._by_arrival)

    def _streams(self) -> list[Iterator[Batch]]:
        if self._by_arrival:
            return list(in_small_batches(self._reader).values())
        return [by_time(self._reader, self._window.window, self._window.end)]

    def _take(self, batch: Batch) -> None:
        if self._by_arrival:
            batch = replace(batch, times=pa.repeat(time.time(), len(batch)))
        if (newest := extremes(batch.times)[1]) > self._newest:
            self._newest, self._newest_came = newest, time.monotonic()
        (self._intervals.push if self._intervals else self._feed)(batch)

    def _feed(self, batch: Batch) -> None:
        self._window.update(batch.keys, batch.counts, at=batch.times)
        self.rows += len(batch)

    def _catch_up(self, move: bool) -> None:
        now = -math.inf
        if move and self._by_arrival:
            now = time.time()
        elif move:
            now = min(self._newest + time.monotonic() - self._newest_came, time.time() + FUTURE - 1)
        if self._intervals:
            self._intervals.release(now)
        if now > -math.inf:
            self._window.advance(now)


def _arrivals(streams: Sequence[Iterator[Batch]], stop: threading.Event) -> Iterator[Batch | None]:
    """Batches as the streams' own threads read them, and None while there is none."""
    inbox: Queue[Batch | BaseException] = Queue(2)

    def read(stream: Iterator[Batch]) -> None:
        try:
            for batch in stream:
                inbox.put(batch)
            inbox.put(StopIteration())
        except BaseException as error:
            inbox.put(error)

    for stream in streams:
        threading.Thread(target=read, args=(stream,), daemon=True).start()
    unfinished, deadline = len(streams), math.inf
    while unfinished and time.monotonic() < deadline:
        if stop.is_set():
            deadline = min(deadline, time.monotonic() + TICK)  # what was written just before still counts
        try:
            arrival = inbox.get(timeout=TICK / 3)
        except Empty:
            yield None
            continue
        if isinstance(arrival, Batch):
            yield arrival
        elif isinstance(arrival, StopIteration):
            unfinished -= 1
        else:
            raise arrival
