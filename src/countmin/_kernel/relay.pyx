"""Counting one large batch into a table on two cores, with the same result as on one.

The calling thread reads and hashes the keys and works out their cells. It passes these in parcels to a worker, which
updates them in the order of the keys. The two halves take about equally long.
"""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdlib cimport free

from .key cimport BATCH, LEAD, Event
from .native cimport allocate, high_product, prefetch, u32, u64
from .table cimport (
    MAX_DEPTH,
    USUAL_DEPTH,
    Cell,
    Grid,
    Reading,
    Table,
    add_to_cell,
    raise_cell,
    raise_in_place,
    read_cell,
    slot_of,
    usual,
)

import os


cdef extern from "native.h" nogil:
    ctypedef struct pthread_t:
        pass
    int start_beside "cm_start_beside"(pthread_t* thread, void* (*run)(void*) noexcept nogil, void* argument)
    int pthread_join(pthread_t thread, void** result)

cdef enum:
    PARCELS = 3
    PARCEL = 1 << 16  # cells; handing a parcel over costs a system call
    SLOT_BITS = 4
    MARGIN = LEAD * MAX_DEPTH  # what prefetching reads past a parcel's end

cdef struct Parcel:
    u32* cells  # for each key, for each row: the word's number in the row, and in the low bits the slot
    size_t n  # 0 ends the worker
    PyThread_type_lock filled, emptied  # each is released by one thread and taken by the other


cdef inline void append_cells(Grid grid, const Event* events, size_t n, u32* cells) noexcept nogil:
    cdef size_t i, row
    cdef u64 key_hash, mixed
    for i in range(n):
        key_hash = events[i].key.hash
        for row in range(grid.depth):
            mixed = key_hash * grid.multipliers[row]
            cells[i * grid.depth + row] = high_product(mixed, grid.width) << SLOT_BITS | slot_of(mixed)


cdef inline Cell cell_at(const Grid* grid, const u32* cells, size_t row) noexcept nogil:
    return Cell(grid.words + row * grid.width + (cells[row] >> SLOT_BITS), cells[row] & (1 << SLOT_BITS) - 1)


cdef inline void count_cells(Grid grid, bint conservative, const u32* cells, size_t n) noexcept nogil:
    cdef Reading[MAX_DEPTH] readings
    cdef const u32* end = cells + n
    cdef size_t row
    cdef u64 estimate
    while cells < end:
        estimate = <u64>-1
        for row in range(grid.depth):
            prefetch(cell_at(&grid, cells + LEAD * grid.depth, row).word)
            if conservative:
                readings[row] = read_cell(cell_at(&grid, cells, row))
                estimate = min(estimate, readings[row].value)
            else:
                add_to_cell(cell_at(&grid, cells, row), 1)
        if conservative and not raise_in_place(readings, grid.depth, estimate + 1, True):
            for row in range(grid.depth):
                raise_cell(cell_at(&grid, cells, row), estimate + 1)
        cells += grid.depth


@cython.final
@cython.internal
cdef class Relay(Sink):
    """Stands in for a table until `finish_relay`. Every event must have a count of 1."""

    cdef Table table
    cdef Parcel[PARCELS] parcels
    cdef size_t current
    cdef pthread_t worker

    def __dealloc__(self):
        for parcel in self.parcels:
            free(parcel.cells)
            if parcel.filled != NULL:
                PyThread_free_lock(parcel.filled)
            if parcel.emptied != NULL:
                PyThread_free_lock(parcel.emptied)

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef Parcel* parcel = &self.parcels[self.current]
        cdef Grid grid = self.table.grid
        if grid.depth == USUAL_DEPTH:
            append_cells(usual(&grid), events, n, parcel.cells + parcel.n)
        else:
            append_cells(grid, events, n, parcel.cells + parcel.n)
        parcel.n += n * grid.depth
        self.total += n
        if parcel.n + BATCH * grid.depth > PARCEL:
            self.send()

    cdef void send(self) noexcept nogil:
        PyThread_release_lock(self.parcels[self.current].filled)
        self.current = (self.current + 1) % PARCELS
        PyThread_acquire_lock(self.parcels[self.current].emptied, WAIT_LOCK)
        self.parcels[self.current].n = 0

    cdef void work(self) noexcept nogil:
        cdef Parcel* parcel
        cdef Grid grid = self.table.grid
        cdef size_t received = 0
        while True:
            parcel = &self.parcels[received % PARCELS]
            PyThread_acquire_lock(parcel.filled, WAIT_LOCK)
            if not parcel.n:
                return
            if grid.depth != USUAL_DEPTH:
                count_cells(grid, self.table.conservative, parcel.cells, parcel.n)
            elif self.table.conservative:
                count_cells(usual(&grid), True, parcel.cells, parcel.n)
            else:
                count_cells(usual(&grid), False, parcel.cells, parcel.n)
            PyThread_release_lock(parcel.emptied)
            received += 1


cdef void* run_worker(void* relay) noexcept nogil:
    (<Relay>relay).work()
    return NULL


def usable_cores():
    """How many cores this thread may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


cdef Sink start_relay(Sink sink):
    """A relay to `sink`, or None if it is no table or the machine has no second core, thread or memory to spare."""
    if not isinstance(sink, Table) or sink.width >> 32 - SLOT_BITS or usable_cores() < 2:
        return None
    cdef Relay relay = Relay()
    cdef Table table = sink
    cdef Parcel* parcel
    relay.table, relay.total = table, table.total
    for i in range(PARCELS):
        parcel = &relay.parcels[i]
        parcel.cells = <u32*>allocate((PARCEL + MARGIN) * sizeof(u32))
        parcel.filled, parcel.emptied = PyThread_allocate_lock(), PyThread_allocate_lock()
        if parcel.cells == NULL or parcel.filled == NULL or parcel.emptied == NULL:
            return None
        PyThread_acquire_lock(parcel.filled, WAIT_LOCK)
    PyThread_acquire_lock(relay.parcels[0].emptied, WAIT_LOCK)
    return None if start_beside(&relay.worker, run_worker, <void*>relay) else relay


cdef void finish_relay(Sink sink) noexcept:
    """Wait until the table holds every event."""
    cdef Relay relay = <Relay>sink
    with nogil:
        if relay.parcels[relay.current].n:
            relay.send()
        PyThread_release_lock(relay.parcels[relay.current].filled)
        pthread_join(relay.worker, NULL)
    relay.table.total = relay.total
    relay.table.writes += 1
