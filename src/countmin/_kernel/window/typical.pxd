from .earlier cimport EarlierBuckets


cdef struct Typical:
    double steady  # the burstiness of the median key, among those that were seen in at least half of their history
    double of_all  # and among all
    bint is_lopsided  # whether most steady keys burst upwards, as opposed to wavering evenly about their means


cdef Typical typical_of(EarlierBuckets earlier) except *
