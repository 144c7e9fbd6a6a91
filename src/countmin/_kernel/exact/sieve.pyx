"""Finds out which keys may reach a threshold, without keeping any.

A Screening counts a stream in a conservative table, whose estimates are never under. So a key whose estimate is below
the threshold is certainly rarer. No counter is raised past the threshold, since nothing above it matters, and so the
leading keys widen no words. The Sieve then keeps one bit of each counter: whether it has reached the threshold.
"""

cimport cython
from libc.stdint cimport uint16_t
from libc.stdlib cimport free

from .share cimport Share
from ..core.key cimport Event, Key
from ..core.native cimport MAX_TOTAL, allocate_or_raise, high_product, i64, u64
from ..core.sink cimport Sink
from ..tables.table cimport Grid, Reading, Table, least, prefetch_ahead, prefetch_start, raise_cells, slot_of
from ..tables.word cimport COUNTERS, LARGEST, SLOTS, counter_of

cdef enum:
    DEPTH = 2  # in a crowded table, more rows let more keys through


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
        self.threshold = threshold
        while LARGEST[level] < self.threshold:
            level += 1
        self.row_counters = COUNTERS[level] * self.table.grid.width
        self.roomy_arrivals = <size_t>(roomy_part * self.row_counters)

    cdef void take(self, const Event* events, size_t n) noexcept nogil:
        cdef Grid grid = Grid(self.table.grid.words, self.table.grid.width, DEPTH, self.table.grid.multipliers)
        cdef Reading[DEPTH] readings
        cdef size_t i, arrivals = 0
        cdef u64 estimate, target, threshold = self.threshold
        prefetch_start(&grid, events, n)
        for i in range(n):
            prefetch_ahead(&grid, events, i, n)
            estimate = least(&grid, events[i].key.hash, readings)
            target = min(estimate + max(events[i].count, 0), threshold)
            arrivals += (estimate < threshold) & (target == threshold)
            raise_cells(&grid, events[i].key.hash, readings, target)
        self.arrivals += arrivals
        if self.arrivals <= self.roomy_arrivals:
            self.roomy_total = self.magnitudes


@cython.final
cdef class Sieve(Sink):
    """Estimates 0 for a key of the Screening's share that is certainly below its threshold, and otherwise the most."""

    cdef uint16_t* marks  # for each word of the table, a bit for each slot
    cdef size_t width
    cdef const u64* multipliers

    def __cinit__(self, Screening screening not None):
        cdef Grid grid = screening.table.grid
        cdef size_t i
        self.width, self.multipliers = grid.width, grid.multipliers
        self.marks = <uint16_t*>allocate_or_raise(self.nbytes)
        with nogil:
            for i in range(DEPTH * grid.width):
                self.marks[i] = slots_that_reach(grid.words[i], screening.threshold)

    def __dealloc__(self):
        free(self.marks)

    @property
    def nbytes(self):
        return DEPTH * self.width * sizeof(uint16_t)

    cdef inline const uint16_t* marks_of(self, u64 key_hash, size_t row) noexcept nogil:
        return self.marks + row * self.width + high_product(key_hash * self.multipliers[row], self.width)

    cdef inline i64 bound(self, u64 key_hash) noexcept nogil:
        cdef size_t row
        cdef i64 passes = 1
        for row in range(<size_t>DEPTH):
            passes &= self.marks_of(key_hash, row)[0] >> slot_of(key_hash * self.multipliers[row])
        return -passes & MAX_TOTAL

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        return self.bound(key.hash)

    cdef void estimate_batch(self, const Event* events, size_t n, i64* estimates) noexcept nogil:
        cdef size_t i
        for i in range(n):
            estimates[i] = self.bound(events[i].key.hash)


cdef inline uint16_t slots_that_reach(u64 word, u64 threshold) noexcept nogil:
    cdef size_t slot
    cdef uint16_t marks = 0
    for slot in range(<size_t>SLOTS):
        marks |= (counter_of(word, slot) >= threshold) << slot
    return marks
