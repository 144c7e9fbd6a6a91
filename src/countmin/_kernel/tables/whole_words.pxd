# Compares all the counters of two conservative words at once. See word.pxd for a word's layout.
#
# With every other counter masked out, the rest have room for a guard bit each. One subtraction then compares them all.

from ..core.native cimport u64
from .word cimport level_of


cdef extern from * nogil:
    """
    #ifndef COUNTMIN_WHOLE_WORDS
    #define COUNTMIN_WHOLE_WORDS
    static const uint64_t EVEN_STARTS[3] = {0x4010040100401, 0x10000100001, 0x10000000001};
    #endif
    """
    const u64* EVEN_STARTS  # by level: the lowest bit of each counter with an even number
    const u64 COUNTER_BITS "((UINT64_C(1) << 60) - 1)"  # of a word below the top level


cdef inline u64 even_counters(u64 counters, size_t level) noexcept nogil:
    return counters & ((EVEN_STARTS[level] << (5 << level)) - EVEN_STARTS[level])


cdef inline u64 odd_counters(u64 counters, size_t level) noexcept nogil:
    """The counters with odd numbers, moved to the places of those with even ones."""
    return even_counters((counters & COUNTER_BITS) >> (5 << level), level)


cdef inline u64 higher_of_each(u64 a, u64 b, size_t level) noexcept nogil:
    """The higher counter at each even place, of two words that are empty at the odd ones."""
    cdef u64 guards = EVEN_STARTS[level] << (5 << level)
    cdef u64 a_wins = ((a | guards) - b) & guards
    cdef u64 from_a = a_wins - (a_wins >> (5 << level))
    return a & from_a | b & ~from_a


cdef inline u64 at_level(u64 word, size_t level) noexcept nogil:
    """The word with its counters fused up to this level, which is at least its own."""
    cdef size_t own
    for own in range(level_of(word), level):
        word = higher_of_each(even_counters(word, own), odd_counters(word, own), own)
        if own == 2:  # three counters become one
            word = max(word << 24 >> 24, word >> 40)
        word |= <u64>(own + 1) << 62
    return word


cdef inline u64 highest(u64 a, u64 b) noexcept nogil:
    """The word in which each slot has the higher of its two counters."""
    cdef size_t level = max(level_of(a), level_of(b))
    a, b = at_level(a, level), at_level(b, level)
    if level == 3:
        return max(a, b)
    cdef u64 even = higher_of_each(even_counters(a, level), even_counters(b, level), level)
    cdef u64 odd = higher_of_each(odd_counters(a, level), odd_counters(b, level), level)
    return <u64>level << 62 | odd << (5 << level) | even


cdef inline u64 lowest(u64 a, u64 b) noexcept nogil:
    """The word in which each slot has the lower of its two counters, at the higher of their levels."""
    cdef size_t level = max(level_of(a), level_of(b))
    a, b = at_level(a, level), at_level(b, level)
    return a ^ b ^ highest(a, b)
