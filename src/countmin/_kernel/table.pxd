from .key cimport Event, Key
from .native cimport high_product, i64, prefetch, u32, u64, unlikely
from .sink cimport Sink
from .word cimport LARGEST, SLOTS, counter_of, level_of, offset_of


cdef enum:
    MAX_DEPTH = 64

cdef u64[MAX_DEPTH] MULTIPLIERS

cdef struct Grid:
    u64* words  # row after row
    size_t width, depth

cdef struct Cell:
    u64* word
    size_t slot


cdef class Table(Sink):
    cdef Grid grid
    cdef readonly bint conservative
    cdef readonly u64 writes  # changes whenever the words do

    cdef void absorb(self, Table other) noexcept nogil
    cdef void wipe(self) noexcept nogil


cdef u64 widened(u64 word, size_t slot, u64 value, bint conservative) noexcept nogil


cdef inline Cell locate(const Grid* grid, u64 key_hash, size_t row) noexcept nogil:
    # Each row remixes the hash. With the usual h1 + row * h2, keys would collide in every row at once with
    # probability 1 / width**2, whatever the depth.
    cdef u64 mixed = key_hash * MULTIPLIERS[row]
    return Cell(grid.words + row * grid.width + high_product(mixed, grid.width), <u32>mixed * <u64>SLOTS >> 32)


cdef inline void prefetch_cells(const Grid* grid, u64 key_hash) noexcept nogil:
    cdef size_t row
    for row in range(grid.depth):
        prefetch(locate(grid, key_hash, row).word)


cdef inline u64 least(const Grid* grid, u64 key_hash, Cell* cells) noexcept nogil:
    """The key's estimate. Its cells, one a row, are left in `cells`."""
    cdef size_t row
    cdef u64 estimate = LARGEST[3]
    for row in range(grid.depth):
        cells[row] = locate(grid, key_hash, row)
        estimate = min(estimate, counter_of(cells[row].word[0], cells[row].slot))
    return estimate


cdef inline void raise_cell(Cell cell, u64 target) noexcept nogil:
    cdef u64 word = cell.word[0], value = counter_of(word, cell.slot)
    if unlikely(target > LARGEST[level_of(word)]):
        cell.word[0] = widened(word, cell.slot, target, True)
    else:
        cell.word[0] = word + ((max(value, target) - value) << offset_of(word, cell.slot))


cdef inline void raise_cells(const Grid* grid, const Cell* cells, u64 target) noexcept nogil:
    cdef size_t row
    for row in range(grid.depth):
        raise_cell(cells[row], target)


cdef inline void add_to_cell(Cell cell, u64 count) noexcept nogil:
    cdef u64 word = cell.word[0], value = counter_of(word, cell.slot) + count
    if unlikely(value > LARGEST[level_of(word)]):
        cell.word[0] = widened(word, cell.slot, value, False)
    else:
        cell.word[0] = word + (count << offset_of(word, cell.slot))
