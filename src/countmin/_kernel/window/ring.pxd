from ..core.key cimport Event, Key
from ..core.native cimport i64
from .coarse cimport CoarseTables
from .peaks cimport Peaks
from .repeats cimport Repeats
from ..core.sink cimport Bounds, Sink


cdef extern from * nogil:
    const i64 NO_BUCKET "((INT64_C(1) << 62) - 1)"


cdef class Ring(Sink):
    cdef tuple trackers
    cdef void** buckets
    cdef readonly i64 size, length
    cdef public bint started
    cdef public i64 newest, shift, first, cut, late, future, repeats, once_per
    cdef public Repeats filter
    cdef public Ring losses
    cdef readonly Peaks peaks
    cdef readonly CoarseTables coarse
    cdef readonly size_t narrow_width, full_width
    cdef i64 recent

    cdef void* bucket(self, i64 number) noexcept nogil
    cdef void* coarse_of(self, i64 number) noexcept nogil
    cdef i64 span_end(self, i64 number) noexcept nogil
    cdef i64 coarse_bound(self, const Key* key, i64 number) noexcept nogil
    cdef void move(self, i64 number) noexcept nogil
    cdef size_t run_length(self, const Event* events, size_t n, i64 latest) noexcept nogil
    cdef void count_in(self, i64 number, const Event* events, size_t n) noexcept nogil
    cdef void count_gains(self, i64 number, const Event* events, size_t n) noexcept nogil
    cdef Bounds bound(self, const Key* key, i64 oldest, i64 newest) noexcept nogil
    cdef i64 behind(self, i64 now) noexcept nogil
    cdef void keep_up(self, i64 now) noexcept nogil
    cpdef Repeats start_filter(self)
