"""Gives a day to each time of day, by the rows before it."""

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..core.native cimport floor_divide, i64


cdef extern from * nogil:
    const i64 DAY "INT64_C(86400000000)"


cdef inline i64 on_its_day(i64 of_day, i64 previous, i64 earlier, i64 disorder) noexcept nogil:
    cdef i64 step, at
    if previous == MISSING:
        return DAY + of_day
    if earlier != MISSING:
        step = of_day - earlier
        step -= floor_divide(step + DAY // 2, DAY) * DAY
        if -disorder < step < disorder:
            return earlier + step  # the previous row does not matter, and may have been a stray
    at = floor_divide(previous, DAY) * DAY + of_day
    if at < previous - DAY // 2:  # it is past midnight
        return at + DAY
    if at > previous + DAY * 23 // 24:  # a straggler from before midnight
        return at - DAY
    return at


def on_their_days(Numbers times not None, previous, earlier, i64 disorder):
    """The times as microseconds since the midnight a day before the first, and the last two of them.

    `previous` and `earlier` are the last two before these, or None.
    """
    cdef Numbers dated = new_numbers(times.size)
    cdef i64 last = MISSING if previous is None else previous, before = MISSING if earlier is None else earlier
    cdef size_t i
    with nogil:
        for i in range(times.size):
            dated.values[i] = MISSING
            if times.values[i] != MISSING:
                dated.values[i] = on_its_day(times.values[i], last, before, disorder)
                before, last = last, dated.values[i]
    return dated, None if last == MISSING else last, None if before == MISSING else before
