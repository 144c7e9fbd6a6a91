"""Sorts the rows of a batch into a page; see page.pxd."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy, memset

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Span, Texts
from ..core.key cimport Key, is_usual, set_text
from ..core.native cimport leading_zeros, u8, u128

cdef enum:
    FEW = 24  # rows, which are sorted by insertion

cdef struct Item:
    u64 time  # with its sign flipped, so that it sorts as a number without one
    u64 tie
    size_t row


cdef inline u128 rank(const Item* item) noexcept nogil:
    return <u128>item.time << 64 | item.tie


cdef inline void insertion_sort(Item* items, size_t n) noexcept nogil:
    cdef size_t i, j
    cdef Item item
    for i in range(1, n):
        item, j = items[i], i
        while j and rank(items + j - 1) > rank(&item):
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef void distribute(Item* items, size_t n, Item* spare, u32* bins) noexcept nogil:
    """Nearly sort: into up to n bins of equal width, and each bin of more than FEW again."""
    cdef u128 least = rank(items), most = least, span
    cdef size_t i, start, used
    cdef u32 total = 0
    cdef int shift
    for i in range(n):
        least, most = min(least, rank(items + i)), max(most, rank(items + i))
    span = most - least
    if not span:
        return
    shift = 128 - leading_zeros(span >> 64) if span >> 64 else 64 - leading_zeros(<u64>span)
    shift = max(0, shift - (63 - leading_zeros(n)))
    used = <size_t>(span >> shift) + 1
    memset(bins, 0, used * sizeof(u32))
    for i in range(n):
        bins[<size_t>((rank(items + i) - least) >> shift)] += 1
    for i in range(used):
        bins[i], total = total, total + bins[i]
    memcpy(spare, items, n * sizeof(Item))
    for i in range(n):
        start = <size_t>((rank(spare + i) - least) >> shift)
        items[bins[start]] = spare[i]
        bins[start] += 1
    start = 0
    while start + FEW < n:
        span = (rank(items + start) - least) >> shift
        i = start + FEW
        while i < n and (rank(items + i) - least) >> shift == span:
            i += 1
        if i > start + FEW:
            distribute(items + start, i - start, spare, bins)
        start = i if i > start + FEW else start + 1


cdef void sort(Item* items, size_t n, bint by_time, Item* spare, u32* bins) noexcept nogil:
    cdef size_t start = 0, end
    while start + FEW < n:
        end = start + FEW if by_time else n
        while end < n and items[end].time == items[start].time:
            end += 1
        if end > start + FEW:
            distribute(items + start, end - start, spare, bins)
        start = end if end > start + FEW else start + 1
    insertion_sort(items, n)


cdef inline void copy_text(u8* out, Span span) noexcept nogil:
    cdef size_t step = (span.size > 8) * 4  # as in set_usual_text: no branch on the size, which is a coin toss
    if is_usual(span.size):
        memcpy(out, span.data, 4)
        memcpy(out + step, span.data + step, 4)
        memcpy(out + span.size - 4 - step, span.data + span.size - 4 - step, 4)
        memcpy(out + span.size - 4, span.data + span.size - 4, 4)
    elif span.size:
        memcpy(out, span.data, span.size)


def sorted_page(Numbers times not None, Texts keys not None, Numbers counts, Texts users):
    """`counts` and `users` may be None."""
    cdef size_t n = keys.size, i, row, size = 0
    if times.size != n or (counts is not None and counts.size != n) or (users is not None and users.size != n):
        raise ValueError("the columns differ in length")
    cdef Numbers room = new_numbers(7 * n)
    cdef Item* items = <Item*>room.values
    cdef bint by_time = True, counted = counts is not None, with_users = users is not None
    cdef Span key, user = Span(NULL, 0)
    cdef Key hashed
    with nogil:
        for i in range(n):
            key = keys.spans[i]
            set_text(&hashed, key.data, key.size, 0)
            if with_users:
                user = users.spans[i]
            if user.size:
                set_text(&hashed, user.data, user.size, hashed.hash)
            hashed.hash ^= counted and counts.values[i] < 0  # so that a loss is never added to a gain
            items[i] = Item(<u64>(times.values[i] ^ MISSING), hashed.hash, i)
            by_time &= times.values[i] >= times.values[i - (i > 0)]
            size += row_size(key.size + user.size)
        sort(items, n, by_time, items + n, <u32*>(items + 2 * n))
    page = PyBytes_FromStringAndSize(NULL, size)
    cdef u8* out = <u8*>PyBytes_AS_STRING(page)
    with nogil:
        for i in range(n):
            row = items[i].row
            key = keys.spans[row]
            if with_users:
                user = users.spans[row]
            size = row_size(key.size + user.size)
            (<u64*>(out + size - 8))[0] = 0
            (<Header*>out)[0] = Header(
                times.values[row], items[i].tie, counts.values[row] if counted else 1, key.size, user.size
            )
            copy_text(out + sizeof(Header), key)
            if with_users:
                copy_text(out + sizeof(Header) + key.size, user)
            out += size
    return page
