"""A reader's rows as the JSON Lines that the service takes: files in the order of time, pipes as they come.

What has been posted cannot be taken back, so files are read, checked and sorted to their end before a row is given.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from countmin._kernel.columns.json_events import BEFORE_GROUP, encode_events, unfit_texts
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.core.clock import now
from countmin._kernel.scan.keys import join
from countmin.errors import InputError, OptionError
from countmin.pipeline.ordering import Timeline
from countmin.pipeline.pages import columns_of
from countmin.pipeline.rows import Rows
from countmin.pipeline.sorting import Sorted
from countmin.readers.batch import Batch, Role, TopicProgress
from countmin.readers.dates import microseconds
from countmin.readers.faults import Fault
from countmin.readers.source import Source
from countmin.readers.stages.times import AHEAD, cap_times, latest_believable
from countmin.server.boards.limits import END_OF_SECONDS, LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY, count_too_large
from countmin.storage.offsets import Offsets
from countmin.text.messages import option, quote
from countmin.text.units import MICROS_PER_SECOND, format_size

PIECE = 96 << 10  # bytes
LATEST = (
    END_OF_SECONDS - 1
) * MICROS_PER_SECOND  # the service takes a later time for one in milliseconds, and refuses it
_LONGEST = {Role.KEY: LONGEST_KEY, Role.USER: LONGEST_KEY, Role.GROUP: LONGEST_GROUP}


class Piece(NamedTuple):
    """Some events, one a line. `first` is the time of the first, in microseconds."""

    lines: bytes
    events: int
    first: int


class TopicPiece(NamedTuple):
    """The events of some whole messages, one a line, and where the topic goes on after them."""

    lines: bytes
    events: int
    progress: TopicProgress


class Posts:
    """Take `of_files` and then `of_pipes`, or else `of_topic`. A row that the service would refuse is skipped.

    Rows without a time get that of this machine: a pipe's as they arrive, and all those of files one and the same.
    Rows from the future are given too, since only the board's clock decides what is ahead.
    """

    def __init__(self, rows: Rows, zone: tzinfo | None = None) -> None:
        self._pass = rows.start(for_window=True, zone=zone)
        self.reader, options = self._pass.reader, rows.options
        if options.distinct is not None:
            raise OptionError(f"a board has no use for {option('distinct')}; leave it out")
        if options.timezone and not any(each.time for each in self.reader.inputs.values()):
            raise OptionError(f"{option('timezone')} needs the times of the rows; name them with {option('time')}")
        self.is_topic = any(source.has_messages for source in rows.sources)
        if self.is_topic and len(rows.sources) > 1:
            raise OptionError(
                "a topic is sent alone, since the board keeps its offsets; send each other input by itself"
            )
        self.left_from: int | None = None  # the time of the files' first row that was not given
        self.reader.last_stage, self._began = self._fit, now()
        self.reader.keeps_future = True

    @classmethod
    def for_board(cls, rows: Rows, zone_of_history: Callable[[], tzinfo | None]) -> "Posts":
        """The board is asked only if the rows have groups, or times and no zone for them."""
        posts, is_grouped = cls(rows), rows.options.by is not None
        lacks_zone = any(options.time and not options.timezone for options in posts.reader.inputs.values())
        if zone := (is_grouped or lacks_zone) and zone_of_history():
            return cls(rows, zone)
        if is_grouped:
            raise InputError(f"{option('by')} needs a board with a history; give the board keep, or leave it out")
        return posts

    def of_files(self) -> Iterator[Piece]:
        """The files are read before this returns. After a stop by then, they give no row."""
        self._began = now()
        sorted_rows = Timeline(self._pass).of_files()
        self._pass.finish()
        return iter(()) if self._pass.stop.is_set() else self._until_stop(sorted_rows)

    def _until_stop(self, sorted_rows: Iterator[Sorted]) -> Iterator[Piece]:
        """A stop ends them between two times, so that `left_from` parts the rows that were given from the others."""
        last = None
        for rows in sorted_rows:
            if self._pass.stop.is_set() and (later := rows.times.between(rows.times[0] if last is None else last + 1)):
                self.left_from, earlier = rows.times[later[0]], Numbers.range(0, later[0])
                yield from _pieces(*Sorted._make(column.take(earlier) for column in rows))
                return
            yield from _pieces(*rows)
            last = rows.times[-1]

    def of_pipes(self, lingers: Callable[[], bool] = lambda: False) -> Generator[Piece | None, None, None]:
        """Gives None when a pipe has had nothing for a moment. `lingers` is that of `Pass.as_read`."""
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
        """From the `stored` offsets on, in pieces of up to about `size` bytes. None or empty ones while it waits."""
        self.reader.stored_offsets, account = stored, self.reader.account
        account.progress.clear()
        self._pass.threads = 1  # a topic is read by one, and more would only hold more
        results = self._pass.as_read(lambda batch, lane: list(_topic_pieces(batch, size, account.remark)))
        with closing(results):
            for pieces in results:
                if pieces:
                    yield from pieces
                else:
                    yield TopicPiece(b"", 0, progress) if (progress := account.progress.get(0)) else None
        self._pass.finish()

    def _fit(self, batch: Batch, source: Source) -> Batch:
        """The rows that the service takes, each with a time."""
        if batch.dateless and batch.size:
            raise InputError(
                f"the times of {batch.origin.name} have no date; give the date's column with another {option('time')}, "
                f"or leave out {option('time')} to count the rows as of now"
            )
        for role, longest in _LONGEST.items():
            if role in batch.columns:
                texts = batch.texts(role)
                batch = batch.skip(unfit_texts(texts, longest), Fault.MALFORMED, partial(_cause, role, texts))
        if Role.COUNT in batch.columns:
            counts = batch.numbers(Role.COUNT)
            batch = batch.skip(
                counts.between(LARGEST_COUNT + 1), Fault.MALFORMED, lambda at: count_too_large(counts[at])
            )
        if Role.GROUP in batch.columns:  # rows are sorted with one such column
            users = batch.texts(Role.USER) if Role.USER in batch.columns else Texts.of([None] * batch.size)
            batch = batch.with_column(Role.USER, join((users, batch.texts(Role.GROUP)), BEFORE_GROUP))
        if Role.TIME not in batch.columns:
            moment = microseconds(now() if source.live else self._began)
            return batch.with_column(Role.TIME, Numbers.repeat(moment, batch.size))
        if batch.numbers(Role.TIME).between(latest_believable() + 1):
            return cap_times(batch, LATEST, LATEST)._replace(remarks=(*batch.remarks, AHEAD))
        return batch


def _cause(role: Role, texts: Texts, row: int) -> str:
    what = f"the {role.value} {quote(texts[row])}"
    if len(texts[row]) > _LONGEST[role]:
        return f"{what} is over the service's limit of {format_size(_LONGEST[role])}"
    return f"{what} is not UTF-8 text; if that is more than a stray byte, name the input's {option('encoding')}"


def _pieces(times: Numbers, keys: Texts, counts: Numbers | None, users: Texts | None) -> Iterator[Piece]:
    start = 0
    while start < len(times):
        lines, end = encode_events(times, keys, counts, users, start, PIECE)
        yield Piece(lines, end - start, times[start])
        start = end


def _topic_pieces(batch: Batch, size: int, remark: Callable[[str], None]) -> Iterator[TopicPiece]:
    """A message may have several rows, such as its words, and they stay in one piece."""
    assert batch.progress is not None
    columns, partitions, offsets = columns_of(batch), batch.numbers(Role.PARTITION), batch.numbers(Role.OFFSET)
    start, reached = 0, batch.progress.offsets
    size = max(size - len(json.encode([reached.without_marks(), reached])), size // 2)  # a post has both

    def begins_message(row: int) -> bool:
        return row == batch.size or (partitions[row], offsets[row]) != (partitions[row - 1], offsets[row - 1])

    while start < batch.size:
        lines, stop = encode_events(*columns, start, size)
        end = next(filter(begins_message, range(stop, start, -1)), start)
        lines, events = lines if end == stop else b"".join(lines.splitlines(True)[: end - start]), end - start
        if not events:
            end = next(filter(begins_message, range(stop, batch.size + 1)))
            place = f"{batch.origin.name}, partition {partitions[start]}, offset {offsets[start]}"
            remark(f"skipped the message at {place}: its events take over {format_size(size)}")
        left = Numbers.range(end, batch.size)
        firsts = dict(zip(reversed(list(partitions.take(left))), reversed(list(offsets.take(left))), strict=True))
        yield TopicPiece(lines, events, batch.progress._replace(offsets=replace(reached, next=reached.next | firsts)))
        start = end
