"""The rows of open pipes, held for a grace so that they can be given in the order of time."""

from collections.abc import Iterator, Sequence

from countmin.pipeline.pages import Page
from countmin.pipeline.sorting import END_OF_TIME, Sorted, Sorter
from countmin.text.units import MICROS_PER_SECOND

MOST_HELD = 256 * 1024 * 1024  # bytes; a busier stream has a shorter grace
CATCHING_UP = (
    2 * MICROS_PER_SECOND
)  # a pipe whose times move more than this between two looks is an old log, not a live one


class Pipes:
    """Reads whichever stream is furthest behind. A stream gives None when it has had nothing for a moment."""

    def __init__(self, streams: Sequence[Iterator[Page | None]], grace: int) -> None:
        self._grace, self._sorter = grace, Sorter()
        self._newest = dict.fromkeys(streams, -END_OF_TIME)  # of the streams that are still open
        self._latest = dict(self._newest)  # the last time of each one's last page
        self._latest_then = dict(self._latest)

    @property
    def open(self) -> bool:
        return bool(self._newest)

    def read(self) -> Iterator[Sorted]:
        """Read a page if there is one, and give the rows that every stream is now the grace past."""
        for stream in sorted(self._newest, key=self._newest.__getitem__):
            try:
                page = next(stream)
            except StopIteration:
                del self._newest[stream]
                break
            if page is not None:
                self._sorter.add(page)
                self._newest[stream], self._latest[stream] = max(self._newest[stream], page.last), page.last
                break
        yield from self._sorter.take(max(-END_OF_TIME, min(self._newest.values(), default=-END_OF_TIME) - self._grace))
        held = self._sorter.take() if self._sorter.stored > MOST_HELD else iter(())
        while self._sorter.stored > MOST_HELD and (rows := next(held, None)):
            yield rows

    def caught_up(self) -> bool:
        """Whether the streams have only kept pace with the clock since this was last asked."""
        before, self._latest_then = self._latest_then, dict(self._latest)
        return all(abs(time - before[stream]) <= CATCHING_UP for stream, time in self._latest.items())

    def release(self) -> Iterator[Sorted]:
        """Wait no longer for the rows that are held."""
        return self._sorter.take()
