"""Keeps the process small where the C library is glibc, and does nothing elsewhere."""

cdef extern from *:
    """
    #ifdef __GLIBC__
    #include <link.h>
    #include <malloc.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    static void tune_heap(void) {
        mallopt(M_ARENA_MAX, 1);
        mallopt(M_MMAP_THRESHOLD, 4 << 20);
        mallopt(M_TRIM_THRESHOLD, 16 << 20);
    }
    static int release_library(struct dl_phdr_info *library, size_t size, void *name) {
        for (int i = 0; i < library->dlpi_phnum && strstr(library->dlpi_name, name); i++) {
            const ElfW(Phdr) *part = &library->dlpi_phdr[i];
            uintptr_t page = sysconf(_SC_PAGESIZE), start = library->dlpi_addr + part->p_vaddr;
            uintptr_t first = (start + page - 1) / page * page, end = (start + part->p_filesz) / page * page;
            if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && first < end)
                madvise((void *)first, end - first, MADV_DONTNEED);
        }
        return 0;
    }
    static void release_libraries(const char *name) { dl_iterate_phdr(release_library, (void *)name); }
    #else
    static void tune_heap(void) {}
    static void release_libraries(const char *name) {}
    #endif
    """
    void tune_heap()
    void release_libraries(const char *name)


def recycle_blocks():
    """Keep freed blocks for any thread of the process.

    Left alone, glibc hands each block back to the system and faults it in again, or hoards some for every thread.
    """
    tune_heap()


def release_code(bytes name):
    """Let go of the read-only pages of the loaded libraries with `name` in their path. Any that is used comes back.

    Loading a library reads its symbol tables and runs its initializers, and those pages would stay resident for good.
    """
    release_libraries(name)
