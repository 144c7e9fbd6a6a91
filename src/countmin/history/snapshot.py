"""A history at one moment, and the buckets that answer for a period of it."""

import contextlib
import math
import os
from bisect import bisect
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from countmin._kernel.core import clock
from countmin.errors import FormatError
from countmin.history.buckets import Bucket, BucketOnDisk
from countmin.history.folder import HistoryFolder
from countmin.history.late_counts import NOT_STORED, LateCounts
from countmin.history.manifest import StoredDay, StoredFile, StoredHour
from countmin.history.view import Keys, View
from countmin.text.messages import number_of
from countmin.text.units import DAY, HOUR, format_duration, parse_duration
from countmin.timeline.calendar import Calendar, TimeRange, date_named, within_calendar
from countmin.timeline.query import Duration, Period, Time

_MAY_REPEAT = (
    "a user may count more than once for a key: some days had more users than the history's memory holds, or events "
    "that came after their hours had expired"
)


class Asked(NamedTuple):
    """A question's period and group, as the caller wrote them."""

    last: Duration | None = None
    since: Time | None = None
    until: Time | None = None
    day: str | date | None = None
    group: str | bytes | int | None = None


class Snapshot:
    """`remarks` collects what should be said of the answers. `present` is a board's time, and None for others.

    A writer mostly replaces the files of the newest days and hours, so those are held open until `close`.
    """

    def __init__(
        self,
        folder: HistoryFolder,
        late: LateCounts,
        calendar: Calendar,
        in_memory: dict[str, Bucket],
        keys: Keys,
        group: bytes | None,
        present: int | None,
    ) -> None:
        self.manifest = manifest = late.manifest
        self.calendar, self._late = calendar, late
        self.remarks: dict[str, None] = {}
        self.counts_from: int | None = None  # where the history begins, if a period reached further back
        self._folder, self._in_memory, self._keys, self._group = folder, in_memory, keys, group
        self._days = {day.start: day for day in manifest.days}
        self._starts = list(self._days)
        self._end = self._end_by(present)
        self._present, self._held = present, dict[str, int]()
        if present is None and manifest.board_saved is not None:
            self._remark(
                f"this folder has only what its board had received by {calendar.spelled(manifest.board_saved)}; "
                "ask the board for the rest"
            )

    def _end_by(self, present: int | None) -> int | None:
        """The end of the hour of the present, or else of the newest event. A wrong clock's events do not move it."""
        newest, now = self.manifest.newest, int(clock.now()) if present is None else present
        if newest is not None and newest > now + HOUR:
            newest = now
        times = [second for second in (newest, present) if second is not None]
        return self.calendar.hour_of(max(times)).end if times else None

    @property
    def total(self) -> int:
        """The sum of the counts of all days."""
        late = (self._late_bucket(day, None).counts for day in self.manifest.days if self._late.has_events(day))
        return sum(day.total for day in self.manifest.days) + sum(counts.index.total for counts in late if counts)

    def hold_newest_files(self) -> None:
        days = self.manifest.days[-2:]
        for file in [day.file for day in days] + [hour.file for day in days for hour in (day.hours or ())[-2:]]:
            if file.name not in self._in_memory and file is not NOT_STORED:
                with contextlib.suppress(FormatError):  # only an answer that needs it is refused
                    self._held[file.name] = self._folder.open(file)

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])

    def times_of(self, asked: Asked) -> TimeRange | None:
        """The period in whole hours. None for all of a history that has no events."""
        calendar, period = self.calendar, Period.of(asked.last, asked.since, asked.until, self.calendar.zone)
        if asked.day is not None:
            if period != Period():
                raise ValueError("a period is given by day, by last, or by since and until; give only one of them")
            return calendar.day_on(date_named("day", asked.day, calendar, self._present))
        period = self._by_stored_days(period)
        start = None if period.since is None else calendar.hour_of(math.floor(period.since)).start
        end = None if period.until is None else calendar.hour_of(math.ceil(period.until) - 1).end
        if end is None:
            end = self._end if start is None else max(self._end or start, calendar.hour_of(start).end)
        if end is None:
            return None
        if period.last is not None:
            start = calendar.hour_of(math.floor(end - period.last)).start
        if start is None:
            start = min(next(iter(self._days), end), calendar.hour_of(end - 1).start)
        return TimeRange(start, end)

    def _by_stored_days(self, period: Period) -> Period:
        """Read a period from midnight to midnight as those dates, with the bounds under which they were stored."""
        given = {name: edge for name in ("since", "until") if (edge := getattr(period, name)) is not None}
        dates = {name: day for name, edge in given.items() if (day := self.calendar.date_beginning_at(edge))}
        if len(dates) < len(given):
            return period
        return period._replace(**{name: self.calendar.start_of(day) for name, day in dates.items()})

    def view(self, asked: Asked) -> View:
        times = self.times_of(asked)
        return self.over(times and self._kept(times), has_no_end=asked.until is None)

    @property
    def expired_before(self) -> int | None:
        """A longer `keep` may have let earlier days in again."""
        expired = self.manifest.expired_before
        return None if expired is None else min(expired, next(iter(self._days), expired))

    def _kept(self, times: TimeRange, *, may_be_gone: bool = False) -> TimeRange:
        """Less what has expired."""
        first, expired = next(iter(self._days), None), self.expired_before
        if (dropped := self.manifest.expired_before) is not None and dropped != expired and times.start < dropped:
            self._remark(f"events from before {self._day(dropped)} had expired once, so the answer may lack some")
        if expired is not None and times.start < expired:
            if times.end <= expired and not may_be_gone:
                raise ValueError(f"that period has expired: the history holds nothing from before {self._day(expired)}")
            self._remark(f"the events from before {self._day(expired)} have expired, so the answer lacks them")
            self.counts_from = expired
            return TimeRange(min(expired, times.end), times.end)
        if first is not None and times.start < first:
            self._remark(f"the history counts from {self._day(first)}, and has no earlier events")
            self.counts_from = first
        return times

    def _day(self, start: int) -> str:
        return str(self.calendar.date_of(start))

    def _remark(self, remark: str) -> None:
        self.remarks[remark] = None

    def over(self, times: TimeRange | None, *, has_no_end: bool = False) -> View:
        """A period that has no end takes its last day whole, and not by its hours so far."""
        if times is None:
            return View(None, None, list, self._keys, ())
        nearby = slice(bisect(self._starts, times.start - 2 * DAY), bisect(self._starts, times.end - 1))
        days = [day for day in self.manifest.days[nearby] if times.start < day.end]
        (start, end), parts = times, list[tuple[StoredDay, StoredHour | None]]()
        for day in days:
            if times.start <= day.start and (has_no_end or day.end <= times.end):
                parts.append((day, None))
            elif day.hours is not None:
                parts += [(day, hour) for hour in day.hours if times.start <= hour.start < times.end]
            else:
                self._remark(f"the hours of {self._day(day.start)} have expired, so the answer covers all of that day")
                start, end = min(start, day.start), max(end, day.end)
                parts.append((day, None))
        if any(day.may_repeat for day in days):
            self._remark(_MAY_REPEAT)
        files = tuple(file for day, hour in parts if (file := (hour or day).file) is not NOT_STORED)
        late = [part for part in parts if self._late.has_events(*part)]

        def buckets() -> list[Bucket]:
            return [*map(self._bucket, files), *(self._late_bucket(*part) for part in late)]

        is_stored = not late and not any(file.name in self._in_memory for file in files)
        return View(start, end, buckets, self._keys, files if is_stored else None)

    def _late_bucket(self, day: StoredDay, hour: StoredHour | None) -> Bucket:
        bucket = self._late.bucket(day, hour, self._group)
        if day.start in self._late.may_repeat:
            self._remark(_MAY_REPEAT)
        return bucket

    def _bucket(self, file: StoredFile) -> Bucket:
        if file.name in self._in_memory:
            return self._in_memory[file.name]
        return BucketOnDisk(self._folder.reader(file, self._held.get(file.name)), file.root, self._group)

    def with_the_one_before(self, asked: Asked) -> tuple[View, View]:
        now = self.view(asked)
        if now.start is None or now.end is None:
            return now, now
        return self.over(self._kept(self.calendar.before(TimeRange(now.start, now.end)), may_be_gone=True)), now

    def steps(self, asked: Asked, step: Duration) -> list[TimeRange]:
        """Each hour or day of a period, as far as that lies between the history's first day and its present."""
        if (seconds := parse_duration(step)) not in (HOUR, DAY):
            raise ValueError(f"a history goes by steps of 1h or 1d, not {format_duration(min(seconds, 1e12))}")
        times = self.times_of(asked)
        if times is None or not self._days or self._end is None:
            return []
        start, end = self._kept(times)
        days = self.calendar.days_over(max(start, next(iter(self._days))), within_calendar(min(end, self._end)))
        if seconds == DAY:
            return days
        first_in_hours, found, whole = self.manifest.first_day_in_hours(self.calendar), list[TimeRange](), 0
        for day in days:
            if self._days[day.start].hours is None if day.start in self._days else day.start < first_in_hours:
                found, whole = [*found, day], whole + 1
            else:
                found += [hour for hour in self.calendar.hours_of(day) if start <= hour.start < min(end, self._end)]
        if whole:
            self._remark(f"the hours of {number_of(whole, 'day')} have expired, so each of those days is one step")
        return found

    def views(self, steps: Sequence[TimeRange]) -> Iterator[View]:
        return map(self.over, steps)
