"""The spellings of a time that need no format: a date, a time of day with its zone, or both."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

from countmin.readers.faults import AmbiguousValueError
from countmin.text.messages import option, quote

NO_YEAR = 4  # a leap year, so it has every date
NO_DATE = date(8, 1, 1)
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: month for month, name in enumerate(MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
FILLERS = ("t", "at", "of", "st", "nd", "rd", "th")

# Most runs read no such time, so these patterns are left for `re` to compile when they are first used.
WEEKDAY = r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
CLOCK = r"""(?ax)
    (?: (?<!\d)(?=\d\d?(?::\d|\ ?[AaPp]\.?[Mm]\b))  # it has a colon, or AM or PM,
    | (?<=\d{4}-\d\d-\d\d[Tt ]) | (?<=\d{6}[T ]) | (?<=^\d{8})(?=\d{4}) )  # or follows a date as in ISO 8601
    (?P<H>\d\d|\d(?!\d)) (?: :?(?P<M>\d\d|(?<=:)\d) (?: :?(?P<S>\d\d|(?<=:)\d) (?:[.,](?P<f>\d+))? )? )? (?!\d)
    (?: \ ?(?P<p>[AaPp]\.?[Mm]\b\.?) )?"""
ZONE = rf"""(?ax)
    (?:\ \d{{4}}(?=\ ))?  # a year may come first
    (?P<all> (?:\ ?\(?(?!(?i:{"|".join(MONTHS)})\b)(?P<Z>[A-Z]{{1,5}}|z|utc|gmt)\b)?
    (?: \ ?(?P<z>(?P<hours>[+-]\d\d?)(?::?(?P<minutes>[0-5]\d))?)(?!\d) )?
    (?(z) (?:\ [A-Z]{{2,5}}|\ [+-]\d+|\ \([A-Za-z ]+\))? (?:\ m=\S+)? )  # after an offset, a name adds nothing
    (?: (?(z)|(?<=Z)) \[[\w/+-]+\] )? )"""
WORD = r"(?a)(?<!\d)\d{4}(?=(?:\d{4})?(?!\d))|\d\d?|[^\d ,./:@()\[\]_年月日-]+"  # 250309 is three


def recognize(text: str) -> tuple[datetime, str | None]:
    """The time, in NO_YEAR or on NO_DATE if it lacks those, and the name of its zone. ValueError if it is none."""
    if not (clock := re.search(CLOCK, text)):
        return datetime.combine(_date(text, text, {}), time()), None
    zone = re.compile(ZONE).match(text, clock.end())
    assert zone is not None
    codes = {found.span(code): code for found in (clock, zone) for code in "HMSfpZz" if found.groupdict().get(code)}
    if clock["p"]:
        codes[clock.span("H")] = "I"
    rest = text
    for start, end in (clock.span(), zone.span("all")):
        rest = rest[:start] + " " * (end - start) + rest[end:]
    of_day = _time_of_day(clock, zone)
    return datetime.combine(_date(text, rest, codes), of_day), zone["Z"] and zone["Z"].upper()


def _time_of_day(clock: re.Match[str], zone: re.Match[str]) -> time:
    hour, minute, second = (int(clock[code] or 0) for code in "HMS")
    if hour > 12 if clock["p"] else zone["z"] and not clock["M"]:
        raise ValueError("no time of day, as in 14 PM or 14-05")
    if clock["p"]:
        hour = hour % 12 + 12 * (clock["p"][0] in "Pp")
    offset = None
    if zone["z"]:
        offset = timezone(timedelta(hours=int(zone["hours"]), minutes=int(zone["z"][0] + (zone["minutes"] or "0"))))
    return time(hour, minute, second - (second == 60), int((clock["f"] or "").ljust(6, "0")[:6]), offset)


def _date(text: str, rest: str, clock_codes: dict[tuple[int, int], str]) -> date:
    """The one date that `rest` can be, which is the text with spaces in place of its time of day."""
    codes, parts = dict(clock_codes), []
    for word in re.finditer(WORD, rest):
        if re.fullmatch(WEEKDAY, word[0].lower()):
            codes[word.span()] = "a" if len(word[0]) == 3 else "A"
        elif word[0].lower() not in FILLERS:
            parts.append(word)
    if clock_codes and not parts:
        return NO_DATE
    if any(len(digits) in (3, 5, 7) or len(digits) > 8 for digits in re.findall("[0-9]+", rest)):
        raise ValueError("no part of a date is so long")
    readings = {}
    for order in _orders([part[0] for part in parts], rest, bool(clock_codes)):
        with suppress(ValueError, KeyError):
            day, spelled = _date_of({field: part[0] for field, part in zip(order, parts, strict=True)})
            readings[day] = codes | {part.span(): spelled[field] for field, part in zip(order, parts, strict=True)}
    if not readings:
        raise ValueError("no date")
    has_short_year = any("y" in each.values() for each in readings.values())
    if len(readings) == 1 and not has_short_year:
        return next(iter(readings))
    problem = "has a year of two digits" if has_short_year else "may have its day or its month first"
    ways = (f"{option('time_format', _format(text, each))} for {day}" for day, each in readings.items())
    raise AmbiguousValueError(f"the time {quote(text)} {problem}; give {' or '.join(ways)}")


def _orders(parts: list[str], rest: str, has_clock: bool) -> tuple[str, ...]:
    has_name = any(map(str.isalpha, parts))
    if len(parts) == 3:
        return ("ymd", "dmy") if "." in rest and not has_name else ("ymd", "dmy", "mdy")
    if has_clock:
        return ("md", "dm") if has_name else ()
    return ("ym", "my") if any(len(part) == 4 and part.isdigit() for part in parts) else ()


def _date_of(fields: dict[str, str]) -> tuple[date, dict[str, str]]:
    """The date with this year, month and day, and the code of `strptime` for each."""
    year, month, day = fields.get("y"), fields["m"], fields.get("d", "1")
    if len(day) > 2 or (year and (len(year) not in (2, 4) or (len(year) == 4 and year < "1000"))):
        raise ValueError("no day or no year")
    if is_short := year is not None and len(year) == 2:
        year = ("20" if int(fields["y"]) < 69 else "19") + fields["y"]  # as strptime has it
    is_number = month.isdigit() and len(month) <= 2
    codes = {"y": "y" if is_short else "Y", "m": "m" if is_number else "b" if len(month) == 3 else "B", "d": "d"}
    return date(int(year or NO_YEAR), int(month) if is_number else MONTHS[month.lower()], int(day)), codes


def _format(text: str, codes: dict[tuple[int, int], str]) -> str:
    for (start, end), code in sorted(codes.items(), reverse=True):
        text = f"{text[:start]}%{code}{text[end:]}"
    return text
