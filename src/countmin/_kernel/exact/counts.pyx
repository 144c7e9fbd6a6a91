"""Keys with their exact counts, in a store that grows with them."""

cimport cython

from ..core.key cimport BATCH, Event
from ..core.pages cimport prefer_large_pages
from ..core.sink cimport Sink
from ..leaders.entries cimport DROPPED, Entry, find, grow, has_room, home_of, insert, key_of, sweep
from ..leaders.shortlist cimport Shortlist


@cython.final
@cython.no_gc_clear
cdef class ExactCounts(KeptKeys):
    def __cinit__(self, size_t slots, size_t space, *_):
        prefer_large_pages(self.store.homes, self.store.home_count * sizeof(u32))
        prefer_large_pages(self.store.entries, min(slots * sizeof(Entry), space))

    cdef int put(self, const Key* key, i64 count) except -1:
        if not (has_room(self.store, key.size) or grow(self.store, key.size)):
            raise MemoryError(f"this machine cannot hold more than {self.store.count:,} keys; raise the least count")
        insert(self.store, key, 0, count)
        return 0

    def add_from(self, ExactCounts other not None, i64 least):
        """Add the keys of `other` that count at least `least`. It must have none of them yet."""
        cdef const Entry* entry
        cdef Key key
        cdef size_t i
        for i in range(1, other.store.count + 1):
            entry = other.store.entries + i
            if entry.hits >= least:
                key = key_of(other.store, entry)
                self.put(&key, entry.hits)

    def add_leaders(self, Shortlist best not None, i64 least):
        """The same for the keys of a shortlist."""
        cdef size_t i
        for i in range(best.count):
            if best.heap[i].bounds.upper >= least:
                self.put(&best.heap[i].key, best.heap[i].bounds.upper)

    def drop_below(self, i64 least):
        cdef size_t i
        for i in range(1, self.store.count + 1):
            if self.store.entries[i].hits < least:
                self.store.entries[i].next = DROPPED
        sweep(self.store)


@cython.final
@cython.no_gc_clear
cdef class InRange(Sink):
    """Estimates 1 for a key that counts from `least` to `most`, and otherwise 0. A key that `counts` lacks counts 0.

    Threads may ask it at once, since that changes nothing.
    """

    cdef ExactCounts counts
    cdef i64 least, most

    def __cinit__(self, ExactCounts counts not None, i64 least, i64 most):
        self.counts, self.least, self.most = counts, least, most

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        cdef const Entry* entry = find(self.counts.store, key)
        cdef i64 count = 0 if entry == NULL else entry.hits
        return (self.least <= count) & (count <= self.most)

    cdef void estimate_batch(self, const Event* events, size_t n, i64* estimates) noexcept nogil:
        cdef u32[BATCH] heads
        cdef size_t i
        for i in range(n):
            heads[i] = home_of(self.counts.store, events[i].key.hash)[0]
        for i in range(n):
            prefetch_entry(self.counts.store, heads[i])
        for i in range(n):
            estimates[i] = self.estimate(&events[i].key)
