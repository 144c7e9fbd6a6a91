from .earlier cimport EarlierBuckets


cdef double grain_of(EarlierBuckets earlier) except -1
