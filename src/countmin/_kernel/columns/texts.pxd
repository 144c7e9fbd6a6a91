from .column cimport Column
from .numbers cimport Numbers
from ..core.native cimport u8


cdef struct Span:
    const u8* data
    size_t size  # 0 is a missing value, and then `data` means nothing


cdef class Texts:
    cdef Span* spans
    cdef size_t size  # whoever fills a new column may lower it
    cdef bint none_missing  # whoever fills a new column may say so, and spare others the search
    cdef Texts entries  # the dictionary that it was made from, or None
    cdef Numbers tallies  # how many rows have each of those entries
    cdef object owner  # keeps the text alive and in its place: bytes, a memoryview, or a tuple or list of owners


cdef Texts new_texts(size_t size, object owner)
cdef Texts take_texts(Column keys, size_t most_rows, size_t most_bytes)
