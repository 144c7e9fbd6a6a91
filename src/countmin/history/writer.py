"""The one writer of a history. It decides which hour is open, lets days expire, and commits."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.history.open_buckets import MOST_WAITING, OpenBuckets
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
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
from countmin.history.settings import USERS_SHARE
from countmin.sketches.checks import MAX_TOTAL
from countmin.text.units import DAY, HOUR
from countmin.timeline.calendar import EARLIEST, TimeRange

MOST_LEFT_WAITING = 16 << 20  # bytes of events that a commit may store uncounted; a question counts them anew
HELD_FOR = 7 * DAY  # back from the newest event; an older one can no longer be taken back


class HistoryWriter:
    """Its owner has the folder's lock, and holds the sink's in every call. After an OSError it can go on.

    `manifest` is up to date but for the open day. `kind` gives the kind of the keys, which the first event decides.
    """

    def __init__(
        self,
        folder: HistoryFolder,
        manifest: Manifest,
        sink: OpenBuckets,
        kind: Callable[[], int],
        clock: Callable[[], int],
    ) -> None:
        self.manifest, self._folder, self._sink, self.kind, self.clock = manifest, folder, sink, kind, clock
        self._calendar = manifest.calendar()
        self._day: OpenDay | None = None
        self._late_counts: tuple[int, LateCounts] | None = None  # with the sink's total, for as long as that holds
        self.backlog = Backlog(folder, manifest.waiting)
        self.groups = GroupNames(folder, manifest.groups, sink, self.backlog.stored_group_names())
        self._add_up_total()
        sink.newest = -MAX_TOTAL if manifest.newest is None else manifest.newest
        sink.oldest = -MAX_TOTAL
        self._late = sink.late
        self.expire()

    @property
    def first_day(self) -> int:
        """The start of the oldest day that is kept. An earlier event is late, and is not counted."""
        return self._sink.oldest

    def _add_up_total(self) -> None:
        days = (max(day.total, sum(hour.total for hour in day.hours or ())) for day in self.manifest.days)
        self._sink.total = sum(days) + self.backlog.weight()

    def close(self) -> None:
        """Forget whatever was not committed."""
        self._detach()
        self._sink.drop_waiting()
        self._sink.lost_events = False

    def prepare_for(self, second: int, latest: int) -> None:
        """The open hour only moves ahead. No event after `latest` may be counted without another call."""
        sink = self._sink
        if sink.waiting_bytes >= MOST_WAITING:
            self._put_off_waiting()
        self.expire()
        if (sink.day is None or second >= sink.end) and second >= sink.oldest:
            self._open(second)
            if second > sink.newest:
                return  # without raising the limit, so that days expire by this event before the next is counted
        sink.limit = min(sink.oldest if sink.day is None else sink.end, latest + 1)

    def number_of_group(self, name: bytes) -> int:
        number = self.groups.meet(name)
        if self._sink.day is not None:
            self._attach()
        return number

    def _open(self, second: int) -> OpenDay:
        self._detach()
        self._late_counts = None
        times = self._calendar.day_of(second)
        if self._day is None or self._day.times != times:
            self._close_day()
            in_hours = times.start >= self.manifest.first_day_in_hours(self._calendar)
            memory = int(self.manifest.memory * USERS_SHARE)
            new_bucket = partial(OpenBucket, manifest=self.manifest, names=self.groups)  # no cycle, so freed at once
            day = OpenDay(self._folder, self._calendar, new_bucket, times, memory, in_hours)
            if stored := next((each for each in self.manifest.days if each.start == times.start), None):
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
            self.manifest = self.manifest.with_days([stored])
            self.groups.note_day(stored.start, self._day.bucket.groups())

    def _close_day(self) -> None:
        self._detach()
        self._store_day()
        self._day = None

    def _with_newest(self, manifest: Manifest) -> Manifest:
        return replace(manifest, newest=self._sink.newest) if self._sink.newest >= EARLIEST else manifest

    def expire(self, has_lost_events: bool = False) -> None:
        """Look at the clock, and let go of the days, the hours and the groups that are now too old."""
        sink, calendar, now = self._sink, self._calendar, self.clock()
        if self.manifest.trusted_clock is not None and now < self.manifest.trusted_clock - HOUR:
            self._prepare_to_go_back()
        manifest = self.manifest = self._with_newest(expiry.with_clock(self.manifest, now))
        first, first_in_hours = manifest.first_day(calendar), manifest.first_day_in_hours(calendar)
        if self._day and self._day.times.start < (first if self._day.hours is None else first_in_hours):
            self._close_day()
        too_old = [start for start in self.backlog.sizes if start < first]
        for start in too_old:
            self.backlog.drop(start)
        has_lost_events = has_lost_events or bool(too_old) or sink.late != self._late
        earlier, self.manifest = self.manifest, expiry.without_expired(self.manifest, calendar, has_lost_events)
        self._discard_files(earlier.days)
        if first > sink.oldest:
            self._note_groups()
            self.groups.expire(first)
        sink.oldest, self._late, self._late_counts = first, sink.late, None

    def _prepare_to_go_back(self) -> None:
        """The clock has been set back. What waits was filed by the earlier time, and the open hour lies ahead."""
        self._count_backlog()
        self._close_day()

    def _discard_files(self, earlier: Iterable[StoredDay]) -> None:
        """Remove the files of these days that the manifest no longer has."""
        kept = {day.start: day for day in self.manifest.days}
        for day in earlier:
            if (now := kept.get(day.start)) is not day:
                self._folder.discard(set(files_of(day)).difference(files_of(now) if now else ()))

    def _note_groups(self) -> None:
        self.groups.note_waiting_events(self._calendar)
        if self._day:
            self.groups.note_day(self._day.times.start, self._day.bucket.groups())

    def by_hour(self, sink: OpenBuckets) -> Chunks:
        """The events that wait in a sink."""
        if not sink.waiting_bytes:
            return {}
        calendar, (oldest, newest) = self._calendar, sink.span_of_waiting()
        first_in_hours, starts = self.manifest.first_day_in_hours(calendar), list[int]()
        for day in calendar.days_over(oldest, newest + 1):
            starts += [hour.start for hour in calendar.hours_of(day)] if day.start >= first_in_hours else [day.start]
        return sink.sorted_out(Numbers.of(starts))

    def _put_off_waiting(self) -> None:
        """Move the events that wait in memory to the backlog."""
        if self._sink.waiting_bytes:
            self.backlog.put(self.by_hour(self._sink))
            self._sink.drop_waiting()

    def begin_holding(self) -> None:
        """From now until `end_holding`, every event waits."""
        self._put_off_waiting()
        self._detach()
        self._sink.limit = MAX_TOTAL

    def end_holding(self, name: bytes) -> None:
        """Hold those events apart under this name. Answers have them, and they can still be taken back."""
        for start, chunk in self.by_hour(self._sink).items():
            held = self.backlog.held.setdefault(name, {})
            held[start] = held.get(start, b"") + chunk
        self._sink.drop_waiting()
        self._detach()

    def take_back(self, names: Iterable[bytes]) -> None:
        for name in names:
            self.backlog.held.pop(name, None)
        self._late_counts = None

    def _release_held(self, is_final: Callable[[int], bool]) -> None:
        """Let the held events of the hours with these starts wait as any others do."""
        for name in [name for name, chunks in self.backlog.held.items() if all(map(is_final, chunks))]:
            self.backlog.put(self.backlog.held[name])
            del self.backlog.held[name]

    def note_columns(self, columns: tuple[CountedColumns, ...]) -> None:
        if columns != self.manifest.columns:
            self.manifest = replace(self.manifest, columns=columns)

    def forget(self, times: TimeRange) -> int:
        """Remove the days that begin within these times, and return how many there were."""
        self._release_held(lambda start: times.start <= start < times.end)
        self.prepare_commit()
        self._close_day()
        earlier, sink = self.manifest.days, self._sink
        days = tuple(day for day in earlier if not times.start <= day.start < times.end)
        held = [start for chunks in self.backlog.held.values() for start in chunks]
        if times.start <= sink.newest < times.end:
            sink.newest = max([*held, *map(_last_hour_of, days)], default=-MAX_TOTAL)
        self.manifest = replace(self.manifest, days=days, newest=sink.newest if days or held else None)
        self._discard_files(earlier)
        self._add_up_total()
        with_groups = [(day.start, bucket_in(self._folder, day.file).groups()) for day in days if self.manifest.groups]
        self.groups.hold_only([*with_groups, *((start, self.groups.numbers.keys() - {b""}) for start in held)])
        return len(earlier) - len(days)

    def _check_none_lost(self) -> None:
        if self._sink.lost_events:
            raise MemoryError("events were lost for lack of memory; the history is as it was at its last flush")

    def _count_backlog(self, patience: float = math.inf) -> None:
        """Count the waiting events in their hours. After `patience` seconds, stop as soon as few enough are left."""
        self._check_none_lost()
        self._put_off_waiting()
        sizes, end = self.backlog.sizes, time.monotonic() + patience
        for start in sorted(sizes) if patience == math.inf else self._fullest_first(sizes):
            if time.monotonic() >= end and sizes.total() <= MOST_LEFT_WAITING:
                return
            if start >= self._sink.oldest:
                self._open(start)
                for chunk in self.backlog.chunks(start):
                    self._sink.count_waiting(chunk)
                self.backlog.drop(start)

    def _fullest_first(self, sizes: Counter[int]) -> list[int]:
        """Order hours by what waits for them, and keep those of one day together, since a day is dear to open."""
        day_of, of_days = {start: self._calendar.day_of(start) for start in sizes}, Counter[TimeRange]()
        for start, size in sizes.items():
            of_days[day_of[start]] += size
        return sorted(sizes, key=lambda start: (of_days[day_of[start]], day_of[start], sizes[start]), reverse=True)

    def as_of_now(self, group: bytes | None) -> tuple[LateCounts, dict[str, GroupedBucket]]:
        """What a question needs to see every event so far: those that wait, and the open buckets. Nothing changes."""
        self._check_none_lost()
        if self._late_counts is None or self._late_counts[0] != self._sink.total + self._sink.late:
            self._late_counts = self._sink.total + self._sink.late, self._new_late_counts()
        in_memory = dict[str, GroupedBucket]()
        if self._day:
            for file, bucket in ((OPEN_DAY, self._day.bucket), (OPEN_HOUR, self._day.hour)):
                if bucket:
                    in_memory[file.name] = bucket.as_of_now(group, self.kind())
        return self._late_counts[1], in_memory

    def _new_late_counts(self) -> LateCounts:
        calendar, folder, day = self._calendar, self._folder, self._day
        backlog, manifest = self.backlog.with_all(self.by_hour(self._sink)), self._with_newest(self.manifest)
        open_users = {}
        if day and (described := day.as_of_now()):
            manifest = manifest.with_days([described])
            if any(day.times.start <= start < day.times.end for start in backlog.sizes):
                open_users[day.times.start] = [*day.seen.dump(False), *day.seen.dump(True)]
        first = manifest.first_day(calendar)
        has_lost_events = self._sink.late != self._late or any(start < first for start in backlog.sizes)
        manifest = expiry.without_expired(manifest, calendar, has_lost_events)
        names = self.groups.names.copy() if backlog.sizes else {}

        def users_of(day: StoredDay) -> Iterable[bytes | bytearray]:
            return open_users[day.start] if day.start in open_users else stored_users(folder, day)

        return LateCounts(backlog, manifest, calendar, self.kind(), lambda: names, users_of)

    def prepare_commit(self, patience: float = math.inf) -> Manifest:
        """Write every change to new files. Events still wait afterwards only if `patience`, in seconds, ran out."""
        self._put_off_waiting()
        self._release_held(lambda start: start < self._sink.newest - HELD_FOR)
        self.expire()
        self._count_backlog(patience)
        self._store_day()
        self._note_groups()
        groups, waiting = self.groups.stored(self._sink.oldest), self.backlog.write(self.groups.names)
        self.backlog, self._late_counts = Backlog(self._folder, waiting), None
        self._folder.discard([self.manifest.waiting])
        self.manifest = replace(self.manifest, groups=groups, waiting=waiting)
        return self.manifest

    def commit(self, patience: float = math.inf, **changes: Any) -> None:
        manifest = replace(self.prepare_commit(patience), serial=self._folder.serial, **changes)
        self._folder.commit(manifest)
        self.manifest = manifest

    def merge(self, folder: HistoryFolder, manifest: Manifest, *, only_users: bool = False) -> None:
        """Add a history with the same settings, or only remember its users."""
        sink = self._sink
        sink.newest = max(sink.newest, -MAX_TOTAL if manifest.newest is None else manifest.newest)
        self.expire(has_lost_events=manifest.expired_before is not None)
        for theirs in manifest.days:
            if theirs.start < sink.oldest:
                self.expire(has_lost_events=True)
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
        self.expire()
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


def _last_hour_of(day: StoredDay) -> int:
    """A time in the last hour of the day that may have events."""
    return day.hours[-1].start if day.hours else day.end - 1
