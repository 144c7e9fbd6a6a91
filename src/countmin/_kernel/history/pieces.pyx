"""A tracker in pieces that can be read alone: its leaders, its other keys by hash, and single words of its table."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from ..core.key cimport SHORT, Key, Kind, key_bytes
from ..core.native cimport high_product, u8, u32, u64
from ..leaders.entries cimport Entry, find, key_of
from ..leaders.kept_keys cimport KeptKeys
from ..leaders.shortlist cimport Shortlist
from ..tables.table cimport USUAL_DEPTH, Cell, Table, read_cell, slot_of

cdef enum:
    PART_BITS = 4
    LEADER = 1 << PART_BITS  # the place of the leaders, after the parts

PARTS = LEADER

cdef Table any_table = Table(1, USUAL_DEPTH, True)  # all have the same multipliers


cpdef size_t part_of(u64 key_hash) noexcept:
    return <u32>key_hash >> (32 - PART_BITS)


def split_keys(KeptKeys kept not None, size_t leaders, Kind kind):
    """The records of this many leaders, the most that another key has, and the records of the others in PARTS parts."""
    cdef Shortlist best = kept.leaders(leaders, kind)
    cdef bytearray places = bytearray(kept.store.count + 1)
    cdef u8* place = places
    cdef size_t[LEADER + 1] sizes
    cdef char* ends[LEADER + 1]
    cdef u8[SHORT] spare
    cdef const Entry* entry
    cdef Key key
    cdef size_t i
    for i in range(best.count):
        place[find(kept.store, &best.heap[i].key) - kept.store.entries] = LEADER
    for i in range(<size_t>LEADER + 1):
        sizes[i] = 0
    for i in range(1, kept.store.count + 1):
        place[i] = place[i] or part_of(key_of(kept.store, kept.store.entries + i).hash)
        sizes[place[i]] += RECORD_HEADER + kept.store.entries[i].size
    cdef list records = [PyBytes_FromStringAndSize(NULL, sizes[i]) for i in range(<size_t>LEADER + 1)]
    for i in range(<size_t>LEADER + 1):
        ends[i] = PyBytes_AS_STRING(records[i])
    for i in range(1, kept.store.count + 1):
        entry = kept.store.entries + i
        key = key_of(kept.store, entry)
        memcpy(ends[place[i]], &entry.hits, 8)
        memcpy(ends[place[i]] + 8, &entry.base, 8)
        memcpy(ends[place[i]] + 16, &entry.size, 4)
        memcpy(ends[place[i]] + RECORD_HEADER, key_bytes(&key, spare), key.size)
        ends[place[i]] += RECORD_HEADER + key.size
    return records.pop(), best.rival, records


def words_of(u64 key_hash, size_t width):
    """Where in a tracker's table the key's word of each row lies."""
    cdef const u64* multipliers = any_table.grid.multipliers
    cdef size_t row
    return [row * width + high_product(key_hash * multipliers[row], width) for row in range(<size_t>USUAL_DEPTH)]


def estimate_from(u64 key_hash, list words not None):
    """The key's estimate in a table that has these at `words_of`."""
    cdef u64 word, estimate = <u64>-1
    cdef size_t row
    for row in range(<size_t>USUAL_DEPTH):
        word = words[row]
        estimate = min(estimate, read_cell(Cell(&word, slot_of(key_hash * any_table.grid.multipliers[row]))).value)
    return estimate
