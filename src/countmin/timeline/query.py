"""What a question is about: a period, and perhaps a group, a step and a prefix."""

from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple, SupportsIndex, TypedDict

from countmin._kernel.core.values import END_OF_TIME, epoch_microseconds
from countmin.text.messages import Message, option
from countmin.text.units import DAY, MICROS_PER_SECOND, format_time, parse_duration

Duration = float | str | timedelta
Time = float | str | date  # epoch seconds, ISO 8601, or a date or a datetime
Day = str | date  # a date, its text, "today" or "yesterday"

LONGEST_STEP = 366 * DAY
_DAYS_AGO = {"today": 0, "yesterday": 1}


class Within(TypedDict, total=False):
    """The keywords that narrow any question, beside `last`."""

    since: Time | None
    until: Time | None
    day: Day | None
    group: str | bytes | int | None


class Query(NamedTuple):
    """The `last` seconds, one `day`, or the time from `since` to just before `until`. What is None sets no limit.

    `step` cuts the period into parts of so many seconds. `prefix` keeps a list to the keys that begin so.

    >>> Query.of(since="1970-01-01T00:01Z").since, Query.of("5m").last
    (60.0, 300.0)
    """

    last: float | None = None
    since: float | None = None
    until: float | None = None
    day: Day | None = None
    group: bytes | None = None
    step: float | None = None
    prefix: str | bytes = ""

    @classmethod
    def of(
        cls,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        day: Day | None = None,
        group: str | bytes | int | None = None,
        step: Duration | None = None,
        prefix: str | bytes = "",
        zone: tzinfo | None = None,
    ) -> "Query":
        """Check what a caller wrote. A time that names no zone is in `zone`, or without one in the machine's."""
        is_dated = since is not None or until is not None
        if day is not None and (is_dated or last is not None):
            raise ValueError("a period is given by day, by last, or by since and until; give only one of them")
        if last is not None and is_dated:
            raise ValueError("a period is given by last, or by since and until; leave out one or the other")
        if not isinstance(prefix, str | bytes):
            raise TypeError(f"a prefix must be text, not {type(prefix).__name__}")
        start = None if since is None else epoch_seconds("since", since, zone)
        end = None if until is None else epoch_seconds("until", until, zone)
        if start is not None and end is not None and start >= end:
            raise ValueError(f"since must be before until, not {format_time(start)} and {format_time(end)}")
        return cls(
            None if last is None else parse_duration(last),
            start,
            end,
            day if day in (None, *_DAYS_AGO) else _date("day", day),
            None if group is None else _group_name(group),
            None if step is None else _step(step),
            prefix,
        )

    @property
    def has_period(self) -> bool:
        return (self.last, self.since, self.until, self.day) != (None, None, None, None)


WHOLE = Query()


def date_named(keyword: str, day: Day, today: date) -> date:
    """Return the date that a caller means by a date, its text, "today" or "yesterday"."""
    if isinstance(day, str) and day in _DAYS_AGO:
        return today - timedelta(days=_DAYS_AGO[day])
    return _date(keyword, day)


def _date(keyword: str, day: object) -> date:
    with suppress(ValueError):
        found = date.fromisoformat(day.strip()) if isinstance(day, str) else day
        if isinstance(found, date) and not isinstance(found, datetime) and 1000 <= found.year < 9999:
            return found
    given = option(keyword, str(day)[:80])
    raise ValueError(Message(f"{given} is no date; write it like 2025-03-04, today or yesterday"))


def _group_name(group: object) -> bytes:
    if isinstance(group, bool) or not isinstance(group, str | bytes | SupportsIndex):
        raise TypeError(f"a group must be str, bytes or int, not {type(group).__name__}")
    name = group if isinstance(group, bytes) else str(group).encode(errors="surrogateescape")
    if not name:
        raise ValueError("no group has an empty name; leave it out to ask about all events")
    return name


def _step(step: Duration) -> float:
    if (seconds := parse_duration(step)) > LONGEST_STEP:
        raise ValueError(f"a step is at most a year, such as 1h, 1d or 1w, and not {step!r}")
    return seconds


def epoch_seconds(name: str, moment: Any, zone: tzinfo | None = None) -> float:
    """Return a time that a caller gave as `name`. One that names no zone is in `zone`, or in the machine's."""
    moment = as_datetime(name, moment)
    if _is_zoneless(moment):
        moment = datetime.combine(moment.date(), moment.time(), zone)
    if (microseconds := epoch_microseconds(moment)) >= END_OF_TIME:
        raise ValueError(f"{name}={moment} is past the year 9999; give epoch seconds, not milliseconds")
    return microseconds / MICROS_PER_SECOND


def lacks_zone(moment: Time | None) -> bool:
    """Return whether it takes a zone to know which moment this is.

    >>> [lacks_zone(moment) for moment in ("2025-03-04", "2025-03-04T14:05Z", 0, None)]
    [True, False, False, False]
    """
    try:
        return _is_zoneless(as_datetime("", moment))
    except ValueError:  # `Query.of` says what is wrong with it
        return False


def as_datetime(name: str, moment: Any) -> Any:
    """Return a text, a date or a time of NumPy as a datetime, and anything else as it is."""
    if type(moment).__name__ == "datetime64":
        found = moment.astype("datetime64[us]").item()
        return found if isinstance(found, datetime) else moment  # NaT, or past the years of a datetime
    if isinstance(moment, str):
        try:
            return datetime.fromisoformat(moment.strip())
        except ValueError:
            raise ValueError(f"{name}={moment!r:.80} is no time; write it like 2025-03-04T14:05:00Z") from None
    return datetime(moment.year, moment.month, moment.day) if type(moment) is date else moment


def _is_zoneless(moment: object) -> bool:
    return isinstance(moment, datetime) and moment.tzinfo is None and moment == moment  # pandas' NaT is a datetime
