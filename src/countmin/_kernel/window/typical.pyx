"""How bursty the typical key of some buckets is."""

from libc.math cimport INFINITY
from libc.string cimport memset

from ..leaders.entries cimport Entries, key_of
from ..core.key cimport Key
from ..leaders.pooled cimport affordable_keys, pooled
from ..leaders.tracker cimport Tracker

cdef double LOPSIDED = 4.0 / 3  # how many times as much a key must vary above its mean as below it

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


cdef double plain_ratio(EarlierBuckets earlier) noexcept:
    """Return the variance-to-mean ratio of the history that was read last, with its bursts left in.

    It is the least of four: for the lower and the upper series, each against a level expectation and against one that
    follows the other keys' traffic. So neither the sketch's error nor a change in all traffic is burstiness.
    """
    cdef Moments[4] series
    cdef double others, ratio = INFINITY
    cdef size_t i
    memset(series, 0, sizeof(series))
    for i in range(earlier.n):
        others = max(1, earlier.traffic[earlier.places[i]] - earlier.lowers[i])
        observe(&series[0], earlier.lowers[i], 1)
        observe(&series[1], earlier.counts[i], 1)
        observe(&series[2], earlier.lowers[i], others)
        observe(&series[3], earlier.counts[i], others)
    for i in range(4):
        ratio = min(ratio, variance_to_mean(&series[i], earlier.n))
    return ratio


cdef double upward_ratio(EarlierBuckets earlier) noexcept:
    """Return how many times as much the history that was read last varies above its mean as below it.

    Below the mean it is taken to vary at least as Poisson counts do.
    """
    cdef double step, total = 0, above = 0, below = 0
    cdef size_t i
    for i in range(earlier.n):
        total += earlier.counts[i]
    for i in range(earlier.n):
        step = earlier.counts[i] - total / earlier.n
        if step > 0:
            above += step * step
        else:
            below += step * step
    return above / max(below, total / 2) if total else 1


cdef double middle(list ratios) except -1:
    return sorted(ratios)[(len(ratios) - 1) // 2] if ratios else 1


cdef Typical typical_of(EarlierBuckets earlier) except *:
    """From all the keys tracked in these buckets, or from a sample that is picked by hash.

    Buckets in which all traffic was far up are left out, or a flood from many hosts would pass for typical.
    """
    cdef double far = earlier.far_traffic()
    earlier.drop_above(far)
    cdef size_t i
    cdef list trackers = [earlier.tracker(i) for i in range(earlier.n)]
    cdef size_t n = len(trackers), fullest = max([(<Tracker>tracker).store.count for tracker in trackers])
    cdef size_t sample = affordable_keys(n)
    cdef Entries pool = pooled(trackers, 0, fullest // sample + 1)
    cdef size_t one_in = pool.store.count // sample + 1
    cdef double ratio
    cdef Key key
    steady, of_all, upward = [], [], []
    for i in range(1, pool.store.count + 1):
        key = key_of(&pool.store, pool.store.entries + i)
        if (key.hash >> 32) % one_in == 0:
            earlier.read(&key)
            earlier.drop_above(far)
            ratio = plain_ratio(earlier)
            if 2 * earlier.seen >= earlier.n:
                steady.append(ratio)
                upward.append(min(ratio, upward_ratio(earlier)))  # what the traffic explains is no burst
            of_all.append(ratio)
    return Typical(middle(steady), middle(of_all), middle(upward) > LOPSIDED)
