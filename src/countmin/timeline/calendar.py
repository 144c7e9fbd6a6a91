"""The days and hours of a time zone. Times are whole seconds since the epoch."""

import functools
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from countmin.text.report import iso_time
from countmin.text.units import DAY, HOUR, MICROS_PER_SECOND
from countmin.text.zones import zone_named
from countmin.timeline.cuts import Cuts

ONE_DAY = timedelta(days=1)
EARLIEST, LATEST = -30610224000, 253402041600  # the year 1000, and three days before the year 10000


class TimeRange(NamedTuple):
    """From `start` to just before `end`."""

    start: int
    end: int


class Calendar:
    """A history's days and hours. An hour begins at a full hour, and a day has 23 or 25 when the clocks change.

    `day_starts` says when some dates begin, whatever the zone's rules say today. So a stored day keeps its bounds
    after those rules have changed, and the day next to it takes up the difference.

    >>> paris = Calendar("Europe/Paris")
    >>> day = paris.day_on(date(2025, 3, 30))
    >>> paris.spelled(day.start), len(paris.hours_of(day))
    ('2025-03-30T00:00:00+01:00', 23)
    """

    def __init__(self, name: str, day_starts: Mapping[date, int] = {}) -> None:
        self.name, self.zone = name, zone_named(name)
        self.day_starts = day_starts

    def start_of(self, day: date) -> int:
        return self.day_starts[day] if day in self.day_starts else _midnight(day, self.zone)

    def day_on(self, day: date) -> TimeRange:
        return TimeRange(self.start_of(day), self.start_of(day + ONE_DAY))

    def date_of(self, second: int) -> date:
        day = datetime.fromtimestamp(second, self.zone).date()
        while second < self.start_of(day):
            day -= ONE_DAY
        while second >= self.start_of(day + ONE_DAY):  # as when the clocks have gone back over midnight
            day += ONE_DAY
        return day

    def date_beginning_at(self, second: float) -> date | None:
        """Return the date at whose midnight this is by the zone's present rules, or None at any other time."""
        day = datetime.fromtimestamp(within_calendar(int(second)), self.zone).date()
        return day if second == _midnight(day, self.zone) else None

    def day_of(self, second: int) -> TimeRange:
        return self.day_on(self.date_of(within_calendar(second)))

    def days_over(self, start: int, end: int) -> list[TimeRange]:
        days: list[TimeRange] = []
        while start < end:
            days.append(self.day_of(start))
            start = days[-1].end
        return days

    def by_week(self, days: Iterable[TimeRange]) -> list[TimeRange]:
        """Join consecutive days that are in one week. A week begins on Monday."""
        weeks: list[TimeRange] = []
        for day in days:
            goes_on = weeks and self.date_of(day.start).weekday() != 0
            weeks.append(TimeRange(weeks.pop().start, day.end) if goes_on else day)
        return weeks

    def hours_of(self, day: TimeRange) -> tuple[TimeRange, ...]:
        is_moved = bool(self.day_starts) and not all(map(self.date_beginning_at, day))
        return _hours_of(day, None if is_moved else self.zone)

    def hour_of(self, second: int) -> TimeRange:
        return next(hour for hour in self.hours_of(self.day_of(second)) if within_calendar(second) < hour.end)

    def days_in(self, times: TimeRange) -> int:
        """Return how many days a range has, or 0 unless it begins and ends at midnight."""
        is_whole = all(self.day_of(edge).start == edge for edge in times)
        return round((times.end - times.start) / DAY) if is_whole else 0

    def before(self, times: TimeRange) -> TimeRange:
        """Return the range that ends where this one starts, with as many whole days, or else as many hours."""
        if days := self.days_in(times):
            return TimeRange(self.day_of(times.start - days * DAY + DAY // 2).start, times.start)
        return TimeRange(self.hour_of(2 * times.start - times.end).start, times.start)

    def after(self, times: TimeRange) -> TimeRange:
        if days := self.days_in(times):
            return TimeRange(times.end, self.day_of(times.end + days * DAY - DAY // 2).end)
        return TimeRange(times.end, self.hour_of(2 * times.end - times.start - 1).end)

    def first_day_within(self, span: int, newest: int) -> int:
        """Return the start of the oldest day that has any time within `span` seconds of the hour of `newest`."""
        return self.day_of(self.hour_of(newest).start - span).start

    def spelled(self, second: float) -> str:
        return iso_time(second, self.zone)


def within_calendar(second: int) -> int:
    return min(max(second, EARLIEST), LATEST)


@functools.lru_cache(maxsize=2048)
def _midnight(day: date, zone: tzinfo) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp())


@functools.lru_cache(maxsize=128)
def _hours_of(day: TimeRange, zone: tzinfo | None) -> tuple[TimeRange, ...]:
    """Cut a day where the zone's clocks show a full hour, or without a zone, every hour from its start."""
    if zone is None:
        starts = list(range(day.start, day.end, HOUR))
    else:
        cuts, starts = Cuts(HOUR * MICROS_PER_SECOND, zone), [day.start]
        while (cut := cuts.after(starts[-1] * MICROS_PER_SECOND) // MICROS_PER_SECOND) < day.end:
            starts.append(cut)
    return tuple(map(TimeRange, starts, [*starts[1:], day.end]))
