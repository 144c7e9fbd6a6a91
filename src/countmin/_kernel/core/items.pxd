# An event's item is a second key of which only the hash is kept: a user, or what `TopDistinct` counts.
#
# The hash is the seeded XXH3-64 of the item's text. An integer stands for its decimal digits, so 42 and "42" are one
# item, whichever file or program they came from.

from ..columns.column cimport Column
from .hash cimport hash_9_to_16
from .native cimport u64


cdef enum:
    NO_ITEM = 0  # a hash that comes out as 0 becomes 1


cdef size_t read_items(Column column, u64* hashes, size_t n, u64 seed, bint empty_is_null) noexcept nogil
cdef bytes item_text(object item, str name)
cdef u64 hash_item(object item, u64 seed, bint empty_is_null, str name) except? 0
cdef size_t read_users(Column column, u64* hashes, size_t n, u64 seed) noexcept nogil
cdef u64 hash_user(object user, u64 seed) except? 0


cdef inline u64 hash_pair(u64 key_hash, u64 item) noexcept nogil:
    """XXH3-64, with seed 0, of the two hashes as 16 little-endian bytes."""
    return hash_9_to_16(key_hash, item, 16, 0)
