"""The grain of some traffic: how much a key may gain at one stroke, which is then only one piece of evidence.

A bucket does not know whether a count of 1,000 was a thousand searches or one large packet. But large packets come
again and again, each time to another key, and make it *overshoot*: pass all that its history allows, without a surge.
So the grain is read from the counts alone, and is the same whether events were added up, merged or sent one by one.
"""

from ..core.key cimport Key
from ..leaders.entries cimport key_of
from ..leaders.tracker cimport Tracker
from .usual cimport FAR, Usual

from heapq import heappushpop

cdef enum:
    RANK = 3  # the grain is the overshoot of this rank, so that one or two odd buckets or keys do not set it
    LIFT = 2  # times its usual count, up to which a key does not overshoot


cdef double grain_of(EarlierBuckets earlier) except -1:
    """Return the largest overshoot that RANK keys have had, each in a bucket of its own, and at least 1.

    Buckets in which all traffic was far up do not count, since any key may overshoot in those.
    """
    earlier.drop_above(earlier.far_traffic())
    cdef size_t i
    cdef list trackers = [earlier.tracker(i) for i in range(earlier.n)]
    cdef list largest = [1.0] * RANK  # a heap
    for tracker in trackers:
        heappushpop(largest, largest_overshoot(earlier, tracker, largest[0]))
    return largest[0]


cdef double largest_overshoot(EarlierBuckets earlier, Tracker tracker, double least) noexcept:
    """Return the largest overshoot in a bucket, or `least` if none is larger."""
    cdef double hits, largest = least
    cdef Key key
    cdef size_t i
    for i in range(1, tracker.store.count + 1):
        hits = tracker.store.entries[i].hits
        if hits > largest + FAR:
            key = key_of(tracker.store, tracker.store.entries + i)
            if not earlier.is_ordinary(&key, (hits - largest) / LIFT) and is_highest_in(earlier, &key, tracker):
                largest = max(largest, hits - allowance(earlier, &key))
    return largest


cdef bint is_highest_in(EarlierBuckets earlier, const Key* key, Tracker tracker) noexcept:
    """Read a key's history, and return whether this is the first of its highest buckets, which alone counts."""
    cdef size_t i, highest = 0
    earlier.read(key)
    for i in range(earlier.n):
        if earlier.lowers[i] > earlier.lowers[highest]:
            highest = i
    return earlier.tracker(highest) is tracker


cdef double allowance(EarlierBuckets earlier, const Key* key) noexcept:
    """Return the highest count that is no overshoot, for the key whose history was read last."""
    cdef Usual usual = earlier.usual(0, earlier.n)
    return max(usual.far, LIFT * usual.count, earlier.usual_peak(key))
