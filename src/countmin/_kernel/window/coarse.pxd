from ..core.native cimport i64


cdef enum:
    TABLES = 4


cdef class CoarseTables:
    cdef tuple tables
    cdef void* table_at[TABLES]
    cdef readonly i64 span
    cdef public i64 phase

    cdef i64 span_of(self, i64 place) noexcept nogil
    cdef i64 after_span(self, i64 place) noexcept nogil
    cdef void* table(self, i64 place) noexcept nogil
    cdef void enter(self, i64 newest, i64 new_newest) noexcept nogil
