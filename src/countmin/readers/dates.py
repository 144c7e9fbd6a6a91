"""One time as text, in a spelling that the kernel does not read. Times are microseconds since the epoch."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from countmin._kernel.scan.time_formats import CODES
from countmin.readers.faults import AmbiguousValueError
from countmin.readers.numerals import PLAIN
from countmin.readers.time_grammar import NO_DATE, NO_YEAR, recognize
from countmin.text.messages import option, quote
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND

EPOCH = datetime(1970, 1, 1)
EPOCH_UNITS = {"epoch": 1, "epoch-ms": 1000}  # in a second
EPOCH_DAYS = "epoch-days"  # a date, as Debezium and Avro write it
ZONES_APART = timedelta(hours=26)  # by which one zone's clocks may be ahead of another's
NEXT_UNIT = 10**11  # as seconds the year 5138, as milliseconds 1973
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
LONGEST = 100  # characters
UNIVERSAL = ("UTC", "GMT", "UT", "Z")
REMEMBERED = 1 << 15  # texts


class TimeKind(IntEnum):
    ZONED = 0
    LOCAL = 1  # a clock's reading, counted as if that clock were in UTC
    DATELESS = 2  # since midnight


class Reading(NamedTuple):
    time: int
    kind: TimeKind


class Unsettled(NamedTuple):
    """A time that lacks its year or names a zone, so that its text alone does not fix it."""

    moment: datetime
    zone_name: str | None


def read_time(value: str, time_format: str | None, zone: tzinfo | None) -> Reading | None:
    """None if the value is no time."""
    text = value.strip()
    parsed = _parse(text, time_format) if len(text) <= LONGEST else None
    if not isinstance(parsed, Unsettled):
        return parsed
    moment, name = parsed
    if moment.year == NO_YEAR:
        moment = _in_latest_year(moment, latest_reading(moment.tzinfo or zone))
    if name and not moment.tzinfo:
        moment = _in_named_zone(moment, name, zone, text)
    return _reading(moment)


@lru_cache(maxsize=64)
def plain_kind(spelling: str) -> TimeKind | None:
    """What a format gives, if the kernel can read it: it has a whole date or none, and each field once."""
    codes = re.findall("(?s)%(.?)", spelling)
    fields = [{"y": "Y", "b": "m"}.get(code, code) for code in codes]
    is_plain = spelling.isascii() and spelling.isprintable() and spelling == spelling.strip()
    if not (is_plain and codes and set(codes) <= set(CODES) and len(set(fields)) == len(fields)):
        return None
    is_zoned = "z" in fields or _names_utc(spelling)
    if not (dated := set("Ymd").intersection(fields)):
        return None if is_zoned else TimeKind.DATELESS
    return None if len(dated) < 3 else TimeKind.ZONED if is_zoned else TimeKind.LOCAL


def _names_utc(spelling: str) -> bool:
    return bool(re.search("(?<![A-Za-z])(Z|UTC|GMT)(?![A-Za-z])", re.sub("%.", " ", spelling)))


def latest_reading(zone: tzinfo | None) -> datetime:
    """Return the latest time that a log without years can mean. It may have been written in a zone that is ahead."""
    return datetime.fromtimestamp(time.time(), zone).replace(tzinfo=None) + ZONES_APART


def since_epoch(moment: datetime) -> int:
    return (moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta())) // timedelta(microseconds=1)


def instants(local: int, zone: tzinfo | None) -> tuple[int, int] | None:
    """The two instants that a clock's reading may mean. They differ only in the hour that daylight saving repeats."""
    try:
        moment = (EPOCH + timedelta(seconds=local // MICROS_PER_SECOND)).replace(tzinfo=zone)
        first, second = (
            int(moment.replace(fold=fold).timestamp()) * MICROS_PER_SECOND + local % MICROS_PER_SECOND
            for fold in (0, 1)
        )
    except (OverflowError, ValueError, OSError):
        return None
    return first, max(first, second)


def _from_number(text: str, per_second: int | None) -> Reading | None:
    """Without a unit: seconds, milliseconds, microseconds or nanoseconds, whichever falls between 1973 and 5138."""
    if not per_second:
        _refuse_date(text)
    number = Decimal(text)
    per_second = per_second or next((unit for unit in (1, 10**3, 10**6) if abs(number) < NEXT_UNIT * unit), 10**9)
    at = int(number * MICROS_PER_SECOND / per_second)
    return Reading(at, TimeKind.ZONED) if abs(at) < 2**62 else None


def _refuse_date(number: str) -> None:
    """Stop at a number that may be a date, which as epoch seconds would be one in 1970."""
    epoch = f"{option('time_format', 'epoch')} if it counts seconds"
    if re.fullmatch(r"[12]\d{4}(\.0*)?", number):
        days = f"{option('time_format', EPOCH_DAYS)} if it counts days since 1970"
        raise AmbiguousValueError(f"the time {quote(number)} may be a date; give {days}, or {epoch}")
    if re.fullmatch(r"[345]\d{4}(\.\d+)?", number):
        raise AmbiguousValueError(
            f"the time {quote(number)} may be a spreadsheet's day number; export the column as dates, or give {epoch}"
        )
    if len(number) in COMPACT and re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d+", number):
        way_out = f"give {option('time_format', COMPACT[len(number)])}, or {epoch}"
        raise AmbiguousValueError(f"the time {quote(number)} may be a date or a number; {way_out}")
    if len(number) == 6 and number.isdigit():
        try:
            recognize(number)
        except AmbiguousValueError as error:
            raise AmbiguousValueError(f"{error}, or {epoch}") from None
        except ValueError:
            return


@lru_cache(maxsize=REMEMBERED)
def _parse(text: str, time_format: str | None) -> Reading | Unsettled | None:
    if time_format == EPOCH_DAYS:
        days = re.fullmatch(r"(-?[0-9]{1,7})(\.0*)?", text)
        return Reading(int(days[1]) * MICROS_PER_DAY, TimeKind.LOCAL) if days else None
    if time_format in EPOCH_UNITS or (time_format is None and PLAIN.fullmatch(text)):
        return _from_number(text, EPOCH_UNITS.get(time_format or "")) if PLAIN.fullmatch(text) else None
    try:
        moment, name = _with_format(text, time_format) if time_format else recognize(" ".join(text.split()))
    except AmbiguousValueError:
        raise
    except ValueError:
        return None
    if name in UNIVERSAL and not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    return Unsettled(moment, name) if moment.year == NO_YEAR or (name and not moment.tzinfo) else _reading(moment)


def _reading(moment: datetime) -> Reading:
    if moment.date() == NO_DATE:
        return Reading(since_epoch(moment) % MICROS_PER_DAY, TimeKind.DATELESS)
    return Reading(since_epoch(moment), TimeKind.ZONED if moment.tzinfo else TimeKind.LOCAL)


def _with_format(text: str, spelling: str) -> tuple[datetime, str | None]:
    text = re.sub(r"(?<=\d:\d\d):60(?!\d)", ":59", text)  # a leap second
    name = "UTC" if _names_utc(spelling) else None
    if "%Z" in spelling:  # strptime takes few names, and then forgets them
        name = next(reversed(re.findall(r"(?<![A-Za-z])(?![AP]M\b)[A-Z]{1,5}(?![A-Za-z])", text)), "UTC")
        spelling = spelling.replace("%Z", name)
    if not re.search("%[YyGcx]", spelling):
        year = NO_YEAR if re.search("%[djmbB]", spelling) else NO_DATE.year
        return datetime.strptime(f"{year:04} {text}", f"%Y {spelling.strip()}"), name
    if (moment := datetime.strptime(text, spelling.strip())).year < 1000:
        raise ValueError("too early")
    return moment, name


def _in_latest_year(moment: datetime, latest: datetime) -> datetime:
    """The latest year that has this date, and in which its minute is not past `latest`."""
    year = latest.year
    while True:
        with suppress(ValueError):
            if datetime(year, moment.month, moment.day, moment.hour, moment.minute) <= latest:
                return moment.replace(year=year)
        year -= 1


def _in_named_zone(moment: datetime, name: str, zone: tzinfo | None, text: str) -> datetime:
    """A name such as CST stands for several zones, so it is read only as that of the zone in force."""
    for fold in (0, 1) if NO_DATE.year < moment.year < 9999 else ():
        zoned = moment.replace(tzinfo=zone, fold=fold) if zone else moment.replace(fold=fold).astimezone()
        if zoned.tzname() == name:
            return zoned
    raise AmbiguousValueError(
        f"the time {quote(text)} names the zone {name}, which may mean several; "
        f"say which with {option('timezone')}, as in Europe/Paris or America/New_York"
    )


def microseconds(seconds: float) -> int:
    return round(seconds * MICROS_PER_SECOND)
