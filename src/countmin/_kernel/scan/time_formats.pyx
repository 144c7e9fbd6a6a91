"""Times in a format of `strptime`, where each field has its full width. Python reads the rest."""

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Span, Texts
from ..core.native cimport i64, u8
from ..core.values cimport MICROSECONDS
from .calendar cimport minute_of, month_named, two_digits
from .numerals cimport is_digit

CODES = "YymbdHMSfz"


cdef inline const u8* read_fraction(const u8* at, const u8* end, i64* microseconds) noexcept nogil:
    cdef int unit = 100_000
    while at < end and unit and is_digit(at[0]):
        microseconds[0] += (at[0] - 48) * unit
        at, unit = at + 1, unit // 10
    return at if unit < 100_000 else NULL


cdef inline const u8* read_offset(const u8* at, const u8* end, i64* microseconds) noexcept nogil:
    """It must end the text, since `strptime` would take digits after it for its seconds."""
    if end - at == 1 and at[0] == b"Z":
        return end
    if not (end - at == 5 or (end - at == 6 and at[3] == b":")):
        return NULL
    cdef int hours = two_digits(at + 1), minutes = two_digits(end - 2), sign = (at[0] == b"+") - (at[0] == b"-")
    microseconds[0] -= sign * (hours * 60 + minutes) * 60 * MICROSECONDS
    return end if sign and 0 <= hours < 24 and 0 <= minutes < 60 else NULL


cdef inline i64 read_formatted(Span span, const u8* spelling) noexcept nogil:
    cdef const u8* at = span.data
    cdef const u8* end = at + span.size
    cdef int year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, pair
    cdef i64 rest = 0
    cdef u8 code
    while spelling[0]:
        if spelling[0] != b"%":
            if at == end or at[0] != spelling[0]:
                return MISSING
            at, spelling = at + 1, spelling + 1
            continue
        code, spelling = spelling[1], spelling + 2
        if code == b"f" or code == b"z":
            at = read_fraction(at, end, &rest) if code == b"f" else read_offset(at, end, &rest)
            if at == NULL:
                return MISSING
        elif code == b"b" and end - at >= 3:
            month, at = month_named(at), at + 3
        elif code == b"Y" and end - at >= 4 and two_digits(at + 2) >= 0:
            year, at = two_digits(at) * 100 + two_digits(at + 2), at + 4
        elif code == b"b" or code == b"Y" or end - at < 2 or two_digits(at) < 0:
            return MISSING
        else:
            pair, at = two_digits(at), at + 2
            if code == b"y":
                year = pair + (2000 if pair < 69 else 1900)
            elif code == b"m":
                month = pair
            elif code == b"d":
                day = pair
            elif code == b"H":
                hour = pair
            elif code == b"M":
                minute = pair
            else:
                second = pair
    cdef i64 time = minute_of(year, month, day, hour, minute)
    return MISSING if at != end or time == MISSING or second > 59 else time + second * MICROSECONDS + rest


def read_formatted_times(Texts texts not None, bytes spelling not None):
    """Microseconds, missing where a text does not fit. The format has only CODES. No date means 1970-01-01."""
    cdef Numbers times = new_numbers(texts.size)
    cdef const u8* codes = spelling
    cdef size_t i
    if any(piece[:1].decode(errors="replace") not in tuple(CODES) for piece in spelling.split(b"%")[1:]):
        raise ValueError("the format has a code that only Python reads")
    with nogil:
        for i in range(texts.size):
            times.values[i] = read_formatted(texts.spans[i], codes)
    return times
