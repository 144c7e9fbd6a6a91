"""The leaders of a sample of pairs by group, where each text key is its group, a tab, and the rest."""

cimport cython
from libc.string cimport memchr

from .pair_keys cimport PairKeys, Record, key_in, record_at, record_words
from .pair_sample cimport PairSample
from .shortlist cimport Shortlist
from ..core.key cimport SHORT, TEXT, Key, key_bytes
from ..core.native cimport u8
from ..core.sink cimport Bounds


@cython.final
@cython.internal
cdef class Group:
    cdef size_t keys, pairs
    cdef Shortlist best


cdef bytes group_of(const Key* key):
    cdef u8[SHORT] spare
    cdef const char* text = <const char*>key_bytes(key, spare)
    cdef const char* tab = <const char*>memchr(text, c"\t", key.size)
    return text[:key.size if tab == NULL else <size_t>(tab - text)]


def leaders_by_group(PairSample sample not None, size_t n):
    """For each group in the sample: how many of the pairs are its, and its `n` keys with the most."""
    cdef const PairKeys* keys = &sample.pairs.keys
    cdef dict groups = {}
    cdef const Record* record
    cdef Group group
    cdef Key key
    cdef size_t address
    cdef bint listing
    for listing in (False, True):  # the first pass finds how long each list can be
        address = 1
        while address < keys.words_used:
            record = record_at(keys, address)
            address += record_words(keys, record.size)
            if record.size > keys.longest:
                continue
            key = key_in(keys, record)
            name = group_of(&key)
            group = groups.get(name)
            if listing:
                group.best.offer(&key, Bounds(record.pairs, record.pairs))
                continue
            if group is None:
                group = groups[name] = Group()
            group.keys += 1
            group.pairs += record.pairs
        for group in () if listing else groups.values():
            group.best = Shortlist(min(n, group.keys), TEXT)
    return {name: ((<Group>found).pairs, (<Group>found).best) for name, found in groups.items()}
