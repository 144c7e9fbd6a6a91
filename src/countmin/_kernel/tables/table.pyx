"""The Count-Min table: `depth` rows of `width` words that widen (see word.pxd).

At worst a word is the textbook's one counter, so the textbook's guarantee holds. A plain word stands at the lowest
level that holds its sums, so without removals a plain table does not depend on the order of its input.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdlib cimport free
from libc.string cimport memset

from ..core.key cimport set_integer
from ..core.native cimport MAX_TOTAL, allocate, allocate_or_raise
from .widths cimport Overlaps, cover_grid, next_overlap, overlaps_in
from .whole_words cimport lowest
from .word cimport SLOTS_EACH, level_of, pack, summed, unpack

cdef enum:
    CACHED_WORDS = 1 << 15  # up to 256 KiB, a table is so near in the cache that prefetching only costs

cdef u64[MAX_DEPTH] MULTIPLIERS
cdef Key row_number
cdef size_t row_index
for row_index in range(<size_t>MAX_DEPTH):
    set_integer(&row_number, row_index, False, 0)
    MULTIPLIERS[row_index] = row_number.hash | 1

DEPTH_LIMIT = MAX_DEPTH
COARSE_TABLE_DEPTH = COARSE_DEPTH


cdef u64 widened(u64 word, size_t slot, u64 value, bint conservative) noexcept nogil:
    """The word with the slot's counter set to a value that may not fit at its level."""
    cdef u64[SLOTS] counters
    cdef size_t level = level_of(word)
    unpack(word, level, conservative, counters)
    counters[slot // SLOTS_EACH[level]] = value
    return pack(counters, level, conservative)


cdef void raise_widening(Grid grid, u64 key_hash, u64 target) noexcept nogil:
    cdef size_t row
    for row in range(grid.depth):
        raise_cell(locate(&grid, key_hash, row), target)


cdef inline i64 count_events(Grid grid, bint conservative, const Event* events, size_t n) noexcept nogil:
    cdef Reading[MAX_DEPTH] readings
    cdef size_t i, row, prefetched = n if grid.width * grid.depth > CACHED_WORDS else 0
    cdef u64 key_hash, count, total = 0
    prefetch_start(&grid, events, prefetched)
    for i in range(n):
        prefetch_ahead(&grid, events, i, prefetched)
        key_hash, count = events[i].key.hash, events[i].count
        total += count
        if conservative:
            raise_cells(&grid, key_hash, readings, least(&grid, key_hash, readings) + count)
        else:
            for row in range(grid.depth):
                add_to_cell(locate(&grid, key_hash, row), count)
    return total


cdef inline void estimate_events(Grid grid, const Event* events, size_t n, i64* estimates) noexcept nogil:
    cdef Reading[MAX_DEPTH] readings
    cdef size_t i, prefetched = n if grid.width * grid.depth > CACHED_WORDS else 0
    prefetch_start(&grid, events, prefetched)
    for i in range(n):
        prefetch_ahead(&grid, events, i, prefetched)
        estimates[i] = least(&grid, events[i].key.hash, readings)


@cython.final
cdef class Table(Sink):
    """Its buffer is its words, for saving and loading in place."""

    def __cinit__(self, size_t width, size_t depth, bint conservative):
        if not (0 < width <= <size_t>1 << 40 and 0 < depth <= MAX_DEPTH):
            raise ValueError(f"no table has the shape {depth} x {width}")
        self.grid = Grid(<u64*>allocate_or_raise(8 * width * depth), width, depth, &MULTIPLIERS[0])
        self.conservative = conservative

    def __dealloc__(self):
        free(self.grid.words)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.grid.words, self.nbytes, False, flags)

    @property
    def width(self):
        return self.grid.width

    @property
    def depth(self):
        return self.grid.depth

    @property
    def nbytes(self):
        return 8 * self.grid.width * self.grid.depth

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        self.writes += n
        if self.grid.depth != USUAL_DEPTH:
            self.total += count_events(self.grid, self.conservative, events, n)
        elif self.conservative:
            self.total += count_events(usual(&self.grid), True, events, n)
        else:
            self.total += count_events(usual(&self.grid), False, events, n)

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        cdef Reading[MAX_DEPTH] readings
        return least(&self.grid, key.hash, readings)

    cdef void estimate_batch(self, const Event* events, size_t n, i64* estimates) noexcept nogil:
        if self.grid.depth == USUAL_DEPTH:
            estimate_events(usual(&self.grid), events, n, estimates)
        else:
            estimate_events(self.grid, events, n, estimates)

    cdef void absorb(self, Table other) noexcept nogil:
        """Add the counters of `other`. A conservative table also takes one of any width, and with more rows."""
        cdef Overlaps theirs
        cdef u64* word = self.grid.words
        cdef u64 added
        cdef size_t row, _
        for row in range(self.grid.depth):
            theirs = overlaps_in(&other.grid, row, self.grid.width)
            for _ in range(self.grid.width):
                added = next_overlap(&theirs)
                if added:  # a page that stays empty takes no memory
                    word[0] = summed(word[0], added, self.conservative)
                word += 1
        self.total = min(self.total + other.total, MAX_TOTAL)
        self.writes += self.grid.width

    cdef void cover(self, Table other) noexcept nogil:
        """Raise a conservative table so that no estimate is below that of `other`, which may have any width."""
        cover_grid(&self.grid, &other.grid)
        self.writes += self.grid.width

    cdef void limit(self, Table other) noexcept nogil:
        """Lower a conservative table's counters to those of another bound on the same counts, in the rows of that."""
        cdef Overlaps theirs
        cdef u64* word = self.grid.words
        cdef size_t row, _
        for row in range(min(self.grid.depth, other.grid.depth)):
            theirs = overlaps_in(&other.grid, row, self.grid.width)
            for _ in range(self.grid.width):
                word[0] = lowest(word[0], next_overlap(&theirs))
                word += 1
        self.writes += self.grid.width

    cdef bint resize(self, size_t width) noexcept nogil:
        """Give a conservative table another width, and no lower estimates. False if there is no memory for that."""
        if width == self.grid.width:
            return True
        cdef Grid old = self.grid
        cdef u64* words = <u64*>allocate(8 * width * old.depth)
        if words == NULL:
            return False
        self.grid = Grid(words, width, old.depth, old.multipliers)
        cover_grid(&self.grid, &old)
        free(old.words)
        self.writes += width
        return True

    cdef void wipe(self) noexcept nogil:
        memset(self.grid.words, 0, 8 * self.grid.width * self.grid.depth)
        self.total = 0
        self.writes += self.grid.width

    def merge(self, Table other not None):
        """Add a table of the same shape. A conservative table also takes one of any width, and with more rows."""
        if other.grid.depth < self.grid.depth:
            raise ValueError("the other table has too few rows")
        with nogil:
            self.absorb(other)

    def set_width(self, size_t width):
        """Give a conservative table another width. No view of its buffer may be used afterwards."""
        if not (0 < width <= <size_t>1 << 40 and self.resize(width)):
            raise MemoryError(f"this machine cannot spare a table of {width:,} words a row")

    def clear(self):
        self.wipe()

    def cells(self, u64 key_hash):
        """For each row, the key's counter and the level of its word."""
        cdef Reading[MAX_DEPTH] readings
        least(&self.grid, key_hash, readings)
        return [(readings[row].value, level_of(readings[row].word)) for row in range(self.grid.depth)]

    def remove(self, u64 key_hash, u64 count):
        """Take `count` from a key of a plain table, unless its estimate is less. Return that estimate."""
        cdef Reading[MAX_DEPTH] readings
        cdef u64 estimate = least(&self.grid, key_hash, readings)
        cdef size_t row
        if count <= estimate:
            for row in range(self.grid.depth):
                readings[row].address[0] -= count << readings[row].offset
            self.total -= count
            self.writes += 1
        return estimate
