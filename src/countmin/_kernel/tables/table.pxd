from ..core.key cimport LEAD, Event, Key
from ..core.native cimport high_product, i64, prefetch, u32, u64, unlikely
from ..core.sink cimport Sink
from .word cimport LARGEST, OFFSET, SLOTS, place_of


cdef enum:
    MAX_DEPTH = 64
    USUAL_DEPTH = 4  # gets loops of its own, unrolled
    COARSE_DEPTH = 2  # of a window's coarse tables, in which each row costs a miss of the cache

cdef struct Grid:
    u64* words  # row after row
    size_t width, depth
    const u64* multipliers  # one a row

cdef struct Cell:
    u64* word
    size_t slot

cdef struct Reading:
    u64* address
    u64 word, offset, largest, value


cdef class Table(Sink):
    cdef Grid grid
    cdef readonly bint conservative
    cdef readonly u64 writes  # rises by at least the number of words that change in any one row

    cdef void absorb(self, Table other) noexcept nogil
    cdef void cover(self, Table other) noexcept nogil
    cdef void limit(self, Table other) noexcept nogil
    cdef bint resize(self, size_t width) noexcept nogil
    cdef void wipe(self) noexcept nogil


cdef u64 widened(u64 word, size_t slot, u64 value, bint conservative) noexcept nogil
cdef void raise_widening(Grid grid, u64 key_hash, u64 target) noexcept nogil


cdef inline size_t slot_of(u64 mixed) noexcept nogil:
    return <u32>mixed * <u64>SLOTS >> 32


cdef inline Cell locate(const Grid* grid, u64 key_hash, size_t row) noexcept nogil:
    # Each row remixes the hash. With the usual h1 + row * h2, keys would collide in every row at once with
    # probability 1 / width**2, whatever the depth.
    cdef u64 mixed = key_hash * grid.multipliers[row]
    return Cell(grid.words + row * grid.width + high_product(mixed, grid.width), slot_of(mixed))


cdef inline Grid usual(const Grid* grid) noexcept nogil:
    """A grid of the usual depth, in a form that tells the compiler so."""
    return Grid(grid.words, grid.width, USUAL_DEPTH, grid.multipliers)


cdef inline Reading read_cell(Cell cell) noexcept nogil:
    cdef u64 word = cell.word[0], place = place_of(word, cell.slot)
    return Reading(cell.word, word, OFFSET[place], LARGEST[place], word >> OFFSET[place] & LARGEST[place])


cdef inline void prefetch_cells(const Grid* grid, u64 key_hash) noexcept nogil:
    cdef size_t row
    for row in range(grid.depth):
        prefetch(locate(grid, key_hash, row).word)


cdef inline void prefetch_start(const Grid* grid, const Event* events, size_t n) noexcept nogil:
    cdef size_t i
    for i in range(min(n, <size_t>LEAD)):
        prefetch_cells(grid, events[i].key.hash)


cdef inline void prefetch_ahead(const Grid* grid, const Event* events, size_t i, size_t n) noexcept nogil:
    if i + LEAD < n:
        prefetch_cells(grid, events[i + LEAD].key.hash)


cdef inline u64 least(const Grid* grid, u64 key_hash, Reading* readings) noexcept nogil:
    """The key's estimate. What was read, one a row, is left in `readings`."""
    cdef size_t row
    cdef u64 estimate = <u64>-1
    for row in range(grid.depth):
        readings[row] = read_cell(locate(grid, key_hash, row))
        estimate = min(estimate, readings[row].value)
    return estimate


cdef inline bint raise_in_place(const Reading* readings, size_t depth, u64 target, bint by_one) noexcept nogil:
    """Raise each counter that was just read to at least `target`. False, with nothing changed, if a word is too narrow.

    `by_one` promises that no counter is further below the target than that, which is quicker.
    """
    cdef u64 largest = <u64>-1
    cdef i64 rise
    cdef size_t row
    for row in range(depth):
        largest &= readings[row].largest
    if unlikely(target > largest):
        return False
    for row in range(depth):
        rise = readings[row].value < target if by_one else max(readings[row].value, target) - readings[row].value
        readings[row].address[0] += <u64>rise << readings[row].offset
    return True


cdef inline void raise_cell(Cell cell, u64 target) noexcept nogil:
    if read_cell(cell).value < target:
        cell.word[0] = widened(cell.word[0], cell.slot, target, True)


cdef inline void raise_cells(const Grid* grid, u64 key_hash, const Reading* readings, u64 target) noexcept nogil:
    """The conservative update, after `least`."""
    if not raise_in_place(readings, grid.depth, target, False):
        raise_widening(grid[0], key_hash, target)


cdef inline void add_to_cell(Cell cell, u64 count) noexcept nogil:
    cdef Reading reading = read_cell(cell)
    if unlikely(reading.value + count > reading.largest):
        cell.word[0] = widened(reading.word, cell.slot, reading.value + count, False)
    else:
        cell.word[0] = reading.word + (count << reading.offset)
