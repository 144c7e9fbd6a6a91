from .native cimport i64


cdef extern from * nogil:
    const i64 LEEWAY "INT64_C(300000000)"  # microseconds by which an event may be ahead of the machine's time


cpdef double now() except? -1
