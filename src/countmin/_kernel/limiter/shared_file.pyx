"""A file that is mapped into memory, with a lock that no process can keep by being killed.

The lock is one word in the file, so taking it needs no call of the system. It holds the *ticket* of its owner, or 0. A
ticket is a number that is given out once. Its process also *claims* the byte of that number with a record lock, which
the system releases when the process ends in any way. So a waiter can ask whether the owner lives, and take over if not.

The lock is taken and released under the GIL, with no Python code in between. So it also serves among threads, and no
fork happens while it is held.

A fork inherits no record locks, and closing any descriptor of a file drops all that the process has on it. Either
event begins a new `generation`, in which each file claims a new ticket.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from posix.fcntl cimport F_GETLK, F_SETLK, F_UNLCK, F_WRLCK, SEEK_SET, fcntl, flock
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap
from posix.unistd cimport close, usleep


cdef extern from "native.h" nogil:
    int pthread_atfork(void (*prepare)() noexcept, void (*parent)() noexcept, void (*child)() noexcept)
    int sched_yield()

cdef extern from * nogil:
    u64 load "__atomic_load_n"(u64* word, int order)
    void store "__atomic_store_n"(u64* word, u64 value, int order)
    u64 add_and_load "__atomic_add_fetch"(u64* word, u64 value, int order)
    bint replace "__sync_bool_compare_and_swap"(u64* word, u64 old, u64 new)
    const int RELAXED "__ATOMIC_RELAXED"
    const int RELEASE "__ATOMIC_RELEASE"

cdef enum:
    SPINS = 2000  # looks at the lock before a waiter gives up its turn, which take longer than one request holds it
    YIELDS = 20  # turns that it gives up before it begins to sleep
    SLEEP = 100  # microseconds

cdef u64 generation = 1


cdef void begin_generation() noexcept nogil:
    global generation
    generation += 1


pthread_atfork(NULL, NULL, begin_generation)


def close_descriptor(int descriptor):
    """Close a descriptor of a file that a SharedFile in this process may have mapped."""
    close(descriptor)
    begin_generation()


cdef inline u64* owner_of(SharedFile file) noexcept:
    return <u64*>(file.data + LOCK_AT)


cdef flock byte_of(u64 ticket) noexcept:
    cdef flock byte
    byte.l_type, byte.l_whence, byte.l_start, byte.l_len, byte.l_pid = F_WRLCK, SEEK_SET, ticket, 1, 0
    return byte


cdef int claim(SharedFile file) except -1:
    cdef u64 ticket = add_and_load(owner_of(file) + 1, 1, STRICTLY) % (<u64>1 << 62) + 1
    cdef flock byte = byte_of(ticket)
    if fcntl(file.descriptor, F_SETLK, &byte):
        PyErr_SetFromErrno(OSError)
    file.ticket, file.claimed_in = ticket, generation
    return 0


cdef bint is_alive(SharedFile file, u64 ticket) noexcept:
    cdef flock byte = byte_of(ticket)
    return not fcntl(file.descriptor, F_GETLK, &byte) and byte.l_type != F_UNLCK


@cython.final
cdef class SharedFile:
    """Maps the first `size` bytes of an open file. Once it is made, the descriptor is its own to close."""

    def __cinit__(self, int descriptor, size_t size):
        cdef void* data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
        if data == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.data, self.size, self.descriptor = <u8*>data, size, descriptor

    def __dealloc__(self):
        if self.data != NULL:
            munmap(self.data, self.size)
            close(self.descriptor)
            begin_generation()

    cdef int lock(self) except -1:
        cdef u64* word = owner_of(self)
        cdef u64 owner
        cdef size_t _, turns = 0
        while True:
            if self.claimed_in != generation:
                claim(self)
            for _ in range(<size_t>SPINS):
                if not load(word, RELAXED) and replace(word, 0, self.ticket):
                    return 0
            owner = load(word, RELAXED)
            if owner and not is_alive(self, owner) and replace(word, owner, self.ticket):
                return 0
            turns += 1
            with nogil:
                sched_yield() if turns <= YIELDS else usleep(SLEEP)
            PyErr_CheckSignals()

    cdef void unlock(self) noexcept:
        store(owner_of(self), 0, RELEASE)
