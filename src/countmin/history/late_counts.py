"""What the waiting events add to an answer. A question counts them for itself, in memory, and so writes nothing."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from countmin._kernel.core.sink import Sink
from countmin._kernel.history.open_buckets import GroupTotals, OpenBuckets
from countmin._kernel.history.seen import SeenUsers
from countmin._kernel.leaders.tracker import Tracker
from countmin.history.backlog import Backlog
from countmin.history.buckets import BucketInMemory
from countmin.history.counts import CountsInMemory
from countmin.history.manifest import Manifest, StoredDay, StoredFile, StoredHour
from countmin.history.open_day import ENTRY_BYTES
from countmin.history.sections import Section
from countmin.history.settings import USERS_SHARE
from countmin.sketches import layout
from countmin.timeline.calendar import Calendar, TimeRange

NOT_STORED = StoredFile("only waiting events", Section(0, 0, 0, 0))  # stands for the file of such a day or hour

_ROOM = 3  # bytes of a tracker for each byte of its events, with which it counts them exactly
_ALL_TRACKERS = 64 << 20  # bytes for those of all days, or of all hours; beyond that, each gets less room
_SMALLEST, _LARGEST = 16 << 10, 4 << 20
_NO_SUCH_GROUP = -1

Users = Callable[[StoredDay], Iterable[bytes | bytearray]]  # gives the dumped entries of a day's users


class LateCounts:
    """Counts a backlog's events by hour or by day, leaving out the users whom their days have counted already.

    `manifest` also lists the days and the hours that have no other events. `may_repeat` has the starts of the days
    in which a user may have been counted again.
    """

    def __init__(
        self,
        backlog: Backlog,
        manifest: Manifest,
        calendar: Calendar,
        kind: int,
        group_names: Callable[[], dict[int, bytes]],
        users_of: Users,
    ) -> None:
        self._backlog = backlog
        self._calendar = calendar
        self._kind = kind
        self._group_names = functools.cache(group_names)
        self._users_of = users_of
        self._starts: dict[TimeRange, list[int]] = defaultdict(list)  # of the chunks, by their day
        for start in sorted(backlog.sizes):
            self._starts[calendar.day_of(start)].append(start)
        stored = {day.start: day for day in manifest.days}
        first, first_in_hours = manifest.first_day(calendar), manifest.first_day_in_hours(calendar)
        self._days = {
            times.start: self._listed(times, stored.get(times.start), times.start >= first_in_hours)
            for times in self._starts
            if times.start >= first
        }
        self.manifest = manifest.with_days(self._days.values()) if self._days else manifest
        self.may_repeat: set[int] = set()
        self._days_with_users: set[int] = set()
        self._known_users: dict[int, bytes] = {}
        self._buckets: dict[tuple[int, int | None, bytes | None], BucketInMemory] = {}

    def _listed(self, times: TimeRange, stored: StoredDay | None, in_hours: bool) -> StoredDay:
        day = stored or StoredDay(*times, 0, NOT_STORED, () if in_hours else None, None, False, False)
        if day.hours is None:
            return day
        waiting = map(self._calendar.hour_of, self._starts[times])
        hours = {hour.start: StoredHour(*hour, 0, NOT_STORED) for hour in waiting}
        hours |= {hour.start: hour for hour in day.hours}
        return replace(day, hours=tuple(hours[start] for start in sorted(hours)))

    def has_events(self, day: StoredDay, hour: StoredHour | None = None) -> bool:
        return day.start in self._days and bool(self._starts_in(day, hour))

    def has_users(self, day: StoredDay) -> bool:
        """Return whether any event that waits for this day has a user."""
        if self.has_events(day):
            self._users_among_waiting(day)
        return day.start in self._days_with_users

    def _starts_in(self, day: StoredDay, hour: StoredHour | None) -> list[int]:
        starts = self._starts[self._calendar.day_of(day.start)]
        return starts if hour is None else [start for start in starts if hour.start <= start < hour.end]

    def bucket(self, day: StoredDay, hour: StoredHour | None, group: bytes | None) -> BucketInMemory:
        """Return the counts of the events that wait for this day, or for one of its hours."""
        if (key := (day.start, hour.start if hour else None, group)) not in self._buckets:
            self._buckets[key] = self._counted(day, hour, group)
        return self._buckets[key]

    def _counted(self, day: StoredDay, hour: StoredHour | None, group: bytes | None) -> BucketInMemory:
        names, starts = self._group_names(), self._starts_in(day, hour)
        size = sum(self._backlog.sizes[start] for start in starts)
        chosen = next((number for number, name in names.items() if name == group), _NO_SUCH_GROUP)
        sink, seen = self._new_sink()
        counters = []  # of the gains, and in a signed history of the losses
        for side in filter(None, (sink, sink.losses)):
            tracker = self._tracker_for(size)
            of_all, of_groups = tracker if group is None else Sink(), GroupTotals(chosen, tracker)
            if hour is None:
                side.day, side.day_groups = of_all, of_groups
            else:
                side.hour, side.hour_groups = of_all, of_groups
            counters.append((tracker, of_groups))
        known = self._users_among_waiting(day)
        seen.restore(len(known) // ENTRY_BYTES, [known])
        seen.forgot |= day.forgot_users
        self._count(sink, day, starts)
        if seen.may_repeat:
            self.may_repeat.add(day.start)
        gains, *losses = (self._as_bucket(*each) for each in counters)
        return gains._replace(losses=next((each for each in losses if each.counts or each.group_totals), None))

    def _as_bucket(self, tracker: Tracker, of_groups: GroupTotals) -> BucketInMemory:
        names = self._group_names()
        totals = {names.get(number, b""): total for number, total in of_groups.by_number().items()}
        return BucketInMemory(CountsInMemory(tracker, self._kind) if tracker.total else None, totals)

    def _users_among_waiting(self, day: StoredDay) -> bytes:
        """Return the day's entries for the pairs of key and user that also wait, which are far fewer than all."""
        if day.start not in self._known_users:
            sink, waiting = self._new_sink()
            self._count(sink, day, self._starts_in(day, None))
            blocks = self._users_of(day) if waiting.additions else ()
            self._known_users[day.start] = b"".join(map(waiting.of_known_pairs, blocks))
            if waiting.additions:
                self._days_with_users.add(day.start)
            if waiting.forgot:
                self.may_repeat.add(day.start)
        return self._known_users[day.start]

    def _new_sink(self) -> tuple[OpenBuckets, SeenUsers]:
        sink, seen = OpenBuckets(), SeenUsers(int(self.manifest.memory * USERS_SHARE))
        sink.losses = OpenBuckets() if self.manifest.signed else None
        for side in filter(None, (sink, sink.losses)):
            side.day, side.day_groups, side.seen = Sink(), Sink(), seen
        for number, name in self._group_names().items():
            sink.name_group(number, name)
        return sink, seen

    def _count(self, sink: OpenBuckets, day: StoredDay, starts: list[int]) -> None:
        for start, hour_number in zip(starts, self._hour_numbers(day, starts), strict=True):
            sink.hour_number = hour_number
            for chunk in self._backlog.chunks(start):
                sink.count_waiting(chunk)

    def _hour_numbers(self, day: StoredDay, starts: list[int]) -> Iterator[int]:
        hours = () if day.hours is None else self._calendar.hours_of(self._calendar.day_of(day.start))
        return (1 + sum(hour.end <= start for hour in hours) for start in starts)

    def _tracker_for(self, size: int) -> Tracker:
        """Return a tracker for events of this many bytes, which takes keys as long as a stored bucket does."""
        room = min(_ROOM, _ALL_TRACKERS / self._backlog.sizes.total())
        shape = layout.for_top_k(min(max(int(room * size), _SMALLEST), _LARGEST))
        space = max(shape["space"], self.manifest.shape["space"])
        return Tracker(shape["slots"], space, self.manifest.seed, shape["width"])
