"""The evidence that a key's share of some buckets is more than earlier ones explain. docs/guarantees.md has the sums.

The key's count x is a lower bound and its earlier count b an upper one, so that collisions in the sketch are never
evidence.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.string cimport memset

from ..leaders.entries cimport Entries, Store, home_of, key_of
from ..core.key cimport Key, Kind
from ..core.native cimport i64, prefetch
from ..leaders.pooled cimport affordable_keys, pooled
from .ring cimport Ring
from ..core.sink cimport Bounds
from ..leaders.tracker cimport Tracker
from ..core.values cimport from_key

cdef enum:
    MOST_LOOKUPS = 1 << 22  # keys times earlier buckets, for a part of several buckets
    STRIDE = 4  # earlier buckets that are asked about a key between two chances to dismiss it

cdef struct Question:
    i64 traffic  # of the judged buckets
    double buckets, lift, bar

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


cdef inline double evidence(double x, double b, double odds, double lift) noexcept nogil:
    """The log likelihood ratio against each event falling in the judged buckets at these odds; 0 short of the lift."""
    if x <= b * odds or x < lift * b * odds:
        return 0
    return x * log(x * (1 + odds) / ((x + b) * odds)) + (b * log(b * (1 + odds) / (x + b)) if b else 0)


@cython.final
cdef class History:
    """The buckets from `oldest` to `newest` of a ring, less those left out. Use it before the ring changes."""

    cdef Ring ring
    cdef list trackers
    cdef i64 traffic

    def __cinit__(self, Ring ring not None, i64 oldest, i64 newest, left_out=()):
        cdef i64 number
        self.ring, self.trackers = ring, []
        for number in range(newest, oldest - 1, -1):
            if not (left_out and number in left_out):
                self.trackers.append(<Tracker>ring.bucket(number))
                self.traffic += (<Tracker>ring.bucket(number)).total

    def __len__(self):
        return len(self.trackers)

    cdef double dispersion(self, const Key* key, size_t* seen) noexcept:
        """The key's variance-to-mean ratio, and in how many buckets it was seen.

        It is the least of four: for the lower and the upper series, each against a level expectation and against one
        that follows the other keys' traffic. So neither the sketch's error nor a change in all traffic is burstiness.
        """
        cdef Moments[4] series
        cdef Tracker tracker
        cdef Bounds bounds
        cdef double others, ratio = INFINITY
        cdef int i
        memset(series, 0, sizeof(series))
        seen[0] = 0
        for tracker in self.trackers:
            bounds = tracker.bound(key)
            others = max(1, tracker.total - bounds.lower)
            seen[0] += bounds.lower > 0
            observe(&series[0], bounds.lower, 1)
            observe(&series[1], bounds.upper, 1)
            observe(&series[2], bounds.lower, others)
            observe(&series[3], bounds.upper, others)
        for i in range(4):
            ratio = min(ratio, variance_to_mean(&series[i], len(self.trackers)))
        return ratio

    cdef tuple weigh(self, const Key* key, i64 x, const Question* question):
        """(expected, evidence, dispersion, whether the key was seen in under half of the buckets), or None."""
        cdef size_t i, seen, done = 0, n = len(self.trackers)
        cdef double odds, found
        cdef i64 b = 0
        while True:
            # The odds come from the other keys, or a flood would hide itself. Where they are too few to tell, or the
            # bucket has only begun, they are those of an even spread.
            odds = max((question.traffic - x) / max(<double>(self.traffic - b), <double>n), question.buckets / n)
            found = evidence(x, b, odds, question.lift)
            if found <= question.bar:  # the rest of the history can only lower it
                return None
            if done == n:
                return b * odds, found, self.dispersion(key, &seen), 2 * seen < n
            for i in range(done, min(done + STRIDE, n)):
                prefetch(home_of((<Tracker>self.trackers[i]).store, key.hash))
            for i in range(done, min(done + STRIDE, n)):
                b += (<Tracker>self.trackers[i]).bound(key).upper
            done = min(done + STRIDE, n)

    def gainers(self, i64 oldest, i64 newest, double lift, double bar, Kind kind, dict own_histories not None):
        """A row for each key tracked in these later buckets whose evidence passes `bar`: key, count, and as `weigh`.

        A key in `own_histories` is weighed against the History that it has there. Where several buckets have more
        keys than MOST_LOOKUPS allows, only those with the highest counts are weighed.
        """
        cdef list judged = [<Tracker>self.ring.bucket(number) for number in range(oldest, newest + 1)]
        cdef Entries entries = (<Tracker>judged[0]).entries if oldest == newest else pooled(judged, 0, 1)
        cdef const Store* store = &entries.store
        cdef Question question = Question(sum(self.ring.totals(oldest, newest)), len(judged), lift, bar)
        cdef double least_count = bar / log(1 + len(self.trackers) / question.buckets)  # even with no earlier count
        cdef History history = self
        cdef Key key
        cdef size_t i, most = MOST_LOOKUPS // len(self.trackers)
        if oldest < newest and store.count > most:
            hits = sorted([store.entries[i].hits for i in range(1, store.count + 1)], reverse=True)
            least_count = max(least_count, <double>hits[most] + 1)
        rows = []
        for i in range(1, store.count + 1):
            if store.entries[i].hits < least_count:
                continue
            key = key_of(store, store.entries + i)
            if own_histories:
                history = own_histories.get(from_key(&key, kind), self)
            if (row := history.weigh(&key, store.entries[i].hits, &question)) is not None:
                rows.append((from_key(&key, kind), store.entries[i].hits, *row))
        return rows

    def weigh_traffic(self, i64 traffic, double lift):
        """(expected, evidence, dispersion) for a bucket with this total, against a level expectation."""
        cdef Moments totals = Moments(0, 0, 0)
        cdef Tracker tracker
        cdef size_t n = len(self.trackers)
        for tracker in self.trackers:
            observe(&totals, tracker.total, 1)
        return totals.counts / n, evidence(traffic, self.traffic, 1.0 / n, lift), variance_to_mean(&totals, n)

    def typical_dispersion(self):
        """The median among the keys tracked in these buckets: all of them, or a sample that is picked by hash."""
        cdef size_t i, seen, fullest = max([(<Tracker>tracker).store.count for tracker in self.trackers])
        cdef size_t sample = affordable_keys(len(self.trackers))
        cdef Entries pool = pooled(self.trackers, 0, fullest // sample + 1)
        cdef size_t one_in = pool.store.count // sample + 1
        cdef Key key
        ratios = []
        for i in range(1, pool.store.count + 1):
            key = key_of(&pool.store, pool.store.entries + i)
            if (key.hash >> 32) % one_in == 0:
                ratios.append(self.dispersion(&key, &seen))
        return sorted(ratios)[len(ratios) // 2] if ratios else 1.0
