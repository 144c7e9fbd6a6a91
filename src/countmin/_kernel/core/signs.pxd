# Parts events by the sign of their counts, for the sinks that keep gains and losses apart.

from .key cimport Event


cdef inline size_t part_by_sign(const Event* events, size_t n, Event* gains, Event* losses) noexcept nogil:
    """Copy each event to `gains`, or with its count made positive to `losses`. Return how many were gains."""
    cdef size_t i, gained = 0
    for i in range(n):
        if events[i].count > 0:
            gains[gained] = events[i]
            gained += 1
        else:
            losses[i - gained] = events[i]
            losses[i - gained].count = -events[i].count
    return gained
