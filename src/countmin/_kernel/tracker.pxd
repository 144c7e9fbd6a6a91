from .keeper cimport Keeper
from .key cimport Event, Key
from .native cimport i64
from .table cimport Table


cdef class Tracker(Keeper):
    cdef readonly Table table
    cdef public i64 long_floor
    cdef readonly size_t longest_key

    cdef size_t consume_until_full(self, const Event* events, size_t n) noexcept nogil
    cdef void make_room(self) noexcept nogil
    cdef void raise_to(self, const Key* key, i64 count) noexcept nogil
