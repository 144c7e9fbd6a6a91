"""What a history is, and which files hold it. Replacing this one file commits a change."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Annotated, Any, Literal

import msgspec
from zlib_ng.zlib_ng import crc32

from countmin.errors import FormatError
from countmin.history.columns import UNNAMED, CountedColumns
from countmin.history.sections import Section, Whole, damage
from countmin.sketches import checks, layout
from countmin.storage import saved_rules
from countmin.text.units import DAY
from countmin.timeline.calendar import EARLIEST, LATEST, ONE_DAY, Calendar

FORMAT = 2
FILE_NAME = r"(\d{4}-\d\d-\d\d\.(day|hour\d\d|users)|groups|recorded|waiting)\.\d+"
HOURS_KEPT = 35 * DAY
LONGEST_KEEP = 100 * 366 * DAY
LEAST_MEMORY = 16 << 10

Second = Annotated[int, msgspec.Meta(ge=EARLIEST - DAY, le=LATEST + 2 * DAY)]


class StoredFile(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A file is never changed. `root` leads to its other sections."""

    name: str
    root: Section


class StoredHour(msgspec.Struct, array_like=True, frozen=True, gc=False):
    start: Second
    end: Second
    total: Whole
    file: StoredFile


class StoredDay(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """`hours` has those with events, and is None once they have expired. `users` expires with them."""

    start: Second
    end: Second
    total: Whole
    file: StoredFile
    hours: tuple[StoredHour, ...] | None
    users: StoredFile | None
    forgot_users: bool
    may_repeat: bool  # a user was taken for new after some had been forgotten

    @property
    def date(self) -> date:
        return date.fromisoformat(self.file.name[:10])


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    timezone: str
    keep: Annotated[int, msgspec.Meta(ge=DAY, le=LONGEST_KEEP)]
    memory: Annotated[int, msgspec.Meta(ge=LEAST_MEMORY, le=checks.MAX_MEMORY)]
    shape: dict[str, int]  # kept, not worked out anew: another release may divide the memory differently
    seed: int
    rules: dict[str, Any]
    keys: Literal["text", "integer"] | None = None
    metadata: dict[str, str] = {}
    columns: tuple[CountedColumns, ...] = ()  # each set of names under which its rows have come
    newest: Second | None = None  # the time of the newest event
    expired_before: Second | None = None  # some events from before this time were dropped, or came too late
    trusted_clock: Second | None = None  # no day expires by a later time; `expiry` explains these two
    doubted_clock: Second | None = None
    board_saved: Second | None = None  # when a board that has not stopped since saved it last
    serial: Whole = 0  # no file has a higher number
    groups: StoredFile | None = None
    waiting: StoredFile | None = None
    recorded: StoredFile | None = None
    recorded_from: Second = EARLIEST  # the history lacks the rows that recorded files have from before this time
    days: tuple[StoredDay, ...] = ()
    day_starts: dict[date, Second] = {}  # in a worker's part of a history: those of the whole

    def with_days(self, days: Iterable[StoredDay]) -> "Manifest":
        """With these days, each in place of any that has its start."""
        by_start = {day.start: day for day in (*self.days, *days)}
        return msgspec.structs.replace(self, days=tuple(by_start[start] for start in sorted(by_start)))

    def calendar(self) -> Calendar:
        """Its zone's days, with the bounds under which they were stored."""
        # Release 0.3 stored a date twice if the zone's rules had changed. Such a date reaches over both.
        ends = {day.date + ONE_DAY: day.end for day in self.days}
        starts = {day.date: day.start for day in reversed(self.days)}
        return Calendar(self.timezone, self.day_starts | ends | starts)

    def files(self) -> Iterator[StoredFile]:
        yield from filter(None, (self.groups, self.waiting, self.recorded))
        for day in self.days:
            yield from files_of(day)

    def first_day(self, calendar: Calendar) -> int:
        """The start of the oldest day that is kept."""
        return self._first_day_within(self.keep, calendar)

    def first_day_in_hours(self, calendar: Calendar) -> int:
        return self._first_day_within(min(self.keep, HOURS_KEPT), calendar)

    def _first_day_within(self, span: int, calendar: Calendar) -> int:
        if self.newest is None:
            return EARLIEST - DAY
        newest = self.newest if self.trusted_clock is None else min(self.newest, self.trusted_clock)
        return calendar.first_day_within(span, newest)


def files_of(day: StoredDay) -> list[StoredFile]:
    return [day.file, *(hour.file for hour in day.hours or ()), *filter(None, [day.users])]


class _Envelope(msgspec.Struct):
    format: int
    checksum: int = 0
    history: msgspec.Raw = msgspec.Raw()


def encode(manifest: Manifest) -> bytes:
    text = msgspec.json.encode(manifest)
    return msgspec.json.encode(_Envelope(FORMAT, crc32(text), msgspec.Raw(text))) + b"\n"


def decode(data: bytes, path: str) -> Manifest:
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format > FORMAT:
            raise FormatError(
                f"{path} is in format {envelope.format}, and this release reads {FORMAT}; upgrade countmin"
            )
        if envelope.format < 1 or crc32(envelope.history) != envelope.checksum:
            raise ValueError("its checksum is wrong")
        manifest = msgspec.json.decode(envelope.history, type=Manifest)
        checks.seed(manifest.seed)
        checks.whole("the table's size", layout.check(**manifest.shape), 1, manifest.memory)
        saved_rules.read_rules(manifest.rules)
        if list(manifest.days) != sorted(manifest.days, key=lambda day: (day.date, day.start)):
            raise ValueError("its days are out of order")
    except FormatError:
        raise
    except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
        raise damage(path, str(error)) from None
    try:
        Calendar(manifest.timezone)
    except ValueError:
        raise FormatError(
            f"{path} is in the time zone {manifest.timezone!r}, which this machine does not know; upgrade tzdata"
        ) from None
    return _with_columns(manifest) if envelope.format == 1 else manifest


def _with_columns(manifest: Manifest) -> Manifest:
    """Format 1 names only the key's columns. Its days show whether the rows had users and groups."""
    rules = saved_rules.read_rules(manifest.rules)
    if not rules.dates:  # it has counted no rows of files
        return manifest
    user = (UNNAMED,) * any(day.users or day.forgot_users for day in manifest.days)
    by = (UNNAMED,) * bool(manifest.groups)
    return msgspec.structs.replace(manifest, columns=(CountedColumns(rules.columns, user, None, by),))
