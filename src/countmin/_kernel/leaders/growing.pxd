from ..core.native cimport i64, u64
from .tracker cimport Tracker


cdef class Allowance:
    cdef tuple shapes, sizes
    cdef size_t assured
    cdef i64 memory, spare

    cdef bint allows(self, size_t step) except -1


cdef class GrowingTracker(Tracker):
    cdef Allowance allowance
    cdef readonly size_t step
    cdef bint settled

    cdef bint enlarge(self) noexcept
    cpdef grow_to(self, size_t step)


cdef GrowingTracker new_tracker(Allowance allowance, u64 seed)
