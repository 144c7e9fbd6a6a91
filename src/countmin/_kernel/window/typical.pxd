cdef struct Typical:  # the burstiness of the median key
    double steady  # among those that were seen in at least half of the buckets
    double of_all


cdef Typical typical_of(list trackers) except *
