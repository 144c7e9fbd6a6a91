"""The repeat filter: which (key, user) pairs were counted lately, in bounded memory.

An entry is 28 bits of a pair's hash, and the time at which the pair was counted, as the low 36 bits of a number of
ticks. A tick is a millisecond, or a second where `once_per` is over a day. Other bits of the hash pick its slot. An
event is a repeat if its pair has an entry that is less than `once_per` away, before or after.

Entries go into the newer of two hash tables, which grows as it fills. When it can grow no more, or has no need to, it
becomes the older, and what the older held is forgotten. A repeat's entry is put in the newer table too. So a pair is
remembered for at least as long as it takes to fill a table, from when it was last seen.

36 bits of milliseconds come round after 795 days, so no table is filled for more than a quarter of that.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..columns.column cimport Column
from ..core.items cimport NO_ITEM, hash_item, hash_pair, hash_user, read_items, read_users
from ..core.key cimport BATCH, LEAD
from ..core.native cimport floor_divide, high_product, prefetch, read64, u8, unlikely
from ..core.pages cimport allocate_dense
from ..core.values cimport MICROSECONDS, NO_TIME, is_null

cdef enum:
    TIME_BITS = 36
    LEAST_SLOTS = 256
    GROWTH = 4
    UNDONE = 1  # an entry that is of no pair

cdef extern from * nogil:
    const u64 TIME_MASK "((UINT64_C(1) << 36) - 1)"
    const i64 OLD "(INT64_C(1) << 34)"  # in ticks: more than any `once_per`

cdef enum:
    BEFORE_HORIZON = 2

TOO_OLD = BEFORE_HORIZON

cdef object END = object()


cdef inline i64 ticks_at(Repeats repeats, i64 time) noexcept nogil:
    time += repeats.offset
    return floor_divide(time, MICROSECONDS) if repeats.by_seconds else floor_divide(time, 1000)


cdef inline u64 entry_for(u64 pair, i64 ticks) noexcept nogil:
    return (pair << TIME_BITS or TIME_MASK + 1) | ticks & TIME_MASK  # 0 is an empty slot


cdef inline size_t search(const Sightings* table, u64 pair, u64 entry, u64 span) noexcept nogil:
    """The slot of an entry of this pair that is less than `span` away, or the empty one where it belongs."""
    cdef size_t slot = high_product(pair, table.size)
    cdef u64 held = table.entries[slot]
    while held and not ((held ^ entry) <= TIME_MASK and (entry - held + span - 1) & TIME_MASK < 2 * span - 1):
        slot = slot + 1 if slot + 1 < table.size else 0
        held = table.entries[slot]
    return slot


cdef inline void prefetch_pair(Repeats repeats, u64 pair) noexcept nogil:
    prefetch(repeats.newer.entries + high_product(pair, repeats.newer.size))
    prefetch(repeats.newer.entries + high_product(pair, repeats.newer.size) + 4)
    if repeats.newer.pairs != NULL:
        prefetch(repeats.newer.pairs + high_product(pair, repeats.newer.size))
    if repeats.older.count:
        prefetch(repeats.older.entries + high_product(pair, repeats.older.size))
        prefetch(repeats.older.entries + high_product(pair, repeats.older.size) + 7)


cdef inline bint is_new(Repeats repeats, u64 pair, i64 ticks) noexcept nogil:
    cdef Sightings* newer = &repeats.newer
    if unlikely(newer.count >= newer.size // 4 * 3 or ticks - newer.first >= OLD or not newer.count):
        repeats.make_room(ticks)
    cdef u64 entry = entry_for(pair, ticks), earlier = 0
    cdef size_t slot = search(newer, pair, entry, repeats.span)
    newer.latest = max(newer.latest, ticks)
    if newer.entries[slot]:
        return False
    if repeats.older.count:
        earlier = repeats.older.entries[search(&repeats.older, pair, entry, repeats.span)]
    newer.entries[slot], newer.count = earlier or entry, newer.count + 1
    if newer.pairs != NULL:
        newer.pairs[slot] = pair
    return not earlier


cdef Sightings new_table(size_t size, size_t largest) noexcept nogil:
    """Its entries are NULL if the machine has no memory for it."""
    cdef Sightings table = Sightings(NULL, NULL, size, 0, 0, 0)
    table.entries = <u64*>allocate_dense((1 + (size < largest)) * size * sizeof(u64))
    if table.entries != NULL and size < largest:
        table.pairs = table.entries + size
    return table


@cython.final
cdef class Repeats:
    def __cinit__(self, i64 once_per, i64 window, size_t memory):
        self.once_per, self.by_seconds = once_per, once_per > 86400 * MICROSECONDS
        self.span, self.horizon = -floor_divide(-once_per, self.tick), (once_per + window) // self.tick + 1
        cdef size_t size = max(memory // (2 * sizeof(u64)), <size_t>LEAST_SLOTS)
        self.largest = size
        while size >= GROWTH * LEAST_SLOTS:
            size = -floor_divide(-<i64>size, GROWTH)
        self.newer = new_table(size, self.largest)
        if self.newer.entries == NULL:
            raise MemoryError
        self.lapses[0] = self.lapses[1] = Lapse(NO_TIME, NO_TIME, self.span)

    def __dealloc__(self):
        free(self.newer.entries)
        free(self.older.entries)

    @property
    def nbytes(self):
        return bytes_of(&self.newer) + bytes_of(&self.older)

    @property
    def has_seen_users(self):
        return self.newer.count > 0

    @property
    def tick(self):
        return MICROSECONDS if self.by_seconds else 1000

    cdef void make_room(self, i64 ticks) noexcept nogil:
        cdef Sightings old = self.newer, new
        cdef size_t i, slot
        if not old.count:
            self.newer.first = self.newer.latest = ticks
            return
        cdef bint grows = old.size < self.largest and max(old.latest, ticks) - old.first < min(self.horizon, OLD)
        if grows or self.older.size != old.size:
            new = new_table(min(GROWTH * old.size, self.largest) if grows else old.size, self.largest)
        else:
            new = self.older
            memset(new.entries, 0, new.size * sizeof(u64))
        if grows and new.entries != NULL:
            for i in range(old.size):
                if old.entries[i]:
                    slot = search(&new, old.pairs[i], 0, 1)  # no entry matches 0
                    new.entries[slot] = old.entries[i]
                    if new.pairs != NULL:
                        new.pairs[slot] = old.pairs[i]
            free(old.entries)
            new.count, new.first, new.latest = old.count, old.first, old.latest
        else:
            self.note_lapse()
            if new.entries != self.older.entries:
                free(self.older.entries)
            self.older = old
            if new.entries == NULL:  # the one table that there is must do
                self.note_lapse()
                new, self.older = old, Sightings(NULL, NULL, 0, 0, 0, 0)
                memset(new.entries, 0, new.size * sizeof(u64))
            if ticks - old.first >= 3 * OLD - self.span:  # its times could come round while the new table fills
                self.older.count = 0
            new.count, new.first, new.latest = 0, ticks, ticks
        self.newer = new

    cdef void note_lapse(self) noexcept nogil:
        """The older table is about to be forgotten."""
        cdef i64 latest = self.newer.latest, span = max(latest - self.older.latest, 0)
        if not self.older.count or span >= self.span:
            return
        if self.lapses[0].began <= latest - self.horizon:
            self.lapses[1], self.lapses[0] = self.lapses[0], Lapse(latest, latest, span)
        self.lapses[0].latest, self.lapses[0].span = max(self.lapses[0].latest, latest), min(self.lapses[0].span, span)

    def remembers(self, i64 now):
        """For how many microseconds every repeat was left out, in a window that ends now. At most `once_per`."""
        cdef i64 span = self.span
        for i in range(2):
            if self.lapses[i].latest > ticks_at(self, now) - self.horizon:
                span = min(span, self.lapses[i].span)
        return min(span * self.tick, self.once_per)

    cdef size_t keep_new(self, const Event* events, size_t n, i64 present, Event* kept) noexcept nogil:
        """Copy the events that count, and return how many. An event without a time, or a later one, is at `present`."""
        cdef u64[BATCH] pairs
        cdef size_t i, found = 0
        cdef i64 time
        for i in range(n):
            pairs[i] = hash_pair(events[i].key.hash, events[i].item)
        for i in range(min(n, <size_t>LEAD)):
            prefetch_pair(self, pairs[i])
        for i in range(n):
            prefetch_pair(self, pairs[min(i + LEAD, n - 1)])
            kept[found], time = events[i], present if events[i].time == NO_TIME else min(events[i].time, present)
            found += events[i].item == NO_ITEM or is_new(self, pairs[i], ticks_at(self, time))
        return found

    def admit(self, bytes pairs not None, const double[::1] times, double now):
        """For each of these `fingerprints`, 1 if it counts and 0 if it is a repeat. Times are seconds, or None.

        An event that lies over `once_per` and the window's length before the latest one is TOO_OLD, and takes no room.
        That goes by the events and not by the clock, so a backlog is judged as it would have been live.
        """
        cdef size_t i, rows = checked_rows(pairs, times)
        cdef bytearray counted = bytearray(rows)
        cdef u8* counts = counted
        cdef const u8* data = pairs
        cdef u64 pair
        cdef const double* seconds = &now
        cdef size_t stride = 0
        cdef i64 ticks, present = ticks_of(self, now)
        if times is not None and rows:
            seconds, stride = &times[0], 1
        with nogil:
            for i in range(rows):
                prefetch_pair(self, read64(data + 8 * min(i + 2 * LEAD, rows - 1)))
                pair, ticks = read64(data + 8 * i), ticks_of(self, seconds[i * stride])
                if self.newer.count and ticks < min(self.newer.latest, present) - self.horizon:
                    counts[i] = BEFORE_HORIZON
                else:
                    counts[i] = not pair or is_new(self, pair, ticks)
        return bytes(counted)

    def forget(self, bytes pairs not None, const double[::1] times, double now, bytes counted not None):
        """Undo a call of `admit`, which gave `counted`."""
        cdef size_t i, slot, rows = min(checked_rows(pairs, times), <size_t>len(counted))
        cdef Sightings* table
        cdef u64 pair
        cdef i64 ticks
        for i in range(2 * rows):
            table, pair = &self.older if i % 2 else &self.newer, read64(<const u8*>pairs + 8 * (i // 2))
            if pair and counted[i // 2] == 1 and table.count:
                ticks = ticks_of(self, now if times is None else times[i // 2])
                self.newer.latest = min(self.newer.latest, ticks)  # or the same events might be TOO_OLD next time
                slot = search(table, pair, entry_for(pair, ticks), 1)
                table.entries[slot] = UNDONE * (table.entries[slot] != 0)

    def move_back(self, i64 now, i64 step):
        """Date every sighting after `now` earlier by `step`, for a clock that was ahead. Both are microseconds."""
        cdef i64 present = ticks_at(self, now), ticks = step // self.tick
        move_table_back(&self.older, present, ticks)
        move_table_back(&self.newer, present, ticks)
        for i in range(2):
            self.lapses[i].began = moved_back(self.lapses[i].began, present, ticks)
            self.lapses[i].latest = moved_back(self.lapses[i].latest, present, ticks)

    def saved(self):
        """Its numbers, and views of its two tables, which hold until it is used again."""
        numbers = [self.offset, self.older.size if self.older.count else 0, self.older.first, self.older.latest]
        numbers += [self.newer.size, self.newer.first, self.newer.latest]
        for i in range(2):
            numbers += [self.lapses[i].began, self.lapses[i].latest, self.lapses[i].span]
        return numbers, [view_of(&self.older), view_of(&self.newer)] if self.older.count else [view_of(&self.newer)]

    def restore(self, numbers, fill):
        """Take up what was `saved`, in a new filter. `fill` reads into a view. If this is False, drop the filter."""
        self.offset, older, older_first, older_latest, newer, newer_first, newer_latest = numbers[:7]
        self.lapses[0] = Lapse(numbers[7], numbers[8], numbers[9])
        self.lapses[1] = Lapse(numbers[10], numbers[11], numbers[12])
        if older and not restored(&self.older, older, self.largest, older_first, older_latest, fill):
            return False
        return restored(&self.newer, newer, self.largest, newer_first, newer_latest, fill)


cdef inline i64 moved_back(i64 ticks, i64 present, i64 step) noexcept nogil:
    return min(ticks - step, present) if ticks > present else ticks


cdef void move_table_back(Sightings* table, i64 present, i64 step) noexcept nogil:
    cdef i64 ticks, end = table.first + 2 * OLD  # no entry is as late, so each one's whole time follows from it
    cdef size_t i
    for i in range(table.size):
        if table.entries[i] > UNDONE:
            ticks = end - <i64>((end - table.entries[i]) & TIME_MASK)
            table.entries[i] = table.entries[i] & ~TIME_MASK | moved_back(ticks, present, step) & TIME_MASK
    table.first, table.latest = moved_back(table.first, present, step), min(table.latest, present)


cdef inline i64 ticks_of(Repeats repeats, double seconds) noexcept nogil:
    return ticks_at(repeats, <i64>(max(seconds, -1e11) * MICROSECONDS + 0.5))  # any late time fits


cdef size_t checked_rows(bytes pairs, const double[::1] times) except? 0:
    if times is not None and times.shape[0] != len(pairs) // 8:
        raise ValueError("there must be a time for each fingerprint")
    return len(pairs) // 8


cdef size_t bytes_of(const Sightings* table) noexcept:
    return (1 + (table.pairs != NULL)) * table.size * sizeof(u64)


cdef object view_of(const Sightings* table):
    return PyMemoryView_FromMemory(<char*>table.entries, bytes_of(table), PyBUF_WRITE)


cdef bint restored(Sightings* table, i64 size, i64 largest, i64 first, i64 latest, object fill) except -1:
    if not LEAST_SLOTS <= size <= largest:
        return False
    cdef Sightings new = new_table(size, largest)
    cdef size_t i
    if new.entries == NULL:
        raise MemoryError
    free(table.entries)
    table[0] = new
    fill(view_of(table))
    for i in range(new.size):
        table.count += new.entries[i] != 0
    table.first, table.latest = first, latest
    return table.count <= new.size // 4 * 3


def fingerprints(Column keys not None, Column users not None, size_t rows, u64 seed):
    """Eight bytes for each row: the seeded hash of its key and its user, or 0 if it lacks either."""
    cdef bytearray found = bytearray(8 * rows)
    cdef u64[BATCH] key_hashes, user_hashes
    cdef size_t i, n, done = 0
    cdef u64 pair
    while done < rows:
        n = min(<size_t>BATCH, rows - done, users.available())
        n = min(read_users(users, user_hashes, n, seed), keys.available()) if n else 0
        n = read_items(keys, key_hashes, n, seed, False) if n else 0
        if n:
            keys.advance(n)
            users.advance(n)
        else:
            n, key, user = 1, keys.pop_key(END), users.pop_key(END)
            if key is END or user is END:
                raise ValueError(f"the lengths of keys and users part at position {done}")
            key_hashes[0] = NO_ITEM if is_null(key) else hash_item(key, seed, False, "a key")
            user_hashes[0] = hash_user(user, seed)
        for i in range(n):
            pair = (hash_pair(key_hashes[i], user_hashes[i]) or 1) if key_hashes[i] and user_hashes[i] else 0
            memcpy(<char*>found + 8 * (done + i), &pair, 8)
        done += n
    return bytes(found)
