"""Sizes, durations and times as people write them."""

import math
import numbers
import re
from datetime import UTC, datetime, timedelta
from typing import Any, cast

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800  # in seconds, as every length of time is unless its name says else
MICROS_PER_SECOND = 1_000_000  # the kernel and the readers count microseconds
MICROS_PER_DAY = DAY * MICROS_PER_SECOND

_NUMBER = r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_SIZE = re.compile(_NUMBER + r"\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_DURATION_PART = re.compile(_NUMBER + r"\s*([a-z]+)\s*")
_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        WEEK: "w week weeks",
    }.items()
    for name in names.split()
}


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text. kB, MB and GB count in thousands; KiB, MiB and GiB in 1024s.

    >>> parse_size("64MB"), parse_size("1.5 KiB"), parse_size(4096)
    (64000000, 1536, 4096)
    """
    if isinstance(size, numbers.Real) and not isinstance(size, bool):
        if size % 1:
            raise ValueError(f"a size must be a whole number of bytes, not {size}")
        return int(size)
    if not isinstance(size, str):
        raise TypeError(f"a size must be bytes or text such as '64MB', not {size!r}")
    match = _SIZE.fullmatch(size.strip())
    if not match:
        raise ValueError(f"cannot read the size {size!r}; write it like 64MB or 4MiB")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


def format_size(size: int) -> str:
    """
    >>> format_size(900), format_size(1 << 20), format_size(1_500_000)
    ('900 B', '1 MiB', '1.4 MiB')
    """
    power = min(max(int(size * 1.001).bit_length() - 1, 0) // 10, 4)  # just under 1 MiB reads as 1 MiB
    return f"{size / 1024**power:,.1f}".removesuffix(".0") + " " + ("B", "KiB", "MiB", "GiB", "TiB")[power]


def parse_duration(duration: float | str | timedelta) -> float:
    """Positive seconds, from a number of them, a timedelta or text.

    >>> parse_duration("1h30m"), parse_duration("500ms"), parse_duration("90")
    (5400.0, 0.5, 90.0)
    """
    if type(duration).__name__ == "timedelta64":
        duration = cast(Any, duration).astype("timedelta64[us]").item()
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, str):
        text = duration.strip().lower()
        parts = _DURATION_PART.findall(text)
        if re.fullmatch(_NUMBER, text):
            seconds = float(text)
        elif parts and not _DURATION_PART.sub("", text) and all(unit in _SECONDS for _, unit in parts):
            seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        else:
            raise ValueError(f"cannot read the duration {duration!r}; write it like 30s, 5m, 1h30m or 7d")
    elif isinstance(duration, numbers.Real) and not isinstance(duration, bool):
        seconds = float(duration)
    else:
        raise TypeError(f"a duration must be seconds, a timedelta or text such as '5m', not {duration!r}")
    if not 0 < seconds < math.inf:
        raise ValueError(f"a duration must be above 0 and finite, not {duration!r}")
    return seconds


def format_duration(seconds: float) -> str:
    """
    >>> format_duration(5400), format_duration(60), format_duration(0.5)
    ('1h30m', '1m', '500ms')
    """
    left, text = round(seconds * 1000), ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, round(_SECONDS[unit] * 1000))
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def format_time(seconds: float) -> str:
    """
    >>> format_time(1_700_049_600), format_time(0.25)
    ('2023-11-15 12:00:00 UTC', '1970-01-01 00:00:00.250 UTC')
    """
    try:
        moment = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    except (OverflowError, ValueError):  # the bucket at the end of the year 9999
        return str(seconds)
    return moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds") + " UTC"
