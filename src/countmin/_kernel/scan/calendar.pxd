"""The pieces of a time as text, and the calendar."""

from libc.string cimport memcmp

from ..columns.numbers cimport MISSING
from ..core.native cimport i64, u8
from ..core.values cimport MICROSECONDS
from .numerals cimport is_digit


cdef inline int two_digits(const u8* at) noexcept nogil:
    """Far below 0 if they are no digits."""
    return (at[0] - 48) * 10 + at[1] - 48 if is_digit(at[0]) & is_digit(at[1]) else -10000


cdef inline int month_named(const u8* at) noexcept nogil:
    """13 if it is no name."""
    cdef const char* names = b"JanFebMarAprMayJunJulAugSepOctNovDec"
    cdef int month = 0
    while month < 12 and memcmp(names + 3 * month, at, 3):
        month += 1
    return month + 1


cdef inline i64 minute_of(int year, int month, int day, int hour, int minute) noexcept nogil:
    """MISSING if the calendar has no such time."""
    cdef bint leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    cdef int days = 28 + leap if month == 2 else 30 + ((month + (month > 7)) & 1)
    if not (year >= 1000 and 1 <= month <= 12 and 1 <= day <= days and 0 <= hour < 24 and 0 <= minute < 60):
        return MISSING
    year -= month < 3  # years that start in March end with their leap day
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469
    return ((<i64>days * 24 + hour) * 60 + minute) * 60 * MICROSECONDS
