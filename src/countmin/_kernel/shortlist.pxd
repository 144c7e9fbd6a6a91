from .key cimport Key, Kind
from .native cimport i64
from .sink cimport Bounds


cdef struct Candidate:
    Key key
    Bounds bounds


cdef class Shortlist:
    cdef Candidate* heap
    cdef size_t count, limit
    cdef Kind kind
    cdef i64 best_refused
    cdef bint refused

    cdef void offer(self, const Key* key, Bounds bounds) noexcept nogil
    cdef void refuse(self, i64 upper) noexcept nogil
    cdef bint is_behind(self, const Candidate* a, const Candidate* b) noexcept nogil
