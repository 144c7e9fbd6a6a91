"""A column behind the Arrow PyCapsule interface. The structs are those of Arrow's C data and C stream interfaces."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer

from .chunks cimport FIXED, FLOAT, NULLS, OFFSETS, SIGNED, UNSIGNED, VIEWS, Chunk, Chunked
from ..core.native cimport allocate_or_raise, i64, read32, u8

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    i64 flags
    i64 n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    i64 length
    i64 null_count
    i64 offset
    i64 n_buffers
    i64 n_children
    const u8** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data

# Format string: layout, bytes a row, and for times the nanoseconds in one unit.
cdef dict FORMATS = {
    "n": (NULLS, 0, 0),
    "c": (SIGNED, 1, 0), "s": (SIGNED, 2, 0), "i": (SIGNED, 4, 0), "l": (SIGNED, 8, 0),
    "C": (UNSIGNED, 1, 0), "S": (UNSIGNED, 2, 0), "I": (UNSIGNED, 4, 0), "L": (UNSIGNED, 8, 0),
    "f": (FLOAT, 4, 0), "g": (FLOAT, 8, 0),
    "u": (OFFSETS, 4, 0), "z": (OFFSETS, 4, 0), "U": (OFFSETS, 8, 0), "Z": (OFFSETS, 8, 0),
    "vu": (VIEWS, 16, 0), "vz": (VIEWS, 16, 0),
    "tss": (SIGNED, 8, 1_000_000_000), "tsm": (SIGNED, 8, 1_000_000), "tsu": (SIGNED, 8, 1000), "tsn": (SIGNED, 8, 1),
    "tdD": (SIGNED, 4, 86_400_000_000_000), "tdm": (SIGNED, 8, 1_000_000),
}
cdef dict REFUSED = {
    "+s": "a table or a struct; pick one of its columns",
    "+l": "lists; explode them first",
    "+L": "lists; explode them first",
    "b": "booleans; cast them to integers or text",
    "d": "decimals; cast them to integers or text",
}
cdef dict EXTENSIONS = {"pandas.period": "use .dt.to_timestamp() for times, or .astype(str) for keys"}


@cython.final
@cython.internal
cdef class Imported:
    """Owns a schema or an array that a stream handed over."""

    cdef ArrowSchema schema
    cdef ArrowArray array

    def __dealloc__(self):
        if self.schema.release != NULL:
            self.schema.release(&self.schema)
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef str extension_name(const ArrowSchema* schema):
    """The metadata is a count of pairs, then each key and value after its length. The numbers have 32 bits."""
    if schema.metadata == NULL:
        return None
    cdef const char* key
    cdef const char* value
    cdef const char* rest = schema.metadata + 4
    for _ in range(read32(schema.metadata)):
        key = rest + 4
        value = key + read32(key - 4) + 4
        rest = value + read32(value - 4)
        if key[:read32(key - 4)] == b"ARROW:extension:name":
            return value[:rest - value].decode("utf-8", "replace")


cdef tuple parse_format(const ArrowSchema* schema):
    """Layout, width, tick and zone."""
    code, _, detail = schema.format.decode().partition(":")
    if code == "w":
        return FIXED, int(detail), 0, ""
    if code not in FORMATS:
        what = REFUSED.get(code, f"Arrow format {code!r}; cast it to integers or text")
        raise TypeError(f"cannot read a column of {what}")
    if FORMATS[code][0] in (SIGNED, UNSIGNED, FLOAT) and (name := extension_name(schema)):
        way_out = EXTENSIONS.get(name, "cast it to integers, text or timestamps")
        raise TypeError(f"cannot read a column of {name}, whose numbers stand for something else; {way_out}")
    return (*FORMATS[code], detail)


cdef int describe(Chunk* chunk, const ArrowSchema* schema, const ArrowArray* array) except -1:
    chunk.layout, chunk.width, _, _ = parse_format(schema)
    chunk.stride = chunk.width
    chunk.length = array.length
    if chunk.layout != NULLS and array.length:
        chunk.validity = array.buffers[0] if array.null_count else NULL
        chunk.first_bit = array.offset
        chunk.values = array.buffers[1] + array.offset * chunk.width
        chunk.text = array.buffers + 2
    return 0


cdef int check(ArrowArrayStream* stream, int status) except -1:
    cdef const char* reason = stream.get_last_error(stream) if status else NULL
    if status:
        raise OSError(status, reason.decode("utf-8", "replace") if reason != NULL else "the Arrow stream failed")
    return 0


@cython.final
cdef class ArrowColumn(Chunked):
    cdef list owners
    cdef Chunk* dictionaries  # one for each chunk, in the same allocation

    def __cinit__(self, source):
        cdef ArrowSchema* schema
        cdef ArrowArrayStream* stream
        cdef Imported imported
        if hasattr(source, "__arrow_c_array__"):
            self.owners = list(source.__arrow_c_array__())
            schema = <ArrowSchema*>PyCapsule_GetPointer(self.owners[0], "arrow_schema")
            self.prepare(schema, 1)
            self.append(schema, <ArrowArray*>PyCapsule_GetPointer(self.owners[1], "arrow_array"))
            return

        capsule = source.__arrow_c_stream__()
        stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
        cdef Imported header = Imported()
        check(stream, stream.get_schema(stream, &header.schema))
        parse_format(&header.schema)  # refuse a stream of tables before consuming it
        self.owners = []
        while True:
            imported = Imported()
            check(stream, stream.get_next(stream, &imported.array))
            if imported.array.release == NULL:
                break
            self.owners.append(imported)
        self.prepare(&header.schema, len(self.owners))
        for imported in self.owners:
            self.append(&header.schema, &imported.array)

    cdef int prepare(self, const ArrowSchema* schema, size_t chunks) except -1:
        if schema.dictionary != NULL:
            schema = schema.dictionary
            if schema.dictionary != NULL:
                raise TypeError("cannot read a dictionary of dictionaries; decode one level first")
        _, _, self.tick, zone = parse_format(schema)
        self.is_local = self.tick and not zone
        self.chunks = <Chunk*>allocate_or_raise(2 * chunks * sizeof(Chunk))
        self.dictionaries = self.chunks + chunks
        return 0

    cdef int append(self, const ArrowSchema* schema, const ArrowArray* array) except -1:
        describe(&self.chunks[self.count], schema, array)
        if schema.dictionary != NULL:
            describe(&self.dictionaries[self.count], schema.dictionary, array.dictionary)
            self.chunks[self.count].dictionary = &self.dictionaries[self.count]
        self.count += 1
        return 0
