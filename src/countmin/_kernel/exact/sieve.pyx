"""Finds out which keys may reach a threshold, without keeping any.

A Screening counts a stream in a conservative table, whose estimates are never under. So a key whose estimate is below
the threshold is certainly rarer. No counter is raised past the threshold, since nothing above it matters, and so the
leading keys widen no words. The Sieve then keeps one bit of each counter: whether it has reached the threshold.
"""

cimport cython
from libc.stdint cimport uint16_t
from libc.stdlib cimport free

from .share cimport Share
from ..core.key cimport LEAD, Event, Key
from ..core.native cimport MAX_TOTAL, allocate_or_raise, high_product, i64, prefetch, u32, u64
from ..core.pages cimport prefer_large_pages
from ..core.sink cimport Sink
from ..tables.table cimport Cell, Grid, Reading, Table, least, locate, prefetch_cells, raise_cells, slot_of
from ..tables.word cimport COUNTERS, LARGEST, SLOTS, counter_of


cdef extern from * nogil:
    """
    #define cm_read_whole(word) __atomic_load_n(word, __ATOMIC_RELAXED)
    """
    u64 read_whole "cm_read_whole"(const u64* word)  # in one step, although another thread may write it

cdef enum:
    DEPTH = 2  # in a crowded table, more rows let more keys through
    AHEAD = 2 * LEAD  # events; each has half the usual rows to fetch

cdef struct Marks:
    uint16_t* words  # for each word of the table, a bit for each slot
    size_t width
    const u64* multipliers


@cython.final
@cython.no_gc_clear
cdef class Screening(Share):
    """Fills a table of `nbytes` with the gains of a share's keys. Losses are left out, which lowers no estimate."""

    cdef Table table
    cdef u64 threshold
    cdef readonly size_t row_counters  # how many counters a row has, once they are wide enough for the threshold
    cdef readonly size_t arrivals  # how often an estimate has reached the threshold
    cdef size_t roomy_arrivals
    cdef readonly i64 roomy_total  # the gross total up to which few counters had reached the threshold

    def __cinit__(self, u64 start, u64 end, i64 threshold, size_t nbytes, double roomy_part):
        cdef size_t level = 0
        if not 0 < threshold <= MAX_TOTAL:
            raise ValueError(f"no table counts up to {threshold}")
        self.table = Table(nbytes // (8 * DEPTH), DEPTH, True)
        prefer_large_pages(self.table.grid.words, self.table.nbytes)
        self.threshold = threshold
        while LARGEST[level] < self.threshold:
            level += 1
        self.row_counters = COUNTERS[level] * self.table.grid.width
        self.roomy_arrivals = <size_t>(roomy_part * self.row_counters)

    cdef inline Grid grid(self) noexcept nogil:
        """The table's grid, in a form that tells the compiler its depth."""
        return Grid(self.table.grid.words, self.table.grid.width, DEPTH, self.table.grid.multipliers)

    cdef size_t choose(self, const Event* events, size_t n, u32* chosen) noexcept nogil:
        """Counters only rise, so a key that is seen at the threshold stays there. Reading also fetches the words."""
        cdef Grid grid = self.grid()
        cdef Cell cell
        cdef size_t i, row, found = 0
        cdef u64 estimate, threshold = self.threshold
        for i in range(min(n, <size_t>AHEAD)):
            prefetch_cells(&grid, events[i].key.hash)
        for i in range(n):
            if i + AHEAD < n:
                prefetch_cells(&grid, events[i + AHEAD].key.hash)
            estimate = threshold
            for row in range(<size_t>DEPTH):
                cell = locate(&grid, events[i].key.hash, row)
                estimate = min(estimate, counter_of(read_whole(cell.word), cell.slot))
            chosen[found] = i
            found += (estimate < threshold) & (events[i].count > 0)
        return found

    cdef void take(self, const Event* events, const u32* chosen, size_t n) noexcept nogil:
        cdef Grid grid = self.grid()
        cdef Reading[DEPTH] readings
        cdef const Event* event
        cdef size_t i, arrivals = 0
        cdef u64 estimate, target, threshold = self.threshold
        for i in range(n):
            event = events + chosen[i]
            estimate = least(&grid, event.key.hash, readings)
            target = min(estimate + event.count, threshold)
            arrivals += (estimate < threshold) & (target == threshold)
            raise_cells(&grid, event.key.hash, readings, target)
        self.arrivals += arrivals
        if self.arrivals <= self.roomy_arrivals:
            self.roomy_total = self.magnitudes


@cython.final
cdef class Sieve(Sink):
    """Estimates 0 for a key of the Screening's share that is certainly below its threshold, and otherwise the most."""

    cdef Marks marks

    def __cinit__(self, Screening screening not None):
        cdef Grid grid = screening.table.grid
        cdef size_t i
        self.marks.width, self.marks.multipliers = grid.width, grid.multipliers
        self.marks.words = <uint16_t*>allocate_or_raise(self.nbytes)
        prefer_large_pages(self.marks.words, self.nbytes)
        with nogil:
            for i in range(DEPTH * grid.width):
                self.marks.words[i] = slots_that_reach(grid.words[i], screening.threshold)

    def __dealloc__(self):
        free(self.marks.words)

    @property
    def nbytes(self):
        return DEPTH * self.marks.width * sizeof(uint16_t)

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        return bound(&self.marks, key.hash)

    cdef void estimate_batch(self, const Event* events, size_t n, i64* estimates) noexcept nogil:
        cdef Marks marks = self.marks
        cdef size_t i
        for i in range(min(n, <size_t>AHEAD)):
            prefetch_marks(&marks, events[i].key.hash)
        for i in range(n):
            if i + AHEAD < n:
                prefetch_marks(&marks, events[i + AHEAD].key.hash)
            estimates[i] = bound(&marks, events[i].key.hash)


cdef inline const uint16_t* word_of(const Marks* marks, u64 key_hash, size_t row) noexcept nogil:
    return marks.words + row * marks.width + high_product(key_hash * marks.multipliers[row], marks.width)


cdef inline void prefetch_marks(const Marks* marks, u64 key_hash) noexcept nogil:
    cdef size_t row
    for row in range(<size_t>DEPTH):
        prefetch(word_of(marks, key_hash, row))


cdef inline i64 bound(const Marks* marks, u64 key_hash) noexcept nogil:
    cdef size_t row
    cdef i64 passes = 1
    for row in range(<size_t>DEPTH):
        passes &= word_of(marks, key_hash, row)[0] >> slot_of(key_hash * marks.multipliers[row])
    return -passes & MAX_TOTAL


cdef inline uint16_t slots_that_reach(u64 word, u64 threshold) noexcept nogil:
    cdef size_t slot
    cdef uint16_t marks = 0
    for slot in range(<size_t>SLOTS):
        marks |= (counter_of(word, slot) >= threshold) << slot
    return marks
