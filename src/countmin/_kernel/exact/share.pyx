"""One pass over a stream that attends to only a share of its keys, chosen by their hashes."""

from ..core.key cimport BATCH
from ..core.native cimport magnitude

PLACES = 2 ** 32

cdef u64 ALL_PLACES = PLACES


cdef class Share(Sink):
    """Adds up every event, and hands to `take` those whose keys have a place from `start` to just before `end`."""

    def __cinit__(self, u64 start, u64 end, *_):
        if not start < end <= ALL_PLACES:
            raise ValueError(f"no share has the places from {start} to {end}")
        self.start, self.end = start, end

    cdef i64 gross(self) noexcept nogil:
        return self.magnitudes

    cdef void take(self, const Event* events, size_t n) noexcept nogil:
        pass

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] chosen
        cdef size_t i, found = 0
        cdef i64 total = 0, magnitudes = 0
        cdef u64 checksum = 0, start = self.start, width = self.end - self.start
        for i in range(n):
            total += events[i].count
            magnitudes += magnitude(events[i].count)
            checksum += events[i].key.hash * <u64>events[i].count
        self.total += total
        self.magnitudes += magnitudes
        self.checksum += checksum
        if width == ALL_PLACES:
            self.take(events, n)
            return
        for i in range(n):
            chosen[found] = events[i]
            found += place_of_hash(events[i].key.hash) - start < width
        self.take(chosen, found)
