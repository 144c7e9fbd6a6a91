/* Memory for a hash table, all of whose pages are soon written to. */

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Large pages spare a fault for every 4 KiB, and most misses in the cache of addresses. */
static inline void cm_prefer_large_pages(void* memory, size_t size) {
#if defined(MADV_HUGEPAGE) && defined(__x86_64__) /* on an aarch64 virtual machine they were slower */
    const uintptr_t page = (uintptr_t)2 << 20;
    uintptr_t start = ((uintptr_t)memory + page - 1) / page * page, end = ((uintptr_t)memory + size) / page * page;
    if (memory && start < end) madvise((void*)start, end - start, MADV_HUGEPAGE);
#endif
}

/* Zeroed pages of its own, or NULL. So it starts on a cache line, and goes back to the system when it is released. */
static inline void* cm_allocate_dense(size_t size) {
    void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    cm_prefer_large_pages(memory, size);
    return memory;
}

/* Give back the whole pages within a part that will not be read again. */
static inline void cm_discard_dense(void* part, size_t size) {
    const uintptr_t page = sysconf(_SC_PAGESIZE);
    uintptr_t start = ((uintptr_t)part + page - 1) / page * page, end = ((uintptr_t)part + size) / page * page;
    if (start < end) madvise((void*)start, end - start, MADV_DONTNEED);
}

static inline void cm_release_dense(void* memory, size_t size) {
    if (memory) munmap(memory, size);
}
