"""What is usual in a series of counts, by figures that a minority of odd buckets cannot move."""

from libc.math cimport fabs, log, sqrt
from libc.string cimport memcpy


cdef enum:
    FAR = 6  # standard deviations, as the median absolute deviation gives them

cdef struct Usual:
    double median
    double far  # a count above this is far from the median
    double count  # the mean of the buckets that are not far from the median, and at least the median
    double buckets  # how many those are
    double burstiness  # their variance over `count`, and at least 1
    double roughness  # the same from the steps between neighbours, which a trend does not raise


cdef inline double lower_median(double* values, Py_ssize_t n) noexcept nogil:
    """It reorders the values, of which there must be one."""
    cdef Py_ssize_t i, j, low = 0, high = n - 1, middle = (n - 1) // 2
    cdef double pivot
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i += 1
                j -= 1
        if j < middle:
            low = i
        if middle < i:
            high = j
    return values[middle]


cdef inline Usual usual_of(const double* counts, size_t n, double* scratch) noexcept nogil:
    cdef size_t i, kept = 0
    cdef double mean = 0, squares = 0, steps = 0
    memcpy(scratch, counts, n * sizeof(double))
    cdef double median = lower_median(scratch, n)
    for i in range(n):
        scratch[i] = fabs(counts[i] - median)
    cdef double reach = FAR * max(1.4826 * lower_median(scratch, n), sqrt(median + 1))
    for i in range(n):
        if fabs(counts[i] - median) <= reach:
            scratch[kept] = counts[i]
            mean += counts[i]
            kept += 1
    mean /= kept
    cdef Usual found = Usual(median, median + reach, max(mean, median), kept, 1, 1)
    if kept > 1 and found.count:
        for i in range(kept):
            squares += (scratch[i] - mean) * (scratch[i] - mean)
        for i in range(1, kept):
            steps += (scratch[i] - scratch[i - 1]) * (scratch[i] - scratch[i - 1])
        found.burstiness = max(1.0, squares / (kept - 1) / found.count)
        found.roughness = max(1.0, min(squares, steps / 2) / (kept - 1) / found.count)
    return found


cdef inline double evidence(double count, double expected, double weight) noexcept nogil:
    """The log likelihood ratio against `count` having the rate of a history of `weight` times `expected` events."""
    cdef double earlier = expected * weight, pooled = (count + earlier) / (1 + weight)
    if count <= expected:
        return 0
    return count * log(count / pooled) + (earlier * log(expected / pooled) if earlier else 0)
