"""Which pairs of key and user a day has counted, and in which of its hours.

An entry is 58 bits of a pair's hash, and an hour. Entries go into the newer of two hash tables, which grows as it
fills. When it can grow no more it becomes the older, and what the older held is forgotten. A pair that comes again is
put in the newer table too, so those that repeat are never forgotten.
"""

cimport cython
from libc.string cimport memcpy, memset

from ..core.native cimport read64, u8, unlikely
from ..core.pages cimport allocate_dense, release_dense

cdef enum:
    FIRST_SIZE = 256
    BLOCK = 1 << 15  # slots that are dumped at a time


cdef inline size_t capacity(size_t size) noexcept nogil:
    return size // 4 * 3


cdef inline void release(Generation* generation) noexcept nogil:
    release_dense(generation.entries, generation.size * sizeof(u64))


cdef inline u64* search(const Generation* generation, u64 entry, bint* has_pair) noexcept nogil:
    """The entry's slot, or the empty one where it belongs."""
    cdef size_t slot = first_slot(generation, entry)
    while generation.entries[slot] and generation.entries[slot] != entry:
        has_pair[0] |= (generation.entries[slot] ^ entry) <= HOUR_BITS
        slot = slot + 1 if slot + 1 < generation.size else 0
    return generation.entries + slot


@cython.final
cdef class SeenUsers:
    """`may_repeat` says that a pair was taken for new after some had been forgotten."""

    def __cinit__(self, size_t memory):
        self.largest = max(memory // (2 * sizeof(u64)), <size_t>FIRST_SIZE)
        self.newer = Generation(<u64*>allocate_dense(FIRST_SIZE * sizeof(u64)), FIRST_SIZE, 0)
        if self.newer.entries == NULL:
            raise MemoryError

    def __dealloc__(self):
        release(&self.newer)
        release(&self.older)

    cdef News note(self, u64 pair, u64 hour) noexcept nogil:
        """Hours count from 1."""
        cdef u64 entry = pair & ~<u64>HOUR_BITS | hour
        cdef bint has_pair = False
        if unlikely(self.newer.count >= capacity(self.newer.size)):
            self.make_room(1)
        cdef u64* slot = search(&self.newer, entry, &has_pair)
        if slot[0]:
            return REPEAT
        slot[0] = entry
        self.newer.count += 1
        self.additions += 1
        if self.older.count and search(&self.older, entry, &has_pair)[0]:
            return REPEAT
        self.may_repeat |= self.forgot
        return NEW_IN_HOUR if has_pair else NEW_IN_DAY

    cdef void make_room(self, size_t more) noexcept nogil:
        cdef Generation old = self.newer, new = Generation(NULL, old.size, old.count)
        cdef size_t i
        cdef bint unused = False
        if old.count + more <= capacity(old.size):
            return
        while new.size < self.largest and old.count + more > capacity(new.size):
            new.size = min(4 * new.size, self.largest)
        if old.count + more > capacity(new.size) and self.older.size == self.largest:
            self.forgot, self.newer, self.older = True, self.older, old
            memset(self.newer.entries, 0, self.newer.size * sizeof(u64))
            self.newer.count = 0
            return
        new.entries = <u64*>allocate_dense(new.size * sizeof(u64))
        if new.entries == NULL:  # the machine has no more
            memset(old.entries, 0, old.size * sizeof(u64))
            self.forgot, self.newer.count = True, 0
        elif old.count + more > capacity(new.size):
            release(&self.older)
            self.forgot |= self.older.count > 0
            self.older, self.newer = old, Generation(new.entries, new.size, 0)
        else:
            for i in range(old.size):
                if old.entries[i]:
                    search(&new, old.entries[i], &unused)[0] = old.entries[i]
            release(&old)
            self.newer = new

    def dump(self, bint newer):
        """The entries of one table, as blocks of bytes."""
        cdef const Generation* generation = &self.newer if newer else &self.older
        cdef bytearray block = bytearray(BLOCK * sizeof(u64))
        cdef size_t start, i, found
        for start in range(0, generation.size, <size_t>BLOCK):
            found = 0
            for i in range(start, min(start + BLOCK, generation.size)):
                memcpy(<char*>block + found * sizeof(u64), generation.entries + i, sizeof(u64))
                found += generation.entries[i] != 0
            yield block[: found * sizeof(u64)]

    def unknown(self, bytes block not None):
        """Those of these dumped entries that neither table has."""
        cdef bytearray found = bytearray(len(block))
        cdef size_t i, size = 0
        cdef u64 entry
        cdef bint unused = False
        for i in range(<size_t>len(block) // sizeof(u64)):
            entry = read64(<const u8*>block + i * sizeof(u64))
            if search(&self.newer, entry, &unused)[0]:
                continue
            if not (self.older.count and search(&self.older, entry, &unused)[0]):
                memcpy(<char*>found + size, &entry, sizeof(u64))
                size += sizeof(u64)
        return bytes(found[:size])

    def of_known_pairs(self, const u8[::1] block not None):
        """Those of these dumped entries whose pairs it has, in whichever hour."""
        cdef bytearray found = bytearray()
        cdef size_t i
        cdef u64 entry
        cdef bint has_pair
        for i in range(<size_t>block.shape[0] // sizeof(u64)):
            entry, has_pair = read64(&block[i * sizeof(u64)]), False
            search(&self.newer, entry & ~<u64>HOUR_BITS, &has_pair)  # no entry has the hour 0, so it sees them all
            if self.older.count:
                search(&self.older, entry & ~<u64>HOUR_BITS, &has_pair)
            if has_pair:
                found += (<char*>&entry)[: sizeof(u64)]
        return bytes(found)

    def restore(self, size_t count, blocks):
        """Add the `count` entries that one table dumped."""
        cdef bint may_repeat = self.may_repeat
        cdef const u8* data
        cdef bytes block
        cdef size_t i
        cdef u64 entry
        self.make_room(count)  # they come in the order of their slots, and would crowd a table that grew meanwhile
        for block in blocks:
            data = block
            for i in range(<size_t>len(block) // sizeof(u64)):
                entry = read64(data + i * sizeof(u64))
                self.note(entry, entry & HOUR_BITS or 1)
        self.may_repeat = may_repeat
