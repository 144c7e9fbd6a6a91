"""A shortlist of exact counts as a sorted list of entries. It may have millions, which Python would build slowly."""

from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy

from ..core.key cimport INTEGER, LEAD, SHORT, Key, key_bytes
from ..core.native cimport allocate_or_raise, i64, prefetch, swap64, u8, u64
from ..core.values cimport from_key
from ..leaders.shortlist cimport Candidate, Shortlist


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t items)
    void PyObject_GC_UnTrack(void* instance)

cdef struct Sortable:
    i64 count
    u64 head  # a text's first bytes, as a number that sorts as they do
    const Candidate* candidate

cdef PyObject* being_sorted  # the shortlist that breaks ties for `compare`, under the GIL


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Sortable* a = <const Sortable*>first
    cdef const Sortable* b = <const Sortable*>second
    if a.count != b.count:
        return 1 if a.count < b.count else -1
    if a.head != b.head:
        return 1 if a.head > b.head else -1
    if a.candidate == b.candidate:
        return 0
    return 1 if (<Shortlist>being_sorted).is_behind(a.candidate, b.candidate) else -1


cdef inline u64 head_of(const Key* key) noexcept nogil:
    cdef u8[SHORT] spare
    cdef u64 head = 0
    memcpy(&head, key_bytes(key, spare), min(key.size, <size_t>8))
    return swap64(head)


cdef inline void prefetch_candidate(const Candidate* candidate) noexcept nogil:
    prefetch(candidate)
    prefetch(&candidate.bounds.upper)


cdef object new_entry(type entry_type, const Candidate* candidate, bint is_integer):
    cdef u8[SHORT] spare
    if is_integer:
        key = from_key(&candidate.key, INTEGER)
    else:
        key = PyUnicode_DecodeUTF8(<const char*>key_bytes(&candidate.key, spare), candidate.key.size, "surrogateescape")
    cdef object count = candidate.bounds.upper
    cdef tuple values = (key, count, count, True)
    cdef Py_ssize_t i
    entry = PyType_GenericAlloc(<PyTypeObject*>entry_type, len(values))
    for i, value in enumerate(values):
        Py_INCREF(value)
        PyTuple_SET_ITEM(entry, i, value)
    PyObject_GC_UnTrack(<void*>entry)  # it can be in no cycle, and the collector would go over all of them many times
    return entry


def sorted_entries(Shortlist best not None, type entry_type not None):
    """Return a named tuple (key, count, count, True) for each key, best first. A key is a str or an int."""
    global being_sorted
    if not issubclass(entry_type, tuple):
        raise TypeError("an entry is a named tuple")
    cdef Sortable* order = <Sortable*>allocate_or_raise(best.count * sizeof(Sortable))
    cdef bint is_integer = best.kind == INTEGER
    cdef const Candidate* candidate
    cdef size_t i
    try:
        for i in range(best.count):
            candidate = best.heap + i
            order[i] = Sortable(candidate.bounds.upper, 0 if is_integer else head_of(&candidate.key), candidate)
        being_sorted = <PyObject*>best
        qsort(order, best.count, sizeof(Sortable), compare)
        entries = []
        for i in range(best.count):
            prefetch_candidate(order[min(i + LEAD, best.count - 1)].candidate)
            entries.append(new_entry(entry_type, order[i].candidate, is_integer))
        return entries
    finally:
        free(order)
