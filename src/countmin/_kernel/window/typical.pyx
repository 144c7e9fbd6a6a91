"""How bursty the typical key of some buckets is."""

from libc.math cimport INFINITY
from libc.string cimport memset

from ..leaders.entries cimport Entries, key_of
from ..core.key cimport Key
from ..leaders.pooled cimport affordable_keys, pooled
from ..core.sink cimport Bounds
from ..leaders.tracker cimport Tracker

cdef struct Moments:  # of counts c that are expected in proportion to weights w
    double counts, weights, squares  # the sums of c, of w and of c * c / w


cdef inline void observe(Moments* moments, double count, double weight) noexcept nogil:
    moments.counts += count
    moments.weights += weight
    moments.squares += count * count / weight


cdef inline double variance_to_mean(const Moments* moments, size_t n) noexcept nogil:
    """Pearson's chi-square for each degree of freedom, and at least 1."""
    if n < 2 or not moments.counts:
        return 1
    return max(1.0, (moments.squares * moments.weights / moments.counts - moments.counts) / (n - 1))


cdef double plain_ratio(list trackers, const Key* key, size_t* seen) noexcept:
    """The key's variance-to-mean ratio with its bursts left in, and in how many buckets it was seen.

    It is the least of four: for the lower and the upper series, each against a level expectation and against one that
    follows the other keys' traffic. So neither the sketch's error nor a change in all traffic is burstiness.
    """
    cdef Moments[4] series
    cdef Bounds bounds
    cdef double others, ratio = INFINITY
    cdef size_t i, n = len(trackers)
    memset(series, 0, sizeof(series))
    seen[0] = 0
    for i in range(n):
        bounds = (<Tracker>trackers[i]).bound(key)
        others = max(1, (<Tracker>trackers[i]).total - bounds.lower)
        seen[0] += bounds.lower > 0
        observe(&series[0], bounds.lower, 1)
        observe(&series[1], bounds.upper, 1)
        observe(&series[2], bounds.lower, others)
        observe(&series[3], bounds.upper, others)
    for i in range(4):
        ratio = min(ratio, variance_to_mean(&series[i], n))
    return ratio


cdef double middle(list ratios) except -1:
    return sorted(ratios)[(len(ratios) - 1) // 2] if ratios else 1


cdef Typical typical_of(list trackers) except *:
    """From all the keys tracked in these buckets, or from a sample that is picked by hash."""
    cdef size_t i, seen = 0, n = len(trackers), fullest = max([(<Tracker>tracker).store.count for tracker in trackers])
    cdef size_t sample = affordable_keys(n)
    cdef Entries pool = pooled(trackers, 0, fullest // sample + 1)
    cdef size_t one_in = pool.store.count // sample + 1
    cdef double ratio
    cdef Key key
    steady, of_all = [], []
    for i in range(1, pool.store.count + 1):
        key = key_of(&pool.store, pool.store.entries + i)
        if (key.hash >> 32) % one_in == 0:
            ratio = plain_ratio(trackers, &key, &seen)
            if 2 * seen >= n:
                steady.append(ratio)
            of_all.append(ratio)
    return Typical(middle(steady), middle(of_all))
