"""Reads the repeat filter that releases up to 0.3 saved, which had a hash table for each generation.

An entry of theirs is the low 28 bits of a pair's hash, above the 36 bits of its time. It lies in the first free slot
from the one that the high bits of the hash pick. While a table could grow, each entry's whole hash follows the entries.

Without the whole hash, an entry's home is only known to lie between the start of its run of taken slots and its own
slot. So it goes to the last line that could be its home, and the lines before that get ONWARD. Those marks are of the
entry's generation, and leave with it.
"""

from .repeats cimport Repeats
from .sightings cimport (
    NEWER, ONWARD, SHARE, SLOTS, TIME_BITS, UNDONE, Sightings, entry_for, find, home_of, next_line, place_of, put
)
from ..core.native cimport i64, read64, u8, u32, u64, u128

cdef enum:
    SLOTS_A_LINE = 4  # so many slots of a released table held as many pairs as a generation has in a line
    RELEASED_UNDONE = 1

cdef struct Released:
    const u8* entries
    const u8* hashes  # or NULL
    size_t size
    u64 generation  # NEWER or 0


def restore_released(Repeats repeats not None, numbers, bytes tables not None):
    """Fill a new filter from a released one's numbers and tables. If this is False, drop the filter."""
    offset, older_size, older_first, older_latest, newer_size, newer_first, newer_latest, *lapses = numbers
    if not 0 <= older_size <= newer_size or not newer_size:
        return False
    # Only a table of the largest size lacks its hashes.
    newer_words = 2 if len(tables) == 16 * (older_size + newer_size) else 1
    older_words = 2 if older_size < newer_size else newer_words
    if len(tables) != 8 * (older_words * older_size + newer_words * newer_size):
        return False
    cdef const u8* data = tables
    cdef Released older = released(data, older_size, older_words == 2, 0)
    cdef Released newer = released(data + <size_t>(8 * older_words * older_size), newer_size, newer_words == 2, NEWER)
    cdef size_t lines = (newer.size + SLOTS_A_LINE - 1) // SLOTS_A_LINE
    if max(taken_slots(&older), taken_slots(&newer)) > SHARE * lines:
        return False

    repeats.start_from([offset, older_first, older_latest, newer_first, newer_latest, *lapses], lines, newer_words == 2)
    mark_runs(&repeats.table, &older)
    mark_runs(&repeats.table, &newer)
    copy_entries(&repeats.table, &newer)
    copy_entries(&repeats.table, &older)
    return True


cdef Released released(const u8* data, size_t size, bint has_hashes, u64 generation) noexcept:
    cdef Released table = Released(data, NULL, size, generation)
    if has_hashes:
        table.hashes = table.entries + sizeof(u64) * size
    return table


cdef inline u64 entry_at(const Released* old, size_t slot) noexcept:
    return read64(old.entries + 8 * slot)


cdef size_t taken_slots(const Released* old) noexcept:
    cdef size_t slot, taken = 0
    for slot in range(old.size):
        taken += entry_at(old, slot) != 0
    return taken


cdef inline u32 first_place(const Released* old, size_t slot) noexcept:
    """Return the lowest high bits of a hash that picks this slot."""
    return <u32>((<u128>slot << 32) // old.size)


cdef inline u32 last_place(const Released* old, size_t slot) noexcept:
    return <u32>(((<u128>(slot + 1) << 32) - 1) // old.size)


cdef void mark_runs(Sightings* table, const Released* old) noexcept:
    """Make a search from any line that could be an entry's home go on to the last such line."""
    cdef size_t slot, before
    cdef u64* line
    for slot in range(old.size if old.hashes == NULL else 0):
        if entry_at(old, slot):
            before = (slot or old.size) - 1
            line = home_of(table, first_place(old, before if entry_at(old, before) else slot))
            while line != home_of(table, last_place(old, slot)):
                line[SLOTS - 1] |= old.generation | ONWARD
                line = next_line(table, line)


cdef void copy_entries(Sightings* table, const Released* old) noexcept:
    """Add a table's entries, except those that a repeat had copied to the newer table."""
    cdef size_t slot, run_start = 0
    cdef u32 first, last
    cdef u64 entry
    for slot in range(old.size):
        entry = entry_at(old, slot)
        if not entry:
            run_start = slot + 1
            continue
        if old.hashes == NULL:
            first, last = first_place(old, run_start), last_place(old, slot)
        else:
            first = last = place_of(read64(old.hashes + 8 * slot))
        entry = UNDONE if entry == RELEASED_UNDONE else entry_for(entry >> TIME_BITS, <i64>entry)
        if old.generation or entry == UNDONE or find(table, first, entry, 1) == NULL:
            put(table, last, old.generation | entry)
