from .column cimport Column
from ..core.native cimport i64, u8


cdef enum Layout:
    NULLS
    SIGNED  # numbers of `width` bytes
    UNSIGNED
    FLOAT
    OFFSETS  # text, cut by offsets of `width` bytes
    VIEWS  # text, in Arrow's 16-byte views
    FIXED  # text of `width` bytes

cdef struct Chunk:
    Layout layout
    size_t width
    Py_ssize_t stride
    bint swapped  # big-endian
    size_t length
    const u8* values  # at row 0
    const u8* validity  # one bit a row, or NULL if no row is null
    size_t first_bit
    const u8* const* text  # the buffers that offsets and views point into
    const Chunk* dictionary  # if set, `values` are rows of it

cdef enum:
    ZONE_CACHE = 256


cdef class Chunked(Column):
    cdef Chunk* chunks
    cdef size_t count, current, row
    cdef i64 tick  # nanoseconds in one unit if the numbers are timestamps, else 0
    cdef i64[ZONE_CACHE] quarter_hours, zone_offsets

    cdef bint read_time(self, const Chunk* chunk, size_t row, i64* time) noexcept nogil
    cdef i64 from_local(self, i64 time) noexcept nogil
