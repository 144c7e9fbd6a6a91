"""Keys' bounds, added up over the saved records of any number of trackers."""

cimport cython
from libc.string cimport memcmp

from ..core.base cimport HashedKey
from ..core.key cimport INTEGER, SHORT, UNKNOWN, Key, Kind, key_bytes, set_text, starts_with
from ..core.native cimport i64, read32, read64, u8, u64
from ..core.sink cimport Bounds
from ..leaders.entries cimport Entries, Entry, Store, find, grow, has_room, insert, is_saved_integer, key_of, upper
from ..leaders.shortlist cimport Shortlist
from .pieces cimport RECORD_HEADER, part_of

cdef enum:
    FIRST_SLOTS = 2048


@cython.final
cdef class KeySums:
    """It takes only the keys that begin with `prefix`, and with a `part`, only those of that part."""

    cdef Entries sums
    cdef Kind kind
    cdef bytes prefix
    cdef object part

    def __cinit__(self, u64 seed, Kind kind, bytes prefix not None, part=None):
        self.sums = Entries(FIRST_SLOTS, FIRST_SLOTS * sizeof(Entry), seed)
        self.kind, self.prefix, self.part = kind, prefix, part

    def add(self, bytes records not None, i64 total, i64 bound):
        """Add keys of a tracker that gives `bound` for a key that it lacks. False if they cannot come of `total`."""
        cdef const u8* data = records
        cdef const u8* end = data + len(records)
        cdef Store* store = &self.sums.store
        cdef i64 part = -1 if self.part is None else self.part
        cdef const u8* prefix = self.prefix
        cdef u64 hits, base
        cdef size_t size
        cdef Entry* entry
        cdef Key key
        while end - data >= RECORD_HEADER and self.kind != UNKNOWN:
            hits, base, size = read64(data), read64(data + 8), read32(data + 16)
            data += RECORD_HEADER
            if size > <size_t>(end - data) or not 0 < hits <= <u64>total or base > total - hits:
                return False
            if self.kind == INTEGER and not is_saved_integer(data, size):
                return False
            set_text(&key, data, size, store.seed)
            data += size
            if part >= 0 and part_of(key.hash) != <size_t>part or not starts_with(&key, prefix, len(self.prefix)):
                continue
            entry = find(store, &key)
            if entry != NULL:
                entry.hits, entry.base = entry.hits + hits, entry.base + base - bound
            elif has_room(store, size) or grow(store, size):
                insert(store, &key, base - bound, hits)
            else:
                raise MemoryError("this machine cannot spare the memory to compare the keys")
        return data == end

    def leaders(self, size_t n, i64 all_bounds):
        """The best n as (key, upper, lower), and the most that another of these keys has.

        `all_bounds` is the sum of the trackers' bounds.
        """
        cdef const Store* store = &self.sums.store
        cdef Shortlist best = Shortlist(min(n, store.count), self.kind)
        cdef Key key
        cdef size_t i
        for i in range(1, store.count + 1):
            key = key_of(store, store.entries + i)
            best.offer(&key, Bounds(store.entries[i].hits, upper(store.entries + i) + all_bounds))
        return best.rows(), best.rival


def bounds_in(bytes records not None, HashedKey hashed not None):
    """The key's (lower, upper), or None if it has no record among these."""
    cdef const u8* data = records
    cdef const u8* end = data + len(records)
    cdef u8[SHORT] spare
    cdef const u8* wanted = key_bytes(&hashed.key, spare)
    cdef size_t size
    while end - data >= RECORD_HEADER:
        size = read32(data + 16)
        if size > <size_t>(end - data - RECORD_HEADER):
            break
        if size == hashed.key.size and not memcmp(data + RECORD_HEADER, wanted, size):
            return read64(data), read64(data) + read64(data + 8)
        data += RECORD_HEADER + size
    return None
