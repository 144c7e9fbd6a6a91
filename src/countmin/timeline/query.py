"""The part of time that a question is about."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple, TypedDict

from countmin._kernel.core.values import END_OF_TIME, epoch_microseconds
from countmin.text.units import format_time, parse_duration

Duration = float | str | timedelta
Time = float | str | date  # epoch seconds, ISO 8601, or a date or a datetime; without a zone it is local


class Period(NamedTuple):
    """The `last` seconds, or from `since` to just before `until`, in epoch seconds. What is None sets no limit.

    >>> Period.of(since="1970-01-01T00:01Z"), Period.of("5m")
    (Period(last=None, since=60.0, until=None), Period(last=300.0, since=None, until=None))
    """

    last: float | None = None
    since: float | None = None
    until: float | None = None

    @classmethod
    def of(
        cls,
        last: Duration | None = None,
        since: Time | None = None,
        until: Time | None = None,
        zone: tzinfo | None = None,
    ) -> "Period":
        """A time that names no zone is in `zone`, or in the machine's."""
        if last is since is until is None:
            return WHOLE
        if last is not None:
            if since is not None or until is not None:
                raise ValueError("a period is given by last, or by since and until; leave out one or the other")
            return cls(parse_duration(last))
        start = None if since is None else epoch_seconds("since", since, zone)
        end = None if until is None else epoch_seconds("until", until, zone)
        if start is not None and end is not None and start >= end:
            raise ValueError(f"since must be before until, not {format_time(start)} and {format_time(end)}")
        return cls(None, start, end)

    @property
    def is_dated(self) -> bool:
        return self.since is not None or self.until is not None


WHOLE = Period()


class Within(TypedDict, total=False):
    """The keywords that narrow a question to a history, beside `last`. A window takes the first two."""

    since: Time | None
    until: Time | None
    day: str | date | None
    group: str | bytes | int | None


def epoch_seconds(name: str, moment: Any, zone: tzinfo | None = None) -> float:
    if type(moment).__name__ == "datetime64":
        moment = moment.astype("datetime64[us]").item()
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment.strip())
        except ValueError:
            raise ValueError(f"{name}={moment!r:.80} is no time; write it like 2025-03-04T14:05:00Z") from None
    elif type(moment) is date:
        moment = datetime(moment.year, moment.month, moment.day)
    if isinstance(moment, datetime) and moment.tzinfo is None and moment == moment:  # pandas' NaT is a datetime
        moment = datetime.combine(moment.date(), moment.time(), zone)
    if (microseconds := epoch_microseconds(moment)) >= END_OF_TIME:
        raise ValueError(f"{name}={moment} is past the year 9999; give epoch seconds, not milliseconds")
    return microseconds / 1e6


def lacks_zone(moment: Time | None) -> bool:
    """
    >>> [lacks_zone(moment) for moment in ("2025-03-04", "2025-03-04T14:05Z", 0, None)]
    [True, False, False, False]
    """
    with suppress(TypeError, ValueError):  # `Period.of` says what is wrong with it
        return epoch_seconds("", moment, UTC) != epoch_seconds("", moment, timezone(timedelta(hours=1)))
    return False
