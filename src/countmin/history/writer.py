"""The one writer of a history. It decides which hour is open, lets days expire, and commits.

The kernel's sink counts the events of one open hour, in that hour and in its day. An event of a later hour makes the
writer store the open hour and open the new one. An event of an earlier hour waits: first in the sink's memory, and then
in the backlog. A commit opens each hour for which events wait, and counts them there.

All times are epoch seconds.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.history.open_buckets import MOST_WAITING, OpenBuckets
from countmin._kernel.history.seen import SeenUsers
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin.history import expiry
from countmin.history.backlog import Backlog, Chunks
from countmin.history.buckets import GroupedBucket
from countmin.history.columns import CountedColumns
from countmin.history.folder import HistoryFolder
from countmin.history.group_names import GroupNames
from countmin.history.late_counts import LateCounts
from countmin.history.manifest import Manifest, StoredDay, StoredFile, files_of
from countmin.history.open_bucket import OpenBucket
from countmin.history.open_day import OPEN_DAY, OPEN_HOUR, OpenDay, bucket_in, stored_users
from countmin.sketches.checks import MAX_TOTAL
from countmin.text.units import DAY
from countmin.timeline.calendar import EARLIEST, TimeRange

MOST_LEFT_WAITING = 16 << 20  # bytes of events that a commit may store uncounted; a question counts them anew
HELD_FOR = 7 * DAY  # seconds back from the newest event; an older one can no longer be taken back
NO_TIME = -MAX_TOTAL  # earlier than any event; the sink has this for a time that is not set


class HistoryWriter:
    """Makes every change to a history's folder. After an OSError, it can go on.

    Its owner must have the folder's lock, and hold the sink's lock in every call. `manifest` is up to date, except for
    the open day. `kind` returns the kind of the keys, which the first event decides, and `clock` the latest time by
    which days may expire.
    """

    def __init__(
        self,
        folder: HistoryFolder,
        manifest: Manifest,
        sink: OpenBuckets,
        kind: Callable[[], int],
        clock: Callable[[], int],
    ) -> None:
        self.manifest = manifest
        self.kind = kind
        self.clock = clock
        self._folder = folder
        self._sink = sink
        self._calendar = manifest.calendar()
        self._day: OpenDay | None = None
        self._late_counts: LateCounts | None = None  # kept from one question to the next
        self._late_counts_version = 0  # the sink's total and late events when those were made
        self.backlog = Backlog(folder, manifest.waiting, manifest.signed)
        self.groups = GroupNames(folder, manifest.groups, sink, self.backlog.stored_group_names())
        self._add_up_total()
        sink.losses = OpenBuckets() if manifest.signed else None
        sink.newest = NO_TIME if manifest.newest is None else manifest.newest
        sink.oldest = NO_TIME
        self._late_noted = sink.late  # how many late events the manifest has taken note of
        self.expire()

    @property
    def first_day(self) -> int:
        """The start of the oldest day that is kept. An earlier event is late, and is not counted."""
        return self._sink.oldest

    def _add_up_total(self) -> None:
        """Give the sink the history's total, by which it refuses an event that would overflow."""
        days = self.manifest.days
        gains = (max(day.total, sum(hour.total for hour in day.hours or ())) for day in days)
        self._sink.total = sum(gains) + sum(day.losses for day in days) + self.backlog.weight()

    def close(self) -> None:
        """Forget whatever was not committed."""
        self._detach()
        self._sink.drop_waiting()
        self._sink.lost_events = False
        self.backlog.close()

    def prepare_for(self, second: int, latest: int) -> None:
        """Get the sink ready for an event of this time, and set the time from which it must ask again.

        The open hour only moves ahead. The sink must ask about any event after `latest`, since that may be in the
        future.
        """
        sink = self._sink
        if sink.waiting_bytes >= MOST_WAITING:
            self._move_waiting_to_backlog()
        self.expire()
        if (sink.day is None or second >= sink.end) and second >= sink.oldest:
            self._open(second)
            if second > sink.newest:
                return  # without raising the limit, so that days expire by this event before the next is counted
        sink.limit = min(sink.oldest if sink.day is None else sink.end, latest + 1)

    def number_of_group(self, name: bytes) -> int:
        """Return a group's number. A new group gets its trackers in the open buckets."""
        number = self.groups.meet(name)
        if self._sink.day is not None:
            self._attach()
        return number

    def _open(self, second: int) -> OpenDay:
        """Store the open buckets if they are for another time, and open the day and the hour of this second."""
        self._detach()
        self._late_counts = None
        times = self._calendar.day_of(second)
        if self._day is None or self._day.times != times:
            self._close_day()
            day = OpenDay(self._folder, self._calendar, self.manifest, self.groups, times)
            if stored := next((each for each in self.manifest.days if each.start == times.start), None):
                day.load(stored, self.kind())
            self._day = day
        self._day.open_hour(second, self.kind())
        self._attach()
        return self._day

    def _attach(self) -> None:
        """Let the sink count into the open buckets."""
        assert self._day is not None
        sink = self._sink
        day, hour = self._day.bucket, self._day.hour
        for bucket in filter(None, (day, hour)):
            bucket.start_groups()
        _count_into(sink, day, hour, self._day.seen)
        if sink.losses:
            _count_into(sink.losses, day.losses, hour and hour.losses, self._day.seen)
        sink.start, sink.end = (hour or day).times
        sink.hour_number = self._day.hour_number

    def _detach(self) -> None:
        """Take the open buckets from the sink, so that it asks before its next event."""
        sink = self._sink
        sink.start = sink.end = 0
        sink.limit = NO_TIME
        for side in filter(None, (sink, sink.losses)):
            _count_into(side, None, None, None)

    def _store_day(self) -> None:
        if self._day and (stored := self._day.stored(self.kind())):
            self.manifest = self.manifest.with_days([stored])
            self.groups.note_day(stored.start, self._day.bucket.group_names())

    def _close_day(self) -> None:
        self._detach()
        self._store_day()
        self._day = None

    def _with_newest(self, manifest: Manifest) -> Manifest:
        """Return the manifest with the time of the newest event that the sink has seen."""
        return replace(manifest, newest=self._sink.newest) if self._sink.newest >= EARLIEST else manifest

    def expire(self, has_lost_events: bool = False) -> None:
        """Look at the clock, and let go of the days, the hours and the groups that are now too old.

        `has_lost_events` says that the caller has left out events because they were too old.
        """
        self._follow_clock()
        first_day = self.manifest.first_day(self._calendar)
        first_day_in_hours = self.manifest.first_day_in_hours(self._calendar)
        if self._day and self._day.times.start < (first_day if self._day.hours is None else first_day_in_hours):
            self._close_day()

        too_old = [start for start in self.backlog.sizes if start < first_day]
        for start in too_old:
            self.backlog.drop(start)
        has_lost_events = has_lost_events or bool(too_old) or self._sink.late != self._late_noted
        earlier_days = self.manifest.days
        self.manifest = expiry.without_expired(self.manifest, self._calendar, has_lost_events)
        self._discard_files(earlier_days)

        if first_day > self._sink.oldest:
            self._note_groups()
            self.groups.expire(first_day)
        self._sink.oldest = first_day
        self._late_noted = self._sink.late
        self._late_counts = None

    def _follow_clock(self) -> None:
        """Note the present time and the newest event in the manifest, since days expire by both."""
        now = self.clock()
        trusted = self.manifest.trusted_clock
        if trusted is not None and now < trusted - expiry.IGNORED_STEP_BACK:
            # The clock has been set back. What waits was filed by the old time, and the open hour lies ahead.
            self._count_backlog()
            self._close_day()
        self.manifest = self._with_newest(expiry.with_clock(self.manifest, now))

    def _discard_files(self, earlier: Iterable[StoredDay]) -> None:
        """Remove the files of these days that the manifest no longer has."""
        kept = {day.start: day for day in self.manifest.days}
        for day in earlier:
            if (current := kept.get(day.start)) is not day:
                self._folder.discard(set(files_of(day)).difference(files_of(current) if current else ()))

    def _note_groups(self) -> None:
        """Keep the groups of the waiting events and of the open day from expiring before those do."""
        self.groups.note_waiting_events(self._calendar)
        if self._day:
            self.groups.note_day(self._day.times.start, self._day.bucket.group_names())

    def _waiting_by_hour(self) -> Chunks:
        """Return the events that wait in the sink's memory, as a chunk for each hour. They also stay there."""
        if not self._sink.waiting_bytes:
            return {}
        calendar = self._calendar
        oldest, newest = self._sink.span_of_waiting()
        first_day_in_hours = self.manifest.first_day_in_hours(calendar)
        starts: list[int] = []
        for day in calendar.days_over(oldest, newest + 1):
            buckets = calendar.hours_of(day) if day.start >= first_day_in_hours else [day]
            starts += [bucket.start for bucket in buckets]
        return self._sink.sorted_out(Numbers.of(starts))

    def _move_waiting_to_backlog(self) -> None:
        """Move the events that wait in memory to the backlog."""
        if self._sink.waiting_bytes:
            self.backlog.put(self._waiting_by_hour())
            self._sink.drop_waiting()

    def begin_holding(self) -> None:
        """Make every event wait from now until `end_holding`, whatever its time."""
        self._move_waiting_to_backlog()
        self._detach()
        self._sink.limit = MAX_TOTAL

    def end_holding(self, name: bytes) -> None:
        """Hold the events since `begin_holding` apart under this name. Answers include them until `take_back`."""
        for start, chunk in self._waiting_by_hour().items():
            held = self.backlog.held.setdefault(name, {})
            held[start] = held.get(start, b"") + chunk
        self._sink.drop_waiting()
        self._detach()

    def take_back(self, names: Iterable[bytes]) -> None:
        """Remove the events that are held under these names."""
        for name in names:
            self.backlog.held.pop(name, None)
        self._late_counts = None

    def _release_held(self, is_final: Callable[[int], bool]) -> None:
        """Move held events into the backlog for good, where `is_final` accepts the starts of all their hours."""
        for name in [name for name, chunks in self.backlog.held.items() if all(map(is_final, chunks))]:
            self.backlog.put(self.backlog.held[name])
            del self.backlog.held[name]

    def note_columns(self, columns: tuple[CountedColumns, ...]) -> None:
        """Remember the names of the columns that have been counted."""
        if columns != self.manifest.columns:
            self.manifest = replace(self.manifest, columns=columns)

    def forget(self, times: TimeRange) -> int:
        """Remove the days that begin within these times, and return how many there were."""
        self._release_held(lambda start: times.start <= start < times.end)
        self.prepare_commit()
        self._close_day()
        sink = self._sink
        earlier = self.manifest.days
        days = tuple(day for day in earlier if not times.start <= day.start < times.end)
        held = [start for chunks in self.backlog.held.values() for start in chunks]
        if times.start <= sink.newest < times.end:
            sink.newest = max([*held, *map(_last_hour_of, days)], default=NO_TIME)
        self.manifest = replace(self.manifest, days=days, newest=sink.newest if days or held else None)
        self._discard_files(earlier)
        self._add_up_total()
        with_groups = days if self.manifest.groups else ()
        stored_groups = [(day.start, bucket_in(self._folder, day.file).group_names()) for day in with_groups]
        held_groups = [(start, self.groups.numbers.keys() - {b""}) for start in held]  # a held event may be in any
        self.groups.hold_only([*stored_groups, *held_groups])
        return len(earlier) - len(days)

    def _check_none_lost(self) -> None:
        if self._sink.lost_events:
            raise MemoryError("events were lost for lack of memory; the history is as it was at its last flush")

    def _count_backlog(self, patience: float = math.inf) -> None:
        """Count the waiting events in their hours. After `patience` seconds, stop as soon as few enough are left."""
        self._check_none_lost()
        self._move_waiting_to_backlog()
        sizes = self.backlog.sizes
        deadline = time.monotonic() + patience
        for start in sorted(sizes) if patience == math.inf else self._fullest_first(sizes):
            if time.monotonic() >= deadline and sizes.total() <= MOST_LEFT_WAITING:
                return
            if start >= self._sink.oldest:
                self._open(start)
                for chunk in self.backlog.chunks(start):
                    self._sink.count_waiting(chunk)
                self.backlog.drop(start)

    def _fullest_first(self, sizes: Counter[int]) -> list[int]:
        """Order hours by the bytes that wait for them. A day's hours stay together, since opening a day is slow."""
        day_of = {start: self._calendar.day_of(start) for start in sizes}
        day_sizes = Counter[TimeRange]()
        for start, size in sizes.items():
            day_sizes[day_of[start]] += size
        return sorted(sizes, key=lambda start: (day_sizes[day_of[start]], day_of[start], sizes[start]), reverse=True)

    def as_of_now(self, group: bytes | None) -> tuple[LateCounts, dict[str, GroupedBucket]]:
        """Return what a question needs besides the files, in order to see every event so far. Nothing is written.

        That is the counts of the waiting events, and the open buckets by the names that stand for their files.
        """
        self._check_none_lost()
        version = self._sink.total + self._sink.late  # every event raises it
        if self._late_counts is None or self._late_counts_version != version:
            self._late_counts = self._new_late_counts()
            self._late_counts_version = version
        in_memory = dict[str, GroupedBucket]()
        if self._day:
            for file, bucket in ((OPEN_DAY, self._day.bucket), (OPEN_HOUR, self._day.hour)):
                if bucket:
                    in_memory[file.name] = bucket.as_of_now(group, self.kind())
        return self._late_counts, in_memory

    def _new_late_counts(self) -> LateCounts:
        """Describe the history as a commit would leave it, in copies that later events do not change."""
        calendar = self._calendar
        folder = self._folder
        day = self._day
        backlog = self.backlog.with_all(self._waiting_by_hour())
        manifest = self._with_newest(self.manifest)
        open_users = {}
        if day and (described := day.as_of_now()):
            manifest = manifest.with_days([described])
            if any(day.times.start <= start < day.times.end for start in backlog.sizes):
                open_users[day.times.start] = [*day.seen.dump(newer=False), *day.seen.dump(newer=True)]
        first = manifest.first_day(calendar)
        has_lost_events = self._sink.late != self._late_noted or any(start < first for start in backlog.sizes)
        manifest = expiry.without_expired(manifest, calendar, has_lost_events)
        names = self.groups.names.copy() if backlog.sizes else {}

        def users_of(day: StoredDay) -> Iterable[bytes | bytearray]:
            return open_users[day.start] if day.start in open_users else stored_users(folder, day)

        return LateCounts(backlog, manifest, calendar, self.kind(), lambda: names, users_of)

    def prepare_commit(self, patience: float = math.inf) -> Manifest:
        """Write every change to new files, and return the manifest that names them.

        Waiting events are counted in their hours first. If that takes more than `patience` seconds, the rest are stored
        as they are.
        """
        self._move_waiting_to_backlog()
        self._release_held(lambda start: start < self._sink.newest - HELD_FOR)
        self.expire()
        self._count_backlog(patience)
        self._store_day()
        self._note_groups()
        groups = self.groups.stored(self._sink.oldest)
        waiting = self.backlog.write(self.groups.names)
        written, self.backlog = self.backlog, Backlog(self._folder, waiting, self.manifest.signed)
        written.close()
        self._late_counts = None
        self._folder.discard([self.manifest.waiting])
        self.manifest = replace(self.manifest, groups=groups, waiting=waiting)
        return self.manifest

    def commit(self, patience: float = math.inf, **changes: Any) -> None:
        """Write every change, and replace the manifest on disk. `changes` are new values for its fields."""
        manifest = replace(self.prepare_commit(patience), serial=self._folder.serial, **changes)
        self._folder.commit(manifest)
        self.manifest = manifest

    def merge(self, folder: HistoryFolder, manifest: Manifest, *, only_users: bool = False) -> None:
        """Add a history with the same settings, or only remember its users."""
        sink = self._sink
        sink.newest = max(sink.newest, NO_TIME if manifest.newest is None else manifest.newest)
        self.expire(has_lost_events=manifest.expired_before is not None)
        for theirs in manifest.days:
            if theirs.start < sink.oldest:
                self.expire(has_lost_events=True)
                continue
            day = self._open(theirs.start)
            day.add_users(folder, theirs)
            if only_users:
                continue
            sink.total += theirs.total + theirs.losses
            self._merge_into(day.bucket, folder, theirs.file)
            for hour in theirs.hours or ():
                if bucket := self._open(hour.start).hour:
                    self._merge_into(bucket, folder, hour.file)
        self._detach()

    def add_trackers(self, second: int, trackers: list[Tracker], coarse: list[Table]) -> None:
        """Add buckets of a window with our seed, which lie in this second's hour, and their coarse tables."""
        sink = self._sink
        sink.newest = max(sink.newest, second)
        self.expire()
        if second >= sink.oldest:
            day = self._open(second)
            added = refitted(trackers, day.bucket.tracker, their_coarse=coarse)
            for bucket in filter(None, (day.bucket, day.hour)):
                bucket.tracker.merge(added)
            sink.total += added.total
        self._detach()

    def _merge_into(self, bucket: OpenBucket, folder: HistoryFolder, file: StoredFile) -> None:
        other = OpenBucket(bucket.times, self.manifest, self.groups)
        other.load(bucket_in(folder, file), self.kind())
        bucket.merge(other)


def _count_into(sink: OpenBuckets, day: OpenBucket | None, hour: OpenBucket | None, seen: SeenUsers | None) -> None:
    sink.day, sink.day_groups = (day.tracker, day.router) if day else (None, None)
    sink.hour, sink.hour_groups = (hour.tracker, hour.router) if hour else (None, None)
    sink.seen = seen


def _last_hour_of(day: StoredDay) -> int:
    """Return a second within the last hour of the day that may have events."""
    return day.hours[-1].start if day.hours else day.end - 1
