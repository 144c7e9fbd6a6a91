from ..core.native cimport high_product, prefetch, u64


cdef enum:
    HOUR_BITS = 63  # a mask

cdef enum News:
    REPEAT = 0
    NEW_IN_HOUR = 1
    NEW_IN_DAY = 2

cdef struct Generation:
    u64* entries
    size_t size, count


cdef class SeenUsers:
    cdef Generation newer, older
    cdef size_t largest
    cdef public bint forgot, may_repeat
    cdef readonly u64 additions

    cdef News note(self, u64 pair, u64 hour) noexcept nogil
    cdef void make_room(self, size_t more) noexcept nogil


cdef inline size_t first_slot(const Generation* generation, u64 pair) noexcept nogil:
    return high_product(pair & ~<u64>HOUR_BITS, generation.size)


cdef inline void prefetch_run(const Generation* generation, u64 pair) noexcept nogil:
    """Fetch a pair's first slot, and the line that its search often runs into."""
    prefetch(generation.entries + first_slot(generation, pair))
    prefetch(generation.entries + first_slot(generation, pair) + 7)


cdef inline void prefetch_pair(SeenUsers seen, u64 pair) noexcept nogil:
    prefetch_run(&seen.newer, pair)
    if seen.older.count:
        prefetch_run(&seen.older, pair)
