from ..core.key cimport Event
from ..core.native cimport i64, u8
from ..leaders.tracker cimport Tracker


cdef struct Figures:  # the fields of a tracker that are not in its arrays
    i64 is_changing, count, text_used, total, floor, long_floor


cdef class Askers:
    cdef Tracker tracker
    cdef Figures* figures
    cdef readonly size_t nbytes

    cdef void place_at(self, u8* memory) noexcept
    cdef void count(self, const Event* event) noexcept
    cdef void wipe(self) noexcept
    cdef void mend(self) noexcept
    cdef void copy_to(self, Tracker copy) noexcept
