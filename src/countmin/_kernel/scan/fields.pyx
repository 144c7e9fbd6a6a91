"""Lines, and their fields as awk or cut numbers them. Every line of a block is a row, less its LF or CR LF."""

from libc.stdlib cimport free
from libc.string cimport memchr

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport bit_count, i64, leading_zeros, u8, u32, u64, unlikely
from .marks cimport SPARE, STRETCH, closed_size, first_bits, put_offsets, room_for_marks
from .vectors cimport Vector, bits, either, equal, load, load_padded, where

cdef str MISCOUNTED = "the block has more line feeds than was said"


cdef struct Marks:
    u32* offsets
    u32[STRETCH + SPARE] ends  # for each line, the number of marks up to its end
    size_t lines


def whole_lines(const u8[::1] data, size_t line_feeds):
    """Each line of a block that has so many line feeds."""
    cdef Texts lines = new_texts(line_feeds + 1, data)
    cdef const u8* text = &data[0] if data.shape[0] else <const u8*>b""
    cdef size_t size = data.shape[0], closed = closed_size(text, size), at = 0, start = 0, row = 0, found, i, end
    cdef u32[STRETCH + SPARE] ends
    cdef Span* spans = lines.spans
    cdef bint has_returns
    cdef size_t shortest = size
    cdef u64 feeds
    if size >> 31:
        raise OverflowError("a block holds less than 2 GiB")
    with nogil:
        has_returns = memchr(text, b"\r", size) != NULL
        while at < closed:
            found = 0
            while at + 64 <= size and found < STRETCH:
                found += put_offsets(ends + found, where(load(text + at), b"\n"), at)
                at += 64
            if at < closed and found < STRETCH:
                feeds = where(load_padded(text + at, size - at, b"\n"), b"\n") & first_bits(closed - at)
                found += put_offsets(ends + found, feeds, at)
                at += 64
            if row + found > line_feeds + 1:
                raise ValueError(MISCOUNTED)
            for i in range(found):
                end = ends[i]
                spans[row + i] = Span(text + start, end - start)
                shortest, start = min(shortest, end - start), end + 1
            if has_returns:
                for i in range(row, row + found):
                    spans[i].size -= spans[i].size != 0 and spans[i].data[spans[i].size - 1] == b"\r"
            row += found
    lines.size, lines.none_missing = row, shortest > <size_t>has_returns
    return lines


def filled_lines(Texts lines not None, bytes delimiter=None):
    """The positions of the lines that hold more than blanks and delimiters."""
    cdef Numbers rows = new_numbers(lines.size)
    cdef int separator = delimiter[0] if delimiter else -1
    cdef size_t row, i, found = 0
    cdef Span line
    with nogil:
        for row in range(lines.size):
            line, i = lines.spans[row], 0
            while i < line.size and (line.data[i] == b" " or line.data[i] == b"\t" or line.data[i] == separator):
                i += 1
            rows.values[found] = row
            found += i < line.size
    rows.size = found
    return rows


cdef inline size_t put_ends(u32* out, u64 ends, u64 marks, u32 before) noexcept nogil:
    """Write for each set bit of `ends` the number of marks up to and with it. Return their number."""
    cdef size_t count = 0
    while True:
        out[count] = before + bit_count(marks & (ends ^ (ends - 1)))
        count += ends != 0
        ends &= ends - 1
        out[count] = before + bit_count(marks & (ends ^ (ends - 1)))
        count += ends != 0
        ends &= ends - 1
        if not ends:
            return count


cdef inline size_t mark_fields(Marks* marks, const u8* text, size_t at, size_t size, int delimiter) noexcept nogil:
    """Mark the lines from `at` on, and return where the first of the others starts.

    With a delimiter, the marks are the ends of fields. Between blanks, they are the starts and the ends in turn.
    """
    cdef size_t closed = closed_size(text, size), count = 0, lines = 0, start = at
    cdef u64 feeds = 0, found, filled, was_filled = 0
    cdef Vector vector
    while at < closed and lines < STRETCH:
        vector = load_padded(text + at, size - at, b"\n")
        feeds = where(vector, b"\n") & first_bits(closed - at)
        if delimiter >= 0:
            found = where(vector, delimiter) | feeds
        else:
            filled = ~(bits(either(equal(vector, b" "), equal(vector, b"\t"))) | feeds) & first_bits(closed - at)
            found, was_filled = filled ^ (filled << 1 | was_filled), filled >> 63
        lines += put_ends(marks.ends + lines, feeds, found, count)
        count += put_offsets(marks.offsets + count, found, at)
        at += 64
    marks.lines = lines
    return at - leading_zeros(feeds) if feeds else start


cdef inline bint closes(const u8* text, size_t opening, size_t end, u8 escape) noexcept nogil:
    """Whether the byte before `end` is a later quote, and is not escaped."""
    cdef size_t at = end - 1
    if at <= opening or text[at] != b'"':
        return False
    while at - 1 > opening and text[at - 1] == escape:
        at -= 1
    return (end - at) % 2


cdef size_t join_quoted(u32* edges, size_t count, const u8* text, u8 escape) noexcept nogil:
    """Make one field of each run of fields from an opening quote to a closing one."""
    cdef size_t field = 0, last, kept = 0
    cdef u32 start, end
    cdef bint may_close = True
    while field < count:
        start, end = edges[2 * field], edges[2 * field + 1]
        if text[start] == b'"' and may_close:
            last = field
            while last < count and not closes(text, start, edges[2 * last + 1], escape):
                last += 1
            may_close = last < count
            if may_close:
                end, field = edges[2 * last + 1], last
                if escape != b'"' or not memchr(text + start + 1, b'"', end - start - 2):
                    start, end = start + 1, end - 1
        edges[2 * kept], edges[2 * kept + 1] = start, end
        kept += 1
        field += 1
    return kept


cdef inline size_t drop_return(u32* edges, size_t count, const u8* text, size_t size) noexcept nogil:
    """Take a line's closing CR off its last field, and return the number of fields left."""
    cdef u32* last = edges + 2 * count - 2
    if count and text[last[1] - 1] == b"\r" and (last[1] == size or text[last[1]] == b"\n"):
        last[1] -= 1
        return count - (last[0] == last[1])
    return count


cdef inline void count_between_blanks(
    Marks* marks, const u8* text, size_t size, bint quoted, u8 escape, i64* widths
) noexcept nogil:
    cdef size_t line, count, first = 0
    for line in range(marks.lines):
        count = drop_return(marks.offsets + first, (marks.ends[line] - first) // 2, text, size)
        widths[line] = join_quoted(marks.offsets + first, count, text, escape) if quoted else count
        first = marks.ends[line]


cdef inline void copy_between_blanks(
    const Marks* marks, const u8* text, const i64* widths, i64 position, Span* spans
) noexcept nogil:
    cdef const u32* edges = marks.offsets
    cdef size_t line
    for line in range(marks.lines):
        if position < widths[line]:
            spans[line] = Span(text + edges[2 * position], edges[2 * position + 1] - edges[2 * position])
        else:
            spans[line] = Span(text, 0)
        edges = marks.offsets + marks.ends[line]


cdef inline void copy_delimited(
    const Marks* marks, const u8* text, size_t start, const i64* widths, i64 position, Span* spans
) noexcept nogil:
    cdef size_t line, mark, begin, end, first = 0
    for line in range(marks.lines):
        if position < widths[line]:
            mark = first + position
            begin, end = marks.offsets[mark - 1] + 1 if mark else start, marks.offsets[mark]
            end -= position + 1 == widths[line] and end > begin and text[end - 1] == b"\r"
            spans[line] = Span(text + begin, end - begin)
        else:
            spans[line] = Span(text, 0)
        first = marks.ends[line]


def split_fields(
    const u8[::1] data, size_t line_feeds, positions, bytes delimiter=None, bint quoted=False, bint doubled=False
):
    """A column for each of `positions`, from 0, and each line's number of fields.

    Without a `delimiter`, runs of spaces and tabs separate the fields. If they are `quoted`, a field that starts with
    a quote runs to the next unescaped quote that ends a field, if the line has one, and loses both. A backslash
    escapes a quote, unless quotes are `doubled`. A field with quotes inside then keeps all, for the caller to undo.
    """
    cdef Numbers wanted = Numbers.of(positions), widths = new_numbers(line_feeds + 1)
    cdef list columns = [new_texts(line_feeds + 1, data) for _ in range(wanted.size)]
    cdef Numbers outputs = Numbers.of([<size_t>(<Texts>column).spans for column in columns])
    cdef const u8* text = &data[0] if data.shape[0] else <const u8*>b""
    cdef size_t size = data.shape[0], at = 0, row = 0, start, i
    cdef int separator = delimiter[0] if delimiter else -1
    cdef u8 escape = ord('"') if doubled else ord("\\")
    cdef Span* spans
    cdef Marks marks
    if min(wanted, default=0) < 0:
        raise ValueError("positions start at 0")
    quoted = quoted and memchr(text, b'"', size) != NULL
    marks.offsets = room_for_marks(size)
    try:
        with nogil:
            while at < size:
                start = at
                at = mark_fields(&marks, text, at, size, separator)
                if unlikely(row + marks.lines > line_feeds + 1):
                    raise ValueError(MISCOUNTED)
                if separator < 0:
                    count_between_blanks(&marks, text, size, quoted, escape, widths.values + row)
                else:
                    for i in range(marks.lines):
                        widths.values[row + i] = marks.ends[i] - (marks.ends[i - 1] if i else 0)
                for i in range(wanted.size):
                    spans = <Span*>outputs.values[i] + row
                    if separator < 0:
                        copy_between_blanks(&marks, text, widths.values + row, wanted.values[i], spans)
                    else:
                        copy_delimited(&marks, text, start, widths.values + row, wanted.values[i], spans)
                row += marks.lines
    finally:
        free(marks.offsets)
    widths.size = row
    for column in columns:
        (<Texts>column).size = row
    return columns, widths
