from .kept_keys cimport KeptKeys
from ..core.key cimport Event, Key
from ..core.native cimport i64
from ..tables.table cimport Table


cdef class Tracker(KeptKeys):
    cdef readonly Table table
    cdef public i64 long_floor
    cdef readonly size_t longest_key
    cdef readonly size_t full_width  # which its table takes once the tracker has been full

    cdef void count(self, const Event* events, size_t n, Table coarse) noexcept nogil
    cdef void make_room(self, Table coarse) noexcept nogil
    cdef void leave_out(self, const Key* key, i64 base, i64 hits, Table coarse) noexcept nogil
    cdef void widen(self) noexcept nogil
    cdef void fit_width(self, size_t width) noexcept nogil
