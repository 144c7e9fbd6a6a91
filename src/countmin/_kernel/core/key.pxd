# A key as the kernel sees it, and an event: a key with its count, time and item.
#
# A short key lives wholly in `first`, `last` and `size`, so it is copied and compared as three words. A longer one
# is borrowed through `data`. An integer is the key of its 8 little-endian bytes, with a ninth, 0xFF, if negative.

from libc.string cimport memcmp, memcpy

from .hash cimport hash_0_to_3, hash_4_to_8, hash_4_to_16, hash_9_to_16, hash_long
from .native cimport i64, likely, read32, u8, u32, u64


cdef enum:
    SHORT = 16  # bytes in the longest short key
    BATCH = 256  # the most events that a sink is given at once
    LEAD = 16  # how many events ahead memory is fetched; a whole batch at once overruns the processor's queue

cdef enum Kind:
    UNKNOWN = 0
    TEXT = 1
    INTEGER = 2

cdef struct Key:
    u64 hash
    u64 first  # a long key repeats its hash here
    u64 last  # and has 0 here
    size_t size
    const u8* data  # valid for long keys only

cdef struct Event:
    Key key
    i64 count
    i64 time  # microseconds since the epoch
    u64 item  # see items.pxd


cdef inline bint is_usual(size_t size) noexcept nogil:
    return likely(size - 4 <= SHORT - 4)


cdef inline void set_usual_text(Key* key, const u8* data, size_t size, u64 seed) noexcept nogil:
    """Text of 4 to 16 bytes. A loop over these alone makes no calls, so the hash's constants stay in registers."""
    cdef size_t step = (size > 8) * 4  # up to 8 bytes, both halves of a word read the same 4
    cdef u64 first = read32(data) | read32(data + step) << 32
    cdef u64 last = read32(data + size - 4 - step) | read32(data + size - 4) << 32
    key[0] = Key(hash_4_to_16(first, last, size, seed), first, last, size, data)


cdef inline void set_text(Key* key, const u8* data, size_t size, u64 seed) noexcept nogil:
    cdef u64 first
    if is_usual(size):
        set_usual_text(key, data, size, seed)
    elif size > SHORT:
        first = hash_long(data, size, seed)
        key[0] = Key(first, first, 0, size, data)
    else:
        first = data[size - 1] | size << 8 | <u64>data[0] << 16 | <u64>data[size >> 1] << 24 if size else 0
        key[0] = Key(hash_0_to_3(first, size, seed), first, 0, size, NULL)


cdef inline void set_integer(Key* key, u64 bits, bint negative, u64 seed) noexcept nogil:
    cdef u64 first, last
    if negative:
        first, last = bits, bits >> 8 | <u64>0xFF << 56
        key.hash = hash_9_to_16(first, last, 9, seed)
    else:
        first, last = bits << 32 | <u32>bits, bits >> 32 << 32 | bits >> 32
        key.hash = hash_4_to_8(first, last, 8, seed)
    key.first = first
    key.last = last
    key.size = 8 + negative


cdef inline bint is_negative(const Key* key) noexcept nogil:
    return key.size == 9


cdef inline u64 integer_bits(const Key* key) noexcept nogil:
    return key.first if is_negative(key) else key.last << 32 | <u32>key.first


cdef inline const u8* key_bytes(const Key* key, u8* spare) noexcept nogil:
    """The key's bytes. Those of a short key are written to `spare`, which has room for SHORT."""
    if key.size > SHORT:
        return key.data
    if key.size > 8:
        memcpy(spare, &key.first, 8)
        memcpy(spare + key.size - 8, &key.last, 8)
    elif key.size >= 4:
        memcpy(spare, &key.first, 4)
        memcpy(spare + key.size - 4, &key.last, 4)
    elif key.size:
        spare[0] = <u8>(key.first >> 16)
        spare[key.size >> 1] = <u8>(key.first >> 24)
        spare[key.size - 1] = <u8>key.first
    return spare


cdef inline bint starts_with(const Key* key, const u8* prefix, size_t size) noexcept nogil:
    cdef u8[SHORT] spare
    if not size or key.size < size:
        return not size
    if 4 <= key.size <= SHORT and <u8>key.first != prefix[0]:
        return False
    return not memcmp(key_bytes(key, spare), prefix, size)
