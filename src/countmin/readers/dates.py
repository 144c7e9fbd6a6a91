"""One time as text, in a spelling that the kernel does not read. Times are microseconds since the epoch."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from countmin.messages import option
from countmin.readers.faults import AmbiguousValueError, quote
from countmin.readers.numerals import PLAIN

SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1)
EPOCH_UNITS = {"epoch": 1, "epoch-ms": 1000}  # in a second
NEXT_UNIT = 10**11  # as seconds the year 5138, as milliseconds 1973
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
LONGEST = 100  # characters
UNIVERSAL = ("UTC", "GMT", "UT", "Z")
NO_DATE, OTHER_DATE = datetime(4, 1, 1), datetime(8, 3, 2)  # what a text leaves out comes from these, and so shows


class TimeKind(IntEnum):
    ZONED = 0
    LOCAL = 1  # a clock's reading, counted as if that clock were in UTC
    DATELESS = 2  # since midnight


class Reading(NamedTuple):
    time: int
    kind: TimeKind


def read_time(value: str, time_format: str | None, zone: tzinfo | None) -> Reading | None:
    """None if the value is no time."""
    text = value.strip()
    if len(text) > LONGEST:
        return None
    if time_format in EPOCH_UNITS or (time_format is None and PLAIN.fullmatch(text)):
        return _from_number(text, EPOCH_UNITS.get(time_format or "")) if PLAIN.fullmatch(text) else None
    text = re.sub(r"((?<!\d\d)\d?\d:\d\d):60(?!\d)", r"\1:59", text)  # a leap second
    try:
        moment, name = _with_format(text, time_format) if time_format else _recognized(text)
        if moment.tzinfo is None and name is not None:
            moment = _in_named_zone(moment, name, zone, text)
        if moment.date() == NO_DATE.date():
            return Reading(since_epoch(moment) % DAY, TimeKind.DATELESS)
        return Reading(since_epoch(moment), TimeKind.ZONED if moment.tzinfo else TimeKind.LOCAL)
    except AmbiguousValueError:
        raise
    except (ValueError, ArithmeticError):
        return None


def since_epoch(moment: datetime) -> int:
    return (moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta())) // timedelta(microseconds=1)


def instants(local: int, zone: tzinfo | None) -> tuple[int, int] | None:
    """The two instants that a clock's reading may mean. They differ only in the hour that daylight saving repeats."""
    try:
        moment = (EPOCH + timedelta(seconds=local // SECOND)).replace(tzinfo=zone)
        first, second = (int(moment.replace(fold=fold).timestamp()) * SECOND + local % SECOND for fold in (0, 1))
    except (OverflowError, ValueError, OSError):
        return None
    return first, max(first, second)


def _from_number(text: str, per_second: int | None) -> Reading | None:
    """Without a unit: seconds, milliseconds, microseconds or nanoseconds, whichever falls between 1973 and 5138."""
    if not per_second and len(text) in COMPACT and re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d+", text):
        raise AmbiguousValueError(
            f"the time {quote(text)} may be a date or a number; "
            f"give {option('time_format', COMPACT[len(text)])} or {option('time_format', 'epoch')}"
        )
    number = Decimal(text)
    per_second = per_second or next((unit for unit in (1, 10**3, 10**6) if abs(number) < NEXT_UNIT * unit), 10**9)
    time = int(number * SECOND / per_second)
    return Reading(time, TimeKind.ZONED) if abs(time) < 2**62 else None


def _recognized(text: str) -> tuple[datetime, str | None]:
    """The time, on NO_DATE if it has no date, and the name of its zone if it gives no offset."""
    with suppress(ValueError):  # the rarer forms of ISO 8601
        return datetime.fromisoformat(f"{NO_DATE.date()}T{text}" if text[2:3] == ":" else text), None

    from dateutil import parser

    named: list[str] = []

    def zone_of(name: str | None, offset: int | None) -> int | None:
        if name is not None and offset is None:
            named.append(name)
        return offset

    # An offset says it all: "GMT+0800 (China Standard Time)", "+0800 CST", "+01:00[Europe/Paris]". After a name, the
    # library would turn its sign round.
    plain = re.sub(r"(?i)(?<=[ap])\.m\.", "m", text.removeprefix("[").removesuffix("]"))
    plain = re.sub(r"(:\d\d[\d.,]*(?i: ?[ap]m)? ?)(?![AP]M)[A-Z]{2,5} ?(?=[+-]\d)", r"\1", plain)
    plain = re.sub(r"(:\d\d\S*? ?[+-]\d\d:?\d\d) ?[(\[A-Z].*", r"\1", plain)
    plain = re.sub(r"(?<=/\d{4}):| @ ", " ", plain)  # what access logs and Kibana put between a date and a time
    moment: datetime = parser.parse(plain, default=NO_DATE, tzinfos=zone_of)
    if not _holds_every_number(moment, plain):
        raise ValueError("a part of it was passed over")
    if moment.year == NO_DATE.year:
        other = parser.parse(plain, default=OTHER_DATE, tzinfos=zone_of)
        if (moment.date(), other.date()) == (NO_DATE.date(), OTHER_DATE.date()) and ":" in plain:
            return moment, next(iter(named), None)
        if (moment.month, moment.day) != (other.month, other.day) or ":" not in plain:
            raise ValueError("too little of a date")
    if not re.search(r"^\D*\d{4}|\d{4}[-/.]\d", plain) and not any(
        map(parser.parserinfo().month, re.findall("[A-Za-z]+", plain))
    ):
        raise _day_or_month(text)
    return (_in_latest_year(moment) if moment.year == NO_DATE.year else moment), next(iter(named), None)


def _holds_every_number(moment: datetime, text: str) -> bool:
    """The library lets a later time or offset replace an earlier one, as in 2025:03:04 10:30:00."""
    hours, seconds = divmod(abs(moment.utcoffset() or timedelta()).seconds, 3600)
    known = {*moment.timetuple()[:6], moment.year % 100, moment.hour % 12 or 12, hours, seconds // 60}
    numbers = re.findall(r"\d+", re.sub(r"(?<=:\d\d)[.,]\d+|[+-]\d{4}$", "", text))
    return all(int(number) in known for number in numbers if len(number) <= 4)


def _day_or_month(text: str) -> ValueError:
    """With the two formats that would read the text. If neither would, or it has no year, it is only malformed."""
    spelling = re.sub(r"(?<![\d:])\d\d?(\D+)\d\d?(?![\d:])", r"%d\1%m", text.replace("%", "%%"), count=1)
    for pattern, code in (
        (r"(?<=:\d\d)([^+-]*)[+-]\d\d:?\d\d", r"\1%z"),
        (r"(:\d\d:\d\d[.,])\d+", r"\1%f"),
        (r"\d\d?:\d\d", "%I:%M" if re.search(r"(?i)[\d ][ap]m\b", text) else "%H:%M"),
        (r":\d\d", ":%S"),
        (r"\d{4}", "%Y"),
        (r"\d\d", "%y"),
        (r"(?i)(?<=[ MSf])[ap]m\b", "%p"),
        (r"(?<!%)\b[A-Z]{3,5}$", "%Z"),
        (r"^[A-Za-z]{3}\b", "%a"),
    ):
        spelling = re.sub(pattern, code, spelling, count=1)
    swapped = re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", spelling)
    if not re.search("%[Yy]", spelling) or not any(_fits(text, each) for each in (spelling, swapped)):
        return ValueError("no date")
    return AmbiguousValueError(
        f"the time {quote(text)} may have its day or its month first; "
        f"say which with {option('time_format', spelling)} or {option('time_format', swapped)}"
    )


def _fits(text: str, spelling: str) -> bool:
    with suppress(ValueError, re.error):
        return bool(_with_format(text, spelling))
    return False


def _with_format(text: str, spelling: str) -> tuple[datetime, str | None]:
    name = "UTC" if re.search("(?<![A-Za-z])(Z|UTC|GMT)(?![A-Za-z])", re.sub("%.", " ", spelling)) else None
    if "%Z" in spelling:  # strptime takes few names, and then forgets them
        name = next(reversed(re.findall(r"(?<![A-Za-z])(?![AP]M\b)[A-Z]{1,5}(?![A-Za-z])", text)), "UTC")
        spelling = spelling.replace("%Z", name)
    if re.search("%[YyGcx]", spelling):
        return datetime.strptime(text, spelling), name
    moment = datetime.strptime(f"{NO_DATE.year:04} {text}", f"%Y {spelling}")
    return (_in_latest_year(moment) if re.search("%[djmbB]", spelling) else moment), name


def _in_latest_year(moment: datetime) -> datetime:
    """Syslog writes no year: take the latest that does not put the time in the future."""
    soon = datetime.now() + timedelta(days=2)
    this_year = (moment.month, moment.day) <= (soon.month, soon.day)
    return moment.replace(year=soon.year - (not this_year))


def _in_named_zone(moment: datetime, name: str, zone: tzinfo | None, text: str) -> datetime:
    """A name such as CST stands for several zones, so it is read only as that of the zone in force."""
    if name in UNIVERSAL:
        return moment.replace(tzinfo=UTC)
    for fold in (0, 1) if moment.year > NO_DATE.year else ():
        zoned = moment.replace(tzinfo=zone, fold=fold) if zone else moment.replace(fold=fold).astimezone()
        if zoned.tzname() == name:
            return zoned
    raise AmbiguousValueError(
        f"the time {quote(text)} names the zone {name}, which may mean several; "
        f"say which with {option('timezone')}, as in Europe/Paris or America/New_York"
    )


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)
