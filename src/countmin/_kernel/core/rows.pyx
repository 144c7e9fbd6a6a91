"""The batch loops: from columns to a sink, for as long as every row keeps the checks."""

from ..columns.column cimport NULL_SIZE
from .items cimport NO_ITEM, read_items, read_users
from .key cimport BATCH, UNKNOWN, Event, Key, integer_bits, is_negative
from .native cimport MAX_TOTAL, magnitude
from .values cimport NO_TIME


cdef inline bint out_of_bounds(const Checks* checks, const Key* key) noexcept nogil:
    return checks.bounded and (is_negative(key) or integer_bits(key) > checks.largest_key)


cdef inline bint have_times(const Event* events, size_t n) noexcept nogil:
    cdef size_t i
    for i in range(n):
        if events[i].time == NO_TIME:
            return False
    return True


cdef size_t settle(const Checks* checks, Event* events, size_t* n, i64* room, bint timed, bint paired) noexcept nogil:
    """Cut `n` at the first event that breaks a rule, close up the null ones, and return how many are left."""
    cdef const Event* event
    cdef size_t i, kept = 0
    cdef i64 left = room[0]
    for i in range(n[0]):
        event = events + i
        if event.key.size == NULL_SIZE or timed and event.time == NO_TIME:
            continue
        if paired and event.item != NO_ITEM and event.count != 1:
            n[0] = i
            break
        if event.count == 0 or paired and event.item == NO_ITEM and not checks.optional_items:
            continue
        if not (-left if checks.negative_counts else 0) <= event.count <= left or out_of_bounds(checks, &event.key):
            n[0] = i
            break
        left -= magnitude(event.count)
        if kept != i:
            events[kept] = event[0]
        kept += 1
    room[0] = left
    return kept


cdef size_t count_rows(
    Sink sink, const Checks* checks, Column keys, Column counts, Column times, Column items, size_t limit
) noexcept nogil:
    """Count up to `limit` rows, and return how many. `counts`, `times` and `items` may be None."""
    cdef Event[BATCH] events
    cdef u64[BATCH] hashes
    cdef size_t i, n, kept, done = 0
    cdef i64 room = MAX_TOTAL - sink.gross()
    cdef bint all_count_once = counts is None and (items is None or checks.optional_items) and not checks.bounded
    for i in range(<size_t>BATCH):
        events[i].count, events[i].time, events[i].item = 1, NO_TIME, NO_ITEM
    while checks.kind != UNKNOWN:
        n = min(<size_t>BATCH, limit - done, keys.available())
        if n and items is not None:
            n = min(n, items.available())
            if n and checks.optional_items:
                n = read_users(items, hashes, n, checks.seed)
            elif n:
                n = read_items(items, hashes, n, checks.seed, False)
            for i in range(n):
                events[i].item = hashes[i]
        if n and times is not None:
            n = times.read_times(events, min(n, times.available()))
        if n and counts is not None:
            n = counts.read_counts(events, min(n, counts.available()))
        if n:  # keys last: they may borrow from Python objects, and reading local times can run Python code
            n = keys.read_keys(events, n, checks.kind, checks.seed)
        if all_count_once and not keys.met_null and <i64>n <= room and (times is None or have_times(events, n)):
            kept = n
            room -= n
        else:
            kept = settle(checks, events, &n, &room, times is not None, items is not None)
        if not n:
            break
        if kept:
            sink.consume(events, kept)
        keys.advance(n)
        if counts is not None:
            counts.advance(n)
        if times is not None:
            times.advance(n)
        if items is not None:
            items.advance(n)
        done += n
    return done


cdef size_t estimate_rows(Sink sink, const Checks* checks, Column keys, i64* estimates, size_t limit) noexcept nogil:
    """Estimate up to `limit` rows, and return how many. A null row gets 0."""
    cdef Event[BATCH] events
    cdef size_t i, n, done = 0
    cdef bint[BATCH] null
    while checks.kind != UNKNOWN:
        n = min(<size_t>BATCH, limit - done, keys.available())
        if n:
            n = keys.read_keys(events, n, checks.kind, checks.seed)
        for i in range(n if keys.met_null or checks.bounded else 0):
            null[i] = events[i].key.size == NULL_SIZE
            if null[i]:
                events[i].key = Key(0, 0, 0, 0, NULL)
            elif out_of_bounds(checks, &events[i].key):
                n = i
                break
        if not n:
            break
        sink.estimate_batch(events, n, estimates + done)
        for i in range(n if keys.met_null else 0):
            estimates[done + i] *= not null[i]
        keys.advance(n)
        done += n
    return done
