"""Trackers that start small and share a budget.

Until a tracker leaves a key out, its counts are exact and its table is empty, so it can move to a larger one and lose
nothing. It does that whenever it is full. Once it is refused the memory, it goes on as any tracker of its size.
"""

cimport cython

from .entries cimport Entry, bytes_used, cost, has_room, insert, key_of, upper
from ..core.key cimport BATCH, Event, Key


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    SPARE_SHARE = 8  # one step of one tracker takes at most this fraction of what is spare, so later ones find some


@cython.final
cdef class Allowance:
    """The steps of growth, as (slots, space, width) and as bytes. The first `assured` are granted past `memory` too."""

    def __cinit__(self, tuple shapes not None, tuple sizes not None, size_t assured, i64 memory):
        self.shapes, self.sizes, self.assured = shapes, sizes, assured
        self.memory = self.spare = memory

    cdef bint allows(self, size_t step) except -1:
        if step >= <size_t>len(self.shapes):
            return False
        return step < self.assured or self.sizes[step] - self.sizes[step - 1] <= self.spare // SPARE_SHARE


cdef GrowingTracker new_tracker(Allowance allowance, u64 seed):
    slots, space, width = allowance.shapes[0]
    cdef GrowingTracker tracker = GrowingTracker(slots, space, seed, width)
    tracker.allowance = allowance
    allowance.spare -= allowance.sizes[0]
    return tracker


cdef Tracker resized(Tracker source, tuple shape):
    """A tracker of another shape with the same counts. A smaller one may have wider bounds."""
    slots, space, width = shape
    cdef Tracker copy = Tracker(slots, space, source.store.seed, width)
    cdef i64 unkept = max(source.floor, source.long_floor)
    cdef const Entry* entry
    cdef Key key
    cdef size_t i
    copy.total = source.total
    copy.floor = unkept if copy.longest_key > source.longest_key else source.floor
    copy.long_floor = unkept if copy.longest_key < source.longest_key else source.long_floor
    if unkept:
        copy.table.cover(source.table)
    for i in range(1, source.store.count + 1):
        entry = source.store.entries + i
        key = key_of(source.store, entry)
        if key.size > copy.longest_key:
            copy.leave_out(&key, entry.base, entry.hits, None)
            copy.long_floor = max(copy.long_floor, upper(entry))
            continue
        if not has_room(copy.store, key.size):
            copy.make_room(None)
        insert(copy.store, &key, entry.base, entry.hits)
    return copy


@cython.final
@cython.no_gc_clear
cdef class GrowingTracker(Tracker):
    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef size_t fitting
        while n and not self.settled:
            fitting = surely_fit(self, events, n)
            if fitting:
                Tracker.consume(self, events, fitting)
                events += fitting
                n -= fitting
            else:
                with gil:
                    self.settled = not self.enlarge()
        Tracker.consume(self, events, n)

    cdef bint enlarge(self) noexcept:
        cdef bint collecting = PyGC_Disable()  # no finalizer may run while the events of `add` are being counted
        try:
            if not self.allowance.allows(self.step + 1):
                return False
            self.grow_to(self.step + 1)
            return True
        except MemoryError:
            return False
        finally:
            if collecting:
                PyGC_Enable()

    cpdef grow_to(self, size_t step):
        """Take the size of this step, whether or not the allowance has room for it."""
        cdef Tracker larger = resized(self, self.allowance.shapes[step])
        self.allowance.spare -= self.allowance.sizes[step] - self.allowance.sizes[self.step]
        self.entries, self.store, self.table = larger.entries, larger.store, larger.table
        self.floor, self.long_floor, self.longest_key = larger.floor, larger.long_floor, larger.longest_key
        self.full_width, self.step = larger.full_width, step

    def merge(self, GrowingTracker other not None):
        """Add a tracker of any size. This one grows as far as the other's keys need and the allowance lets it."""
        cdef Event[BATCH] events
        cdef const Entry* entry
        cdef size_t i, start, n
        if other.floor or other.long_floor:
            while self.step < other.step and self.enlarge():
                pass
            Tracker.merge(self, other if other.step == self.step else resized(other, self.allowance.shapes[self.step]))
            return
        for start in range(0, other.store.count, <size_t>BATCH):  # its counts are exact, and so are events like any
            n = min(<size_t>BATCH, other.store.count - start)
            for i in range(n):
                entry = other.store.entries + start + i + 1
                events[i].key, events[i].count = key_of(other.store, entry), entry.hits
            self.consume(events, n)


cdef size_t surely_fit(Tracker tracker, const Event* events, size_t n) noexcept nogil:
    """How many of the events find room even if every key is new."""
    cdef size_t i, used = bytes_used(tracker.store)
    n = min(n, tracker.store.slots - tracker.store.count)
    for i in range(n):
        used += cost(events[i].key.size)
        if used > tracker.store.space or events[i].key.size > tracker.longest_key:
            return i
    return n
