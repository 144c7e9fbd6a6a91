"""The day that is being counted: its bucket, its users, and one of its hours."""

from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec

from countmin._kernel.history.seen import SeenUsers
from countmin.history.buckets import BucketOnDisk
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import StoredDay, StoredFile, StoredHour
from countmin.history.open_bucket import OpenBucket
from countmin.history.sections import Section, SectionReader, SectionWriter
from countmin.timeline.calendar import Calendar, TimeRange

ENTRY_BYTES = 8
OPEN_DAY, OPEN_HOUR = (StoredFile(name, Section(0, 0, 0, 0)) for name in ("open day", "open hour"))

_Users = Annotated[list[list[Section]], msgspec.Meta(min_length=2, max_length=2)]  # the older table, and the newer


class OpenDay:
    """`hours` has the stored ones, and is None if the day is not kept in hours. A failed write changes nothing."""

    def __init__(
        self,
        folder: HistoryFolder,
        calendar: Calendar,
        new_bucket: Callable[[TimeRange], OpenBucket],
        times: TimeRange,
        users_memory: int,
        in_hours: bool,
    ) -> None:
        self._folder, self._new_bucket = folder, new_bucket
        self._date, self.times, self._all_hours = calendar.date_of(times.start), times, calendar.hours_of(times)
        self.bucket, self.seen = new_bucket(times), SeenUsers(users_memory)
        self.hours: dict[int, StoredHour] | None = {} if in_hours else None
        self.hour: OpenBucket | None = None
        self._file: StoredFile | None = None
        self._users: StoredFile | None = None
        self._stored_additions = 0

    def load(self, stored: StoredDay, kind: int) -> None:
        self.bucket.load(bucket_in(self._folder, stored.file), kind)
        for file, blocks in _tables_of_users(self._folder, stored):
            self.seen.restore(sum(block.size for block in blocks) // ENTRY_BYTES, map(file.take, blocks))
        self.seen.forgot, self.seen.may_repeat = self.seen.forgot or stored.forgot_users, stored.may_repeat
        self.hours = None if stored.hours is None else {hour.start: hour for hour in stored.hours}
        self._file, self._users, self._stored_additions = stored.file, stored.users, self.seen.additions

    def add_users(self, folder: HistoryFolder, stored: StoredDay) -> None:
        """Those of another history. The ones that this day has already take no more room."""
        for file, blocks in _tables_of_users(folder, stored):
            new = [self.seen.unknown(file.take(block)) for block in blocks]
            self.seen.restore(sum(map(len, new)) // ENTRY_BYTES, new)
        self.seen.forgot |= stored.forgot_users
        self.seen.may_repeat |= stored.may_repeat

    @property
    def hour_number(self) -> int:
        """Of the open hour, from 1."""
        return self._all_hours.index(self.hour.times) + 1 if self.hour else 1

    def open_hour(self, second: int, kind: int) -> None:
        if self.hours is None or (self.hour and self.hour.times.start <= second < self.hour.times.end):
            return
        self._store_hour(kind)
        self.hour = None
        hour = self._new_bucket(next(times for times in self._all_hours if second < times.end))
        if stored := self.hours.get(hour.times.start):
            hour.load(bucket_in(self._folder, stored.file), kind)
        self.hour = hour

    def _store_hour(self, kind: int) -> None:
        if (hour := self.hour) and hour.has_changed and self.hours is not None:
            file = self._folder.write(f"{self._date}.hour{self.hour_number - 1:02}", lambda to: hour.write(to, kind))
            earlier = self.hours.get(hour.times.start)
            self.hours[hour.times.start] = StoredHour(*hour.times, hour.tracker.total, file)
            hour.note_stored()
            self._folder.discard([earlier.file] if earlier else [])

    def stored(self, kind: int) -> StoredDay | None:
        """Write what has changed. None if it has no events."""
        self._store_hour(kind)
        if self.seen.additions != self._stored_additions:
            if self.hours is None:  # users are kept as long as hours
                self.seen.forgot = True
            else:
                earlier, self._users = self._users, self._folder.write(f"{self._date}.users", self._write_users)
                self._folder.discard([earlier])
            self._stored_additions = self.seen.additions
        if self.bucket.has_changed or (self._file is None and (self.hours or self._users or self.seen.forgot)):
            file = self._folder.write(f"{self._date}.day", lambda to: self.bucket.write(to, kind))
            earlier, self._file = self._file, file
            self.bucket.note_stored()
            self._folder.discard([earlier])
        return self._described(self._file, self.hours) if self._file else None

    def _write_users(self, file: SectionWriter) -> Section:
        return file.put_value(
            [[file.put(block) for block in self.seen.dump(newer) if block] for newer in (False, True)]
        )

    def as_of_now(self) -> StoredDay | None:
        """OPEN_DAY and OPEN_HOUR stand for the files of what is in memory."""
        hours = self.hours
        if hours is not None and self.hour and (total := self.hour.tracker.total):
            hours = hours | {self.hour.times.start: StoredHour(*self.hour.times, total, OPEN_HOUR)}
        return self._described(OPEN_DAY, hours) if self.bucket.tracker.total else None

    def _described(self, file: StoredFile, hours: dict[int, StoredHour] | None) -> StoredDay:
        listed = None if hours is None else tuple(hours[start] for start in sorted(hours))
        total, seen = self.bucket.tracker.total, self.seen
        return StoredDay(*self.times, total, file, listed, self._users, seen.forgot, seen.may_repeat)


def _tables_of_users(folder: HistoryFolder, day: StoredDay) -> list[tuple[SectionReader, list[Section]]]:
    if day.users is None:
        return []
    file = folder.reader(day.users)
    tables: list[list[Section]] = file.take_value(day.users.root, _Users)
    return [(file, blocks) for blocks in tables]


def stored_users(folder: HistoryFolder, day: StoredDay) -> Iterator[bytes]:
    """The dumped entries of a day's users."""
    return (file.take(block) for file, blocks in _tables_of_users(folder, day) for block in blocks)


def bucket_in(folder: HistoryFolder, file: StoredFile) -> BucketOnDisk:
    return BucketOnDisk(folder.reader(file), file.root)
