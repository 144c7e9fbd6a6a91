# What each key has used of its allowance in one period: a conservative table, and credits for the cleared keys.
#
# A conservative table cannot subtract, and lowering a key's counters would lower other keys' estimates. So clearing a
# key notes its estimate as its credit, and from then on it has used its estimate less that credit. Each use raises the
# estimate by its whole cost, so this is never under. A credit that finds no room replaces a smaller one, which only
# makes that key's limit stricter again.
#
# The caller holds the file's lock. The writes come in such an order that a kill between any two lets no key use more.

from libc.string cimport memset

from .shared_file cimport STRICTLY, in_order
from ..core.native cimport MAX_TOTAL, high_product, i64, u64
from ..tables.table cimport USUAL_DEPTH, Grid, Reading, least, raise_cells, usual


cdef enum:
    NEIGHBOURS = 8  # the places in which a key's credit may be

cdef struct Credit:
    u64 key_hash
    i64 amount

cdef struct Marks:
    i64 period  # its number, or 0 while it has none
    i64 has_counts, has_credits

cdef struct Usage:
    Marks* marks
    Grid grid
    Credit* credits
    size_t credit_count  # a multiple of NEIGHBOURS


cdef inline Credit* credit_for(const Usage* usage, u64 key_hash) noexcept nogil:
    """The key's credit, or else the smallest of those whose place it may take."""
    cdef Credit* near = usage.credits + NEIGHBOURS * high_product(key_hash, usage.credit_count // NEIGHBOURS)
    cdef Credit* smallest = near
    cdef size_t i
    for i in range(<size_t>NEIGHBOURS):
        if near[i].key_hash == key_hash:
            return near + i
        if near[i].amount < smallest.amount:
            smallest = near + i
    return smallest


cdef inline i64 estimate_in(const Usage* usage, u64 key_hash, Reading* readings) noexcept nogil:
    cdef Grid grid = usual(&usage.grid)
    return least(&grid, key_hash, readings)


cdef inline i64 used_by(const Usage* usage, u64 key_hash) noexcept nogil:
    cdef Reading[USUAL_DEPTH] readings
    cdef i64 estimate = estimate_in(usage, key_hash, readings)
    cdef const Credit* credit
    if usage.marks.has_credits:
        credit = credit_for(usage, key_hash)
        if credit.key_hash == key_hash:
            return estimate - min(max(credit.amount, 0), estimate)
    return estimate


cdef inline void use(Usage* usage, u64 key_hash, i64 cost) noexcept nogil:
    cdef Reading[USUAL_DEPTH] readings
    cdef Grid grid = usual(&usage.grid)
    cdef i64 estimate = estimate_in(usage, key_hash, readings)
    usage.marks.has_counts = True
    in_order(STRICTLY)
    raise_cells(&grid, key_hash, readings, min(estimate + cost, MAX_TOTAL))


cdef inline void give_credit(Usage* usage, u64 key_hash) noexcept nogil:
    cdef Reading[USUAL_DEPTH] readings
    cdef i64 estimate = estimate_in(usage, key_hash, readings)
    cdef Credit* credit = credit_for(usage, key_hash)
    if estimate:
        usage.marks.has_credits, credit.amount = True, 0
        in_order(STRICTLY)
        credit.key_hash = key_hash
        in_order(STRICTLY)
        credit.amount = estimate


cdef inline void wipe_usage(Usage* usage) noexcept nogil:
    """Empty it, and leave it without a period."""
    usage.marks.period = 0
    in_order(STRICTLY)
    if usage.marks.has_counts:
        memset(usage.grid.words, 0, usage.grid.width * usage.grid.depth * sizeof(u64))
    if usage.marks.has_credits:
        memset(usage.credits, 0, usage.credit_count * sizeof(Credit))
    in_order(STRICTLY)
    usage.marks.has_counts = usage.marks.has_credits = False
