"""Signed counts, as one tracker of what was added and one of what was taken away."""

cimport cython

from .entries cimport find, key_of
from ..core.base cimport HashedKey
from ..core.key cimport BATCH, Event, Key, Kind
from ..core.native cimport i64
from .shortlist cimport Shortlist
from ..core.signs cimport part_by_sign
from ..core.sink cimport Bounds, Sink
from .tracker cimport Tracker


@cython.final
@cython.no_gc_clear
cdef class SignedTracker(Sink):
    cdef Tracker added, removed

    def __cinit__(self, Tracker added not None, Tracker removed not None):
        self.added, self.removed = added, removed

    @property
    def total(self):
        return self.added.total - self.removed.total

    @property
    def nbytes(self):
        return self.added.nbytes + self.removed.nbytes

    cdef i64 gross(self) noexcept nogil:
        return self.added.total + self.removed.total

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] gains, losses
        cdef size_t gained = part_by_sign(events, n, gains, losses)
        self.added.consume(gains, gained)
        self.removed.consume(losses, n - gained)

    cdef Bounds bound(self, const Key* key) noexcept nogil:
        cdef Bounds gain = self.added.bound(key), loss = self.removed.bound(key)
        return Bounds(gain.lower - loss.upper, gain.upper - loss.lower)

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        return self.bound(key).upper

    def merge(self, SignedTracker other not None):
        self.added.merge(other.added)
        self.removed.merge(other.removed)

    def clear(self):
        self.added.clear()
        self.removed.clear()

    def bounds(self, HashedKey hashed not None):
        cdef Bounds bounds = self.bound(&hashed.key)
        return bounds.lower, bounds.upper

    def leaders(self, size_t n, Kind kind):
        cdef Shortlist best = Shortlist(min(n, self.added.store.count + self.removed.store.count), kind)
        cdef Tracker side
        cdef Key key
        cdef size_t i
        for side in (self.added, self.removed):
            for i in range(1, side.store.count + 1):
                key = key_of(side.store, side.store.entries + i)
                if side is self.added or find(self.added.store, &key) == NULL:
                    best.offer(&key, self.bound(&key))
        return best
