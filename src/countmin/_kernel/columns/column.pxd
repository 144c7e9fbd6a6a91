from ..core.key cimport Event, Kind
from ..core.native cimport u64


cdef extern from * nogil:
    const size_t NULL_SIZE "SIZE_MAX"  # marks a null key; a null count is 0 and a null time is NO_TIME


cdef class Column:
    cdef bint batched  # whether the `read_*` methods are worth calling
    cdef bint needs_gil
    cdef bint nullable
    cdef double exact_floats  # from here on, the float that `pop` gave last stands for several integers
    cdef readonly bint is_local  # whether it holds timestamps that have no zone
    cdef public object zone  # in which those are read; None is the machine's
    cdef bint met_null  # whether the last `read_keys` may have marked a null

    cdef size_t available(self) noexcept nogil
    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil
    cdef bint read_hashes(self, u64* hashes, size_t n, u64 seed) noexcept nogil
    cdef size_t read_counts(self, Event* events, size_t n) noexcept nogil
    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil
    cdef void advance(self, size_t n) noexcept nogil
    cdef object pop(self, object end)
    cdef object pop_key(self, object end)
