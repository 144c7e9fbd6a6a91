"""The one writer of a history. It decides which hour is open, lets days expire, and commits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.history.open_buckets import MOST_WAITING, OpenBuckets
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
from countmin.history.backlog import Backlog
from countmin.history.buckets import Bucket
from countmin.history.calendar import EARLIEST
from countmin.history.folder import HistoryFolder
from countmin.history.group_names import GroupNames
from countmin.history.manifest import Manifest, StoredDay, StoredFile, files_of
from countmin.history.open_bucket import OpenBucket
from countmin.history.open_day import OPEN_DAY, OPEN_HOUR, OpenDay, bucket_in
from countmin.history.settings import USERS_SHARE
from countmin.sketches.checks import MAX_TOTAL


class HistoryWriter:
    """Its owner has the folder's lock, and holds the sink's in every call. After an OSError it can go on.

    `manifest` is up to date but for its days. `kind` gives the kind of the keys, which the first event decides.
    """

    def __init__(self, folder: HistoryFolder, manifest: Manifest, sink: OpenBuckets, kind: Callable[[], int]) -> None:
        self.manifest, self._folder, self._sink, self.kind = manifest, folder, sink, kind
        self._calendar, self._backlog = manifest.calendar(), Backlog(folder.path)
        self._days = {day.start: day for day in manifest.days}
        self._day: OpenDay | None = None
        self.groups = GroupNames(folder, manifest.groups, sink)
        sink.total = sum(max(day.total, sum(hour.total for hour in day.hours or ())) for day in manifest.days)
        sink.newest = -MAX_TOTAL if manifest.newest is None else manifest.newest
        self._late = sink.late
        self._expire()

    def close(self) -> None:
        """Forget whatever was not committed."""
        self._detach()
        self._sink.drop_waiting()
        self._sink.lost_events = False
        self._backlog.close()

    def prepare_for(self, second: int, latest: int) -> None:
        """The open hour only moves ahead. No event after `latest` may be counted without another call."""
        sink = self._sink
        if sink.waiting_bytes >= MOST_WAITING:
            self._put_off_waiting()
        if sink.day is None or second >= sink.end:
            self._expire()
            if second >= sink.oldest:
                self._open(second)
        sink.limit = min(sink.oldest if sink.day is None else sink.end, latest + 1)

    def go_back_to(self, second: int) -> None:
        """The newest events were dated by a clock that was ahead. They stay, but no longer say which days expire."""
        self._settle()
        self._close_day()
        self._sink.newest = second
        if (expired := self.manifest.expired_before) is not None:
            self.manifest = replace(self.manifest, expired_before=min(expired, self._calendar.day_of(second).end))
        self._expire()

    def number_of_group(self, name: bytes) -> int:
        self.groups.meet(name)
        if self._sink.day is not None:
            self._attach()
        return self.groups.numbers[name]

    def _open(self, second: int) -> OpenDay:
        self._detach()
        times = self._calendar.day_of(second)
        if self._day is None or self._day.times != times:
            self._close_day()
            in_hours = times.start >= self.manifest.first_day_in_hours(self._calendar)
            memory = int(self.manifest.memory * USERS_SHARE)
            new_bucket = partial(OpenBucket, manifest=self.manifest, names=self.groups)  # no cycle, so freed at once
            day = OpenDay(self._folder, self._calendar, new_bucket, times, memory, in_hours)
            if stored := self._days.get(times.start):
                day.load(stored, self.kind())
            self._day = day
        self._day.open_hour(second, self.kind())
        self._attach()
        return self._day

    def _attach(self) -> None:
        assert self._day is not None
        sink, day, hour = self._sink, self._day.bucket, self._day.hour
        for bucket in filter(None, (day, hour)):
            bucket.start_groups()
        sink.day, sink.day_groups, sink.seen = day.tracker, day.router, self._day.seen
        sink.hour, sink.hour_groups = (hour.tracker, hour.router) if hour else (None, None)
        (sink.start, sink.end), sink.hour_number = (hour or day).times, self._day.hour_number

    def _detach(self) -> None:
        sink = self._sink
        sink.start, sink.end, sink.limit = 0, 0, -MAX_TOTAL
        sink.day = sink.day_groups = sink.hour = sink.hour_groups = sink.seen = None

    def _store_day(self) -> None:
        if self._day and (stored := self._day.stored(self.kind())):
            self._days[stored.start] = stored
            self.groups.note_day(stored.start, self._day.bucket.groups())

    def _close_day(self) -> None:
        self._detach()
        self._store_day()
        self._day = None

    def _expire(self) -> None:
        sink = self._sink
        if sink.newest >= EARLIEST:
            self.manifest = replace(self.manifest, newest=sink.newest)
        first, first_in_hours = (
            self.manifest.first_day(self._calendar),
            self.manifest.first_day_in_hours(self._calendar),
        )
        if self._day and self._day.times.start < (first if self._day.hours is None else first_in_hours):
            self._close_day()
        sink.oldest = first
        self.manifest = replace(self.manifest, recorded_from=max(self.manifest.recorded_from, first))
        if sink.late != self._late:
            self._late = sink.late
            self._note_expired()
        for day in [day for day in self._days.values() if day.start < first_in_hours]:
            if day.start < first:
                self._note_expired()
                self._folder.discard(files_of(self._days.pop(day.start)))
            elif day.hours is not None:
                forgot = day.forgot_users or day.users is not None
                self._days[day.start] = replace(day, hours=None, users=None, forgot_users=forgot)
                self._folder.discard(files_of(day)[1:])

    def _note_expired(self) -> None:
        before = max(self._sink.oldest, self.manifest.expired_before or EARLIEST)
        self.manifest = replace(self.manifest, expired_before=before)

    def _waiting_by_hour(self) -> dict[int, bytes]:
        sink, calendar = self._sink, self._calendar
        first_in_hours, starts = self.manifest.first_day_in_hours(calendar), list[int]()
        for day in calendar.days_over(sink.earliest_waiting(), sink.newest + 1):
            starts += [hour.start for hour in calendar.hours_of(day)] if day.start >= first_in_hours else [day.start]
        return sink.sorted_out(Numbers.of(starts))

    def _put_off_waiting(self) -> None:
        self._expire()
        self._backlog.put(self._waiting_by_hour())
        self._sink.drop_waiting()

    def _settle(self) -> None:
        """Count every event that waits."""
        sink = self._sink
        if sink.lost_events:
            raise MemoryError("events were lost for lack of memory; the history is as it was at its last flush")
        if sink.waiting_bytes:
            self._put_off_waiting()
        self._expire()
        for start in self._backlog.starts():
            if start < sink.oldest:
                self._note_expired()
                self._backlog.take(start, lambda _chunk: None)
            else:
                self._open(start)
                self._backlog.take(start, sink.count_waiting)

    def as_of_now(self, group: bytes | None) -> tuple[Manifest, dict[str, Bucket]]:
        """With every event so far: a manifest, and the buckets for those of its files that are in memory."""
        self._settle()
        days, in_memory = self._days, dict[str, Bucket]()
        if self._day and (described := self._day.as_of_now()):
            days = days | {described.start: described}
            for file, bucket in ((OPEN_DAY, self._day.bucket), (OPEN_HOUR, self._day.hour)):
                if bucket:
                    in_memory[file.name] = bucket.as_of_now(group, self.kind())
        return replace(self.manifest, days=_in_order(days)), in_memory

    def prepare_commit(self) -> Manifest:
        """Write every change to new files."""
        self._settle()
        self._store_day()
        groups = self.groups.stored(self._sink.oldest)
        self.manifest = replace(self.manifest, groups=groups, days=_in_order(self._days))
        return self.manifest

    def commit(self, **changes: Any) -> None:
        manifest = replace(self.prepare_commit(), serial=self._folder.serial, **changes)
        self._folder.commit(manifest)
        self.manifest = manifest

    def merge(self, folder: HistoryFolder, manifest: Manifest, *, only_users: bool = False) -> None:
        """Add a history with the same settings, or only remember its users."""
        sink = self._sink
        sink.newest = max(sink.newest, -MAX_TOTAL if manifest.newest is None else manifest.newest)
        self._expire()
        if manifest.expired_before is not None:
            self._note_expired()
        for theirs in manifest.days:
            if theirs.start < sink.oldest:
                self._note_expired()
                continue
            day = self._open(theirs.start)
            day.add_users(folder, theirs)
            if only_users:
                continue
            sink.total += theirs.total
            self._merge_into(day.bucket, folder, theirs.file)
            for hour in theirs.hours or ():
                if bucket := self._open(hour.start).hour:
                    self._merge_into(bucket, folder, hour.file)
        self._detach()

    def add_trackers(self, second: int, trackers: list[Tracker]) -> None:
        """They are of one shape, have its seed, and have counted events of the hour of this second."""
        sink = self._sink
        sink.newest = max(sink.newest, second)
        self._expire()
        if second >= sink.oldest:
            day = self._open(second)
            added = refitted(trackers, day.bucket.tracker)
            for bucket in filter(None, (day.bucket, day.hour)):
                bucket.tracker.merge(added)
            sink.total += added.total
        self._detach()

    def _merge_into(self, bucket: OpenBucket, folder: HistoryFolder, file: StoredFile) -> None:
        other = OpenBucket(bucket.times, self.manifest, self.groups)
        other.load(bucket_in(folder, file), self.kind())
        bucket.merge(other)


def _in_order(days: dict[int, StoredDay]) -> tuple[StoredDay, ...]:
    return tuple(days[start] for start in sorted(days))
