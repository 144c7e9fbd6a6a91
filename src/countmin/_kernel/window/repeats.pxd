from ..core.key cimport Event
from ..core.native cimport i64, u64


cdef struct Sightings:
    u64* entries
    u64* pairs  # each entry's whole hash, for as long as the table may grow
    size_t size, count
    i64 first, latest  # in ticks

cdef struct Lapse:  # from `began` to `latest`, pairs were forgotten that had been seen as little as `span` before
    i64 began, latest, span


cdef class Repeats:
    cdef Sightings newer, older
    cdef Lapse[2] lapses
    cdef size_t largest
    cdef bint by_seconds
    cdef i64 span, horizon  # in ticks: `once_per`, and that with the window's length
    cdef readonly i64 once_per  # in microseconds
    cdef public i64 offset  # microseconds added to every time, for a clock that has stepped back

    cdef void make_room(self, i64 ticks) noexcept nogil
    cdef void note_lapse(self) noexcept nogil
    cdef size_t keep_new(self, const Event* events, size_t n, i64 present, Event* kept) noexcept nogil
