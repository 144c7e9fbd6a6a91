# Python objects as keys, counts and times. `borrow_*` take the common types without running any Python code,
# and decline the rest; `to_*` take everything that is allowed, and word the errors.

from cpython.object cimport PyObject

from .key cimport TEXT, UNKNOWN, Key, Kind, set_text
from .native cimport i64, likely, u8, u64


cdef extern from "Python.h" nogil:  # for callers that hold the GIL, although Cython cannot tell
    bint PyUnicode_Check(PyObject*)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject*)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject*)
    bint PyBytes_Check(PyObject*)
    char* PyBytes_AS_STRING(PyObject*)
    Py_ssize_t PyBytes_GET_SIZE(PyObject*)
    bint PyLong_CheckExact(PyObject*)
    long long PyLong_AsLongLongAndOverflow(PyObject*, int* overflow)
    const size_t ASCII_HEADER "sizeof(PyASCIIObject)"

cdef extern from * nogil:
    const i64 MICROSECONDS "INT64_C(1000000)"
    const i64 EARLIEST_SECOND "INT64_C(-30610224000)"  # the year 1000
    const i64 LATEST_SECOND "INT64_C(253402041600)"  # the end of the year 9999
    const i64 NO_TIME "INT64_MIN"

cdef struct Scratch:  # room for the UTF-8 of keys that are not ASCII
    u8* next
    u8* end


cdef Kind borrow_wide_text(PyObject* text, Key* key, Scratch* scratch, u64 seed) noexcept nogil
cdef Kind borrow_integer(PyObject* value, Key* key, u64 seed) noexcept nogil
cdef bint seconds_to_time(double seconds, i64* time) noexcept nogil
cdef int refuse_rounded(object value) except -1
cdef object to_borrowable(object key)
cdef object from_key(const Key* key, Kind kind)
cdef i64 to_count(object count) except? -1
cdef i64 to_time(object at) except? -1
cdef bint is_null(object value) except -1


cdef inline bint borrow_whole(PyObject* value, i64* whole) noexcept nogil:
    cdef int overflow = True
    if PyLong_CheckExact(value):
        whole[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline Kind borrow_key(PyObject* value, Key* key, Scratch* scratch, u64 seed) noexcept nogil:
    if likely(PyUnicode_Check(value)):
        if not likely(PyUnicode_IS_COMPACT_ASCII(value)):
            return borrow_wide_text(value, key, scratch, seed)
        set_text(key, <const u8*>value + ASCII_HEADER, PyUnicode_GET_LENGTH(value), seed)
        return TEXT
    if PyBytes_Check(value):
        set_text(key, <const u8*>PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value), seed)
        return TEXT
    return borrow_integer(value, key, seed) if PyLong_CheckExact(value) else UNKNOWN
