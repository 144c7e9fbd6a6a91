from .sightings cimport Sightings
from ..core.key cimport Event
from ..core.native cimport i64, u64


cdef struct Period:  # in which a generation was filled, in ticks
    i64 first, latest

cdef struct Lapse:  # from `began` to `latest`, pairs were forgotten that had been seen as little as `span` before
    i64 began, latest, span


cdef class Repeats:
    cdef Sightings table
    cdef Period newer, older
    cdef Lapse[2] lapses
    cdef size_t most_lines
    cdef bint by_seconds
    cdef i64 span, horizon  # in ticks: `once_per`, and that with the window's length
    cdef readonly i64 once_per  # in microseconds
    cdef public i64 offset  # microseconds added to every time, for a clock that has stepped back

    cdef int replace_table(self, size_t lines, bint may_grow) except -1
    cdef int start_from(self, object numbers, size_t lines, bint may_grow) except -1
    cdef void make_room(self, i64 ticks) noexcept nogil
    cdef void note_lapse(self) noexcept nogil
    cdef size_t keep_new(self, const Event* events, size_t n, i64 present, Event* kept) noexcept nogil
