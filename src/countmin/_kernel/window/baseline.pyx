"""What the buckets before a given one lead one to expect of a key. docs/guarantees.md has the rule.

The count that is judged is a lower bound, and the key's history and peaks are upper ones, so that collisions in the
sketch are never evidence. Nothing here depends on an earlier verdict.
"""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdlib cimport free

from ..leaders.entries cimport Entries, Entry, Store, find, grow, has_room, home_of, insert, key_of
from ..core.key cimport Key, Kind
from ..core.native cimport allocate_or_raise, floor_divide, i64, prefetch
from .peaks cimport DAY, PEAK_DAYS, PLACES
from ..leaders.pooled cimport pooled
from .ring cimport Ring
from ..leaders.shortlist cimport Shortlist
from ..core.sink cimport Bounds
from ..leaders.tracker cimport Tracker
from .typical cimport Typical, typical_of
from .usual cimport Usual, evidence, lower_median, usual_of
from ..core.values cimport from_key

cdef enum:
    MOST_LOOKUPS = 1 << 22  # keys times earlier buckets, for a part of several buckets
    LEADERS = 15
    LEAST_LEADERS = 3  # with fewer, one flood would be the median
    LEAST_HALF = 5  # buckets, to tell a climb
    RECENT_SHARE = 12  # this fraction of a history is left out of its burstiness, since a climb may be starting there
    LEAST_DAYS = 2

cdef double CLIMB = 1.25  # how far the newer half of a history must be above the older,
cdef double CLIMB_SCORE = 12  # and with what score
cdef double MOST_CAUTION = 4  # for a key without peaks, among bursty keys; uncapped, it would mute counts of bytes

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
    """The buckets from `oldest` to just before `number` that have events. Use it only while those do not change."""

    cdef Ring ring
    cdef Kind kind
    cdef list trackers  # oldest first
    cdef size_t n, half, leader_count
    cdef i64 today
    cdef i64* days  # of each bucket
    cdef double* counts  # of the key in hand, in each bucket
    cdef double* scratch
    cdef Leader[LEADERS] leaders
    cdef double leaders_climb
    cdef Typical typical  # 0 until it is needed
    cdef Entries least_usual  # for each key that was dismissed, in `base`, a count that its usual one is not under

    def __cinit__(self, Ring ring not None, i64 oldest, i64 number, Kind kind):
        cdef i64 earlier
        self.ring, self.kind, self.trackers, self.leaders_climb = ring, kind, [], 1
        self.today = floor_divide(number * ring.length, DAY)
        self.days = <i64*>allocate_or_raise((max(number - oldest, 0) + 1) * sizeof(i64))
        for earlier in range(oldest, number):
            if (<Tracker>ring.bucket(earlier)).total:
                self.days[len(self.trackers)] = floor_divide(earlier * ring.length, DAY)
                self.trackers.append(<Tracker>ring.bucket(earlier))
        self.n = len(self.trackers)
        self.half = self.n // 2 if self.n >= 2 * LEAST_HALF else 0
        self.counts = <double*>allocate_or_raise((2 * self.n + 1) * sizeof(double))
        self.scratch = self.counts + self.n
        self.least_usual = Entries(LEADERS, LEADERS * sizeof(Entry), (<Tracker>ring.bucket(number)).store.seed)
        if self.n:
            self.find_leaders()

    def __dealloc__(self):
        free(self.days)
        free(self.counts)

    def __len__(self):
        return self.n

    cdef size_t read(self, const Key* key) noexcept:
        """Put the key's upper bounds in `counts`, or with NULL the totals. Return in how many buckets it was seen."""
        cdef size_t i, seen = 0
        cdef Bounds bounds
        cdef Tracker tracker
        for i in range(self.n):
            tracker = <Tracker>self.trackers[i]
            bounds = Bounds(tracker.total, tracker.total) if key == NULL else tracker.bound(key)
            self.counts[i] = bounds.upper
            seen += bounds.lower > 0
        return seen

    cdef Usual usual(self, size_t start, size_t stop) noexcept:
        return usual_of(self.counts + start, stop - start, self.scratch)

    cdef int find_leaders(self) except -1:
        """They lead the bucket with the median total, and were seen in most of the others."""
        cdef double[LEADERS] climbs
        cdef size_t i, middle = 0
        cdef Leader leader
        self.read(NULL)
        cdef double total = self.usual(0, self.n).median
        while self.counts[middle] != total:
            middle += 1
        cdef Shortlist best = self.trackers[middle].leaders(LEADERS, self.kind)
        for i in range(best.count):
            leader.key = best.heap[i].key
            if 2 * self.read(&leader.key) > self.n:
                leader.whole = self.usual(0, self.n).count
                leader.older = self.usual(0, self.half).count if self.half else leader.whole
                leader.newer = self.usual(self.half, self.n).count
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
        self.read(NULL)
        return self.usual(0, self.n).count if self.n else 0.0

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
        """Whether the newer half of `counts` is clearly above the older, and above what the others' climb explains."""
        cdef double newer = self.usual(self.half, self.n).median, expected = older.count * others_climb
        if newer <= CLIMB * expected:
            return False
        return evidence(newer * self.half, expected * self.half, 1) / older.roughness > CLIMB_SCORE

    cdef double usual_peak(self, const Key* key) noexcept:
        """The lower median of the daily peaks, from `counts` and from what has left the ring. 0 with too few days."""
        cdef double[PEAK_DAYS] peaks
        cdef int i, known = 0
        cdef size_t bucket
        cdef i64 age
        for i in range(PEAK_DAYS):
            peaks[i] = -1
        for i in range(PLACES):
            age = self.today - self.ring.peaks.days[i].number
            if self.ring.peaks.days[i].traffic and 0 < age <= PEAK_DAYS:
                peaks[age - 1] = self.ring.peaks.bound(i, key)
        for bucket in range(self.n):
            age = self.today - self.days[bucket]
            if 0 < age <= PEAK_DAYS:
                peaks[age - 1] = max(peaks[age - 1], self.counts[bucket])
        for i in range(PEAK_DAYS):
            if peaks[i] >= 0:
                peaks[known] = peaks[i]
                known += 1
        return lower_median(peaks, known) if known >= LEAST_DAYS else 0

    cdef Typical typical_key(self) except *:
        """Buckets in which all traffic was far up are left out, or a flood from many hosts would pass for typical."""
        cdef double far
        if not self.typical.of_all:
            self.read(NULL)
            far = self.usual(0, self.n).far
            self.typical = typical_of([each for each in self.trackers if <double>(<Tracker>each).total <= far])
        return self.typical

    cdef tuple weigh(self, const Key* key, double count, const Question* question):
        """(expected, score, weight, burstiness) if this count of a key, or with NULL of all traffic, stands out."""
        cdef bint rare = 2 * self.read(key) < self.n
        cdef Usual older, usual = self.usual(0, self.n)
        cdef double worth = question.worth.whole
        cdef double burstiness = self.usual(0, self.n - self.n // RECENT_SHARE).burstiness
        if self.half:
            older = self.usual(0, self.half)
            if self.has_climbed(&older, 1 if key == NULL else self.leaders_climb):
                usual, worth, burstiness = older, question.worth.older, older.roughness
        cdef double expected = usual.count * worth, weight = usual.buckets / worth
        cdef double found = evidence(count, expected, weight)
        if count < question.lift * expected or found <= question.bar:
            return None

        cdef double steady, peak = self.usual_peak(key) if question.peak_lift else 0
        if count < question.peak_lift * peak:
            return None
        cdef bint has_peaks = peak > 0 and peak >= usual.count  # then they have told how high it bursts
        if has_peaks:
            burstiness = 1
        if key != NULL and found / burstiness > question.bar:
            if rare:
                burstiness = max(burstiness, self.typical_key().of_all)
            elif not has_peaks:
                steady = self.typical_key().steady
                burstiness = max(burstiness * min(steady, MOST_CAUTION), steady)
        return (expected, found / burstiness, weight, burstiness) if found / burstiness > question.bar else None

    cdef double least_median(self, const Key* key, double limit) noexcept:
        """A count above `limit` that the key's median reaches, in the history and in its older half, or else 0.

        For most keys this takes half of the look-ups that `weigh` does, and no sorting.
        """
        cdef size_t i, above = 0, older_needed = self.half // 2 + 1 if self.half else 0, needed = self.n // 2 + 1
        cdef double upper, least = INFINITY
        for i in range(needed):
            prefetch(home_of((<Tracker>self.trackers[i]).store, key.hash))
        for i in range(self.n):
            if i == self.half and above < older_needed:
                return 0
            upper = (<Tracker>self.trackers[i]).bound(key).upper
            if upper > limit:
                above, least = above + 1, min(least, upper)
                if above == needed:
                    return least
        return 0

    cdef bint is_ordinary(self, const Key* key, double limit) noexcept:
        """Whether the key's usual count is known to be above `limit`. A bucket that fills is asked about many times."""
        cdef Store* known = &self.least_usual.store
        cdef Entry* entry = find(known, key)
        if entry != NULL and entry.base > limit:
            return True
        cdef double least = self.least_median(key, limit)
        if entry != NULL:
            entry.base = <i64>least
        elif least and (has_room(known, key.size) or grow(known, key.size)):
            insert(known, key, <i64>least, 0)
        return least > 0

    def gainers(self, i64 oldest, i64 newest, tuple worth not None, double lift, double bar, double peak_lift):
        """A row for each key tracked in these later buckets whose score passes `bar`: key, count, and as `weigh`.

        With a `peak_lift` of 0, daily peaks play no part. Where several buckets have more keys than MOST_LOOKUPS
        allows, only those with the highest counts are weighed.
        """
        if not self.n:
            return []
        cdef list judged = [<Tracker>self.ring.bucket(number) for number in range(oldest, newest + 1)]
        cdef Entries entries = (<Tracker>judged[0]).entries if oldest == newest else pooled(judged, 0, 1)
        cdef const Store* store = &entries.store
        cdef Question question = Question(Worth(worth[0], worth[1]), lift, bar, peak_lift)
        cdef double least_worth = min(worth)
        cdef double least_count = bar / log(1 + self.n / least_worth)  # even with no earlier count
        cdef Key key
        cdef size_t i, most = MOST_LOOKUPS // self.n
        if oldest < newest and store.count > most:
            hits = sorted([store.entries[i].hits for i in range(1, store.count + 1)], reverse=True)
            least_count = max(least_count, <double>hits[most] + 1)
        rows = []
        for i in range(1, store.count + 1):
            if store.entries[i].hits < least_count:
                continue
            key = key_of(store, store.entries + i)
            if self.is_ordinary(&key, highest_usual(store.entries[i].hits, lift, bar) / least_worth):
                continue
            if (row := self.weigh(&key, store.entries[i].hits, &question)) is not None:
                rows.append((from_key(&key, self.kind), store.entries[i].hits, *row))
        return rows

    def weigh_traffic(self, i64 traffic, double lift, double bar, double peak_lift):
        """As `weigh`, for one bucket with this total."""
        cdef Question question = Question(Worth(1, 1), lift, bar, peak_lift)
        return self.weigh(NULL, traffic, &question) if self.n else None
