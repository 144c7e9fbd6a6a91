"""The repeat filter: which (key, user) pairs were counted lately, in bounded memory.

A sighting is a pair with the time at which it was counted, as a number of ticks. A tick is a millisecond, or a second
where `once_per` is over a day. An event is a repeat if its pair has a sighting that is less than `once_per` away,
before or after. They are kept in the table of sightings.pxd, which grows as it fills.

Sightings go into the newer of two generations. When that is full, and the table can grow no more or has no need to, it
becomes the older, and the older is forgotten. A repeat moves its sighting to the newer generation. So a pair is
remembered for at least as long as it takes to fill a generation, from when it was last seen, whichever line it is in.

36 bits of milliseconds come round after 795 days, so no generation is filled for more than a quarter of that.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.string cimport memcpy

from .sightings cimport (
    NEWER, PAIR_MASK, SHARE, SLOTS, TIME_MASK, UNDONE, bytes_for, bytes_of, drop_older, entry_for, find, grow,
    new_table, note, place_of, prefetch_home, recount, release
)
from ..columns.column cimport Column
from ..core.items cimport NO_ITEM, hash_item, hash_pair, hash_user, read_items, read_users
from ..core.key cimport BATCH
from ..core.native cimport floor_divide, read64, u8, unlikely
from ..core.values cimport MICROSECONDS, NO_TIME, is_null

cdef enum:
    LEAST_LINES = 32
    GROWTH = 4
    AHEAD = 32  # events, by which the fetching of a line precedes its use

cdef extern from * nogil:
    const i64 OLD "(INT64_C(1) << 34)"  # in ticks: more than any `once_per`
    const i64 LONG_AGO "INT64_C(4000000000000000000)"  # microseconds from long before any time to the epoch

cdef enum:
    BEFORE_HORIZON = 2

TOO_OLD = BEFORE_HORIZON

cdef object END = object()


cdef inline i64 ticks_at(Repeats repeats, i64 time) noexcept nogil:
    cdef u64 positive = time + repeats.offset + LONG_AGO  # rounding down is then a plain division
    if repeats.by_seconds:
        return positive // <u64>MICROSECONDS - LONG_AGO // MICROSECONDS
    return positive // 1000 - LONG_AGO // 1000


cdef inline bint has_room(Repeats repeats, size_t n, i64 latest) noexcept nogil:
    """Return whether the newer generation has begun, and can take `n` sightings up to this time."""
    cdef size_t count = repeats.table.newer_count
    return count and count + n <= SHARE * repeats.table.lines and latest - repeats.newer.first < OLD


cdef inline bint is_new(Repeats repeats, u64 pair, i64 ticks, bint may_lack_room) noexcept nogil:
    if unlikely(may_lack_room) and not has_room(repeats, 1, ticks):
        repeats.make_room(ticks)
    repeats.newer.latest = max(repeats.newer.latest, ticks)
    return note(&repeats.table, pair, ticks, repeats.span)


cdef inline i64 time_of(const Event* event, i64 present) noexcept nogil:
    return present if event.time == NO_TIME else min(event.time, present)


@cython.final
cdef class Repeats:
    def __cinit__(self, i64 once_per, i64 window, size_t memory):
        self.once_per, self.by_seconds = once_per, once_per > 86400 * MICROSECONDS
        self.span, self.horizon = -floor_divide(-once_per, self.tick), (once_per + window) // self.tick + 1
        self.most_lines = max(memory // (SLOTS * sizeof(u64)), <size_t>LEAST_LINES)
        cdef size_t lines = self.most_lines
        while lines >= GROWTH * LEAST_LINES:
            lines = (lines + GROWTH - 1) // GROWTH
        self.replace_table(lines, lines < self.most_lines)
        self.lapses[0] = self.lapses[1] = Lapse(NO_TIME, NO_TIME, self.span)

    def __dealloc__(self):
        release(&self.table)

    cdef int replace_table(self, size_t lines, bint may_grow) except -1:
        cdef Sightings table = new_table(lines, may_grow)
        if table.entries == NULL:
            raise MemoryError
        release(&self.table)
        self.table = table
        return 0

    @property
    def nbytes(self):
        return bytes_of(&self.table)

    @property
    def has_seen_users(self):
        return self.table.newer_count > 0

    @property
    def tick(self):
        return MICROSECONDS if self.by_seconds else 1000

    cdef void make_room(self, i64 ticks) noexcept nogil:
        """Grow the table, or begin a generation at this time."""
        cdef size_t lines = min(GROWTH * self.table.lines, self.most_lines)
        if self.table.newer_count:
            if self.table.places != NULL and self.table.lines < lines:
                if max(self.newer.latest, ticks) - self.newer.first < min(self.horizon, OLD):
                    if grow(&self.table, lines, lines < self.most_lines):
                        return
            self.note_lapse()
            drop_older(&self.table)
            self.older = self.newer
            if ticks - self.older.first >= 3 * OLD - self.span:  # its times could come round while the next one fills
                drop_older(&self.table)
        self.newer = Period(ticks, ticks)

    cdef void note_lapse(self) noexcept nogil:
        """Note that the older generation is about to be forgotten."""
        cdef i64 latest = self.newer.latest, span = max(latest - self.older.latest, 0)
        if not self.table.older_count or span >= self.span:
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
        """Copy those of one bucket's events that count, and return how many.

        An event without a time, or a later one, is at `present`.
        """
        cdef u64[BATCH + AHEAD] pairs
        cdef size_t i, found = 0
        cdef i64 ticks = ticks_at(self, time_of(events, present))
        cdef bint may_lack_room = not has_room(self, n, ticks + self.horizon)
        for i in range(n):
            pairs[i] = hash_pair(events[i].key.hash, events[i].item)
            if i < AHEAD:
                prefetch_home(&self.table, pairs[i])
                pairs[n + i] = pairs[i]
        for i in range(n):
            prefetch_home(&self.table, pairs[i + min(n, <size_t>AHEAD)])
            ticks = ticks_at(self, time_of(events + i, present))
            kept[found] = events[i]
            found += events[i].item == NO_ITEM or is_new(self, pairs[i], ticks, may_lack_room)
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
        for i in range(rows):  # with the GIL, since getting it back would take longer than a post's piece does
            prefetch_home(&self.table, read64(data + 8 * min(i + AHEAD, rows - 1)))
            pair, ticks = read64(data + 8 * i), ticks_of(self, seconds[i * stride])
            if self.table.newer_count and ticks < min(self.newer.latest, present) - self.horizon:
                counts[i] = BEFORE_HORIZON
            else:
                counts[i] = not pair or is_new(self, pair, ticks, True)
        return bytes(counted)

    def forget(self, bytes pairs not None, const double[::1] times, double now, bytes counted not None):
        """Undo a call of `admit`, which gave `counted`."""
        cdef size_t i, rows = min(checked_rows(pairs, times), <size_t>len(counted))
        cdef u64* slot
        cdef u64 pair
        cdef i64 ticks
        for i in range(rows):
            pair = read64(<const u8*>pairs + 8 * i)
            if pair and counted[i] == 1:
                ticks = ticks_of(self, now if times is None else times[i])
                self.newer.latest = min(self.newer.latest, ticks)  # or the same events might be TOO_OLD next time
                slot = find(&self.table, place_of(pair), entry_for(pair, ticks), 1)
                if slot != NULL:
                    slot[0] = slot[0] & NEWER | UNDONE

    def move_back(self, i64 now, i64 step):
        """Date every sighting after `now` earlier by `step`, for a clock that was ahead. Both are microseconds."""
        cdef i64 present = ticks_at(self, now), ticks = step // self.tick
        cdef u64* entries = self.table.entries
        cdef size_t i
        for i in range(SLOTS * self.table.lines):
            if entries[i] & PAIR_MASK:
                move_entry_back(entries + i, &self.newer if entries[i] & NEWER else &self.older, present, ticks)
        self.older = Period(moved_back(self.older.first, present, ticks), min(self.older.latest, present))
        self.newer = Period(moved_back(self.newer.first, present, ticks), min(self.newer.latest, present))
        for i in range(2):
            self.lapses[i].began = moved_back(self.lapses[i].began, present, ticks)
            self.lapses[i].latest = moved_back(self.lapses[i].latest, present, ticks)

    def saved(self):
        """Return its numbers, and a view of its table, which holds until it is used again."""
        numbers = [self.table.lines, self.offset, self.older.first, self.older.latest]
        numbers += [self.newer.first, self.newer.latest]
        for i in range(2):
            numbers += [self.lapses[i].began, self.lapses[i].latest, self.lapses[i].span]
        return numbers, view_of(&self.table)

    def restore(self, numbers, size, fill):
        """Take up what was `saved`, in a new filter. If this is False, drop the filter.

        The table has `size` bytes, which `fill` reads into a view.
        """
        lines, *times = numbers
        if not 0 < lines <= size or size not in (bytes_for(lines, False), bytes_for(lines, True)):
            return False
        self.start_from(times, lines, size == bytes_for(lines, True))
        fill(view_of(&self.table))
        recount(&self.table)
        return max(self.table.newer_count, self.table.older_count) <= SHARE * self.table.lines

    cdef int start_from(self, object numbers, size_t lines, bint may_grow) except -1:
        """Take the times of a saved filter, and an empty table for its sightings."""
        self.offset, self.older.first, self.older.latest, self.newer.first, self.newer.latest = numbers[:5]
        self.lapses[0].began, self.lapses[0].latest, self.lapses[0].span = numbers[5:8]
        self.lapses[1].began, self.lapses[1].latest, self.lapses[1].span = numbers[8:]
        return self.replace_table(lines, may_grow)


cdef inline i64 moved_back(i64 ticks, i64 present, i64 step) noexcept nogil:
    return min(ticks - step, present) if ticks > present else ticks


cdef inline void move_entry_back(u64* entry, const Period* generation, i64 present, i64 step) noexcept nogil:
    cdef i64 end = generation.first + 2 * OLD  # no entry is as late, so each one's whole time follows from it
    cdef i64 ticks = end - <i64>((end - entry[0]) & TIME_MASK)
    entry[0] = entry[0] & ~TIME_MASK | moved_back(ticks, present, step) & TIME_MASK


cdef inline i64 ticks_of(Repeats repeats, double seconds) noexcept nogil:
    return ticks_at(repeats, <i64>(max(seconds, -1e11) * MICROSECONDS + 0.5))  # any late time fits


cdef size_t checked_rows(bytes pairs, const double[::1] times) except? 0:
    if times is not None and times.shape[0] != len(pairs) // 8:
        raise ValueError("there must be a time for each fingerprint")
    return len(pairs) // 8


cdef object view_of(const Sightings* table):
    return PyMemoryView_FromMemory(<char*>table.entries, bytes_of(table), PyBUF_WRITE)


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
