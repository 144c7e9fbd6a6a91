# The repeat filter's hash table, in which nearly every search reads one cache line.
#
# An entry is one word. From the top, it has the bit NEWER, the low 27 bits of a pair's hash, and the low 36 bits of the
# time at which the pair was counted. The high 32 bits of the hash pick the pair's home, a line of eight slots. What
# does not fit there goes on to the next line, so a search ends at the first line with an empty slot.
#
# The entries are of two generations, each of which has at most three in eight slots. In a full line, a newer entry
# takes the place of an older one, which moves on instead. So a newer entry is away from home only behind lines that are
# full of newer entries, and the older generation can be dropped without moving any entry or cutting any search short.
#
# A line whose last slot holds ONWARD is searched past although it is not full. See released_sightings.pyx.

from ..core.native cimport i64, likely, prefetch, trailing_zeros, u32, u64


cdef extern from "cache_line.h" nogil:
    unsigned slots_where "cm_slots_where"(const u64* line, u64 mask, u64 value)

cdef extern from * nogil:
    const u64 NEWER "(UINT64_C(1) << 63)"
    const u64 PAIR_MASK "(((UINT64_C(1) << 27) - 1) << 36)"
    const u64 TIME_MASK "((UINT64_C(1) << 36) - 1)"
    const u64 UNDONE "(UINT64_C(1) << 32)"  # of no pair; it keeps its line as full as it was
    const u64 ONWARD "(UINT64_C(2) << 32)"

cdef enum:
    TIME_BITS = 36
    SLOTS = 8  # in a line
    SHARE = 3  # how many of them a generation may have, on average

cdef struct Sightings:
    u64* entries  # 0 is an empty slot
    u32* places  # the high bits of each entry's hash, for as long as the table may grow
    size_t lines
    size_t newer_count
    size_t older_count


cdef Sightings new_table(size_t lines, bint may_grow) noexcept nogil
cdef void release(Sightings* table) noexcept nogil
cdef bint grow(Sightings* table, size_t lines, bint may_grow) noexcept nogil
cdef void drop_older(Sightings* table) noexcept nogil
cdef void recount(Sightings* table) noexcept nogil
cdef u64* find(const Sightings* table, u32 place, u64 entry, u64 span) noexcept nogil
cdef void put(Sightings* table, u32 place, u64 entry) noexcept nogil
cdef bint note_by_search(Sightings* table, u32 place, u64 entry, u64 span) noexcept nogil


cdef inline size_t bytes_for(size_t lines, bint may_grow) noexcept nogil:
    return lines * SLOTS * (sizeof(u64) + may_grow * sizeof(u32))


cdef inline size_t bytes_of(const Sightings* table) noexcept nogil:
    return bytes_for(table.lines, table.places != NULL)


cdef inline u32 place_of(u64 pair) noexcept nogil:
    return pair >> 32


cdef inline u64 entry_for(u64 pair, i64 ticks) noexcept nogil:
    """Return a pair's entry at this time, without the bit of its generation."""
    return (pair << TIME_BITS & PAIR_MASK or TIME_MASK + 1) | ticks & TIME_MASK


cdef inline u64* home_of(const Sightings* table, u32 place) noexcept nogil:
    return table.entries + SLOTS * (place * table.lines >> 32)


cdef inline u64* next_line(const Sightings* table, u64* line) noexcept nogil:
    return line + SLOTS if line + SLOTS < table.entries + SLOTS * table.lines else table.entries


cdef inline void prefetch_home(const Sightings* table, u64 pair) noexcept nogil:
    """Fetch the next line too. One search in eight needs it, and it would take longer to find out which."""
    cdef const u64* home = home_of(table, place_of(pair))
    prefetch(home)
    prefetch(home + SLOTS)


cdef inline unsigned empty_slots(const u64* line) noexcept nogil:
    return slots_where(line, ~<u64>0, 0)


cdef inline bint leads_onward(const u64* line) noexcept nogil:
    return line[SLOTS - 1] & ~NEWER == ONWARD


cdef inline bint ends_search(const u64* line) noexcept nogil:
    return empty_slots(line) and not leads_onward(line)


cdef inline void store(Sightings* table, u64* slot, u32 place, u64 entry) noexcept nogil:
    slot[0] = entry
    if table.places != NULL:
        table.places[slot - table.entries] = place


cdef inline bint note(Sightings* table, u64 pair, i64 ticks, u64 span) noexcept nogil:
    """Note a sighting in the newer generation, which must have room. Return whether none is less than `span` away."""
    cdef u32 place = place_of(pair)
    cdef u64 entry = entry_for(pair, ticks)
    cdef u64* home = home_of(table, place)
    if likely(not slots_where(home, PAIR_MASK, entry) and ends_search(home)):
        store(table, home + trailing_zeros(empty_slots(home)), place, NEWER | entry)
        table.newer_count += 1
        return True
    return note_by_search(table, place, entry, span)
