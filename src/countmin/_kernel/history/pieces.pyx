"""Splits a tracker's keys into pieces that can be read alone: its leaders, and its other keys by hash."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from ..core.key cimport SHORT, Key, Kind, key_bytes
from ..core.native cimport u8, u32, u64
from ..leaders.entries cimport Entry, find, key_of
from ..leaders.kept_keys cimport KeptKeys
from ..leaders.shortlist cimport Shortlist

cdef enum:
    PART_BITS = 4
    LEADER = 1 << PART_BITS  # the place of the leaders, after the parts

PARTS = LEADER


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
