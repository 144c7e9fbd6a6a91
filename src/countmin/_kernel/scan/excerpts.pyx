"""Records as a block has them, whole or without some lines of a field."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memchr, memcpy

from ..columns.numbers cimport Numbers, check_rows, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport i64, newlines, read32, trailing_zeros, u8, u64
from .escapes cimport are_hex, hex_value
from .records cimport Ending, Syntax, end_of_record, syntax_of

cdef struct Break:
    size_t start, end  # both are the text's size if its last line has no break

cdef struct Cuts:
    const i64* numbers  # of lines, rising
    size_t count


cdef Numbers line_starts(const u8* text, size_t size, size_t line_feeds):
    """Where each line starts, and then where the last one ends."""
    cdef Numbers starts = new_numbers(line_feeds + 64 + 2)
    cdef size_t at = 0, found = 1
    cdef u64 feeds
    starts.values[0] = 0
    with nogil:
        while at < size and found <= line_feeds + 1:
            if at + 64 > size:
                starts.values[found] = at + 1
                found += text[at] == b"\n"
                at += 1
                continue
            feeds = newlines(text + at)
            while feeds:
                starts.values[found] = at + trailing_zeros(feeds) + 1
                feeds &= feeds - 1
                found += 1
            at += 64
    if found > line_feeds + 1:
        raise ValueError("the block has more line feeds than was said")
    starts.values[found] = size
    starts.size = found + (<size_t>starts.values[found - 1] < size)
    return starts


def records_at(const u8[::1] data, size_t line_feeds, Numbers lines not None, dialect=None):
    """The records that start on these lines, with their line ends. With a `dialect`, one may have several lines.

    The lines rise, and a record's lines end before those of the next.
    """
    cdef size_t size = data.shape[0], i, start, end
    cdef const u8* text = &data[0] if size else <const u8*>b""
    cdef Numbers starts = line_starts(text, size, line_feeds)
    check_rows(lines, starts.size - 1)
    cdef Texts records = new_texts(lines.size, data)
    cdef bint has_quotes = dialect is not None
    cdef Syntax syntax = syntax_of(dialect) if has_quotes else Syntax(0, False, False, -1, 0)
    cdef Ending ending
    with nogil:
        for i in range(lines.size):
            start, end = starts.values[lines.values[i]], starts.values[lines.values[i] + 1]
            if has_quotes and not (i + 1 < lines.size and lines.values[i + 1] == lines.values[i] + 1):
                end = min(end_of_record(&syntax, text, start, size, True, &ending) + 1, size)
            records.spans[i] = Span(text + start, end - start)
    return records


cdef inline Break plain_break(Span text, size_t at) noexcept nogil:
    cdef const u8* feed = <const u8*>memchr(text.data + at, b"\n", text.size - at)
    if feed == NULL:
        return Break(text.size, text.size)
    cdef size_t start = feed - text.data
    return Break(start - (start > at and text.data[start - 1] == b"\r"), start + 1)


cdef Break escaped_break(Span text, size_t at) noexcept nogil:
    """The next LF or CR LF of a string with JSON's escapes."""
    cdef const u8* backslash
    cdef Break latest_return = Break(text.size, text.size)
    cdef size_t start
    cdef int code
    while at + 1 < text.size:
        backslash = <const u8*>memchr(text.data + at, b"\\", text.size - at - 1)
        if backslash == NULL:
            break
        start = backslash - text.data
        if backslash[1] == b"u" and start + 6 <= text.size and are_hex(read32(backslash + 2)):
            code, at = hex_value(read32(backslash + 2)), start + 6
        else:
            code, at = c"\n" if backslash[1] == b"n" else c"\r" if backslash[1] == b"r" else 0, start + 2
        if code == c"\n":
            return Break(latest_return.start if latest_return.end == start else start, at)
        if code == c"\r":
            latest_return = Break(start, at)
    return Break(text.size, text.size)


cdef inline u8* copy(u8* out, const u8* start, const u8* end) noexcept nogil:
    memcpy(out, start, end - start)
    return out + (end - start)


cdef u8* write_without(u8* out, Span field, Cuts cuts, bint escaped) noexcept nogil:
    """Write a field without some lines. A line goes with the break after it, and the last with the one before it."""
    cdef size_t at = 0, kept_break_size = 0, done = 0
    cdef i64 number = 0
    cdef Break ending
    while done < cuts.count and at < field.size:
        ending = escaped_break(field, at) if escaped else plain_break(field, at)
        if number != cuts.numbers[done]:
            out = copy(out, field.data + at, field.data + ending.end)
            kept_break_size = ending.end - ending.start
        else:
            done += 1
            if ending.start == ending.end:
                out -= kept_break_size
        at, number = ending.end, number + 1
    return copy(out, field.data + at, field.data + field.size)


def without_lines(
    Texts records not None, Texts fields not None, Numbers rows not None, Numbers numbers not None, bint has_escapes
):
    """Return the records without some lines of their fields. Line `numbers[i]` of the record at `rows[i]` goes.

    Each field lies within its record, as it is written there, or is missing. Rows and their numbers rise. With
    `has_escapes`, a field that follows a quote has JSON's escapes.
    """
    cdef size_t i, total = 2, first = 0, last = 0
    cdef Span record, field
    if fields.size != records.size or numbers.size != rows.size:
        raise ValueError("the columns differ in length")
    for i in range(records.size):
        record, field = records.spans[i], fields.spans[i]
        if field.size and not (record.data <= field.data and field.data + field.size <= record.data + record.size):
            raise ValueError(f"field {i} lies outside its record")
        total += record.size
    cdef Texts shorter = new_texts(records.size, PyBytes_FromStringAndSize(NULL, total))
    cdef u8* out = <u8*>PyBytes_AS_STRING(shorter.owner)
    cdef u8* start
    cdef bint escaped
    with nogil:
        for i in range(records.size):
            record, field, start, first = records.spans[i], fields.spans[i], out, last
            while last < rows.size and <size_t>rows.values[last] == i:
                last += 1
            if field.size:
                escaped = has_escapes and field.data > record.data and (field.data - 1)[0] == b'"'
                out = copy(out, record.data, field.data)
                out = write_without(out, field, Cuts(numbers.values + first, last - first), escaped)
                out = copy(out, field.data + field.size, record.data + record.size)
            elif record.size:
                out = copy(out, record.data, record.data + record.size)
            shorter.spans[i] = Span(start, out - start)
    return shorter
