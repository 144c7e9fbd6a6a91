from ..core.key cimport Key
from ..core.native cimport i64
from ..leaders.tracker cimport Tracker


cdef extern from * nogil:
    const i64 DAY "INT64_C(86400000000)"

cdef enum:
    PEAK_DAYS = 14  # before the day that is judged
    PLACES = PEAK_DAYS + 1

cdef struct Day:
    i64 number  # since the epoch
    i64 first, last  # where the earliest and the latest of its buckets begin, in microseconds into the day
    i64 traffic  # the highest total of a bucket, and 0 in a place that is not in use
    i64 floor  # the highest floor of a bucket


cdef class Peaks:
    cdef Day[PLACES] days
    cdef tuple tables
    cdef void* table_at[PLACES]
    cdef readonly size_t width

    cdef int place_for(self, i64 day) noexcept nogil
    cdef void take(self, Tracker bucket, i64 start) noexcept nogil
    cdef i64 bound(self, size_t place, const Key* key) noexcept nogil
    cdef void renumber(self, i64 days) noexcept nogil
