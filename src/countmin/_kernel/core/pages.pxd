cdef extern from "pages.h" nogil:
    void* allocate_dense "cm_allocate_dense"(size_t size)
    void prefer_large_pages "cm_prefer_large_pages"(void* memory, size_t size)
    void discard_dense "cm_discard_dense"(void* part, size_t size)
    void release_dense "cm_release_dense"(void* memory, size_t size)
