"""Read-only passes over whole tables."""

from libc.string cimport memset

from ..core.native cimport bin_shift, u64, u128
from .table cimport Table
from .word cimport COUNTERS, SLOTS, SLOTS_EACH, level_of, unpack

cdef enum:
    BIN_BITS = 12
    BINS = 1 << BIN_BITS

COUNTERS_AT_LEVEL = tuple([COUNTERS[level] for level in range(4)])


def usage(Table table not None):
    """How many counters there are, how many of them are not 0, and the largest."""
    cdef u64[SLOTS] counters
    cdef u64 word, largest = 0
    cdef size_t i, j, present = 0, used = 0
    with nogil:
        for i in range(table.grid.width * table.grid.depth):
            word = table.grid.words[i]
            unpack(word, level_of(word), False, counters)
            present += COUNTERS[level_of(word)]
            for j in range(COUNTERS[level_of(word)]):
                used += counters[j] != 0
                largest = max(largest, counters[j])
    return present, used, largest


def counters_of_word(Table table not None, size_t row, size_t column):
    if row >= table.grid.depth or column >= table.grid.width:
        raise IndexError("the table has no such word")
    cdef u64[SLOTS] counters
    cdef u64 word = table.grid.words[row * table.grid.width + column]
    unpack(word, level_of(word), False, counters)
    return [counters[i] for i in range(COUNTERS[level_of(word)])]


def is_sound(Table table not None, u64 total):
    """Whether these words could come of counting `total`. If not, counting on could overflow them."""
    cdef u64[SLOTS] counters
    cdef u64 word
    cdef u128 row_sum
    cdef size_t row, i, j
    for row in range(table.grid.depth):
        row_sum = 0
        for i in range(row * table.grid.width, (row + 1) * table.grid.width):
            word = table.grid.words[i]
            if not word:
                continue
            if level_of(word) < 3 and word >> 60 & 3:
                return False
            unpack(word, level_of(word), False, counters)
            for j in range(COUNTERS[level_of(word)]):
                row_sum += counters[j]
                if counters[j] > total:
                    return False
        if not table.conservative and row_sum != total:
            return False
    return True


def slot_quantile(Table table not None, size_t level, u64 rank):
    """The counter that the slot of this rank (from 0, ascending) sees, with every word fused to at least `level`."""
    cdef u64[BINS] slots
    cdef u64[SLOTS] counters
    cdef u64 word, low = 0, high = min(<u64>table.total, <u64>BINS - 1)  # one pass finds most quantiles
    cdef size_t i, j, seen_at
    cdef int shift
    with nogil:
        while low < high:  # each pass narrows the range to one bin
            shift = bin_shift(high - low, BIN_BITS)
            memset(slots, 0, sizeof(slots))
            for i in range(table.grid.width * table.grid.depth):
                word = table.grid.words[i]
                seen_at = max(level, level_of(word))
                unpack(word, seen_at, table.conservative, counters)
                for j in range(COUNTERS[seen_at]):
                    if low <= counters[j] <= high:
                        slots[(counters[j] - low) >> shift] += SLOTS_EACH[seen_at]
            i = 0
            while i < BINS and rank >= slots[i]:
                rank -= slots[i]
                i += 1
            if i == BINS:  # it is above the range
                low, high = min(high + 1, <u64>table.total), table.total
            else:
                low += <u64>i << shift
                high = min(high, low + (<u64>1 << shift) - 1)
    return low


def row_products(Table a not None, Table b not None):
    """For each row of two plain tables of one shape, the dot product, with each pair of words at one level."""
    cdef u64[SLOTS] mine, theirs
    cdef u128 product
    cdef size_t row, i, j, level
    products = []
    for row in range(a.grid.depth):
        product = 0
        with nogil:
            for i in range(row * a.grid.width, (row + 1) * a.grid.width):
                level = max(level_of(a.grid.words[i]), level_of(b.grid.words[i]))
                unpack(a.grid.words[i], level, False, mine)
                unpack(b.grid.words[i], level, False, theirs)
                for j in range(COUNTERS[level]):
                    product += <u128>mine[j] * theirs[j]
        products.append(<object><u64>(product >> 64) << 64 | <object><u64>product)
    return products
