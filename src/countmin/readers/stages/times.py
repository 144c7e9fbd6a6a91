"""Each row's time, in microseconds since the epoch."""

from __future__ import annotations

import threading
import time
from datetime import UTC, tzinfo
from functools import lru_cache
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin._kernel.order.days import on_their_days
from countmin._kernel.scan.keys import join
from countmin._kernel.scan.time_formats import read_formatted_times
from countmin._kernel.scan.times import read_common_times
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import EPOCH_UNITS, TimeKind, instants, latest_reading, plain_kind, read_time
from countmin.readers.faults import AmbiguousRowsError, Fault
from countmin.readers.options import Options
from countmin.readers.stages.values import convert_distinct
from countmin.text.messages import option, quote
from countmin.text.units import MICROS_PER_SECOND, format_duration

EARLIEST = -30610051200 * MICROS_PER_SECOND  # two days into the year 1000; Go and .NET write the year 1 for no time
LATEST = 253402128000 * MICROS_PER_SECOND  # two days before the year 10000, which no calendar library passes
QUARTER_HOUR = 900 * MICROS_PER_SECOND  # clocks change only at a multiple of it
DISORDER = 300 * MICROS_PER_SECOND  # by which a row may be behind the one before it in the hour that repeats
REPEATED_HOUR = (
    "some times lie in the hour that daylight saving repeats, and name no zone; each was read as in the first such "
    "hour unless the rows before it in its file had passed it. If the clock never changed, "
    f"give {option('timezone', 'UTC')}"
)
AHEAD = (
    "some rows are dated over five minutes ahead of this machine's clock, and count no later than now; "
    f"check the clocks, and {option('timezone')}"
)


class LastTimes(NamedTuple):
    """The times of a file's last two rows so far, which tell the next row's day or repeated hour."""

    previous: int | None = None
    earlier: int | None = None
    dateless: bool = False


class TimeContext:
    """Passes LastTimes from one batch to the next. A batch waits for it only if one of its times needs it.

    Only times without a date pass from one file to the next, since nothing else tells their days.
    """

    def __init__(self, earlier: TimeContext | None, begins_file: bool = False) -> None:
        self._earlier, self._begins_file = earlier, begins_file
        self._past, self._settled = LastTimes(), threading.Event()

    @classmethod
    def after(cls, time_of_day: int | None) -> TimeContext:
        """For rows that follow one without a date, if there was one."""
        context = cls(None)
        context.settle(LastTimes(time_of_day, dateless=time_of_day is not None))
        return context

    @classmethod
    def with_dates(cls, previous: int | None) -> TimeContext:
        """For rows whose times must have dates, after one of this time if there was one."""
        earlier = cls(None)
        earlier.settle(LastTimes(EARLIEST if previous is None else previous))
        return cls(earlier)

    def before(self) -> LastTimes:
        if self._earlier is None:
            return LastTimes()
        self._earlier._settled.wait()
        past = self._earlier._past
        return LastTimes() if self._begins_file and not past.dateless else past

    def settle(self, past: LastTimes | None = None) -> None:
        """With None, the batch had no times. Only the first call counts."""
        if not self._settled.is_set():
            self._past, self._earlier = past or self.before(), None
            self._settled.set()


def read_times(batch: Batch, options: Options, context: TimeContext) -> Batch:
    """A time is missing where the row has none. Times of day count from midnight of 1970-01-02, UTC."""
    none = Numbers.of([])
    if Role.TIME in batch.columns:
        times, local, dateless = batch.numbers(Role.TIME), none, none
    elif Role.LOCAL_TIME in batch.columns:
        times, dateless = batch.numbers(Role.LOCAL_TIME), none
        local = times.present()
    else:
        times, local, dateless = _parse(batch, options)
    times, repeated = _localize(times, local, UTC if options.format == "w3c" else options.timezone)
    if (span := times.extremes()) and not EARLIEST < span[0] <= span[1] < LATEST:
        times = _only(times, times.between(EARLIEST + 1, LATEST - 1))
    if dateless and _has_no_dates(times, dateless, past := context.before()):
        times, *last = on_their_days(_only(times, dateless), past.previous, past.earlier, DISORDER)
        context.settle(LastTimes(last[0], last[1], dateless=True))
        return batch.with_column(Role.TIME, times)._replace(dateless=True)
    if dateless:
        times = times.blanked(dateless)  # a file's times have dates, or they have none
    if repeated:
        times = _in_repeated_hour(times, repeated, context.before().previous, options.timezone)
        batch = batch._replace(remarks=(*batch.remarks, REPEATED_HOUR))
    if span:
        context.settle(_last_of(times))
    return batch.with_column(Role.TIME, times)


def _only(times: Numbers, rows: Numbers) -> Numbers:
    return times if len(rows) == len(times) else Numbers.of([None] * len(times)).replace(rows, times.take(rows))


def _has_no_dates(times: Numbers, dateless: Numbers, past: LastTimes) -> bool:
    """A file's first time decides."""
    return past.dateless if past.previous is not None else times.present()[0] == dateless[0]


def _last_of(times: Numbers) -> LastTimes | None:
    last = next((times[row] for row in reversed(range(len(times))) if times[row] is not None), None)
    return None if last is None else LastTimes(last)


def _texts(batch: Batch, options: Options) -> Texts:
    parts = tuple(batch.texts(name) for name in options.time)
    return parts[0] if len(parts) == 1 else join(parts, ord(" "))


def _parse(batch: Batch, options: Options) -> tuple[Numbers, Numbers, Numbers]:
    """The times, the rows whose time names no zone, and those whose time has no date."""
    texts, spelling = _texts(batch, options), options.time_format
    if spelling is None or spelling in EPOCH_UNITS:
        latest = latest_reading(options.timezone)
        times, local, dateless, odd = read_common_times(texts, latest, EPOCH_UNITS.get(spelling or "", 0))
    else:
        times, local, dateless, odd = _read_formatted(texts, spelling)
    if not odd:
        return times, local, dateless
    try:
        readings, codes = convert_distinct(batch, texts, odd, lambda text: read_time(text, spelling, options.timezone))
    except AmbiguousRowsError:
        if not _may_be_cut_short(batch, texts):
            raise
        return times, local, dateless
    kinds = Numbers.repeat(TimeKind.ZONED, batch.size).replace(local, Numbers.repeat(TimeKind.LOCAL, len(local)))
    kinds = kinds.replace(dateless, Numbers.repeat(TimeKind.DATELESS, len(dateless)))
    kinds = kinds.replace(odd, Numbers.of(reading and reading.kind for reading in readings).take(codes))
    times = times.replace(odd, Numbers.of(reading and reading.time for reading in readings).take(codes))
    return times, kinds.between(TimeKind.LOCAL, TimeKind.LOCAL), kinds.between(TimeKind.DATELESS, TimeKind.DATELESS)


def _may_be_cut_short(batch: Batch, texts: Texts) -> bool:
    """Tell whether this is a last line that ends within a number. The start of epoch seconds can look like a date."""
    return batch.size == 1 and texts[0].isdigit() and batch.block is not None and batch.block.data.endswith(texts[0])


def _read_formatted(texts: Texts, spelling: str) -> tuple[Numbers, Numbers, Numbers, Numbers]:
    """As `read_common_times`."""
    none, kind = Numbers.of([]), plain_kind(spelling)
    if kind is None:
        return Numbers.of([None] * len(texts)), none, none, texts.present()
    times = read_formatted_times(texts, spelling.encode())
    local, dateless = (times.present() if kind is each else none for each in (TimeKind.LOCAL, TimeKind.DATELESS))
    unread = times.absent()
    return times, local, dateless, unread.take(texts.take(unread).present())


def _localize(times: Numbers, local: Numbers, zone: tzinfo | None) -> tuple[Numbers, Numbers]:
    """The times with these rows' readings as instants, but for those in a repeated hour, whose rows come second."""
    if not local:
        return times, local
    readings = times.take(local)
    quarters, runs = readings.runs(QUARTER_HOUR)
    shifts = {start: _shift(start, zone, time.tzname) for start in set(quarters)}
    shift = Numbers.of(map(shifts.__getitem__, quarters)).take(runs)
    repeated = local.take(shift.absent())
    return times.replace(local, readings.plus(shift)).replace(repeated, times.take(repeated)), repeated


@lru_cache(maxsize=1 << 15)
def _shift(reading: int | None, zone: tzinfo | None, machine_zone: object) -> int | None:
    """From a reading to its instant; None in a repeated hour. `machine_zone` only keeps the cache true."""
    if reading is None or (meant := instants(reading, zone)) is None:
        return 0  # and so it stays outside the calendar
    return meant[0] - reading if meant[0] == meant[1] else None


def _in_repeated_hour(times: Numbers, repeated: Numbers, previous: int | None, zone: tzinfo | None) -> Numbers:
    """Each of these readings is in the first such hour, unless the row before it has passed that."""
    twofold, settled = set(repeated), []
    for row, at in enumerate(times):
        if row in twofold and at is not None and (meant := instants(at, zone)):
            at = meant[previous is not None and meant[0] < previous - DISORDER]
        settled.append(at)
        previous = previous if at is None else at
    return Numbers.of(settled)


def skip_timeless(batch: Batch, options: Options) -> Batch:
    if not options.time or not batch.numbers(Role.TIME).missing():
        return batch
    if not all(name in batch.columns for name in options.time):  # the format has read them itself
        return batch.skip_missing(batch.numbers(Role.TIME), Fault.NO_TIME, lambda row: "it is null or out of range")
    batch = batch.skip_empty(_texts(batch, options), Fault.NO_TIME, "time", options.time)
    texts, spelling = _texts(batch, options), options.time_format
    rule = (
        f"does not fit {option('time_format', spelling)}"
        if spelling
        else f"is not a known spelling of a time in the years 1000 to 9999; describe it with {option('time_format')}"
    )
    times = batch.numbers(Role.TIME)
    return batch.skip_missing(times, Fault.MALFORMED, lambda row: f"the time {quote(texts[row])} {rule}")


def cap_times(batch: Batch, latest: int, instead: int) -> Batch:
    """Give the rows that are dated after `latest` the time `instead`."""
    times = batch.numbers(Role.TIME)
    if not (later := times.between(latest + 1)):
        return batch
    times = times.replace(later, Numbers.repeat(instead, len(later)))
    return batch.with_column(Role.TIME, times)._replace(span=times.extremes())


def latest_believable() -> int:
    """The time after which a row is from the future, by this machine's clock."""
    return int(time.time() * MICROS_PER_SECOND) + FUTURE_LEEWAY


def future_as_now(batch: Batch) -> Batch:
    """Give the rows from the future the present time, with a remark."""
    latest = latest_believable()
    if not batch.span or batch.span[1] <= latest:
        return batch
    return cap_times(batch, latest, latest - FUTURE_LEEWAY)._replace(remarks=(*batch.remarks, AHEAD))


def skip_future(batch: Batch, present: int | None = None) -> Batch:
    if Role.TIME not in batch.columns:
        return batch
    times, now = batch.numbers(Role.TIME), present or int(time.time() * MICROS_PER_SECOND)

    def cause(row: int) -> str:
        lead = (times[row] - now) / MICROS_PER_SECOND
        unit = next((unit for unit in (86400, 3600) if lead >= 2 * unit), 60)
        ahead = format_duration(round(lead / unit) * unit)
        return f"its time is {ahead} ahead of this machine's clock (is {option('timezone')} right?)"

    return batch.skip(times.between(now + FUTURE_LEEWAY + 1), Fault.FUTURE, cause)
