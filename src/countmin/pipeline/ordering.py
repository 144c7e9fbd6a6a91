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


class Timeline:
    """`watch` sees each batch's times, in the order of the input. Rows without a time are dated as they arrive."""

    def __init__(self, current: Pass, watch: Callable[[Batch], None] = lambda batch: None) -> None:
        self._pass, self._watch = current, watch

    def of_files(self, combine: bool = False) -> Iterator[Sorted]:
        """All files are read before this returns. With `combine`, rows of one time and key become one."""
        with closing(self._pages(self._pass.as_read(_paged, self._pass.files))) as pages:
            return made_ahead(sort_through_files(filter(None, pages), combine), self._pass.threads)

    def of_files_as_read(self, combine: bool) -> Generator[Sorted, None, None]:
        """The same rows sooner, and with no temporary file. Raises OutOfOrderError if they are far out of order."""
        with closing(self._pages(self._pass.as_read(_paged, self._by_first_time()))) as pages:
            yield from sort_in_memory(filter(None, pages), combine)

    def of_all(self, grace: int) -> Generator[Sorted | None, None, None]:
        """Pipes and files together. Rows wait `grace` microseconds, by their own times, for earlier ones.

        Every TICK in which the pipes have only kept pace with the clock, nothing is held back, and then None is given.
        """
        current, files = self._pass, self.of_files() if self._pass.files else None
        if span := current.reader.account.spans.get(True):
            current.reader.after_time_of_day = span[1]
        with ExitStack() as stack:
            streams: list[Iterator[Page | None]] = [
                stack.enter_context(closing(self._pages(pipe))) for pipe in current.each_pipe(_paged)
            ]
            if files is not None:
                streams.append(self._paged_again(files))
            pipes, next_look = Pipes(streams, grace), time.monotonic() + TICK
            while pipes.open:
                yield from pipes.read()
                if time.monotonic() >= next_look:
                    lags = any(topic.lag for topic in current.reader.account.progress.values())
                    current.caught_up, next_look = pipes.caught_up() and not lags, time.monotonic() + TICK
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
        for rows in sorted_rows:
            if self._pass.stop.is_set():
                return
            yield Page(sorted_page(*rows), rows.times[0], rows.times[-1])

    def _by_first_time(self) -> list[Source]:
        """Rotated logs are then in order, however they were named. Files without dates stay as they were named."""
        files, starts = self._pass.files, {}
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
    return (batch.only(Role.TIME), page_of(batch)) if batch.span else (batch, None)
