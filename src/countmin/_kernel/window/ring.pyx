"""A ring of trackers, one for each bucket of time, and the routing of events to them.

Times are microseconds since the epoch. Bucket number b covers [b * length, (b + 1) * length).

Only the recent buckets have tables of the full width. The others' are folded, which pays for the coarse tables.
"""

cimport cython
from libc.stdlib cimport free

from .bounds cimport KeyPointer, find_bounds
from ..leaders.entries cimport home_of
from ..core.base cimport HashedKey
from ..core.clock cimport LEEWAY
from ..core.key cimport BATCH
from ..core.native cimport MAX_TOTAL, allocate_or_raise, floor_divide, prefetch
from .peaks cimport DAY
from ..leaders.tracker cimport Tracker
from ..core.signs cimport part_by_sign
from ..tables.table cimport Table
from ..core.values cimport NO_TIME

BUCKET_OVERHEAD = 384  # the objects around a tracker's arrays
NEVER = NO_BUCKET

cdef enum:
    PEAKS_SHARE = 16  # a day's table of peaks is this fraction of the buckets' tables, within these widths
    NARROWEST_PEAKS = 16
    WIDEST_PEAKS = 2048


def filter_bytes(window, memory):
    """What the repeat filter may grow to: 8 MiB in a window of up to two hours, and its memory in a longer one."""
    return 8 << 20 if window <= DAY // 12 else memory


@cython.no_gc_clear
cdef class Ring(Sink):
    """It has no clock, and its owner moves it. An event before it is left out, and one after it goes to its end.

    `first` is the earliest bucket that an event went to. `cut` is a time within the newest bucket that no event has
    reached. Each is NEVER if there is none. `shift` is how many buckets the ring has stepped back, and `once_per` is 0
    for the length of the window. A bucket that leaves goes into `peaks`.

    `losses` is None, or a ring of the same shape that moves with this one and takes the negative counts. This ring's
    total and bounds are those of the gains alone.
    """

    def __cinit__(self, tuple trackers not None, i64 length, size_t full_width, i64 recent, CoarseTables coarse):
        if not trackers or length < 1:
            raise ValueError("a ring needs a bucket and a length")
        self.trackers, self.size, self.length = trackers, len(trackers), length
        self.narrow_width, self.full_width = trackers[0].table.width, full_width
        self.recent, self.coarse = recent, coarse
        self.first = self.cut = NO_BUCKET
        self.buckets = <void**>allocate_or_raise(self.size * sizeof(void*))
        for i in range(self.size):
            self.buckets[i] = <void*><Tracker?>trackers[i]
        cdef i64 peaks_width = self.size * full_width // PEAKS_SHARE
        self.peaks = Peaks(min(max(peaks_width, NARROWEST_PEAKS), WIDEST_PEAKS))

    def __dealloc__(self):
        free(self.buckets)

    @property
    def nbytes(self):
        optional = [part.nbytes for part in (self.filter, self.losses) if part is not None]
        return self.bucket_bytes + self.peaks.nbytes + sum(optional)

    cdef i64 gross(self) noexcept nogil:
        return self.total if self.losses is None else self.total + self.losses.total

    @property
    def bucket_bytes(self):
        """The memory of the buckets and the coarse tables, which is that of as many buckets of the full width."""
        tracker = self.trackers[0]
        table_bytes = tracker.table.nbytes // tracker.table.width * self.full_width
        return self.size * (tracker.entries.nbytes + table_bytes + BUCKET_OVERHEAD)

    @cython.final
    cdef void* bucket(self, i64 number) noexcept nogil:
        number += self.shift
        return self.buckets[number - floor_divide(number, self.size) * self.size]

    @cython.final
    cdef void* coarse_of(self, i64 number) noexcept nogil:
        """A bucket's coarse table, or None in a ring without any."""
        return <void*>None if self.coarse is None else self.coarse.table(number + self.shift)

    @cython.final
    cdef i64 span_end(self, i64 number) noexcept nogil:
        """The last bucket that shares this one's coarse table."""
        return NO_BUCKET if self.coarse is None else self.coarse.after_span(number + self.shift) - self.shift - 1

    @cython.final
    cdef i64 coarse_bound(self, const Key* key, i64 number) noexcept nogil:
        """The most that a key has beside its hits, in all the buckets of this one's span."""
        if self.coarse is None:
            return MAX_TOTAL
        return (<Table>self.coarse_of(number)).estimate(key) if (<Table>self.coarse_of(number)).total else 0

    cdef void move(self, i64 number) noexcept nogil:
        cdef i64 leaving, aged, first_aged = number - self.size + 1
        cdef size_t width
        if self.started and number <= self.newest:
            return
        if self.losses is not None:
            self.losses.move(number)
        if self.started:
            for leaving in range(self.newest - self.size + 1, min(self.newest, number - self.size) + 1):
                self.peaks.take(<Tracker>self.bucket(leaving), leaving * self.length)
                self.total -= (<Tracker>self.bucket(leaving)).total
                (<Tracker>self.bucket(leaving)).wipe()
                (<Tracker>self.bucket(leaving)).fit_width(self.narrow_width)
            if self.coarse is not None:
                self.coarse.enter(self.newest + self.shift, number + self.shift)
            first_aged = max(first_aged, self.newest - self.recent + 1)
        for aged in range(first_aged, number + 1):
            width = self.full_width if aged > number - self.recent else self.narrow_width
            (<Tracker>self.bucket(aged)).fit_width(width)
        self.started, self.newest, self.cut = True, number, NO_BUCKET

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef i64 number
        cdef size_t run
        while n:
            run = self.run_length(events, n, MAX_TOTAL)
            number = self.newest if events.time == NO_TIME else floor_divide(events.time, self.length)
            if number > self.newest - self.size:
                self.count_in(min(number, self.newest), events, run)
            events += run
            n -= run

    cdef size_t run_length(self, const Event* events, size_t n, i64 latest) noexcept nogil:
        """How many events from the first on share its bucket, or its lack of a time. One past `latest` is alone."""
        cdef i64 start = NO_TIME, end = NO_TIME + 1
        cdef size_t run = 1
        if events.time > latest:
            return 1
        if events.time != NO_TIME:
            start = floor_divide(events.time, self.length) * self.length
            end = min(start + self.length, latest + 1)
        while run < n and start <= events[run].time < end:
            run += 1
        return run

    cdef void count_in(self, i64 number, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] gains, losses
        cdef size_t gained
        if self.losses is None:
            self.count_gains(number, events, n)
        else:
            gained = part_by_sign(events, n, gains, losses)
            if gained:
                self.count_gains(number, gains, gained)
            if gained < n:
                self.losses.count_gains(number, losses, n - gained)
        if number == self.newest:
            self.cut = NO_BUCKET

    cdef void count_gains(self, i64 number, const Event* events, size_t n) noexcept nogil:
        self.total -= (<Tracker>self.bucket(number)).total
        (<Tracker>self.bucket(number)).count(events, n, <Table>self.coarse_of(number))
        self.total += (<Tracker>self.bucket(number)).total
        self.first = min(self.first, number)

    cdef Bounds bound(self, const Key* key, i64 oldest, i64 newest) noexcept nogil:
        cdef Bounds bounds
        cdef i64 number
        for number in range(oldest, newest + 1):
            prefetch(home_of((<Tracker>self.bucket(number)).store, key.hash))
        find_bounds(self, &key, 1, oldest, newest, &bounds)
        return bounds

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        return self.bound(key, self.newest - self.size + 1, self.newest).upper

    cdef void estimate_batch(self, const Event* events, size_t n, i64* estimates) noexcept nogil:
        cdef KeyPointer[BATCH] keys
        cdef Bounds[BATCH] bounds
        cdef size_t i
        for i in range(n):
            keys[i] = &events[i].key
        find_bounds(self, keys, n, self.newest - self.size + 1, self.newest, bounds)
        for i in range(n):
            estimates[i] = bounds[i].upper

    def bounds(self, HashedKey hashed not None, i64 oldest, i64 newest):
        """Over these buckets, both included and both in the window."""
        cdef Bounds bounds = self.bound(&hashed.key, oldest, newest)
        return bounds.lower, bounds.upper

    def series(self, HashedKey hashed not None, i64 oldest, i64 newest):
        """The key's lower bound in each of these buckets, and its upper bound."""
        cdef Bounds bounds
        cdef i64 number
        lowers, uppers = [], []
        for number in range(oldest, newest + 1):
            bounds = self.bound(&hashed.key, number, number)
            lowers.append(bounds.lower)
            uppers.append(bounds.upper)
        return lowers, uppers

    def tracker(self, i64 number):
        return <Tracker>self.bucket(number)

    def spans(self, i64 oldest, i64 newest):
        """These buckets in runs that share a coarse table: the range of their numbers, and that table or None."""
        found = []
        while oldest <= newest:
            last = min(self.span_end(oldest), newest)
            found.append((range(oldest, last + 1), self.coarse_table(oldest)))
            oldest = last + 1
        return found

    def coarse_table(self, i64 number):
        return <Table>self.coarse_of(number)

    def totals(self, i64 oldest, i64 newest):
        """The total of each of these buckets."""
        return [(<Tracker>self.bucket(number)).total for number in range(oldest, newest + 1)]

    def has_long_keys(self, i64 oldest, i64 newest):
        """Whether any of these buckets counted a key that was too long to track, and might else have been."""
        cdef i64 number
        for number in range(oldest, newest + 1):
            if (<Tracker>self.bucket(number)).long_floor > (<Tracker>self.bucket(number)).floor:
                return True
        return False

    def move_to(self, i64 number):
        """Make this the newest bucket, unless a later one is."""
        self.move(number)

    cdef i64 behind(self, i64 now) noexcept nogil:
        """By how many buckets a clock is behind, if that is more than the ring spans, and than the leeway."""
        if not self.started or self.newest * self.length - now <= max(self.size * self.length, LEEWAY):
            return 0
        return self.newest - floor_divide(now, self.length)

    cdef void keep_up(self, i64 now) noexcept nogil:
        cdef i64 buckets = self.behind(now)
        if buckets:
            renumber(self, buckets)
        self.move(floor_divide(now, self.length))

    def step_back(self, i64 buckets):
        """Date all that it holds this many buckets earlier, or with a negative number later."""
        renumber(self, buckets)

    def follow(self, i64 now):
        """Keep up with a clock. It waits for one that is a little behind, and else its events keep their ages."""
        self.keep_up(now)

    cpdef Repeats start_filter(self):
        cdef i64 window = self.size * self.length
        if self.filter is None:
            self.filter = Repeats(self.once_per or window, window, filter_bytes(window, self.bucket_bytes))
        return self.filter

    def merge(self, Ring other not None):
        """Add a ring of the same shape, bucket by bucket. The window ends where the later of the two does.

        If the other has losses, this one must have a ring for them.
        """
        cdef Peaks theirs = Peaks(self.peaks.width)
        cdef i64 number
        if other.losses is not None:
            self.losses.merge(other.losses)
        if other.started:
            if not self.started:
                lay_out_like(self, other)
            elif self.newest == other.newest:
                self.cut = max(self.cut, other.cut)
            elif self.newest < other.newest:
                self.move(other.newest)
                self.cut = other.cut
            theirs.merge(other.peaks)
            for number in range(other.newest - self.size + 1, min(other.newest, self.newest - self.size) + 1):
                theirs.take(<Tracker>other.bucket(number), number * self.length)
            self.peaks.merge(theirs)
            add_buckets(self, other)
        self.first = min(self.first, other.first)
        self.late = min(self.late + other.late, MAX_TOTAL)
        self.future = min(self.future + other.future, MAX_TOTAL)
        self.repeats = min(self.repeats + other.repeats, MAX_TOTAL)

    def clear(self):
        cdef Tracker tracker
        for tracker in self.trackers:
            tracker.clear()
            tracker.fit_width(self.narrow_width)
        if self.coarse is not None:
            self.coarse.clear()
        self.peaks.clear()
        self.total = self.late = self.future = self.repeats = self.newest = 0
        self.first = self.cut = NO_BUCKET
        self.started, self.filter, self.losses = False, None, None


cdef int lay_out_like(Ring ring, Ring other) except -1:
    """Give an empty ring the time, the spans and the widths of another, so that a merge makes it an exact copy."""
    cdef i64 number
    if ring.coarse is not None:
        ring.coarse.phase = other.coarse.phase + other.shift - ring.shift
    ring.move(other.newest)
    ring.cut = other.cut
    for number in range(other.newest - ring.size + 1, other.newest + 1):
        ring.tracker(number).table.set_width(other.tracker(number).table.width)
    return 0


cdef int add_buckets(Ring ring, Ring other) except -1:
    """Add the buckets of a ring that ends no later, and their coarse tables."""
    cdef Tracker theirs
    cdef i64 number
    coarse_pairs = {}  # an ordered set; where the spans of the two differ, one table goes into two
    for number in range(ring.newest - ring.size + 1, other.newest + 1):
        theirs = other.tracker(number)
        if theirs.total:
            ring.tracker(number).merge(theirs, ring.coarse_table(number))
            ring.total += theirs.total
        if ring.coarse is not None and other.coarse_table(number).total:
            coarse_pairs[ring.coarse_table(number), other.coarse_table(number)] = None
    for table, their_table in coarse_pairs:
        table.merge(their_table)
    return 0


cdef void renumber(Ring ring, i64 buckets) noexcept nogil:
    cdef i64 today = floor_divide(ring.newest * ring.length, DAY)
    ring.newest, ring.shift = ring.newest - buckets, ring.shift + buckets
    ring.peaks.renumber(today - floor_divide(ring.newest * ring.length, DAY))
    if ring.first != NO_BUCKET:
        ring.first -= buckets
    if ring.filter is not None:
        ring.filter.offset += buckets * ring.length
    if ring.losses is not None:
        renumber(ring.losses, buckets)
