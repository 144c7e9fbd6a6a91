"""The day that is being counted: its bucket, its users, and one of its hours."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec.structs import replace

from countmin._kernel.history.seen import SeenUsers
from countmin.history.buckets import BucketOnDisk
from countmin.history.folder import HistoryFolder
from countmin.history.group_names import GroupNames
from countmin.history.manifest import Manifest, StoredDay, StoredFile, StoredHour
from countmin.history.open_bucket import OpenBucket
from countmin.history.sections import Section, SectionReader, SectionWriter
from countmin.history.settings import USERS_SHARE
from countmin.timeline.calendar import Calendar, TimeRange

ENTRY_BYTES = 8  # of one entry of SeenUsers

# These stand for the files of the buckets that are in memory, in a manifest that is made for a question.
OPEN_DAY, OPEN_HOUR = (StoredFile(name, Section(0, 0, 0, 0)) for name in ("open day", "open hour"))

_Users = Annotated[list[list[Section]], msgspec.Meta(min_length=2, max_length=2)]  # the older table, and the newer


class OpenDay:
    """Holds a day's counts, its users and one of its hours in memory, and stores them.

    `hours` has the stored hours by their starts, and is None if the day is too old to be kept in hours. `hour` is the
    open one. A failed write changes nothing.
    """

    def __init__(
        self, folder: HistoryFolder, calendar: Calendar, manifest: Manifest, groups: GroupNames, times: TimeRange
    ) -> None:
        self.times = times
        self._folder = folder
        self._new_bucket = partial(OpenBucket, manifest=manifest, names=groups)
        self._date = calendar.date_of(times.start)
        self._all_hours = calendar.hours_of(times)
        self.bucket = self._new_bucket(times)
        self.seen = SeenUsers(int(manifest.memory * USERS_SHARE))
        self.hours: dict[int, StoredHour] | None = {} if times.start >= manifest.first_day_in_hours(calendar) else None
        self.hour: OpenBucket | None = None
        self._file: StoredFile | None = None
        self._users_file: StoredFile | None = None
        self._stored_additions = 0  # what `seen.additions` was when the users were last stored

    def load(self, stored: StoredDay, kind: int) -> None:
        """Go on from a stored day."""
        self.bucket.load(bucket_in(self._folder, stored.file), kind)
        for file, blocks in _tables_of_users(self._folder, stored):
            self.seen.restore(sum(block.size for block in blocks) // ENTRY_BYTES, map(file.take, blocks))
        self.seen.forgot |= stored.forgot_users
        self.seen.may_repeat = stored.may_repeat
        self.hours = None if stored.hours is None else {hour.start: hour for hour in stored.hours}
        self._file = stored.file
        self._users_file = stored.users
        self._stored_additions = self.seen.additions

    def add_users(self, folder: HistoryFolder, stored: StoredDay) -> None:
        """Remember the users of another history's day too. One that this day has already takes no more room."""
        for file, blocks in _tables_of_users(folder, stored):
            new = [self.seen.unknown(file.take(block)) for block in blocks]
            self.seen.restore(sum(map(len, new)) // ENTRY_BYTES, new)
        self.seen.forgot |= stored.forgot_users
        self.seen.may_repeat |= stored.may_repeat

    @property
    def hour_number(self) -> int:
        """The place of the open hour in its day, from 1."""
        return self._all_hours.index(self.hour.times) + 1 if self.hour else 1

    def open_hour(self, second: int, kind: int) -> None:
        """Make the hour of this second the open one, and store the one that was."""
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
        """Write what has changed, and return the day's entry for the manifest, or None if there is nothing to store."""
        self._store_hour(kind)
        if self.seen.additions != self._stored_additions:
            if self.hours is None:  # users are kept as long as hours
                self.seen.forgot = True
            else:
                file = self._folder.write(f"{self._date}.users", self._write_users)
                self._folder.discard([self._users_file])
                self._users_file = file
            self._stored_additions = self.seen.additions
        if self.bucket.has_changed or (self._file is None and (self.hours or self._users_file or self.seen.forgot)):
            file = self._folder.write(f"{self._date}.day", lambda to: self.bucket.write(to, kind))
            self._folder.discard([self._file])
            self._file = file
            self.bucket.note_stored()
        return self._described(self._file, self.hours) if self._file else None

    def _write_users(self, file: SectionWriter) -> Section:
        return file.put_value(
            [[file.put(block) for block in self.seen.dump(newer) if block] for newer in (False, True)]
        )

    def as_of_now(self) -> StoredDay | None:
        """Return the day's entry for a question, in which OPEN_DAY and OPEN_HOUR stand for what is in memory."""
        hours = self.hours
        if hours is not None and self.hour and self.hour.has_events:
            hours = hours | {self.hour.times.start: StoredHour(*self.hour.times, self.hour.tracker.total, OPEN_HOUR)}
        if not self.bucket.has_events:
            return None
        day = self._described(OPEN_DAY, hours)
        return replace(day, users=OPEN_DAY) if self.seen.additions and day.users is None else day

    def _described(self, file: StoredFile, hours: dict[int, StoredHour] | None) -> StoredDay:
        listed = None if hours is None else tuple(hours[start] for start in sorted(hours))
        total, seen = self.bucket.tracker.total, self.seen
        return StoredDay(
            *self.times, total, file, listed, self._users_file, seen.forgot, seen.may_repeat, self.bucket.lost
        )


def _tables_of_users(folder: HistoryFolder, day: StoredDay) -> list[tuple[SectionReader, list[Section]]]:
    """Return the blocks of each of a day's two tables of users, together with the file that they are in."""
    if day.users is None:
        return []
    file = folder.reader(day.users)
    tables: list[list[Section]] = file.take_value(day.users.root, _Users)
    return [(file, blocks) for blocks in tables]


def stored_users(folder: HistoryFolder, day: StoredDay) -> Iterator[bytes]:
    """Read a day's users, as blocks of the entries that SeenUsers dumped."""
    return (file.take(block) for file, blocks in _tables_of_users(folder, day) for block in blocks)


def bucket_in(folder: HistoryFolder, file: StoredFile) -> BucketOnDisk:
    """Open the stored hour or day that this file holds."""
    return BucketOnDisk(folder.reader(file), file.root)
