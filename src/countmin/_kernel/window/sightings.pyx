"""The repeat filter's hash table; see sightings.pxd."""

from ..core.pages cimport allocate_dense, discard_dense, release_dense

cdef enum:
    DISCARD_EVERY = 1 << 15  # slots


cdef Sightings new_table(size_t lines, bint may_grow) noexcept nogil:
    """Return an empty table. Its entries are NULL if the machine has no memory for it."""
    cdef Sightings table = Sightings(<u64*>allocate_dense(bytes_for(lines, may_grow)), NULL, lines, 0, 0)
    if table.entries != NULL and may_grow:
        table.places = <u32*>(table.entries + SLOTS * lines)
    return table


cdef void release(Sightings* table) noexcept nogil:
    release_dense(table.entries, bytes_of(table))


cdef bint grow(Sightings* table, size_t lines, bint may_grow) noexcept nogil:
    """Move the entries of a table that may grow to a larger one. Return whether the machine had the memory."""
    cdef Sightings larger = new_table(lines, may_grow)
    cdef size_t i
    if larger.entries == NULL:
        return False
    for i in range(SLOTS * table.lines):
        if table.entries[i]:
            put(&larger, table.places[i], table.entries[i])
        if i and not i % DISCARD_EVERY:  # the larger table fills from its start too, so the two never add up
            discard_dense(table.entries, i * sizeof(u64))
            discard_dense(table.places, i * sizeof(u32))
    release(table)
    table[0] = larger
    return True


cdef void drop_older(Sightings* table) noexcept nogil:
    """Forget the older generation, and make the newer one the older."""
    cdef u64* entries = table.entries
    cdef size_t i
    for i in range(SLOTS * table.lines):
        entries[i] = (entries[i] ^ NEWER) & -(entries[i] >> 63)
    table.older_count = table.newer_count
    table.newer_count = 0


cdef void recount(Sightings* table) noexcept nogil:
    """Count the generations of a table that was read from a file."""
    cdef const u64* line
    cdef size_t i, slot
    table.newer_count = table.older_count = 0
    for i in range(table.lines):
        line = table.entries + SLOTS * i
        for slot in range(<size_t>SLOTS - leads_onward(line)):
            table.newer_count += line[slot] >= NEWER
            table.older_count += 0 < line[slot] < NEWER


cdef u64* find(const Sightings* table, u32 place, u64 entry, u64 span) noexcept nogil:
    """Return the slot of an entry of this pair that is less than `span` away, or NULL."""
    return search(table, home_of(table, place), entry, span)


cdef inline u64* search(const Sightings* table, u64* home, u64 entry, u64 span) noexcept nogil:
    cdef u64* line = home
    cdef u64* slot
    cdef unsigned same_pair
    while True:
        same_pair = slots_where(line, PAIR_MASK, entry)
        while same_pair:
            slot = line + trailing_zeros(same_pair)
            if (entry - slot[0] + span - 1) & TIME_MASK < 2 * span - 1:
                return slot
            same_pair &= same_pair - 1
        if ends_search(line):
            return NULL
        line = next_line(table, line)
        if line == home:
            return NULL


cdef void put(Sightings* table, u32 place, u64 entry) noexcept nogil:
    """Add an entry to the generation that its bit names, which must have room."""
    settle(table, home_of(table, place), place, entry)


cdef inline void settle(Sightings* table, u64* line, u32 place, u64 entry) noexcept nogil:
    cdef u64* slot
    table.newer_count += entry >= NEWER
    table.older_count += entry < NEWER
    while not empty_slots(line):
        if entry >= NEWER and slots_where(line, NEWER, 0):
            slot = line + trailing_zeros(slots_where(line, NEWER, 0))
            if slot == line + SLOTS - 1 and leads_onward(line):
                slot[0] |= NEWER
            else:
                exchange(table, slot, &place, &entry)
        line = next_line(table, line)
    store(table, line + trailing_zeros(empty_slots(line)), place, entry)


cdef inline void exchange(Sightings* table, u64* slot, u32* place, u64* entry) noexcept nogil:
    slot[0], entry[0] = entry[0], slot[0]
    if table.places != NULL:
        table.places[slot - table.entries], place[0] = place[0], table.places[slot - table.entries]


cdef bint note_by_search(Sightings* table, u32 place, u64 entry, u64 span) noexcept nogil:
    """Do what `note` does, for a pair that is in its home line or may be beyond it."""
    cdef u64* home = home_of(table, place)
    cdef u64* slot = search(table, home, entry, span)
    if slot == NULL:
        settle(table, home, place, NEWER | entry)
        return True
    if slot[0] >= NEWER:
        return False
    if home <= slot < home + SLOTS:
        slot[0] |= NEWER
        table.newer_count += 1
        table.older_count -= 1
    else:  # it may be behind older entries, which a newer one must not be
        entry, slot[0] = slot[0], UNDONE
        settle(table, home, place, NEWER | entry)
    return False
