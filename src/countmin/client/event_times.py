"""The times that `Client.add` and `Client.update` are given, read as a History reads them.

A time without a zone is in the zone of the board. Finding that out takes a request, for which `add` must not wait. So
such a time is kept as a `ClockTime`, and the thread that posts the event turns it into epoch seconds.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from reprlib import repr as brief
from typing import Any

import msgspec

from countmin._kernel.core.values import epoch_microseconds
from countmin.server.boards.limits import END_OF_SECONDS
from countmin.text.units import MICROS_PER_SECOND
from countmin.timeline.query import as_datetime

_EPOCH = datetime(1970, 1, 1)
_SAFE_YEARS = range(1001, 5138)  # the service takes every time of these years, in whichever zone it turns out to be


class ClockTime(msgspec.Struct, array_like=True, gc=False):
    """What a clock showed, in a zone that is not known yet."""

    reading: float  # in seconds since that clock showed the start of 1970
    fold: int  # as in a datetime: 1 in the second pass through an hour that the clocks repeat

    def epoch_seconds(self, zone: tzinfo | None) -> float:
        """Return the moment at which the clocks of a zone showed this. None is the machine's zone."""
        moment = _EPOCH + timedelta(0, self.reading)
        if self.fold:
            moment = moment.replace(fold=1)
        if zone is None or (offset := zone.utcoffset(moment)) is None:
            return moment.timestamp()
        return self.reading - offset.total_seconds()  # several times as fast as making an aware datetime


def event_time(at: Any) -> float | ClockTime:
    """Return an event's time in epoch seconds, or as a ClockTime if it names no zone.

    >>> from datetime import date
    >>> event_time("1970-01-01T08:01+08:00"), event_time(date(2025, 3, 4))
    (60.0, ClockTime(reading=1741046400.0, fold=0))
    """
    moment = at if type(at) in (float, int, datetime) else _as_plain_datetime(at)
    if type(moment) is datetime and moment.tzinfo is None:
        if moment.year in _SAFE_YEARS:
            return ClockTime((moment - _EPOCH).total_seconds(), moment.fold)
        moment = moment.replace(tzinfo=UTC)  # so far off that its zone makes no difference
    seconds = epoch_microseconds(moment) / MICROS_PER_SECOND
    if seconds >= END_OF_SECONDS:
        raise ValueError(f"the time {brief(at)} is thousands of years ahead; give epoch seconds, not milliseconds")
    return seconds


def _as_plain_datetime(at: Any) -> object:
    """Return any way of writing a date and a time as a plain datetime, and anything else as it is."""
    moment = as_datetime("at", at)
    is_time = isinstance(moment, datetime) and moment == moment  # pandas' NaT is a datetime, and equals nothing
    return datetime.combine(moment, moment.timetz()) if is_time else moment
