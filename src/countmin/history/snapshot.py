"""A history at one moment, as a timeline: which of its days and hours cover a period."""

import contextlib
import math
import os
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

from countmin._kernel.core import clock
from countmin.errors import FormatError
from countmin.history.buckets import BucketOnDisk, GroupedBucket, losses_in, total_of
from countmin.history.folder import HistoryFolder
from countmin.history.late_counts import NOT_STORED, LateCounts
from countmin.history.manifest import StoredDay, StoredFile, StoredHour
from countmin.history.part_of_day import PartOfDay
from countmin.history.period import StoredKeys, StoredPeriod
from countmin.text.messages import number_of
from countmin.text.units import DAY, HOUR, WEEK, format_duration
from countmin.timeline.calendar import Calendar, TimeRange, within_calendar
from countmin.timeline.plan import HISTORY_STEPS
from countmin.timeline.query import Query, date_named
from countmin.timeline.view import Caveats, Keys, Steps, View

_LONGEST_IN_HOURS = 2 * DAY + HOUR  # on a board, a longer period goes by days unless a step is given
_USER_DAYS = "a user counts once for a key in each day, so over several days the counts are of user-days"
MAY_REPEAT = (
    "a user may count more than once for a key: some days had more users than the history's memory holds, or events "
    "that came after their hours had expired"
)


class BoardTimes(NamedTuple):
    """What a board knows of its history's time: the `present`, and when the history `began` if it was added later."""

    present: int
    began: float | None


class Contents(NamedTuple):
    """Where a history's counts are: in its `folder`, among the `late` events, or still `in_memory` by a file's name.

    The buckets in memory have the counts of the `group`, or without one those of all events.
    """

    folder: HistoryFolder
    late: LateCounts
    in_memory: dict[str, GroupedBucket]
    group: bytes | None


class Snapshot:
    """Widens each period to whole hours, or to whole days where the hours have expired.

    A writer mostly replaces the files of the newest days and hours, so those are held open until `close`.
    """

    def __init__(
        self, contents: Contents, calendar: Calendar, keys: Keys, stored_keys: StoredKeys, board: BoardTimes | None
    ) -> None:
        self.manifest = contents.late.manifest
        self.calendar = calendar
        self.keys = keys
        self.caveats = Caveats()
        self._contents = contents
        self._late = contents.late
        self._stored_keys = stored_keys
        self._board = board
        self._now = board.present if board else int(clock.now())
        self._days = {day.start: day for day in self.manifest.days}
        self._day_starts = list(self._days)
        self._end = self._end_of_present_hour()
        self._open_files: dict[str, int] = {}  # descriptors, by name
        if board is None and (saved := self.manifest.board_saved) is not None:
            self.caveats.remark(
                f"this folder has only what its board had received by {calendar.spelled(saved)}; "
                "ask the board for the rest"
            )

    def _end_of_present_hour(self) -> int | None:
        """Return where the hour of the newest event ends, or on a board that of the present if it is later."""
        newest = self.manifest.newest
        if newest is not None and newest > self._now + HOUR:  # a wrong clock has dated it
            newest = self._now
        if self._board:
            newest = self._now if newest is None else max(newest, self._now)
        return None if newest is None else self.calendar.hour_of(newest).end

    def hold_newest_files(self) -> None:
        days = self.manifest.days[-2:]
        for file in [day.file for day in days] + [hour.file for day in days for hour in (day.hours or ())[-2:]]:
            if file.name not in self._contents.in_memory and file is not NOT_STORED:
                with contextlib.suppress(FormatError):  # only an answer that needs it is refused
                    self._open_files[file.name] = self._contents.folder.open(file)

    def close(self) -> None:
        while self._open_files:
            os.close(self._open_files.popitem()[1])

    @property
    def total(self) -> int:
        """The sum of the counts of all days."""
        days = self.manifest.days
        waiting = losses_in(self._late.bucket(day, None, None) for day in days if self._late.has_events(day))
        return sum(self._total_of(day, None) - day.losses for day in days) - total_of(waiting)

    @property
    def expired_before(self) -> int | None:
        """The time before which all events have expired. A longer `keep` may have let earlier days in again."""
        expired = self.manifest.expired_before
        return None if expired is None else min([expired, *self._day_starts[:1]])

    # The timeline.

    def view(self, query: Query) -> View:
        times = self.times_of(query)
        return self.over(times and self._kept(times))

    def before(self, view: View) -> View:
        if view.start is None or view.end is None:
            return view
        earlier = self.calendar.before(TimeRange(int(view.start), int(view.end)))
        return self.over(self._kept(earlier, may_be_gone=True))

    def steps(self, query: Query) -> Steps:
        length, times = self.step_times(query)
        return Steps(float(length), len(times), map(self.over, times))

    # From a period to whole hours.

    def times_of(self, query: Query) -> TimeRange | None:
        """Return the period in whole hours, and say so if that widens it. None for all of an empty history."""
        calendar = self.calendar
        if query.day is not None:
            return calendar.day_on(date_named("day", query.day, calendar.date_of(self._now)))
        since, until = self._by_stored_days(query.since, query.until)
        start = None if since is None else calendar.hour_of(math.floor(since)).start
        end = self._end if until is None else calendar.hour_of(math.ceil(until) - 1).end
        if until is None and start is not None:
            end = max(end or start, calendar.hour_of(start).end)
        if end is None:
            return None
        if query.last is not None:
            since = end - query.last
            start = calendar.hour_of(math.floor(since)).start
        if start is None:
            start = min([calendar.hour_of(end - 1).start, *self._day_starts[:1]])
        if (since is not None and start < since) or (until is not None and until < end):
            covered = f"{calendar.spelled(start)} to {calendar.spelled(end)}"
            self.caveats.remark(f"the history counts in whole hours, so the answer covers {covered}")
        return TimeRange(start, end)

    def _by_stored_days(self, *edges: float | None) -> tuple[float | None, ...]:
        """Read a period from midnight to midnight as those dates, with the bounds under which they were stored."""
        dates = {edge: self.calendar.date_beginning_at(edge) for edge in edges if edge is not None}
        starts = {edge: self.calendar.start_of(day) for edge, day in dates.items() if day}
        if len(starts) < len(dates):
            return edges
        return tuple(None if edge is None else starts[edge] for edge in edges)

    def _kept(self, times: TimeRange, *, may_be_gone: bool = False) -> TimeRange:
        """Return the part of a period that has not expired, and say what the history lacks of it."""
        caveats, expired, dropped = self.caveats, self.expired_before, self.manifest.expired_before
        if dropped is not None and dropped != expired and times.start < dropped:
            caveats.remark(f"events from before {self._date(dropped)} had expired once, so the answer may lack some")
        kept = times
        if expired is not None and times.start < expired:
            if times.end <= expired and not may_be_gone:
                raise ValueError(
                    f"that period has expired: the history holds nothing from before {self._date(expired)}"
                )
            caveats.remark(f"the events from before {self._date(expired)} have expired, so the answer lacks them")
            caveats.counts_from = float(expired)
            kept = TimeRange(min(expired, times.end), times.end)
        elif self._day_starts and times.start < (first := self._day_starts[0]):
            caveats.remark(f"the history counts from {self._date(first)}, and has no earlier events")
            caveats.counts_from = float(first)
        if self._board and (began := self._board.began) and began > max(times.start, expired or 0):
            caveats.counts_from = float(int(began))
            added = self.calendar.spelled(int(began))
            caveats.remark(f"the history was added at {added}, and lacks what was sent before")
        return kept

    def _date(self, start: int) -> str:
        return str(self.calendar.date_of(start))

    def step_times(self, query: Query) -> tuple[float, list[TimeRange]]:
        """Return the length of a step, and each hour, day or week of a period, with the first and the last cut to it.

        Steps before the history's first day, and after its present, are left out.
        """
        if query.step not in (None, *HISTORY_STEPS):
            raise ValueError(f"a history goes by steps of 1h, 1d or 1w, not {format_duration(query.step or 0)}")
        times = self.times_of(query)
        is_short = bool(self._board and times and times.end - times.start <= _LONGEST_IN_HOURS)
        length = query.step or (HOUR if is_short else DAY)
        if times is None or not self._days or self._end is None:
            return length, []
        start, end = self._kept(times)
        start, stop = max(start, self._day_starts[0]), within_calendar(min(end, self._end))
        days = self.calendar.days_over(start, stop)
        if length == HOUR:
            return length, [step for step in self._hours_of(days) if start < step.end and step.start < stop]
        steps = self.calendar.by_week(days) if length == WEEK else days
        return length, [TimeRange(max(step.start, start), min(step.end, end)) for step in steps]

    def _hours_of(self, days: Iterable[TimeRange]) -> list[TimeRange]:
        """Return the hours of these days, and each day whose hours have expired in their place."""
        first_in_hours = self.manifest.first_day_in_hours(self.calendar)
        found, whole_days = list[TimeRange](), 0
        for day in days:
            stored = self._days.get(day.start)
            has_hours = day.start >= first_in_hours if stored is None else stored.hours is not None
            found += self.calendar.hours_of(day) if has_hours else [day]
            whole_days += not has_hours
        if whole_days:
            days_named = number_of(whole_days, "day")
            self.caveats.remark(f"the hours of {days_named} have expired, so each of those days is one step")
        return found

    # From whole hours to buckets.

    def over(self, times: TimeRange | None) -> View:
        """Return the view of some whole hours. A day is taken whole if they have all its events."""
        if times is None:
            return View(None, None, StoredPeriod([], [], self._stored_keys), self.keys)
        days = self._days_touched(times)
        start, end = times
        whole, parts = list[GroupedBucket](), list[PartOfDay]()
        used: list[tuple[StoredDay, StoredHour | None]] = []
        for day in days:
            is_inside = times.start <= day.start and day.end <= times.end
            hours = [] if is_inside else [hour for hour in day.hours or () if times.start <= hour.start < times.end]
            if day.hours is None and not is_inside:
                self.caveats.remark(
                    f"the hours of {self._date(day.start)} have expired, so the answer covers all of that day"
                )
                start, end = min(start, day.start), max(end, day.end)
            if is_inside or len(hours) == len(day.hours or ()):
                whole += self._buckets_of(day, None)
                used.append((day, None))
            elif hours:
                parts.append(self._part_of_day(day, hours))
                used += [(day, hour) for hour in hours]
        self._remark_on_users(days)
        period = StoredPeriod(whole, parts, self._stored_keys)
        view = View(float(start), float(end), period, self.keys, self._unchanging_files(used))
        buckets = [*whole, *(bucket for part in parts for bucket in part.buckets)]
        losses = losses_in(buckets) if self.manifest.signed else []
        return view.less(StoredPeriod(losses, [], self._stored_keys)) if losses else view

    def _days_touched(self, times: TimeRange) -> list[StoredDay]:
        nearby = slice(bisect(self._day_starts, times.start - 2 * DAY), bisect(self._day_starts, times.end - 1))
        return [day for day in self.manifest.days[nearby] if times.start < day.end]

    def _remark_on_users(self, days: list[StoredDay]) -> None:
        if len(days) > 1 and any(day.users or day.forgot_users or self._late.has_users(day) for day in days):
            self.caveats.remark(_USER_DAYS)
        if any(day.may_repeat or day.start in self._late.may_repeat for day in days):
            self.caveats.remark(MAY_REPEAT)

    def _unchanging_files(self, used: list[tuple[StoredDay, StoredHour | None]]) -> tuple[StoredFile, ...] | None:
        """Return the files of these days and hours, or None if some of their counts are not in files yet."""
        files = tuple((hour or day).file for day, hour in used)
        is_in_memory = any(file.name in self._contents.in_memory for file in files)
        return None if is_in_memory or any(self._late.has_events(day, hour) for day, hour in used) else files

    def _part_of_day(self, day: StoredDay, hours: list[StoredHour]) -> PartOfDay:
        # A user who returns in another hour adds to that hour's total, and not to the day's.
        has_returning_users = len(hours) > 1 and (
            sum(self._total_of(day, hour) for hour in day.hours or ()) > self._total_of(day, None)
        )
        other_hours = [hour for hour in day.hours or () if hour not in hours] if has_returning_users else []
        return PartOfDay(
            [self._buckets_of(day, hour) for hour in hours],
            self._buckets_of(day, None),
            [bucket for hour in other_hours for bucket in self._buckets_of(day, hour)],
            has_returning_users,
        )

    def _total_of(self, day: StoredDay, hour: StoredHour | None) -> int:
        """Return the gains of all groups in a day, or in one of its hours."""
        late = [self._late.bucket(day, hour, None)] if self._late.has_events(day, hour) else []
        return (hour or day).total + total_of(late)

    def _buckets_of(self, day: StoredDay, hour: StoredHour | None) -> list[GroupedBucket]:
        """Return the bucket of a day or of one of its hours, and that of the late events that wait for it."""
        folder, late, in_memory, group = self._contents
        file = (hour or day).file
        buckets: list[GroupedBucket] = [late.bucket(day, hour, group)] if late.has_events(day, hour) else []
        if file.name in in_memory:
            buckets.append(in_memory[file.name])
        elif file is not NOT_STORED:
            buckets.append(BucketOnDisk(folder.reader(file, self._open_files.get(file.name)), file.root, group))
        return buckets
