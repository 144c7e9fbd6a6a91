"""A history's manifest: its settings, and the files that hold its counts. Times are epoch seconds."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Annotated, Any, Literal

import msgspec

from countmin.history.columns import CountedColumns
from countmin.history.sections import Section, Whole
from countmin.sketches import checks
from countmin.text.units import DAY
from countmin.timeline.calendar import EARLIEST, LATEST, ONE_DAY, Calendar

FILE_NAME = r"(\d{4}-\d\d-\d\d\.(day|hour\d\d|users)|groups|recorded|waiting)\.\d+"
HOURS_KEPT = 35 * DAY  # seconds
LONGEST_KEEP = 100 * 366 * DAY  # seconds
LEAST_MEMORY = 16 << 10  # bytes

Second = Annotated[int, msgspec.Meta(ge=EARLIEST - DAY, le=LATEST + 2 * DAY)]


class StoredFile(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Names a file of the history, which never changes. Its `root` section leads to the others."""

    name: str
    root: Section


class StoredHour(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The manifest's entry for an hour that has events. `total` is that of its gains."""

    start: Second
    end: Second
    total: Whole
    file: StoredFile


class StoredDay(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The manifest's entry for a day.

    `hours` has the hours with events, and is None once they have expired. The file of `users` expires with them.
    """

    start: Second
    end: Second
    total: Whole
    file: StoredFile
    hours: tuple[StoredHour, ...] | None
    users: StoredFile | None
    forgot_users: bool  # some of its users are no longer remembered
    may_repeat: bool  # a user was taken for new after some had been forgotten
    losses: Whole = 0  # the sum of its negative counts, without the sign; `total` is that of the others


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that is known about a history without opening another file. Replacing it commits a change."""

    timezone: str
    keep: Annotated[int, msgspec.Meta(ge=DAY, le=LONGEST_KEEP)]
    memory: Annotated[int, msgspec.Meta(ge=LEAST_MEMORY, le=checks.MAX_MEMORY)]
    shape: dict[str, int]  # kept, not worked out anew: another release may divide the memory differently
    seed: int
    rules: dict[str, Any]
    signed: bool = False
    keys: Literal["text", "integer"] | None = None
    metadata: dict[str, str] = {}
    columns: tuple[CountedColumns, ...] = ()  # each set of names under which its rows have come
    newest: Second | None = None  # the time of the newest event
    expired_before: Second | None = None  # some events from before this time were dropped, or came too late
    trusted_clock: Second | None = None  # no day expires by a later time; `expiry` explains these two
    doubted_clock: Second | None = None
    board_saved: Second | None = None  # when a board that has not stopped since saved it last
    serial: Whole = 0  # no file has a higher number
    groups: StoredFile | None = None  # see `group_names`
    waiting: StoredFile | None = None  # see `backlog`
    recorded: StoredFile | None = None  # see `recorded`
    recorded_from: Second = EARLIEST  # the history lacks the rows that recorded files have from before this time
    days: tuple[StoredDay, ...] = ()
    day_starts: dict[date, Second] = {}  # in a worker's part of a history: those of the whole

    def with_days(self, days: Iterable[StoredDay]) -> "Manifest":
        """Return a manifest that has these days, each in place of any day with the same start."""
        by_start = {day.start: day for day in (*self.days, *days)}
        return msgspec.structs.replace(self, days=tuple(by_start[start] for start in sorted(by_start)))

    def dates(self) -> list[date]:
        """Return the date of each stored day, which is the start of its file's name."""
        return list(map(date.fromisoformat, [day.file.name[:10] for day in self.days]))

    def calendar(self) -> Calendar:
        """Return the calendar of its zone, in which a stored day keeps the bounds that it was stored with."""
        # Release 0.3 stored a date twice if the zone's rules had changed. Such a date reaches over both.
        dates = self.dates()
        ends = {day_date + ONE_DAY: day.end for day_date, day in zip(dates, self.days, strict=True)}
        starts = dict(zip(reversed(dates), [day.start for day in reversed(self.days)], strict=True))
        return Calendar(self.timezone, self.day_starts | ends | starts)

    def files(self) -> Iterator[StoredFile]:
        yield from filter(None, (self.groups, self.waiting, self.recorded))
        for day in self.days:
            yield from files_of(day)

    def first_day(self, calendar: Calendar) -> int:
        """Return the start of the oldest day that is kept."""
        return self._first_day_within(self.keep, calendar)

    def first_day_in_hours(self, calendar: Calendar) -> int:
        """Return the start of the oldest day whose hours are kept."""
        return self._first_day_within(min(self.keep, HOURS_KEPT), calendar)

    def _first_day_within(self, span: int, calendar: Calendar) -> int:
        if self.newest is None:
            return EARLIEST - DAY
        newest = self.newest if self.trusted_clock is None else min(self.newest, self.trusted_clock)
        return calendar.first_day_within(span, newest)


def files_of(day: StoredDay) -> list[StoredFile]:
    return [day.file, *(hour.file for hour in day.hours or ()), *filter(None, [day.users])]
