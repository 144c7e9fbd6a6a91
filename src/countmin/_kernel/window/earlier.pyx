"""The buckets before a given one that have events, and each key's history in them.

A key's history leaves out its own surges and those of all traffic, so that one surge hides no later one. A surge is
left out with its *slope*: the buckets just before it in which its key was already above the expectation.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdlib cimport free

from ..core.base cimport HashedKey
from ..core.native cimport MAX_TOTAL, allocate_or_raise, floor_divide, prefetch
from ..core.sink cimport Bounds
from ..leaders.entries cimport Entry, Store, find, grow, has_room, home_of, insert
from .peaks cimport DAY, PEAK_DAYS, PLACES
from .usual cimport lower_median, usual_of

from bisect import bisect_left

LEAST_HISTORY = 5  # buckets that it takes to judge a later one

cdef enum:
    LEAST_HALF = 5  # buckets, to tell a climb
    LEAST_DAYS = 2
    FIRST_SLOTS = 16

cdef double RISE = 1.5  # times its usual count, up to which all traffic is not far up

cdef struct Span:  # what a coarse table says of one key, so that a walk through the buckets asks each table once
    i64 last  # the number of the last bucket that the table covers
    i64 most  # that the key has in them beside its hits

cdef Span NO_SPAN = Span(-MAX_TOTAL, 0)


cdef inline i64 day_of(Ring ring, i64 number) noexcept:
    return floor_divide(number * ring.length, DAY)


cdef inline size_t older_half(size_t n) noexcept:
    return n // 2 if n >= 2 * LEAST_HALF else 0


@cython.final
cdef class EarlierBuckets:
    """Those from `oldest` to just before `number`. Use it only while they do not change.

    Each of the `surges` is a key, or None for all traffic, its first and its last bucket, and its expectation.
    """

    def __cinit__(self, Ring ring not None, i64 oldest, i64 number, list surges not None):
        self.ring = ring
        self.today = day_of(ring, number)
        numbers = [each for each in range(oldest, number) if ring.tracker(each).total]
        self.trackers = [ring.tracker(each) for each in numbers]
        cdef size_t place, size = len(numbers)
        self.numbers = <i64*>allocate_or_raise((size + 1) * sizeof(i64))
        self.places = <size_t*>allocate_or_raise((size + 1) * sizeof(size_t))
        self.traffic = <double*>allocate_or_raise((4 * size + 1) * sizeof(double))
        self.lowers = self.traffic + size
        self.counts = self.lowers + size
        self.scratch = self.counts + size
        for place in range(size):
            self.numbers[place] = numbers[place]
            self.traffic[place] = (<Tracker>self.trackers[place]).total
        self.least_usual = Entries(FIRST_SLOTS, FIRST_SLOTS * sizeof(Entry), (<Tracker>ring.bucket(number)).store.seed)
        leave_out(self, numbers, surges)

    def __dealloc__(self):
        free(self.numbers)
        free(self.places)
        free(self.traffic)

    cdef Tracker tracker(self, size_t index):
        """Return the tracker of a bucket in the history that was read last."""
        return <Tracker>self.trackers[self.places[index]]

    cdef void read(self, const Key* key) noexcept:
        """Read the history of a key, or with NULL of all traffic."""
        cdef bytes kept = self.shared_places
        cdef Span span = NO_SPAN
        cdef size_t place
        if key != NULL and self.own_places:
            kept = self.own_places.get(key.hash, kept)
        self.n = self.seen = 0
        for place in range(<size_t>len(kept)):
            if (<const char*>kept)[place]:
                bounds = bounds_at(self, key, place, &span)
                self.places[self.n] = place
                self.lowers[self.n] = bounds.lower
                self.counts[self.n] = bounds.upper
                self.seen += bounds.lower > 0
                self.n += 1
        self.half = older_half(self.n)

    cdef double far_traffic(self) noexcept:
        """Return the count above which all traffic is far up, be that a surge or not. This reads its history."""
        self.read(NULL)
        cdef Usual usual = self.usual(0, self.n)
        return max(usual.far, RISE * usual.count)

    cdef void drop_above(self, double traffic) noexcept:
        """Take the buckets with more traffic than this out of the history that was read last."""
        cdef size_t i, read = self.n
        self.n = self.seen = 0
        for i in range(read):
            if self.traffic[self.places[i]] <= traffic:
                self.places[self.n] = self.places[i]
                self.lowers[self.n] = self.lowers[i]
                self.counts[self.n] = self.counts[i]
                self.seen += self.lowers[i] > 0
                self.n += 1
        self.half = older_half(self.n)

    cdef Usual usual(self, size_t start, size_t stop) noexcept:
        """Return what is usual in a part of the history that was read last."""
        return usual_of(self.counts + start, stop - start, self.scratch)

    cdef double usual_peak(self, const Key* key) noexcept:
        """Return the lower median of the key's daily peaks, surges included, or 0 if there are too few days."""
        cdef double[PEAK_DAYS] peaks
        cdef int i, known = 0
        cdef size_t place
        cdef Span span = NO_SPAN
        cdef i64 age, count
        for i in range(PEAK_DAYS):
            peaks[i] = -1
        for i in range(PLACES):
            age = self.today - self.ring.peaks.days[i].number
            if self.ring.peaks.days[i].traffic and 0 < age <= PEAK_DAYS:
                peaks[age - 1] = self.ring.peaks.bound(i, key)
        for place in range(<size_t>len(self.trackers)):
            age = self.today - day_of(self.ring, self.numbers[place])
            if 0 < age <= PEAK_DAYS:
                if key == NULL:
                    count = (<Tracker>self.trackers[place]).total
                else:
                    count = bounds_at(self, key, place, &span).upper
                peaks[age - 1] = max(peaks[age - 1], count)
        for i in range(PEAK_DAYS):
            if peaks[i] >= 0:
                peaks[known] = peaks[i]
                known += 1
        return lower_median(peaks, known) if known >= LEAST_DAYS else 0

    cdef bint is_ordinary(self, const Key* key, double limit) noexcept:
        """Return whether a quick look shows that the key's usual count is above `limit`.

        The answer is remembered, since a bucket that fills is asked about many times.
        """
        cdef Store* known = &self.least_usual.store
        cdef Entry* entry = find(known, key)
        if entry != NULL and entry.base > limit:
            return True
        if self.own_places and key.hash in self.own_places:
            return False
        cdef double least = least_median(self, key, limit)
        if entry != NULL:
            entry.base = <i64>least
        elif least and (has_room(known, key.size) or grow(known, key.size)):
            insert(known, key, <i64>least, 0)
        return least > 0


cdef inline Bounds bounds_at(EarlierBuckets earlier, const Key* key, size_t place, Span* span) noexcept:
    """Return the bounds of a key, or with NULL of all traffic. One `span` serves one key at rising places."""
    if key == NULL:
        return Bounds(<i64>earlier.traffic[place], <i64>earlier.traffic[place])
    cdef Bounds bounds = (<Tracker>earlier.trackers[place]).bound(key)
    cdef i64 number = earlier.numbers[place]
    if bounds.upper > bounds.lower:
        if number > span.last:
            span[0] = Span(earlier.ring.span_end(number), earlier.ring.coarse_bound(key, number))
        bounds.upper = bounds.lower + min(bounds.upper - bounds.lower, span.most)
    return bounds


cdef inline double lower_at(EarlierBuckets earlier, const Key* key, size_t place) noexcept:
    return earlier.traffic[place] if key == NULL else (<Tracker>earlier.trackers[place]).bound(key).lower


cdef double least_median(EarlierBuckets earlier, const Key* key, double limit) noexcept:
    """Return a count above `limit` that the key's median reaches, in the shared history and its older half, or else 0.

    For most keys this takes half of the look-ups that reading their history does, and no sorting.
    """
    cdef size_t place, i = 0, above = 0, n = len(earlier.shared), half = older_half(n)
    cdef size_t older_needed = half // 2 + 1 if half else 0, needed = n // 2 + 1
    cdef double upper, least = INFINITY
    cdef Span span = NO_SPAN
    for place in range(needed):
        prefetch(home_of((<Tracker>earlier.shared[place]).store, key.hash))
    for place in range(<size_t>len(earlier.trackers)):
        if not (<const char*>earlier.shared_places)[place]:
            continue
        if i == half and above < older_needed:
            return 0
        i += 1
        upper = bounds_at(earlier, key, place, &span).upper
        if upper > limit:
            above, least = above + 1, min(least, upper)
            if above == needed:
                return least
    return 0


cdef int leave_out(EarlierBuckets earlier, list numbers, list surges) except -1:
    """Settle which places make each history. The keys go first, since their surges are no part of all traffic's."""
    cdef HashedKey hashed
    cdef size_t place
    cdef double expected
    of_keys = {}
    for hashed, first, last, expected in surges:
        if hashed is not None:
            surging = of_keys.setdefault(hashed.key.hash, set())
            for place in set(places_of(earlier, &hashed.key, numbers, first, last, expected)) - surging:
                earlier.traffic[place] -= max(lower_at(earlier, &hashed.key, place) - expected, 0)
                surging.add(place)
    of_traffic = set()
    for hashed, first, last, expected in surges:
        if hashed is None:
            of_traffic.update(places_of(earlier, NULL, numbers, first, last, expected))

    earlier.shared_places = without(b"\1" * len(numbers), of_traffic)
    earlier.shared = [tracker for tracker, is_kept in zip(earlier.trackers, earlier.shared_places) if is_kept]
    earlier.own_places = {key_hash: without(earlier.shared_places, places) for key_hash, places in of_keys.items()}
    return 0


cdef object places_of(EarlierBuckets earlier, const Key* key, list numbers, i64 first, i64 last, double expected):
    """Return the range of places that a surge and its slope take."""
    cdef size_t start = bisect_left(numbers, first), stop = bisect_left(numbers, last + 1)
    while start > 0 and lower_at(earlier, key, start - 1) > expected:
        start -= 1
    return range(start, stop)


cdef bytes without(bytes kept, set places):
    """Return the flags with these places cleared, or as they are if too few would be left to judge by."""
    cdef bytearray left = bytearray(kept)
    for place in places:
        left[place] = 0
    return bytes(left) if left.count(1) >= LEAST_HISTORY else kept
