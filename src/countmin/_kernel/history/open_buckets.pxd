from ..core.key cimport Event
from ..core.native cimport i64, u8, u32, u64
from ..core.sink cimport Sink
from .seen cimport SeenUsers


cdef enum:
    GROUP_BITS = 14  # an event's `time` is its second, and below that the number of its group; 0 is none
    GROUP_MASK = (1 << GROUP_BITS) - 1
    ENOUGH_WAITING = 4 << 20  # bytes


cdef class OpenBuckets(Sink):
    cdef public Sink hour, day, hour_groups, day_groups
    cdef public SeenUsers seen
    cdef public i64 start, end, hour_number
    cdef public i64 oldest, newest, limit, late, repeats
    cdef u64* group_hashes  # by the group's number
    cdef i64* newest_waiting  # and so is the time of its newest event that has had to wait
    cdef u32* group_numbers  # by the group's place in the router that looks its name up
    cdef u8* waiting
    cdef size_t room
    cdef readonly size_t waiting_bytes
    cdef public bint lost_events

    cdef void count(self, const Event* events, size_t n) noexcept nogil
    cdef size_t count_once(self, const Event* events, size_t n, Sink hour, Sink day) noexcept nogil
    cdef void wait(self, const Event* event) noexcept nogil
