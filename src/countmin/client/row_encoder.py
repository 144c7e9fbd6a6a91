"""A reader's rows as the JSON Lines that the service takes: files in the order of time, pipes as they come.

What has been posted cannot be taken back, so files are read, checked and sorted to their end before a row is given.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from datetime import tzinfo
from functools import partial
from typing import NamedTuple, Self

from countmin._kernel.columns.json_events import BEFORE_GROUP, encode_events, unfit_texts
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.core.clock import now
from countmin._kernel.scan.keys import join
from countmin.client.topic_pieces import TopicPiece, topic_pieces
from countmin.errors import InputError, OptionError
from countmin.pipeline.ordering import TimeOrder
from countmin.pipeline.pages import columns_of
from countmin.pipeline.rows import Rows
from countmin.pipeline.sorting import Sorted
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.faults import Fault
from countmin.readers.source import Source
from countmin.readers.stages.times import AHEAD, cap_times, latest_believable
from countmin.readers.stages.weights import refuse_negative
from countmin.server.boards.limits import END_OF_SECONDS, LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY, count_too_large
from countmin.storage.offsets import Offsets
from countmin.text.messages import option, quote
from countmin.text.units import MICROS_PER_SECOND, format_size

PIECE_BYTES = 96 << 10
LATEST_MICROS = (END_OF_SECONDS - 1) * MICROS_PER_SECOND  # the service refuses a later time, as one in milliseconds
_LONGEST_BYTES = {Role.KEY: LONGEST_KEY, Role.USER: LONGEST_KEY, Role.GROUP: LONGEST_GROUP}


class Piece(NamedTuple):
    """Some events, one a line."""

    lines: bytes
    events: int
    first_micros: int  # the time of the first


class RowEncoder:
    """Reads rows, and writes them as events in pieces. Take `of_files` and then `of_pipes`, or else `of_topic`.

    A row that the service would refuse is skipped. A row from the future is not, since only the board's clock decides
    what is ahead. A row without a time gets that of this machine: a pipe's row as it arrives, and all the rows of
    files one and the same.
    """

    def __init__(self, rows: Rows, zone: tzinfo | None = None) -> None:
        self._pass = rows.start(for_window=True, zone=zone)
        self.reader = self._pass.reader
        options = rows.options
        if options.distinct is not None:
            raise OptionError(f"a board has no use for {option('distinct')}; leave it out")
        if options.timezone and not any(each.time for each in self.reader.inputs.values()):
            raise OptionError(f"{option('timezone')} needs the times of the rows; name them with {option('time')}")
        self.is_topic = any(source.has_messages for source in rows.sources)
        if self.is_topic and len(rows.sources) > 1:
            raise OptionError(
                "a topic is sent alone, since the board keeps its offsets; send each other input by itself"
            )
        self.stopped_at_micros: int | None = None  # the time of the files' first row that a stop has left out
        self._time_of_files = now()  # for their rows without a time
        self.reader.last_stage = self._fit_for_service
        self.reader.keeps_future = True

    @classmethod
    def for_board(cls, rows: Rows, ask_zone: Callable[[], tzinfo | None]) -> Self:
        """Return an encoder that reads times without a zone in the board's, if it has one.

        The zone is asked for only if the times may need it, or if the rows have groups: only a board with a history
        takes groups, and only such a board has a zone.
        """
        encoder = cls(rows)
        is_grouped = rows.options.by is not None
        lacks_zone = any(options.time and not options.timezone for options in encoder.reader.inputs.values())
        if (is_grouped or lacks_zone) and (zone := ask_zone()):
            return cls(rows, zone)
        if is_grouped:
            raise InputError(f"{option('by')} needs a board with a history; give the board keep, or leave it out")
        return encoder

    def of_files(self) -> Iterator[Piece]:
        """Read the files to their end, and return their pieces in the order of time. A stop by then leaves none."""
        self._time_of_files = now()
        sorted_rows = TimeOrder(self._pass).of_files()
        self._pass.finish()
        return iter(()) if self._pass.stop.is_set() else self._until_stop(sorted_rows)

    def _until_stop(self, sorted_rows: Iterator[Sorted]) -> Iterator[Piece]:
        """Yield the rows until they are stopped, and then the rest of those that have the time of the last.

        So `stopped_at_micros` parts the rows that were given from the others, and a later run can go on from there.
        """
        last_time = None
        for rows in sorted_rows:
            if self._pass.stop.is_set():
                later = rows.times.between(rows.times[0] if last_time is None else last_time + 1)
                if later:
                    self.stopped_at_micros = rows.times[later[0]]
                    earlier = Numbers.range(0, later[0])
                    yield from _pieces(*Sorted._make(column.take(earlier) for column in rows))
                    return
            yield from _pieces(*rows)
            last_time = rows.times[-1]

    def of_pipes(self, lingers: Callable[[], bool] = lambda: False) -> Generator[Piece | None, None, None]:
        """Yield the pipes' rows as they come, and None whenever a pipe has had nothing for a moment.

        After a stop, a read that was waiting on a pipe still gives its rows for as long as `lingers()`.
        """
        with ExitStack() as stack:
            pipes = self._pass.each_pipe(lambda batch, lane: batch, lingers)
            streams = [stack.enter_context(closing(pipe)) for pipe in pipes]
            while streams:
                for stream in list(streams):
                    try:
                        batch = next(stream)
                    except StopIteration:
                        streams.remove(stream)
                    else:
                        yield from [None] if batch is None else _pieces(*columns_of(batch))
        self._pass.finish()

    def of_topic(self, stored: Callable[[str], Offsets | None], size: int) -> Generator[TopicPiece | None, None, None]:
        """Yield a topic's rows from the `stored` offsets on, in pieces of up to about `size` bytes.

        While no message comes, yield pieces without events, or None if the topic's offsets are not known yet.
        """
        self.reader.stored_offsets = stored
        account = self.reader.account
        account.progress.clear()
        self._pass.threads = 1  # a topic is read by one, and more would only hold more
        results = self._pass.as_read(lambda batch, lane: list(topic_pieces(batch, size, account.remark)))
        with closing(results):
            for pieces in results:
                if pieces:
                    yield from pieces
                elif progress := account.progress.get(0):
                    yield TopicPiece(b"", 0, progress)
                else:
                    yield None
        self._pass.finish()

    def _fit_for_service(self, batch: Batch, source: Source) -> Batch:
        """Return the rows of a batch that the service takes, each with a time."""
        if batch.dateless and batch.size:
            raise InputError(
                f"the times of {batch.origin.name} have no date; give the date's column with another {option('time')}, "
                f"or leave out {option('time')} to count the rows as of now"
            )
        batch = refuse_negative(batch, self.reader.shared_options, "a board holds only gains")
        for role, longest in _LONGEST_BYTES.items():
            if role in batch.columns:
                texts = batch.texts(role)
                batch = batch.skip(unfit_texts(texts, longest), Fault.MALFORMED, partial(_why_unfit, role, texts))
        if Role.COUNT in batch.columns:
            counts = batch.numbers(Role.COUNT)
            batch = batch.skip(
                counts.between(LARGEST_COUNT + 1), Fault.MALFORMED, lambda at: count_too_large(counts[at])
            )
        if Role.GROUP in batch.columns:  # sorting has no column for groups, so each is appended to its user
            users = batch.texts(Role.USER) if Role.USER in batch.columns else Texts.repeat(None, batch.size)
            batch = batch.with_column(Role.USER, join((users, batch.texts(Role.GROUP)), BEFORE_GROUP))
        if Role.TIME not in batch.columns:
            moment = microseconds(now() if source.live else self._time_of_files)
            return batch.with_column(Role.TIME, Numbers.repeat(moment, batch.size))
        if batch.numbers(Role.TIME).between(latest_believable() + 1):
            return cap_times(batch, LATEST_MICROS, LATEST_MICROS)._replace(remarks=(*batch.remarks, AHEAD))
        return batch


def _why_unfit(role: Role, texts: Texts, row: int) -> str:
    what = f"the {role.value} {quote(texts[row])}"
    if len(texts[row]) > _LONGEST_BYTES[role]:
        return f"{what} is over the service's limit of {format_size(_LONGEST_BYTES[role])}"
    return f"{what} is not UTF-8 text; if that is more than a stray byte, name the input's {option('encoding')}"


def _pieces(times: Numbers, keys: Texts, counts: Numbers | None, users: Texts | None) -> Iterator[Piece]:
    start = 0
    while start < len(times):
        lines, end = encode_events(times, keys, counts, users, start, PIECE_BYTES)
        yield Piece(lines, end - start, times[start])
        start = end
