"""Counts exactly the keys of a share that may reach a threshold.

A gate is any sink whose estimates are never under and do not change meanwhile. So a key that it lets through is let
through every time, and is counted from its first event. When too many keys have been let through, the share is
narrowed and the keys past its new end are dropped, for a later pass. Every key that is left has its whole count.
"""

cimport cython
from libc.string cimport memcmp

from .counts cimport ExactCounts, prefetch_entry
from .share cimport Share, place_of_hash
from ..core.key cimport BATCH, SHORT, Event, Key, key_bytes
from ..core.native cimport MAX_TOTAL, i64, u8, u32, u64, unlikely
from ..core.sink cimport Sink
from ..leaders.entries cimport DROPPED, Entry, Store, cost, find, grow, has_room, home_of, insert, key_of, sweep

cdef enum:
    FEWEST = 16  # unsure keys for which a share is narrowed, however long they are


@cython.final
@cython.no_gc_clear
cdef class ShareTally(Share):
    """Counts in `candidates` the keys whose estimate in `gate` is at least `threshold`, or all keys if it is None.

    Keys that count less than `sure_count` so far may take `room` bytes. The others are part of the answer, for which
    the store grows.
    """

    cdef readonly ExactCounts candidates
    cdef readonly bint is_out_of_memory
    cdef Sink gate
    cdef i64 threshold, sure_count
    cdef size_t room
    cdef bytes last_text
    cdef const u8* last_data
    cdef size_t last_size

    def __cinit__(
        self, u64 start, u64 end, ExactCounts candidates not None, Sink gate, i64 threshold, i64 sure_count, size_t room
    ):
        self.candidates, self.gate = candidates, gate
        self.threshold, self.sure_count, self.room = threshold, sure_count, room

    def admit_before(self, bytes text not None):
        """Also count every text key that sorts before this one, whatever the gate says."""
        self.last_text = text
        self.last_data, self.last_size = text, len(text)

    cdef bint sorts_before(self, const Key* key) noexcept nogil:
        cdef u8[SHORT] spare
        cdef int order = memcmp(key_bytes(key, spare), self.last_data, min(key.size, self.last_size))
        return order < 0 if order else key.size < self.last_size

    cdef size_t choose(self, const Event* events, size_t n, u32* chosen) noexcept nogil:
        cdef i64[BATCH] estimates
        cdef size_t i, found = 0
        cdef i64 threshold = self.threshold
        if self.gate is None:
            for i in range(n):
                chosen[i] = i
            return n
        self.gate.estimate_batch(events, n, estimates)
        for i in range(n if self.last_size else 0):
            if self.sorts_before(&events[i].key):
                estimates[i] = MAX_TOTAL
        for i in range(n):
            chosen[found] = i
            found += estimates[i] >= threshold
        return found

    cdef void take(self, const Event* events, const u32* chosen, size_t n) noexcept nogil:
        cdef Store* store = self.candidates.store
        cdef u32[BATCH] heads
        cdef const Event* event
        cdef Entry* entry
        cdef size_t i
        for i in range(n):
            heads[i] = home_of(store, events[chosen[i]].key.hash)[0]
        for i in range(n):
            prefetch_entry(store, heads[i])
        for i in range(n):
            event = events + chosen[i]
            entry = find(store, &event.key)
            if entry != NULL:
                entry.hits += event.count
            else:
                self.admit(event)

    cdef void admit(self, const Event* event) noexcept nogil:
        cdef Store* store = self.candidates.store
        if self.is_out_of_memory:
            return
        if unlikely(not has_room(store, event.key.size)) and self.is_crowded():
            self.narrow()
        if place_of_hash(event.key.hash) >= self.end:  # the share may have been narrowed since the event was chosen
            return
        if has_room(store, event.key.size) or grow(store, event.key.size):
            insert(store, &event.key, 0, event.count)
        else:
            self.is_out_of_memory = True

    cdef bint is_crowded(self) noexcept nogil:
        """Whether the unsure keys would outgrow their room if the store grew by half."""
        cdef const Store* store = self.candidates.store
        cdef size_t i, unsure = 0, unsure_bytes = 0, index_bytes = sizeof(u32) * store.home_count // store.slots
        for i in range(1, store.count + 1):
            if store.entries[i].hits < self.sure_count:
                unsure += 1
                unsure_bytes += cost(store.entries[i].size) + index_bytes
        return unsure >= FEWEST and 3 * unsure_bytes > 2 * self.room

    cdef void narrow(self) noexcept nogil:
        """Give up the last quarter of the share."""
        cdef Store* store = self.candidates.store
        cdef size_t i
        self.end -= (self.end - self.start) // 4
        for i in range(1, store.count + 1):
            if place_of_hash(key_of(store, store.entries + i).hash) >= self.end:
                store.entries[i].next = DROPPED
        sweep(store)
