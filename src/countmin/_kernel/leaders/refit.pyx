"""What some trackers prove, in a tracker of another shape. Only the seed must be the same."""

from .entries cimport Entry, bytes_used, has_room, insert, key_of, upper
from .tracker cimport Tracker
from ..core.key cimport Key


cdef Tracker pooled(list sources):
    """Their sum, with room for all their keys."""
    cdef Tracker source, first = sources[0]
    cdef size_t slots = 1, space = first.store.space
    for source in sources:
        if source.table.width != first.table.width or source.longest_key != first.longest_key:
            raise ValueError("the trackers differ in shape")
        slots, space = slots + source.store.count, space + bytes_used(source.store)
    cdef Tracker pool = Tracker(slots, space, first.store.seed, first.table.width)
    for source in sources:
        pool.merge(source)
    return pool


def refitted(list sources not None, Tracker like not None):
    """A new tracker, which merges with `like`, of all that these of one shape have counted."""
    if not sources or any([(<Tracker?>source).store.seed != like.store.seed for source in sources]):
        raise ValueError("it takes some trackers of the same seed")
    cdef Tracker pool = pooled(sources)
    cdef Tracker fit = Tracker(like.store.slots, like.store.space, like.store.seed, like.table.width)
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
        for i in range(1, pool.store.count + 1):
            entry = pool.store.entries + i
            key = key_of(pool.store, entry)
            if key.size > fit.longest_key:
                fit.long_floor = max(fit.long_floor, upper(entry))
            elif has_room(fit.store, key.size) or upper(entry) > fit.floor:
                if not has_room(fit.store, key.size):
                    fit.make_room()
                insert(fit.store, &key, entry.base, entry.hits)
                continue
            fit.raise_to(&key, upper(entry))
    return fit
