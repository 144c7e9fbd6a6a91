"""What some trackers prove, in a tracker of another shape. Only the seed must be the same."""

from .entries cimport Entry, bytes_used, has_room, insert, key_of, upper
from .tracker cimport Tracker
from ..core.key cimport Key
from ..tables.table cimport COARSE_DEPTH, Table


cdef Tracker pooled(list sources):
    """Their sum, with room for all their keys."""
    cdef Tracker source, first = sources[0]
    cdef size_t slots = 1, space = first.store.space, width = 1
    for source in sources:
        if source.longest_key != first.longest_key:
            raise ValueError("the trackers differ in shape")
        slots, space = slots + source.store.count, space + bytes_used(source.store)
        width = max(width, source.table.width)
    cdef Tracker pool = Tracker(slots, space, first.store.seed, width)
    for source in sources:
        pool.merge(source)
    return pool


cdef Table summed_at(size_t width, tables):
    cdef Table total = Table(width, COARSE_DEPTH, True)
    for table in tables:
        total.merge(table)
    return total


def refitted(list sources not None, Tracker like not None, Table coarse=None, their_coarse=()):
    """A new tracker, which merges with `like`, of all that some buckets of one window have counted.

    `coarse` is the coarse table of `like`, and takes the hits of the keys that do not fit. `their_coarse` may have
    the coarse tables of all the sources, which then tighten the new tracker's table.
    """
    if not sources or any([(<Tracker?>source).store.seed != like.store.seed for source in sources]):
        raise ValueError("it takes some trackers of the same seed")
    cdef Tracker pool = pooled(sources)
    cdef Tracker fit = Tracker(like.store.slots, like.store.space, like.store.seed, like.full_width)
    cdef Table closer = summed_at(like.full_width, their_coarse) if their_coarse else None
    cdef size_t i, longest = (<Tracker>sources[0]).longest_key
    cdef const Entry* entry
    cdef Key key
    with nogil:
        # A key that is long for only one of the two shapes changes from one floor to the other.
        fit.total = pool.total
        fit.floor = max(pool.floor, pool.long_floor if fit.longest_key > longest else 0)
        fit.long_floor = max(pool.long_floor, pool.floor if fit.longest_key < longest else 0)
        if pool.floor or pool.long_floor:
            fit.table.cover(pool.table)
            if closer is not None:
                fit.table.limit(closer)
        for i in range(1, pool.store.count + 1):
            entry = pool.store.entries + i
            key = key_of(pool.store, entry)
            if key.size > fit.longest_key:
                fit.long_floor = max(fit.long_floor, upper(entry))
            elif has_room(fit.store, key.size) or upper(entry) > fit.floor:
                if not has_room(fit.store, key.size):
                    fit.make_room(coarse)
                insert(fit.store, &key, entry.base, entry.hits)
                continue
            fit.leave_out(&key, entry.base, entry.hits, coarse)
    return fit
