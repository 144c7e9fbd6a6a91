"""A pass's rows in the order of time."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.clock import now as present_time
from countmin._kernel.order.page import sorted_page
from countmin.pipeline.pages import Page, page_of
from countmin.pipeline.passes import TICK, Pass
from countmin.pipeline.pipes import Pipes
from countmin.pipeline.sorting import Sorted, sort_in_memory, sort_through_files
from countmin.pipeline.threads import made_ahead
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.source import Source

Paged = tuple[Batch, Page | None]


class TimeOrder:
    """Gives the rows of a pass in the order of time. Rows without a time are dated as they arrive.

    `watch` is called with each batch's times, in the order of the input.
    """

    def __init__(self, current: Pass, watch: Callable[[Batch], None] = lambda batch: None) -> None:
        self._pass = current
        self._watch = watch

    def of_files(self, combine: bool = False) -> Iterator[Sorted]:
        """Read all files now, and return their rows in order. With `combine`, rows of one time and key become one."""
        with closing(self._pages(self._pass.as_read(_paged, self._pass.files))) as pages:
            return made_ahead(sort_through_files(filter(None, pages), combine), self._pass.threads)

    def of_files_as_read(self, combine: bool) -> Generator[Sorted, None, None]:
        """Yield the files' rows in order while reading them. Raises OutOfOrderError if they are far out of order."""
        with closing(self._pages(self._pass.as_read(_paged, self._by_first_time()))) as pages:
            yield from sort_in_memory(filter(None, pages), combine)

    def of_all(self, grace: int) -> Generator[Sorted | None, None, None]:
        """Yield the rows of pipes and files together. Each waits `grace` microseconds of row time for earlier ones.

        After every TICK in which the pipes have only kept pace with the clock, all waiting rows are yielded, and then
        None.
        """
        current = self._pass
        files = self.of_files() if current.files else None
        if span := current.reader.account.spans.get(True):  # times without dates go on from those of the files
            current.reader.after_time_of_day = span[1]
        with ExitStack() as stack:
            streams: list[Iterator[Page | None]] = [
                stack.enter_context(closing(self._pages(pipe))) for pipe in current.each_pipe(_paged)
            ]
            if files is not None:
                streams.append(self._paged_again(files))
            pipes = Pipes(streams, grace)
            next_look = time.monotonic() + TICK
            while pipes.open:
                yield from pipes.read()
                if time.monotonic() >= next_look:
                    lags = any(topic.lag for topic in current.reader.account.progress.values())
                    current.caught_up = pipes.caught_up() and not lags
                    next_look = time.monotonic() + TICK
                    if current.caught_up:
                        yield from pipes.release()
                        yield None
            yield from pipes.release()

    def _pages(self, results: Generator[Paged | None, None, None]) -> Generator[Page | None, None, None]:
        with closing(results):
            for result in results:
                if result is None:
                    yield None
                    continue
                batch, page = result
                if page is None:  # dated on this thread, so that the times never go back
                    now = microseconds(present_time())
                    batch = batch.with_column(Role.TIME, Numbers.repeat(now, batch.size))._replace(span=(now, now))
                self._watch(batch)
                yield page or page_of(batch)

    def _paged_again(self, sorted_rows: Iterator[Sorted]) -> Iterator[Page]:
        """Pack the files' sorted rows as pages, so that they can be merged with the pipes like one more stream."""
        for rows in sorted_rows:
            if self._pass.stop.is_set():
                return
            yield Page(sorted_page(*rows), rows.times[0], rows.times[-1])

    def _by_first_time(self) -> list[Source]:
        """Order the files by their first rows, as rotated logs need. If one has no dates, keep the given order."""
        files = self._pass.files
        starts = {}
        if len(files) == 1:
            return files
        for file in files:
            batches = (part.read() for part in self._pass.reader.parts([file]))
            batch = next((batch for batch in batches if batch.size), None)
            batches.close()
            file.rewind()
            if batch is not None and batch.dateless:
                return files
            starts[file] = 0 if batch is None else batch.numbers(Role.TIME)[0]
        return sorted(files, key=starts.__getitem__)


def _paged(batch: Batch, lane: int) -> Paged:
    """Sort a batch into a page, and keep only its times beside that. One without times is left to be dated first."""
    return (batch.only(Role.TIME), page_of(batch)) if batch.span else (batch, None)
