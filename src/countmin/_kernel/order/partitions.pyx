"""Merges the rows of a topic's partitions by time, and keeps the order of each."""

from libc.stdlib cimport free

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Texts, new_texts
from ..core.native cimport allocate_or_raise, i64

cpdef enum Sequel:  # what follows a run of rows in its partition
    NEXT_RUN
    UNREAD_ROWS
    NOTHING

cdef struct Head:
    const i64* times
    const i64* offsets
    size_t run, row, size


def earlier_of(Numbers times not None, Numbers others not None):
    """Each time, or the other one of its row where there is one and it is earlier."""
    cdef Numbers found = new_numbers(times.size)
    cdef size_t i
    if others.size != times.size:
        raise ValueError("the columns differ in length")
    for i in range(times.size):
        found.values[i] = times.values[i] if others.values[i] == MISSING else min(times.values[i], others.values[i])
    return found


cdef inline bint is_before(const Head* one, const Head* other) noexcept:
    cdef i64 time = one.times[one.row], other_time = other.times[other.row]
    return time < other_time or time == other_time and one.run < other.run


cdef void sift_down(Head* heap, size_t size, size_t place) noexcept:
    cdef size_t child
    while (child := 2 * place + 1) < size:
        child += child + 1 < size and is_before(heap + child + 1, heap + child)
        if not is_before(heap + child, heap + place):
            return
        heap[place], heap[child], place = heap[child], heap[place], child


cdef Head head_of(list runs, size_t run) except *:
    cdef Numbers times = runs[run][0], offsets = runs[run][1]
    cdef size_t start = runs[run][2]
    if not start < times.size == offsets.size or runs[run][3] == NEXT_RUN and run + 1 == <size_t>len(runs):
        raise ValueError("a run is impossible")
    return Head(times.values, offsets.values, run, start, times.size)


def interleave(list runs not None, size_t most):
    """The run that gives each next row, and how far each run has then been taken.

    A run is (times, offsets, its first row that is left, Sequel). The merge ends where a partition has unread rows, or
    after `most` rows, but never between two rows of one offset.
    """
    cdef size_t run, size = 0, found = 0, left = sum([len(each[0]) - each[2] for each in runs])
    cdef Numbers order = new_numbers(left)
    cdef Head* heap = <Head*>allocate_or_raise((len(runs) + 1) * sizeof(Head))
    taken = [each[2] for each in runs]
    try:
        for run in range(<size_t>len(runs)):
            if run == 0 or runs[run - 1][3] != NEXT_RUN:
                heap[size], size = head_of(runs, run), size + 1
        for run in reversed(range(size)):
            sift_down(heap, size, run)
        while size:
            order.values[found], found = heap.run, found + 1
            heap.row += 1
            if heap.row == heap.size:
                taken[heap.run], sequel = heap.size, runs[heap.run][3]
                if sequel == UNREAD_ROWS:
                    break
                size -= sequel == NOTHING
                heap[0] = heap[size] if sequel == NOTHING else head_of(runs, heap.run + 1)
            elif heap.offsets[heap.row] == heap.offsets[heap.row - 1]:
                continue
            if found >= most:
                break
            sift_down(heap, size, 0)
        for run in range(size):
            taken[heap[run].run] = heap[run].row
    finally:
        free(heap)
    order.size = found
    return order, taken


def gather(list columns not None, list starts not None, Numbers order not None):
    """For each of `order`, the next value of that column. All are Texts, or all are Numbers."""
    cdef bint are_texts = isinstance(columns[0], Texts)
    cdef Texts texts = new_texts(order.size * are_texts, list(columns))
    cdef Numbers numbers = new_numbers(order.size * (not are_texts)), rows = Numbers.of(starts)
    cdef Numbers sizes = Numbers.of(map(len, columns))
    cdef size_t i, run, row
    if rows.size != sizes.size or {*map(type, columns)} != {Texts if are_texts else Numbers}:
        raise ValueError("the columns are not alike")
    for i in range(order.size):
        run = order.values[i]
        if run >= rows.size or <size_t>rows.values[run] >= <size_t>sizes.values[run]:
            raise IndexError(i)
        row, rows.values[run] = rows.values[run], rows.values[run] + 1
        if are_texts:
            texts.spans[i] = (<Texts>columns[run]).spans[row]
        else:
            numbers.values[i] = (<Numbers>columns[run]).values[row]
    return texts if are_texts else numbers
