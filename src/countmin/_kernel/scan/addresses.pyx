"""Columns that give IP addresses in text as integer keys: an IPv4 address whole, and the first 64 bits of IPv6."""

cimport cython
from libc.string cimport memcmp

from .networks cimport read_number
from ..columns.column cimport NULL_SIZE, Column
from ..core.key cimport INTEGER, SHORT, TEXT, Event, Key, Kind, key_bytes, set_integer
from ..core.native cimport u8, u64


cdef class Addresses(Column):
    """The keys of another column. Integers pass as they are, and any text but a usual address is left to `pop`."""

    cdef Column keys
    cdef int version

    def __cinit__(self, Column keys not None, int version):
        self.keys, self.version = keys, version
        self.batched, self.needs_gil, self.nullable = keys.batched, keys.needs_gil, keys.nullable

    cdef size_t available(self) noexcept nogil:
        return self.keys.available()

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        cdef size_t i, found = self.keys.read_keys(events, n, INTEGER, seed)
        self.met_null = self.keys.met_null
        if found:
            return found
        found = self.keys.read_keys(events, n, TEXT, seed)
        self.met_null = self.keys.met_null
        for i in range(found):
            if events[i].key.size != NULL_SIZE and not self.convert(&events[i].key, seed):
                return i
        return found

    cdef bint convert(self, Key* key, u64 seed) noexcept nogil:
        cdef u8[SHORT] spare
        cdef u64 number
        if not read_number(key_bytes(key, spare), key.size, self.version, &number):
            return False
        set_integer(key, number, False, seed)
        return True

    cdef void advance(self, size_t n) noexcept nogil:
        self.keys.advance(n)

    cdef object pop(self, object end):
        key = self.keys.pop(end)
        self.exact_floats = self.keys.exact_floats
        return key


@cython.final
cdef class NetworksOfVersion(Addresses):
    """Reads what `networks` wrote with 32 and 64 bits. Every key but a network of this version is a null."""

    def __cinit__(self, *_):
        self.nullable = True

    cdef bint read_network(self, const u8* text, size_t size, u64* number) noexcept nogil:
        cdef const char* ending = b"/32" if self.version == 4 else b"/64"
        return size > 3 and not memcmp(text + size - 3, ending, 3) and read_number(text, size - 3, self.version, number)

    cdef bint convert(self, Key* key, u64 seed) noexcept nogil:
        cdef u8[SHORT] spare
        cdef u64 number
        if self.read_network(key_bytes(key, spare), key.size, &number):
            set_integer(key, number, False, seed)
        else:
            key.size, self.met_null = NULL_SIZE, True
        return True

    cdef object pop(self, object end):
        cdef u64 number
        key = self.keys.pop(end)
        if key is end or key is None:
            return key
        cdef bytes text = key.encode(errors="surrogateescape") if isinstance(key, str) else key
        return number if self.read_network(text, len(text), &number) else None
