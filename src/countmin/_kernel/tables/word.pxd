# One 64-bit word of a table. Its top 2 bits are its level, and the rest holds
#
#     level 0: 12 counters of 5 bits     level 1: 6 of 10     level 2: 3 of 20     level 3: 1 of 62
#
# A key owns one of 12 slots, and a counter at level 1, 2 or 3 serves 2, 4 or 12 neighbouring slots. When a counter
# would overflow, the word moves up a level and neighbours fuse: by sum in a plain table, by maximum in a
# conservative one. SALSA (Ben Basat et al. 2021) fuses single counters; doing it by word keeps merging simple.

from ..core.native cimport u8, u64


cdef extern from * nogil:
    """
    #ifndef COUNTMIN_WORD_TABLES
    #define COUNTMIN_WORD_TABLES
    #define LEVELS 31, 1023, 1048575, (UINT64_C(1) << 62) - 1
    static const uint64_t LARGEST[12 * 4] = {
        LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS, LEVELS,
    };
    static const uint8_t COUNTERS[4] = {12, 6, 3, 1}, SLOTS_EACH[4] = {1, 2, 4, 12};
    static const uint8_t OFFSET[12 * 4] = {
        0, 0, 0, 0,     5, 0, 0, 0,     10, 10, 0, 0,   15, 10, 0, 0,
        20, 20, 20, 0,  25, 20, 20, 0,  30, 30, 20, 0,  35, 30, 20, 0,
        40, 40, 40, 0,  45, 40, 40, 0,  50, 50, 40, 0,  55, 50, 40, 0,
    };
    #endif
    """
    const u64* LARGEST  # by level, or by `place_of`: the most that the counter holds
    const u8* COUNTERS  # by level
    const u8* SLOTS_EACH  # by level: how many slots share a counter
    const u8* OFFSET  # by `place_of`: the counter's lowest bit

cdef enum:
    SLOTS = 12


cdef inline size_t level_of(u64 word) noexcept nogil:
    return word >> 62


cdef inline size_t place_of(u64 word, size_t slot) noexcept nogil:
    return slot << 2 | word >> 62  # one instruction


cdef inline u64 counter_of(u64 word, size_t slot) noexcept nogil:
    return word >> OFFSET[place_of(word, slot)] & LARGEST[level_of(word)]


cdef inline void fuse(u64* counters, size_t level, bint by_maximum) noexcept nogil:
    """Turn the counters of `level` into those of the next."""
    cdef size_t i, j, group = 3 if level == 2 else 2
    cdef u64 fused
    for i in range(COUNTERS[level + 1]):
        fused = 0
        for j in range(i * group, (i + 1) * group):
            fused = max(fused, counters[j]) if by_maximum else fused + counters[j]
        counters[i] = fused


cdef inline void unpack(u64 word, size_t level, bint by_maximum, u64* counters) noexcept nogil:
    """The word's counters, fused up to `level`, which is at least its own."""
    cdef size_t i, own = level_of(word)
    for i in range(COUNTERS[own]):
        counters[i] = counter_of(word, i * SLOTS_EACH[own])
    for i in range(own, level):
        fuse(counters, i, by_maximum)


cdef inline u64 pack(u64* counters, size_t level, bint by_maximum) noexcept nogil:
    """The word at the lowest level, from `level` up, that holds these counters."""
    cdef size_t i
    cdef u64 word, bits
    while True:
        word, bits = <u64>level << 62, 0
        for i in range(COUNTERS[level]):
            bits |= counters[i]
            word |= counters[i] << 5 * i * SLOTS_EACH[level]
        if bits <= LARGEST[level] or level == 3:
            return word
        fuse(counters, level, by_maximum)
        level += 1


cdef inline u64 summed(u64 a, u64 b, bint by_maximum) noexcept nogil:
    """The word that has the sums of two words' counters. A sum stops at the most that the top level holds."""
    cdef u64[SLOTS] sums, added
    cdef size_t i, level = max(level_of(a), level_of(b))
    if not a:
        return b
    unpack(a, level, by_maximum, sums)
    unpack(b, level, by_maximum, added)
    for i in range(COUNTERS[level]):
        sums[i] = min(sums[i] + added[i], LARGEST[3])
    return pack(sums, level, by_maximum)
