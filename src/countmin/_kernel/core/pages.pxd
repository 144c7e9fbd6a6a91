cdef extern from "pages.h" nogil:
    void* allocate_dense "cm_allocate_dense"(size_t size)
