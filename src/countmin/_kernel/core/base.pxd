from ..columns.column cimport Column
from .key cimport Key, Kind
from .lock cimport Lock
from .native cimport i64, u64
from .rows cimport Checks
from .sink cimport Sink


cdef class Guard(Lock):
    cdef Sink sink


cdef class HashedKey:
    cdef Key key
    cdef Kind kind
    cdef object owner


cdef class SketchBase:
    cdef Sink sink
    cdef Checks checks
    cdef readonly Guard _lock
    cdef public bint _shapes_keys  # whether a caller's keys go through `_keys_counted` and `_key_asked`
    cdef public int _decimals  # of a count that is a Decimal

    cdef int add_row(self, object key, object count, object at, object item) except -1
    cdef int begin_slice(self, bint timed, bint paired) except -1
    cdef int push(self, object source, object count, i64 time, u64 item) except -1
    cdef object asked(self, object source)
    cdef i64 units(self, object count) except? -1
