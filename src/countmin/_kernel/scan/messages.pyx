"""confluent-kafka's messages as columns, and their values as lines."""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize, PyByteArray_Resize
from libc.string cimport memchr, memcmp, memcpy

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport i64, u8

cdef enum:
    SCHEMA_BYTES = 5

cdef i64 LATEST = 1LL << 50  # milliseconds


def columns_of_messages(list messages not None, kind):
    """Their partitions, offsets, times in microseconds and values, and a list of those that are errors.

    It empties the list as it goes: each message is read and freed while it is in the cache.
    """
    cdef size_t i, found = 0, used = 0, size = len(messages)
    cdef Numbers partitions = new_numbers(size), offsets = new_numbers(size), times = new_numbers(size)
    cdef bytearray data = bytearray()
    cdef Texts values = new_texts(size, data)
    cdef bytes value
    cdef i64 time
    errors = []
    error_of, partition_of, offset_of = kind.error, kind.partition, kind.offset
    time_of, value_of = kind.timestamp, kind.value
    for i in range(size):
        message, messages[i] = messages[i], None
        if error_of(message) is not None:
            errors.append(message)
            continue
        partitions.values[found], offsets.values[found] = partition_of(message), offset_of(message)
        time, value = (<tuple?>time_of(message))[1], value_of(message) or b""
        times.values[found] = time * 1000 if 0 <= time < LATEST else MISSING
        if used + len(value) > <size_t>len(data):
            PyByteArray_Resize(data, (used + len(value)) * 3 // 2)
        memcpy(PyByteArray_AS_STRING(data) + used, <const char*>value, len(value))
        values.spans[found].size, used, found = len(value), used + len(value), found + 1
    PyByteArray_Resize(data, used)
    partitions.size = offsets.size = times.size = values.size = found
    used = 0
    for i in range(found):
        values.spans[i].data = <const u8*>PyByteArray_AS_STRING(data) + used
        used += values.spans[i].size
    return partitions, offsets, times, values, errors


def sizes_of(Texts values not None):
    cdef Numbers sizes = new_numbers(values.size)
    cdef size_t i
    for i in range(values.size):
        sizes.values[i] = values.spans[i].size
    return sizes


cdef inline bint names_a_schema(Span value) noexcept nogil:
    """Whether it begins as Schema Registry's serializers begin a message: with a zero, and the schema's number."""
    return value.size >= SCHEMA_BYTES and value.data[0] == 0


def binary_by_schema(Texts values not None):
    """The rows that name a schema, and go on with anything but a JSON object."""
    cdef Span value
    cdef size_t i
    rows = []
    for i in range(values.size):
        value = values.spans[i]
        if names_a_schema(value) and not (value.size > SCHEMA_BYTES and value.data[<int>SCHEMA_BYTES] == b"{"):
            rows.append(i)
    return rows


def one_line_each(Texts values not None):
    """A value loses its schema's number, a byte-order mark and the line breaks at its end. Other breaks are spaces."""
    cdef size_t i, j, total = values.size
    cdef Span value
    for i in range(values.size):
        total += values.spans[i].size
    cdef bytearray lines = PyByteArray_FromStringAndSize(NULL, total)
    cdef u8* start = <u8*>PyByteArray_AS_STRING(lines)
    cdef u8* out = start
    with nogil:
        for i in range(values.size):
            value = values.spans[i]
            if names_a_schema(value):
                value = Span(value.data + <int>SCHEMA_BYTES, value.size - SCHEMA_BYTES)
            if value.size >= 3 and not memcmp(value.data, b"\xef\xbb\xbf", 3):
                value = Span(value.data + 3, value.size - 3)
            while value.size and value.data[value.size - 1] in b"\r\n":
                value.size -= 1
            if value.size and memchr(value.data, b"\n", value.size) == NULL:
                memcpy(out, value.data, value.size)
                out, value.size = out + value.size, 0
            for j in range(value.size):
                out[0] = 32 if value.data[j] == 10 else value.data[j]
                out += not (value.data[j] == 13 and value.data[j + 1] == 10)
            out[0] = 10
            out += 1
    PyByteArray_Resize(lines, out - start)
    return lines
