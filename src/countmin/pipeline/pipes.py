"""The rows of open pipes, held for a grace so that they can be given in the order of time."""

from collections.abc import Iterator, Sequence

from countmin.pipeline.pages import Page
from countmin.pipeline.sorting import END_OF_TIME, Sorted, Sorter
from countmin.text.units import MICROS_PER_SECOND

MOST_HELD = 256 * 1024 * 1024  # bytes; a busier stream has a shorter grace
# A pipe whose times move by more than this between two looks is an old log, and not a live one.
LIVE_STEP_MICROS = 2 * MICROS_PER_SECOND


class Pipes:
    """Merges streams of pages by time, always reading the one that is furthest behind.

    A stream gives None when it has had nothing for a moment. Times and the `grace` are microseconds.
    """

    def __init__(self, streams: Sequence[Iterator[Page | None]], grace: int) -> None:
        self._grace = grace
        self._sorter = Sorter()
        self._newest = dict.fromkeys(streams, -END_OF_TIME)  # the newest time of each stream that is still open
        self._latest = dict(self._newest)  # the last time of each one's last page
        self._latest_then = dict(self._latest)  # the same, when `caught_up` was last called

    @property
    def open(self) -> bool:
        return bool(self._newest)

    def read(self) -> Iterator[Sorted]:
        """Read a page if there is one, and yield the rows that are a grace older than every stream's newest."""
        for stream in sorted(self._newest, key=self._newest.__getitem__):
            try:
                page = next(stream)
            except StopIteration:
                del self._newest[stream]
                break
            if page is not None:
                self._sorter.add(page)
                self._newest[stream] = max(self._newest[stream], page.last)
                self._latest[stream] = page.last
                break
        furthest_behind = min(self._newest.values(), default=-END_OF_TIME)
        yield from self._sorter.take(max(-END_OF_TIME, furthest_behind - self._grace))
        held = self._sorter.take() if self._sorter.stored > MOST_HELD else iter(())
        while self._sorter.stored > MOST_HELD and (rows := next(held, None)):
            yield rows

    def caught_up(self) -> bool:
        """Tell whether the streams have only kept pace with the clock since this was last asked."""
        before = self._latest_then
        self._latest_then = dict(self._latest)
        return all(abs(time - before[stream]) <= LIVE_STEP_MICROS for stream, time in self._latest.items())

    def release(self) -> Iterator[Sorted]:
        """Wait no longer for the rows that are held."""
        return self._sorter.take()
