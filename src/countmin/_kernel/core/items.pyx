"""Columns and Python objects as the hashes of items; see items.pxd."""

from cpython.object cimport PyObject
from libc.string cimport memcpy

from ..columns.column cimport NULL_SIZE
from .key cimport BATCH, INTEGER, TEXT, Event, Key, integer_bits, is_negative, set_text
from .native cimport trailing_zeros, u8
from .values cimport Scratch, borrow_key, is_null, refuse_rounded, to_borrowable

import operator
from reprlib import repr as brief

cdef enum:
    DIGITS = 24  # room for any integer key as text


cdef inline u64 hash_of(const Key* key, bint empty_is_null) noexcept nogil:
    if key.size == NULL_SIZE or empty_is_null and key.size == 0:
        return NO_ITEM
    return key.hash + (key.hash == NO_ITEM)


cdef inline u64 eight_digits(u64 number) noexcept nogil:
    """The digits of a number under 10**8, one a byte, the first lowest. Each step halves all groups at once."""
    cdef u64 high = number // 10_000, groups = high | (number - high * 10_000) << 32
    high = groups * 10486 >> 20 & <u64>0x7F_0000_007F  # times 2**20 / 100
    groups = high | (groups - high * 100) << 16
    high = groups * 103 >> 10 & <u64>0x000F_000F_000F_000F  # times 2**10 / 10
    return high | (groups - high * 10) << 8


cdef inline size_t write_digits(const Key* key, u8* text) noexcept nogil:
    """Write an integer key at the end of DIGITS bytes, and return its length."""
    cdef u64 rest = -integer_bits(key) if is_negative(key) else integer_bits(key)
    cdef u64 digits = 0, characters
    cdef size_t size = 0
    while rest or not size:
        digits = eight_digits(rest % 100_000_000)
        rest //= 100_000_000
        characters = digits | <u64>0x3030_3030_3030_3030
        size += 8
        memcpy(text + DIGITS - size, &characters, 8)
    size -= trailing_zeros(digits | <u64>1 << 56) >> 3
    text[DIGITS - size - 1] = c"-"
    return size + is_negative(key)


cdef size_t read_items(Column column, u64* hashes, size_t n, u64 seed, bint empty_is_null) noexcept nogil:
    """Like a column's `read_*`, for up to BATCH rows. A null row gives NO_ITEM."""
    return n if column.read_hashes(hashes, n, seed) else read_as_keys(column, hashes, n, seed, empty_is_null)


cdef size_t read_as_keys(Column column, u64* hashes, size_t n, u64 seed, bint empty_is_null) noexcept nogil:
    cdef Event[BATCH] rows
    cdef u8[BATCH][DIGITS] digits
    cdef size_t i, found = column.read_keys(rows, n, TEXT, seed)
    if not found:
        found = column.read_keys(rows, n, INTEGER, seed)
        # In two passes, since a processor stalls when it reads as one word what it has just written byte by byte.
        for i in range(found):
            if rows[i].key.size != NULL_SIZE:
                rows[i].key.size = write_digits(&rows[i].key, digits[i])
        for i in range(found):
            if rows[i].key.size != NULL_SIZE:
                set_text(&rows[i].key, digits[i] + DIGITS - rows[i].key.size, rows[i].key.size, seed)
    for i in range(found):
        hashes[i] = hash_of(&rows[i].key, empty_is_null)
    return found


cdef bytes item_text(object item, str name):
    """`name` is what an error calls the item, such as "a user"."""
    if isinstance(item, (str, bytes)):
        return to_borrowable(item) if isinstance(item, str) else bytes(item)
    refuse_rounded(item)
    if isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "ndim", 0):
        raise TypeError(f"{name} must be str, bytes or int, not {type(item).__name__}: {brief(item)}")
    return b"%d" % operator.index(item)


cdef u64 hash_item(object item, u64 seed, bint empty_is_null, str name) except? 0:
    cdef Scratch no_room = Scratch(NULL, NULL)
    cdef Key key
    if borrow_key(<PyObject*>item, &key, &no_room, seed) != TEXT:
        item = item_text(item, name)
        borrow_key(<PyObject*>item, &key, &no_room, seed)
    return hash_of(&key, empty_is_null)


cdef inline u64 hash_of_dash(u64 seed) noexcept nogil:
    cdef Key key
    set_text(&key, <const u8*>b"-", 1, seed)
    return hash_of(&key, True)


cdef size_t read_users(Column column, u64* hashes, size_t n, u64 seed) noexcept nogil:
    """A user who is null, empty or -, as logs write it, is none."""
    cdef u64 dash = hash_of_dash(seed)
    cdef size_t i
    if column.read_hashes(hashes, n, seed):
        return n
    n = read_as_keys(column, hashes, n, seed, True)
    for i in range(n):
        hashes[i] *= hashes[i] != dash
    return n


cdef u64 hash_user(object user, u64 seed) except? 0:
    cdef u64 item = NO_ITEM if user is None or is_null(user) else hash_item(user, seed, True, "a user")
    return NO_ITEM if item == hash_of_dash(seed) else item
