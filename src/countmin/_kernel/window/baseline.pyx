"""What the buckets before a given one lead one to expect of a key. docs/details.md has the rule.

The count that is judged is a lower bound, and the key's history and peaks are upper ones, so that collisions in the
sketch are never evidence.
"""

cimport cython
from libc.math cimport INFINITY, exp, log

from ..leaders.entries cimport Entries, Store, key_of
from ..core.key cimport Key, Kind
from ..core.native cimport i64
from .earlier cimport EarlierBuckets
from .grain cimport grain_of
from ..leaders.pooled cimport pooled
from .ring cimport Ring
from ..leaders.shortlist cimport Shortlist
from ..leaders.tracker cimport Tracker
from .typical cimport Typical, typical_of
from .usual cimport Usual, evidence, lower_median
from ..core.values cimport from_key

from .earlier import LEAST_HISTORY

cdef enum:
    MOST_LOOKUPS = 1 << 22  # keys times earlier buckets, for a part of several buckets
    LEADERS = 15
    LEAST_LEADERS = 3  # with fewer, one flood would be the median
    RECENT_SHARE = 12  # at least this fraction of a history is left out of its burstiness

cdef double CLIMB = 1.25  # how far the newer half of a history must be above the older,
cdef double CLIMB_SCORE = 12  # and with what score
cdef double CAUTION = 4  # times the burstiness of a key without peaks, among keys that burst upwards

cdef struct Leader:
    Key key
    double whole, older, newer  # its usual count in the history, and in each half

cdef struct Worth:  # how many usual buckets the judged ones are worth, of the whole history and of its older half
    double whole, older

cdef struct Question:
    Worth worth
    double lift, bar, peak_lift


cdef inline double highest_usual(double count, double lift, double bar) noexcept nogil:
    """Against a higher expectation e, this count lacks the lift or the evidence, which is under count ln(count/e)."""
    return count / max(lift, exp(bar / count))


def score(double count, double expected, double weight, double burstiness):
    return evidence(count, expected, weight) / burstiness


@cython.final
cdef class Baseline:
    """What the EarlierBuckets with these arguments lead one to expect. Use it only while those do not change."""

    cdef Ring ring
    cdef Kind kind
    cdef EarlierBuckets earlier
    cdef Leader[LEADERS] leaders
    cdef size_t leader_count
    cdef double leaders_climb
    cdef Typical typical  # 0 until it is needed
    cdef double grain  # the same

    def __cinit__(self, Ring ring not None, i64 oldest, i64 number, list surges not None, Kind kind):
        self.ring = ring
        self.kind = kind
        self.earlier = EarlierBuckets(ring, oldest, number, surges)
        self.leaders_climb = 1
        if self.earlier.shared:
            self.find_leaders()

    def __len__(self):
        return len(self.earlier.shared)

    cdef int find_leaders(self) except -1:
        """They lead the bucket with the median total, and were seen in most of the others."""
        cdef EarlierBuckets earlier = self.earlier
        cdef double[LEADERS] climbs
        cdef size_t i, middle = 0
        cdef Leader leader
        earlier.read(NULL)
        cdef double total = earlier.usual(0, earlier.n).median
        while earlier.counts[middle] != total:
            middle += 1
        cdef Shortlist best = (<object>earlier.tracker(middle)).leaders(LEADERS, self.kind)
        for i in range(best.count):
            leader.key = best.heap[i].key
            earlier.read(&leader.key)
            if 2 * earlier.seen > earlier.n:
                leader.whole = earlier.usual(0, earlier.n).count
                leader.older = earlier.usual(0, earlier.half).count if earlier.half else leader.whole
                leader.newer = earlier.usual(earlier.half, earlier.n).count
                climbs[self.leader_count] = leader.newer / leader.older if leader.older else INFINITY
                self.leaders[self.leader_count] = leader
                self.leader_count += 1
        if self.leader_count < LEAST_LEADERS:
            self.leader_count = 0
        else:
            self.leaders_climb = max(1.0, lower_median(climbs, self.leader_count))
        return 0

    def usual_leaders(self):
        """The usual count of each leading key. There are none, or at least three."""
        return {from_key(&self.leaders[i].key, self.kind): self.leaders[i].whole for i in range(self.leader_count)}

    def usual_traffic(self):
        self.earlier.read(NULL)
        return self.earlier.usual(0, self.earlier.n).count if self.earlier.n else 0.0

    def worth(self, i64 oldest, i64 newest):
        """How many usual buckets the median leader has in these: of the whole history, and of its older half.

        Both are 0 without leaders.
        """
        cdef double[LEADERS] whole, older
        cdef double count
        cdef size_t i
        if not self.leader_count:
            return 0.0, 0.0
        for i in range(self.leader_count):
            count = max(self.ring.bound(&self.leaders[i].key, oldest, newest).upper, 1)
            whole[i] = count / self.leaders[i].whole
            older[i] = count / (self.leaders[i].older or self.leaders[i].whole)
        return lower_median(whole, self.leader_count), lower_median(older, self.leader_count)

    cdef bint has_climbed(self, const Usual* older, double others_climb) noexcept:
        """Whether the history's newer half is clearly above the older, and above what the others' climb explains."""
        cdef size_t half = self.earlier.half
        cdef double newer = self.earlier.usual(half, self.earlier.n).median, expected = older.count * others_climb
        if newer <= CLIMB * expected:
            return False
        return evidence(newer * half, expected * half, 1) / older.roughness > CLIMB_SCORE

    cdef Typical typical_key(self) except *:
        if not self.typical.of_all:
            self.typical = typical_of(self.earlier)
        return self.typical

    cdef double usual_grain(self) except -1:
        if not self.grain:
            self.grain = grain_of(self.earlier)
        return self.grain

    cdef double own_burstiness(self, double usual_count) noexcept:
        """That of the history that was read last, without its newest buckets, in which a climb may be starting."""
        cdef size_t stop = self.earlier.n - self.earlier.n // RECENT_SHARE
        while stop > LEAST_HISTORY and self.earlier.counts[stop - 1] > usual_count:
            stop -= 1
        return self.earlier.usual(0, stop).burstiness

    cdef tuple weigh(self, const Key* key, double count, const Question* question):
        """(expected, score, weight, burstiness) if this count of a key, or with NULL of all traffic, stands out."""
        cdef EarlierBuckets earlier = self.earlier
        earlier.read(key)
        cdef bint rare = 2 * earlier.seen < earlier.n
        cdef Usual older, usual = earlier.usual(0, earlier.n)
        cdef double worth = question.worth.whole
        cdef double burstiness = self.own_burstiness(usual.count)
        if earlier.half:
            older = earlier.usual(0, earlier.half)
            if self.has_climbed(&older, 1 if key == NULL else self.leaders_climb):
                usual, worth, burstiness = older, question.worth.older, older.roughness
        cdef double expected = usual.count * worth, weight = usual.buckets / worth
        cdef double found = evidence(count, expected, weight)
        if count < question.lift * expected or found <= question.bar:
            return None

        cdef double peak = earlier.usual_peak(key) if question.peak_lift else 0
        if count < question.peak_lift * peak:
            return None
        cdef bint has_peaks = peak > 0 and peak >= usual.count  # then they have told how high it bursts
        if has_peaks:
            burstiness = 1
        if key != NULL and found / burstiness > question.bar:
            if rare:
                burstiness = max(burstiness, self.typical_key().of_all)
            elif not has_peaks:
                burstiness *= CAUTION if self.typical_key().is_lopsided else 1
                burstiness = max(burstiness, self.typical_key().steady)
        if found / burstiness > question.bar:
            burstiness = max(burstiness, self.usual_grain())
        return (expected, found / burstiness, weight, burstiness) if found / burstiness > question.bar else None

    def gainers(self, i64 oldest, i64 newest, tuple worth not None, double lift, double bar, double peak_lift):
        """A row for each key tracked in these later buckets whose score passes `bar`: key, count, and as `weigh`.

        With a `peak_lift` of 0, daily peaks play no part. Where several buckets have more keys than MOST_LOOKUPS
        allows, only those with the highest counts are weighed.
        """
        cdef size_t n = len(self)
        if not n:
            return []
        cdef list judged = [<Tracker>self.ring.bucket(number) for number in range(oldest, newest + 1)]
        cdef Entries entries = (<Tracker>judged[0]).entries if oldest == newest else pooled(judged, 0, 1)
        cdef const Store* store = &entries.store
        cdef Question question = Question(Worth(worth[0], worth[1]), lift, bar, peak_lift)
        cdef double least_worth = min(worth)
        cdef double least_count = bar / log(1 + n / least_worth)  # even with no earlier count
        cdef Key key
        cdef size_t i, most = MOST_LOOKUPS // n
        if oldest < newest and store.count > most:
            hits = sorted([store.entries[i].hits for i in range(1, store.count + 1)], reverse=True)
            least_count = max(least_count, <double>hits[most] + 1)
        rows = []
        for i in range(1, store.count + 1):
            if store.entries[i].hits < least_count:
                continue
            key = key_of(store, store.entries + i)
            if self.earlier.is_ordinary(&key, highest_usual(store.entries[i].hits, lift, bar) / least_worth):
                continue
            if (row := self.weigh(&key, store.entries[i].hits, &question)) is not None:
                rows.append((from_key(&key, self.kind), store.entries[i].hits, *row))
        return rows

    def weigh_traffic(self, i64 traffic, double lift, double bar, double peak_lift):
        """As `weigh`, for one bucket with this total."""
        cdef Question question = Question(Worth(1, 1), lift, bar, peak_lift)
        return self.weigh(NULL, traffic, &question) if len(self) else None
