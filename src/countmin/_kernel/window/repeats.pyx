"""The repeat filter: which (key, user) pairs were counted lately, in fixed memory.

A pair's hash picks one line of 64 bytes. A line holds eight entries, the most recently seen first. An entry is 28 more
bits of that hash, and the time at which the pair was counted, as the low 36 bits of a number of ticks. A tick is a
millisecond, or a second where `once_per` is over a day.

An event is a repeat if its line has an entry of its pair that is less than `once_per` away, before or after; that entry
moves to the front. Any other event counts, and its new entry pushes the line's last one out. So a full filter forgets
rather than blocks, and it forgets last the pairs that repeat most.

36 bits of milliseconds come round after 795 days, when an old entry would look recent. So each time that a quarter of
that has passed, the entries that are older than a quarter are dropped.
"""

cimport cython
from libc.stdlib cimport free

from ..columns.column cimport Column
from ..core.items cimport NO_ITEM, hash_item, hash_pair, read_items
from ..core.key cimport BATCH
from ..core.native cimport allocate_or_raise, floor_divide, prefetch
from ..core.values cimport MICROSECONDS, NO_TIME, is_null, to_time

cdef enum:
    LINE_BITS = 17
    WAYS = 8
    LEAD = 32  # events ahead that a line is fetched: twice as far as a table, since so little is done with it
    LINE_BYTES = 8 * WAYS
    TIME_BITS = 36
    SAMPLED_LINES = 1024

cdef extern from * nogil:
    const u64 TIME_MASK "((UINT64_C(1) << 36) - 1)"
    const i64 OLD "(INT64_C(1) << 34)"  # in ticks: more than any `once_per`

cdef object END = object()


cdef inline u64* line_of(Repeats repeats, u64 pair) noexcept nogil:
    return repeats.lines + (pair >> (64 - LINE_BITS)) * WAYS


cdef inline i64 ticks_at(Repeats repeats, i64 time) noexcept nogil:
    time += repeats.offset
    return floor_divide(time, MICROSECONDS) if repeats.by_seconds else floor_divide(time, 1000)


cdef inline i64 time_of(const Event* event, i64 present) noexcept nogil:
    return present if event.time == NO_TIME else min(event.time, present)


cdef inline bint is_new(u64* line, u64 entry, u64 span) noexcept nogil:
    """Whether an event with this entry counts. Either way, its pair is now the first of the line."""
    cdef u64 carried = entry, held
    cdef size_t way
    for way in range(<size_t>WAYS):
        held, line[way] = line[way], carried
        if (held ^ entry) <= TIME_MASK and (entry - held + span - 1) & TIME_MASK < 2 * span - 1:
            line[0] = held
            return False
        carried = held
    return True


@cython.final
cdef class Repeats:
    def __cinit__(self, i64 once_per):
        self.memory = allocate_or_raise(self.nbytes + LINE_BYTES)
        self.lines = <u64*>((<size_t>self.memory + LINE_BYTES - 1) // LINE_BYTES * LINE_BYTES)
        self.once_per, self.by_seconds, self.latest = once_per, once_per > 86400 * MICROSECONDS, NO_TIME
        self.span, self.dropped_at = -floor_divide(-once_per, self.tick), NO_TIME

    def __dealloc__(self):
        free(self.memory)

    @property
    def nbytes(self):
        return LINE_BYTES << LINE_BITS

    @property
    def has_seen_users(self):
        return self.latest != NO_TIME

    @property
    def tick(self):
        return MICROSECONDS if self.by_seconds else 1000

    cdef void drop_old(self, i64 time) noexcept nogil:
        """Call this before the events of about this time are judged."""
        cdef i64 ticks = ticks_at(self, time)
        cdef size_t i
        if self.latest == NO_TIME:
            self.dropped_at = ticks
        elif ticks - self.dropped_at >= OLD:
            self.dropped_at = ticks
            for i in range(<size_t>WAYS << LINE_BITS):
                if self.lines[i] and <i64>((self.latest - self.lines[i]) & TIME_MASK) + ticks - self.latest >= OLD:
                    self.lines[i] = 0

    cdef u64 entry_for(self, u64 pair, i64 time) noexcept nogil:
        cdef i64 ticks = ticks_at(self, time)
        cdef u64 fingerprint = pair << TIME_BITS
        self.latest = max(self.latest, ticks)
        return (fingerprint or TIME_MASK + 1) | ticks & TIME_MASK  # 0 is an empty way

    cdef size_t keep_new(self, const Event* events, size_t n, i64 present, Event* kept) noexcept nogil:
        """Copy the events that count, and return how many. An event without a time, or a later one, is at `present`."""
        cdef u64[BATCH] pairs
        cdef size_t i, found = 0
        self.drop_old(time_of(events, present))  # the events are of one bucket
        for i in range(n):
            pairs[i] = hash_pair(events[i].key.hash, events[i].item)
            prefetch(line_of(self, pairs[i]))
        for i in range(n):
            prefetch(line_of(self, pairs[min(i + LEAD, n - 1)]))
            kept[found] = events[i]
            found += events[i].item == NO_ITEM or is_new(
                line_of(self, pairs[i]), self.entry_for(pairs[i], time_of(events + i, present)), self.span
            )
        return found

    def admit(self, Column keys not None, Column users not None, Column times not None, size_t rows, u64 seed):
        """For each row, 1 if it counts and 0 if it is a repeat; the same with its pair's hash; and notes for `forget`.

        A hash has eight bytes, and is 0 for a row without a user. A bad row changes nothing.
        """
        cdef bytearray notes = bytearray(16 * rows)  # for each row its pair, and its time or, later, its new entry
        cdef bytearray counted = bytearray(b"\1" * rows)
        cdef u64* note = <u64*><char*>notes
        cdef bytearray pairs = bytearray(8 * rows)
        cdef size_t i
        read_pairs(keys, users, times, rows, seed, note)
        for i in range(rows):
            prefetch(line_of(self, note[2 * min(i + LEAD, rows - 1)]))
            if <i64>note[2 * i + 1] == NO_TIME:
                note[2 * i + 1] = 0
                continue
            (<u64*><char*>pairs)[i] = note[2 * i] or 1
            self.drop_old(note[2 * i + 1])
            note[2 * i + 1] = self.entry_for(note[2 * i], note[2 * i + 1])
            if not is_new(line_of(self, note[2 * i]), note[2 * i + 1], self.span):
                counted[i] = note[2 * i + 1] = 0
        return bytes(counted), bytes(pairs), notes

    def forget(self, bytearray notes not None):
        """Remove the entries that one `admit` made."""
        cdef const u64* note = <u64*><char*>notes
        cdef u64* line
        cdef size_t i, way, kept
        for i in range(<size_t>len(notes) // 16):
            line, kept = line_of(self, note[2 * i]), 0
            for way in range(<size_t>WAYS):
                line[kept] = line[way]
                kept += line[way] != note[2 * i + 1]
            for way in range(kept, <size_t>WAYS):
                line[way] = 0

    @property
    def remembers(self):
        """Microseconds after which half of the pairs that never came again are forgotten; at most `once_per`."""
        cdef u64 last
        cdef size_t i
        ages = []
        for i in range(<size_t>SAMPLED_LINES):
            last = self.lines[i * WAYS + WAYS - 1]
            ages.append((self.latest - last) & TIME_MASK if last else self.span)
        return min(sorted(ages)[SAMPLED_LINES // 2] * self.tick, self.once_per)


cdef int read_pairs(Column keys, Column users, Column times, size_t rows, u64 seed, u64* notes) except -1:
    """Each row's pair and time. A row without a key, a user or a time gets NO_TIME."""
    cdef Event[BATCH] events
    cdef u64[BATCH] key_hashes, user_hashes
    cdef size_t i, n, done = 0
    while done < rows:
        n = min(<size_t>BATCH, rows - done, times.available())
        n = min(times.read_times(events, n), users.available()) if n else 0
        n = min(read_items(users, user_hashes, n, seed, True), keys.available()) if n else 0
        n = read_items(keys, key_hashes, n, seed, False) if n else 0
        if n:
            keys.advance(n)
            users.advance(n)
            times.advance(n)
        else:
            n, key, user, at = 1, keys.pop_key(END), users.pop_key(END), times.pop(END)
            if key is END or user is END or at is END:
                raise ValueError(f"the lengths of keys, users and times part at position {done}")
            key_hashes[0] = NO_ITEM if is_null(key) else hash_item(key, seed, False, "a key")
            user_hashes[0] = NO_ITEM if is_null(user) else hash_item(user, seed, True, "a user")
            events[0].time = NO_TIME if is_null(at) else to_time(at)
        for i in range(n):
            notes[2 * done] = hash_pair(key_hashes[i], user_hashes[i])
            notes[2 * done + 1] = events[i].time if key_hashes[i] and user_hashes[i] else NO_TIME
            done += 1
    return 0
