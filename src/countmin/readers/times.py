"""A column of times as epoch seconds."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from countmin.readers.arrays import AmbiguousValueError, as_bytes, extremes, map_distinct, text_bytes, try_cast
from countmin.readers.batch import Column
from countmin.readers.faults import quote
from countmin.readers.options import ReadOptions

DAY = 86400
EPOCH = datetime(1970, 1, 1)
EARLIEST = -30610051200  # two days into the year 1000; Go and .NET write the year 1 for no time
LATEST = 253402128000  # two days before the year 10000, which no calendar library passes
EPOCH_UNITS = {"epoch": 1, "epoch-ms": 1000}
NEXT_UNIT = 1e11  # as seconds the year 5138, as milliseconds 1973
DISORDER = 300  # seconds by which a row may be behind the one before it in the hour that repeats
LOG_FORMAT = "%d/%b/%Y:%H:%M:%S %z"
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
ZONED, LOCAL, DATELESS = range(3)

_READING = pa.struct([("seconds", pa.float64()), ("kind", pa.int8())])


class Times:
    """Reads one file's times, in the file's order: the rows before tell which day or repeated hour a time is in.

    Times of day count from midnight of 1970-01-02, UTC, and set `dateless`.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.dateless = False
        self._format, self._zone = options.time_format, options.timezone
        self._previous: float | None = None
        self._earlier: float | None = None  # than the previous

    def parse(self, column: Column) -> Column:
        """Times as doubles; null for what is no time."""
        if self._previous is None and self._format is None:
            _refuse_day_numbers(column)
        seconds = self._cast(column)
        if seconds is None:
            readings = map_distinct(as_bytes(column), self._read, _READING)
            seconds, kinds = readings.flatten()
            span = extremes(kinds)
            if span == (LOCAL, LOCAL):
                seconds = self._localize(seconds)
            elif span[1]:
                seconds = self._in_order(seconds, kinds.to_pylist())
        seconds = pc.if_else(pc.and_(pc.greater(seconds, EARLIEST), pc.less(seconds, LATEST)), seconds, None)
        if len(known := seconds.drop_null()):
            self._previous = known[-1].as_py()
        return seconds

    def _cast(self, column: Column) -> Column | None:
        """The times of a column that Arrow can read whole: timestamps, ISO 8601 or epoch numbers."""
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            zone = getattr(column.type, "tz", None)
            return self._from_stamps(column.cast(pa.timestamp("us", zone), safe=False))
        if self._format not in (None, *EPOCH_UNITS) or pa.types.is_temporal(column.type):
            return None
        if column.type == pa.binary() and b":" in (text := text_bytes(column)) and b"," in text:
            column = pc.replace_substring_regex(column, r"(:\d\d),", r"\1.")  # the decimal comma of Python's logs
        # A failing cast is slow, so try each on one value first.
        probe = column.drop_null()[:1]
        for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
            if try_cast(probe, kind) is None or (values := try_cast(column, kind)) is None:
                continue
            if kind != pa.float64():
                return self._from_stamps(values)
            low, high = extremes(values)
            for unit, start, end in ((1, 1e8, NEXT_UNIT), (1000, 3e11, 1e13)):  # no compact date lies in these
                if self._format or (low is not None and start <= low and high < end):
                    return pc.divide(values, float(EPOCH_UNITS.get(self._format or "", unit)))
        return None

    def _from_stamps(self, stamps: Column) -> Column:
        seconds = pc.divide(stamps.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
        return seconds if stamps.type.tz else self._localize(seconds)

    def _localize(self, wall: Column) -> Column:
        """Clock readings as instants. Away from a change of the clocks, one offset serves them all."""
        low, high = extremes(wall)
        if low is None:
            return wall
        if high - low < 7 * DAY:
            offsets = {at - instant for at in (low // 1, high // 1) for instant in self._instants(at)}
            if len(offsets) == 1:
                return pc.subtract(wall, offsets.pop())
        return self._in_order(wall, [LOCAL] * len(wall))

    def _in_order(self, seconds: Column, kinds: list[int | None]) -> Column:
        times: list[float | None] = []
        for at, kind in zip(seconds.to_pylist(), kinds, strict=True):
            if self._previous is not None and (kind == DATELESS) != self.dateless:
                at = None  # a file's times have dates, or they have none
            elif at is not None and kind == LOCAL:
                instants = self._instants(at)
                behind = self._previous is not None and instants and instants[0] < self._previous - DISORDER
                at = instants[bool(behind)] if instants else None
            elif at is not None and kind == DATELESS:
                at = self._on_its_day(at)
            times.append(at)
            if at is not None:
                self._earlier, self._previous = self._previous, at
        return pa.array(times, pa.float64())

    def _instants(self, wall: float) -> list[float]:
        """The two instants that a clock reading may mean. They differ only when the clocks change."""
        try:
            moment = (EPOCH + timedelta(seconds=wall)).replace(tzinfo=self._zone)
            first = moment.timestamp()
            return [first, max(first, moment.replace(fold=1).timestamp())]
        except (OverflowError, ValueError, OSError):
            return []

    def _on_its_day(self, of_day: float) -> float:
        self.dateless = True
        if self._previous is None:
            return DAY + of_day
        if self._earlier is not None and abs(step := (of_day - self._earlier + DAY / 2) % DAY - DAY / 2) < DISORDER:
            return self._earlier + step  # the previous row does not matter, and may have been a stray
        return day_after(self._previous, of_day)

    def _read(self, value: str) -> tuple[float, int] | None:
        text = value.strip()
        try:
            if self._format in EPOCH_UNITS:
                return float(text) / EPOCH_UNITS[self._format], ZONED
            if self._format is None and re.fullmatch(r"-?\d+(\.\d*)?([eE]\+?\d+)?", text):
                return _from_number(value), ZONED
            moment = _with_format(text, self._format) if self._format else _recognize(value)
        except AmbiguousValueError:
            raise
        except ValueError:
            return None
        if isinstance(moment, time):
            return (datetime.combine(EPOCH, moment, None) - EPOCH).total_seconds(), DATELESS
        if moment.tzinfo:
            return (moment - EPOCH.replace(tzinfo=UTC)).total_seconds(), ZONED
        return (moment - EPOCH).total_seconds(), LOCAL


def day_after(previous: float, of_day: float) -> float:
    """A time of day on its day. Over 12 hours back is past midnight; over 23 ahead is a straggler from before it."""
    at = previous // DAY * DAY + of_day % DAY
    return at + DAY if at < previous - DAY / 2 else at - DAY if at > previous + DAY * 23 / 24 else at


def _refuse_day_numbers(column: Column) -> None:
    """Spreadsheets count days from 1900. As epoch seconds, a lifetime of them would be the first day of 1970."""
    for value in as_bytes(column.drop_null()[:1]).to_pylist():
        if value and re.fullmatch(rb"[345]\d{4}(\.\d+)?", value):
            raise AmbiguousValueError(
                value.decode(),
                f"the time {quote(value)} may be a spreadsheet's day number; "
                "export the column as dates, or give --time-format epoch if it counts seconds",
            )


def _from_number(value: str) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds, whichever falls between 1973 and 5138."""
    text = value.strip()
    if (spelling := COMPACT.get(len(text))) and re.match(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d+$", text):
        raise AmbiguousValueError(
            value, f"the time {quote(text)} may be a date or a number; give --time-format {spelling} or epoch"
        )
    seconds = float(text)
    for _ in range(3):
        seconds = seconds / 1000 if abs(seconds) >= NEXT_UNIT else seconds
    return seconds


def _recognize(value: str) -> datetime | time:
    text = value.strip().strip("[]")
    if found := re.match(r"\d\d?([/.-])\d\d?[/.-](\d{4}|\d\d)\b", text):
        mark, year = found[1], "%Y" if len(found[2]) == 4 else "%y"
        rest = ["", " %H:%M", " %H:%M:%S"][min(2, text.count(":"))]
        raise AmbiguousValueError(
            value,
            f"the time {quote(text)} may have its day or its month first; say which with "
            f"--time-format '%d{mark}%m{mark}{year}{rest}' or '%m{mark}%d{mark}{year}{rest}'",
        )
    if re.match(r"\d\d/[A-Za-z]{3}/", text):
        return datetime.strptime(text, LOG_FORMAT if " " in text else LOG_FORMAT.removesuffix(" %z"))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    # Spreadsheets drop leading zeros, and write 2025/3/4: pad such times to ISO 8601.
    text = re.sub(r"^(\d{4})[/.](\d\d?)[/.]", r"\1-\2-", text.upper())
    text = re.sub(r"(?<![\d.,])\d(?![\d])", r"0\g<0>", re.sub(r" ?(UTC|GMT)$", "Z", text))
    return time.fromisoformat(text) if re.match(r"\d\d:", text) else datetime.fromisoformat(text)


def _with_format(text: str, spelling: str) -> datetime | time:
    if not re.search("%[YyGcxdjmbB]", spelling):
        return datetime.strptime(text, spelling).time()
    if re.search("%[YyGcx]", spelling):
        return datetime.strptime(text, spelling)
    now = datetime.now()  # syslog writes no year: take the latest that does not put the time in the future
    moment = datetime.strptime(f"{now.year} {text}", f"%Y {spelling}")
    return moment if moment.replace(tzinfo=None) < now + timedelta(days=2) else moment.replace(year=now.year - 1)
