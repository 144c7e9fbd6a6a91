"""The common spellings of a time: ISO 8601, epoch numbers, the access log's, syslog's, and a clock's alone."""

from libc.string cimport memcmp

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Span, Texts
from ..core.native cimport i64, read64, u8, u64, u128
from ..core.values cimport MICROSECONDS
from .calendar cimport minute_of, month_named, two_digits
from .numerals cimport Numeral, is_digit, power_of_ten, read_numeral

cdef enum Kind:
    ODD, ZONED, LOCAL, DATELESS

cdef enum:
    ISO_MINUTE = 16  # 2025-03-04T14:05
    LOG_MINUTE = 17  # 04/Mar/2025:14:05
    SYSLOG_MINUTE = 12  # Mar  4 14:05, or one less without the padding

cdef u64 NEXT_UNIT = 100_000_000_000  # as seconds the year 5138, as milliseconds 1973

cdef struct Minute:  # of the last row, which the next nearly always shares
    u64 first, second  # all of its text but the access log's first byte
    u8 lead
    size_t size
    i64 time

cdef struct Present:  # the last minute that a time without a year can mean
    int year
    i64 time


cdef i64 iso_minute(const u8* at, size_t size) noexcept nogil:
    cdef int hour = 0, minute = 0
    if at[7] != b"-":
        return MISSING
    if size > 10:
        if size < ISO_MINUTE or (at[10] != b"T" and at[10] != b" ") or at[13] != b":":
            return MISSING
        hour, minute = two_digits(at + 11), two_digits(at + 14)
    return minute_of(two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5), two_digits(at + 8), hour, minute)


cdef i64 log_minute(const u8* at) noexcept nogil:
    cdef int year = two_digits(at + 7) * 100 + two_digits(at + 9)
    if at[6] != b"/" or at[11] != b":" or at[14] != b":":
        return MISSING
    return minute_of(year, month_named(at + 3), two_digits(at), two_digits(at + 12), two_digits(at + 15))


cdef i64 syslog_minute(const u8* at, size_t size, Present present) noexcept nogil:
    cdef const u8* rest = at + size - 8  # "04 14:05"
    cdef int year, day, month = month_named(at)
    cdef i64 time
    if not is_digit(rest[1]) or rest[2] != b" " or rest[5] != b":":
        return MISSING
    day = rest[1] - 48 if rest[0] == b" " else two_digits(rest)
    for year in range(present.year, present.year - 9, -1):  # leap years are at most eight apart
        time = minute_of(year, month, day, two_digits(rest + 3), two_digits(rest + 6))
        if time != MISSING and time <= present.time:
            return time
    return MISSING


cdef inline Kind read_rest(const u8* at, const u8* end, i64* time) noexcept nogil:
    """The seconds and the zone. A leap second counts as the second before it."""
    cdef int second, hours, minutes = 0, unit = 100_000, sign
    if end - at >= 3 and at[0] == b":":
        second = two_digits(at + 1)
        if not 0 <= second <= 60:
            return ODD
        time[0] += min(second, 59) * MICROSECONDS
        at += 3
        if end - at >= 2 and (at[0] == b"." or at[0] == b",") and is_digit(at[1]):
            at += 1
            if end - at >= 3 and is_digit(at[1]) & is_digit(at[2]):
                time[0] += ((at[0] - 48) * 100 + two_digits(at + 1)) * 1000
                at, unit = at + 3, 100
            while at < end and is_digit(at[0]):
                time[0] += (at[0] - 48) * unit
                at, unit = at + 1, unit // 10
    if at == end:
        return LOCAL
    at += at[0] == b" "
    if (end - at == 1 and at[0] == b"Z") or (end - at == 3 and not memcmp(at, b"UTC", 3)):
        return ZONED
    if end - at == 5 or (end - at == 6 and at[3] == b":"):
        minutes = two_digits(end - 2)
    elif end - at != 3:
        return ODD
    hours, sign = two_digits(at + 1), (at[0] == b"+") - (at[0] == b"-")
    time[0] -= sign * (hours * 60 + minutes) * 60 * MICROSECONDS
    return ZONED if sign and 0 <= hours < 24 and 0 <= minutes < 60 else ODD


cdef inline Kind read_syslog(Span span, Minute* last, Present present, i64* time) noexcept nogil:
    cdef const u8* at = span.data
    cdef size_t size = SYSLOG_MINUTE - (at[5] == b" ")
    cdef u64 first = read64(at), second = read64(at + size - 8)
    if (first ^ last.first) | (second ^ last.second) | (size ^ last.size):
        last[0] = Minute(first, second, at[0], size, syslog_minute(at, size, present))
    time[0] = last.time
    return LOCAL if last.time != MISSING and read_rest(at + size, at + span.size, time) == LOCAL else ODD


cdef inline Kind read_clock(Span span, i64* time) noexcept nogil:
    time[0] = minute_of(1970, 1, 1, two_digits(span.data), two_digits(span.data + 3))
    return DATELESS if time[0] != MISSING and read_rest(span.data + 5, span.data + span.size, time) == LOCAL else ODD


cdef inline Kind read_calendar(Span span, Minute* last, Present present, i64* time) noexcept nogil:
    cdef const u8* at = span.data
    cdef size_t size
    if span.size >= LOG_MINUTE and at[2] == b"/":
        size = LOG_MINUTE
    elif span.size >= ISO_MINUTE and at[4] == b"-":
        size = ISO_MINUTE
    elif span.size >= SYSLOG_MINUTE and at[3] == b" ":
        return read_syslog(span, last, present, time)
    elif span.size >= 5 and at[2] == b":":
        return read_clock(span, time)
    else:
        time[0] = iso_minute(at, 10) if span.size == 10 and at[4] == b"-" else MISSING
        return ODD if time[0] == MISSING else LOCAL
    cdef u64 first = read64(at + size - 16), second = read64(at + size - 8)
    if (first ^ last.first) | (second ^ last.second) | (at[0] ^ last.lead) | (size ^ last.size):
        last[0] = Minute(first, second, at[0], size, iso_minute(at, size) if size == ISO_MINUTE else log_minute(at))
    time[0] = last.time
    return ODD if last.time == MISSING else read_rest(at + size, at + span.size, time)


cdef inline Kind read_epoch(Span span, u64 per_second, i64* time) noexcept nogil:
    cdef Numeral numeral
    cdef u128 value
    if not read_numeral(span, &numeral) or numeral.negative:
        return ODD
    if not per_second:
        if numeral.digits in (8, 12, 14) and two_digits(span.data) in (19, 20):
            return ODD  # it may be a date
        if 10_000 <= numeral.whole < 60_000 or numeral.digits == 6:
            return ODD  # it may count days, or be a date with a short year
        per_second = 1
        while per_second < 1_000_000_000 and numeral.whole >= NEXT_UNIT * per_second:
            per_second *= 1000
    if per_second > <u64>MICROSECONDS:
        time[0] = numeral.whole // 1000
        return ZONED
    cdef u64 unit = 1_000_000 if per_second == 1 else 1000 if per_second == 1000 else 1
    value = <u128>numeral.whole * unit
    if numeral.places:
        value += <u128>numeral.fraction * unit // power_of_ten(numeral.places)
    time[0] = <i64>value
    return ODD if value >> 62 else ZONED


def read_common_times(Texts texts not None, latest, u64 per_second=0):
    """Return microseconds, and the rows whose time names no zone, has no date, or has another spelling.

    With `per_second`, 1 or 1000, only numbers in that unit are read. Without, a number's size gives its unit.
    A time without a year takes the last in which its minute is not past the datetime `latest`.
    """
    cdef Numbers times = new_numbers(texts.size), local = new_numbers(texts.size), odd = new_numbers(texts.size)
    cdef Numbers dateless = new_numbers(texts.size)
    cdef size_t i, locals_found = 0, dateless_found = 0, odd_found = 0
    cdef Minute last = Minute(0, 0, 0, 0, MISSING)
    cdef Present present = Present(latest.year, 0)
    present.time = minute_of(latest.year, latest.month, latest.day, latest.hour, latest.minute)
    cdef Kind kind
    cdef i64 time = 0
    with nogil:
        for i in range(texts.size):
            kind = ODD if per_second else read_calendar(texts.spans[i], &last, present, &time)
            if kind == ODD:
                kind = read_epoch(texts.spans[i], per_second, &time)
            times.values[i] = MISSING if kind == ODD else time
            if kind == LOCAL:
                local.values[locals_found] = i
                locals_found += 1
            elif kind == DATELESS:
                dateless.values[dateless_found] = i
                dateless_found += 1
            elif kind == ODD and texts.spans[i].size:
                odd.values[odd_found] = i
                odd_found += 1
    local.size, dateless.size, odd.size = locals_found, dateless_found, odd_found
    return times, local, dateless, odd
