# The bounds of keys in some of a ring's buckets: their hits, and for the rest the lesser of two bounds in each span.

from .ring cimport Ring
from ..core.key cimport BATCH, Key
from ..core.native cimport i64, prefetch
from ..core.sink cimport Bounds
from ..leaders.entries cimport Entry, Store, find, home_of
from ..leaders.tracker cimport Tracker
from ..tables.table cimport prefetch_cells

ctypedef const Key* KeyPointer

cdef struct Sums:  # of one key in the buckets of a span
    i64 hits
    i64 rest  # bounds what it has beside those
    i64 most  # and so does this, by the coarse table


cdef inline void find_bounds(
    Ring ring, const KeyPointer* keys, size_t n, i64 oldest, i64 newest, Bounds* bounds
) noexcept nogil:
    """Work out the bounds of up to BATCH keys in some buckets, span by span."""
    cdef Sums[BATCH] sums
    cdef i64 number, last
    cdef size_t i
    for i in range(n):
        bounds[i] = Bounds(0, 0)
    while oldest <= newest:
        last = min(ring.span_end(oldest), newest)
        for i in range(n):
            sums[i] = Sums(0, 0, ring.coarse_bound(keys[i], oldest))
        for number in range(oldest, last + 1):
            add_bucket(<Tracker>ring.bucket(number), keys, n, sums)
        for i in range(n):
            bounds[i].lower += sums[i].hits
            bounds[i].upper += sums[i].hits + min(sums[i].rest, sums[i].most)
        oldest = last + 1


cdef inline void add_bucket(Tracker tracker, const KeyPointer* keys, size_t n, Sums* sums) noexcept nogil:
    """Add what a bucket has of each key. Each pass fetches what the next one reads, so the keys wait together."""
    cdef const Store* store = tracker.store
    cdef const Entry* entry
    cdef size_t[BATCH] unkept
    cdef size_t i, waiting = 0
    for i in range(n):
        prefetch(store.entries + home_of(store, keys[i].hash)[0])
    for i in range(n):
        entry = find(store, keys[i])
        if entry != NULL:
            sums[i].hits += entry.hits
            sums[i].rest += entry.base
        elif sums[i].rest < sums[i].most:  # for a rare key, this spares asking most of the buckets' tables
            prefetch_cells(&tracker.table.grid, keys[i].hash)
            unkept[waiting] = i
            waiting += 1
    for i in range(waiting):
        sums[unkept[i]].rest += tracker.bound_unkept(keys[unkept[i]])
