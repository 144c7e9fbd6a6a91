from ..core.key cimport Event
from ..core.native cimport i64, u8, u32, u64
from ..core.sink cimport Sink
from .seen cimport SeenUsers


cdef enum:
    GROUP_BITS = 14
    GROUP_MASK = (1 << GROUP_BITS) - 1
    ENOUGH_WAITING = 4 << 20  # bytes


# An Event has no field for a group: one more would make the events of every sketch larger, and waiting events are
# stored with these fields. A history needs only whole seconds, so it packs two numbers into an Event's `time`: the
# second, and in the lowest GROUP_BITS the number of the group, which is 0 for none. These three functions pack and
# unpack them. On the way to a GroupRouter, which reads `time` as a group's number, the second is left out.

cdef inline i64 pack_time(i64 second, i64 group) noexcept nogil:
    return second * (1 << GROUP_BITS) + group


cdef inline i64 second_of(i64 packed) noexcept nogil:
    return packed >> GROUP_BITS


cdef inline i64 group_of(i64 packed) noexcept nogil:
    return packed & GROUP_MASK


cdef class OpenBuckets(Sink):
    cdef public Sink hour, day, hour_groups, day_groups
    cdef public SeenUsers seen
    cdef public OpenBuckets losses
    cdef public i64 start, end, hour_number
    cdef public i64 oldest, newest, limit  # seconds
    cdef public i64 late, repeats  # numbers of events
    cdef u64* group_hashes  # by the group's number
    cdef i64* newest_waiting  # by the group's number: the second of its newest event that has had to wait
    cdef u32* group_numbers  # by the group's place in the router that looks its name up
    cdef u8* waiting
    cdef size_t room  # bytes allocated for `waiting`
    cdef readonly size_t waiting_bytes
    cdef public bint lost_events  # there was no memory for an event to wait in

    cdef void count(self, const Event* events, size_t n) noexcept nogil
    cdef void count_gains(self, const Event* events, size_t n) noexcept nogil
    cdef size_t count_once(self, const Event* events, size_t n, Sink hour, Sink day) noexcept nogil
    cdef void wait(self, const Event* event) noexcept nogil
