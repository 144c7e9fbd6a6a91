"""Reads the records in which a history stores its keys: to find the leaders, or to add up the bounds of some keys.

A record is a key with its hits and its base, as `pieces.split_keys` writes it.
"""

cimport cython
from libc.string cimport memset

from ..core.base cimport HashedKey
from ..core.key cimport INTEGER, UNKNOWN, Key, Kind, set_text, starts_with
from ..core.native cimport high_product, i64, read32, read64, u8, u64
from ..core.sink cimport Bounds
from ..leaders.entries cimport Entries, Entry, Store, find, is_saved_integer, key_of, upper
from ..leaders.pooled cimport add_to_pool
from ..leaders.shortlist cimport Shortlist
from ..tables.table cimport USUAL_DEPTH, Cell, Table, read_cell, slot_of
from .pieces cimport RECORD_HEADER, part_of

cdef enum:
    FIRST_SLOTS = 2048

cdef Table any_table = Table(1, USUAL_DEPTH, True)  # all have the same multipliers


cdef inline const u8* read_record(const u8* data, const u8* end, u64 seed, Key* key, Entry* counts) noexcept:
    """Fill `key` and `counts`, and return where the next record begins, or NULL if no whole one begins here."""
    if end - data < RECORD_HEADER or read32(data + 16) > <size_t>(end - data - RECORD_HEADER):
        return NULL
    counts.hits = read64(data)
    counts.base = read64(data + 8)
    set_text(key, data + RECORD_HEADER, read32(data + 16), seed)
    return data + RECORD_HEADER + key.size


@cython.final
cdef class RecordPool:
    """Pools the keys of stored buckets, as `pooled` does those of trackers.

    It takes only the keys that begin with `prefix`, and with a `part`, only those of that part. A bucket that lacks a
    key adds its bound to that key's count, and `all_bounds` is the sum of those bounds.
    """

    cdef Entries pool
    cdef Kind kind
    cdef i64 all_bounds
    cdef bytes prefix
    cdef object part

    def __cinit__(self, u64 seed, Kind kind, i64 all_bounds, bytes prefix not None, part=None):
        self.pool = Entries(FIRST_SLOTS, FIRST_SLOTS * sizeof(Entry), seed)
        self.kind = kind
        self.all_bounds = all_bounds
        self.prefix = prefix
        self.part = part

    def add(self, bytes records not None, i64 total, i64 bound):
        """Add keys of a bucket with this total and this bound. Return False if they cannot have come from it."""
        cdef const u8* data = records
        cdef const u8* end = data + len(records)
        cdef const u8* prefix = self.prefix
        cdef i64 part = -1 if self.part is None else self.part
        cdef Entry counts
        cdef Key key
        while data != end:
            data = read_record(data, end, self.pool.store.seed, &key, &counts)
            if data == NULL or self.kind == UNKNOWN:
                return False
            if not (0 < counts.hits <= total and 0 <= counts.base <= total - counts.hits):
                return False
            if self.kind == INTEGER and not is_saved_integer(data - key.size, key.size):
                return False
            if (part < 0 or part_of(key.hash) == <size_t>part) and starts_with(&key, prefix, len(self.prefix)):
                add_to_pool(&self.pool.store, &key, &counts, bound, self.all_bounds)
        return True

    def leaders(self, size_t n):
        """Return the best n keys as (key, upper, lower), and the most that another key of the pool has."""
        cdef const Store* store = &self.pool.store
        cdef Shortlist best = Shortlist(min(n, store.count), self.kind)
        cdef Key key
        cdef size_t i
        for i in range(1, store.count + 1):
            key = key_of(store, store.entries + i)
            best.offer(&key, Bounds(store.entries[i].hits, upper(store.entries + i)))
        return best.rows(), best.rival


@cython.final
cdef class SoughtKeys:
    """Adds up the bounds of some keys, one stored bucket after another.

    For each bucket, call `begin_bucket`, then `add_records` for its records, and then `add_unkept` for the keys that
    are still missing.
    """

    cdef Entries sums
    cdef list keys
    cdef bytearray is_found  # in the present bucket, for each entry of `sums`
    cdef readonly size_t missing

    def __cinit__(self, list keys not None, u64 seed):
        cdef Entry nothing
        nothing.hits = nothing.base = 0
        self.keys = keys
        self.sums = Entries(len(keys) + 1, (len(keys) + 1) * sizeof(Entry), seed)
        for hashed in keys:
            add_to_pool(&self.sums.store, &(<HashedKey?>hashed).key, &nothing, 0, 0)
        self.is_found = bytearray(self.sums.store.count + 1)

    def begin_bucket(self):
        memset(<u8*>self.is_found, 0, len(self.is_found))
        self.missing = self.sums.store.count

    def add_records(self, bytes records not None):
        cdef const u8* data = records
        cdef const u8* end = data + len(records)
        cdef Store* store = &self.sums.store
        cdef u8* is_found = self.is_found
        cdef Entry* sums
        cdef Entry counts
        cdef Key key
        while self.missing:
            data = read_record(data, end, store.seed, &key, &counts)
            if data == NULL:
                break
            sums = find(store, &key)
            if sums != NULL and not is_found[sums - store.entries]:
                sums.hits += counts.hits
                sums.base += counts.base
                is_found[sums - store.entries] = True
                self.missing -= 1

    def missing_parts(self):
        """Return the numbers of the parts in which the missing keys would be."""
        cdef const Store* store = &self.sums.store
        cdef const u8* is_found = self.is_found
        cdef size_t i
        return {part_of(key_of(store, store.entries + i).hash) for i in range(1, store.count + 1) if not is_found[i]}

    def add_unkept(self, index, read_block, size_t block_bytes):
        """Add the bucket's bound for each missing key: its floor, or its table's estimate if that is less.

        `index` is the bucket's CountsIndex. `read_block` gives a block of its table by number, or b"" for one of zeros.
        Without it, the table is not asked.
        """
        cdef Store* store = &self.sums.store
        cdef const u8* is_found = self.is_found
        cdef size_t i, width = index.width, longest_key = index.longest_key
        cdef u64 bound, floor = index.floor, long_floor = index.long_floor
        cdef dict blocks = {}
        cdef Key key
        for i in range(1, store.count + 1):
            if not is_found[i]:
                key = key_of(store, store.entries + i)
                bound = long_floor if key.size > longest_key else floor
                if read_block is not None:
                    bound = least_in_table(key.hash, bound, width, blocks, read_block, block_bytes)
                store.entries[i].base += bound

    def bounds(self):
        """Return (lower, upper) for each key, in their order."""
        cdef const Entry* sums
        found = []
        for hashed in self.keys:
            sums = find(&self.sums.store, &(<HashedKey>hashed).key)
            found.append((sums.hits, upper(sums)))
        return found


cdef i64 least_in_table(u64 key_hash, u64 least, size_t width, dict blocks, read_block, size_t block_bytes) except -1:
    """Return a key's estimate in a stored table, or `least` if that is less. `blocks` keeps those that were read."""
    cdef size_t row, place
    cdef u64 mixed, word
    cdef bytes block
    for row in range(<size_t>USUAL_DEPTH):
        if not least:
            break
        mixed = key_hash * any_table.grid.multipliers[row]
        place = (row * width + high_product(mixed, width)) * sizeof(word)
        number = place // block_bytes
        if number not in blocks:
            blocks[number] = read_block(number)
        block = blocks[number]
        place %= block_bytes
        word = read64(<const u8*>block + place) if place + sizeof(word) <= <size_t>len(block) else 0
        least = min(least, read_cell(Cell(&word, slot_of(mixed))).value)
    return least
