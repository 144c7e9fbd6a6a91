"""Takes the wanted fields from the plain records of a block of CSV, and lists the other records for the library.

A record is plain when it has the table's number of fields, and each quoted field closes at its end. The parity of the
quotes then tells the delimiters that separate fields from those inside one, for 64 bytes at once.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport free
from libc.string cimport memchr, memcmp, memset

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport i64, u8, u32, u64, unlikely
from .marks cimport SPARE, STRETCH, closed_size, first_bits, put_few_offsets, put_offsets, room_for_marks
from .records cimport OVERLONG, UNCLOSED, WHOLE, Ending, Syntax, end_of_record, syntax_of
from .vectors cimport Vector, load_padded, prefix_xor, where

cdef dict ENDINGS = {WHOLE: "whole", UNCLOSED: "unclosed", OVERLONG: "overlong"}

cdef enum:  # what a byte may mean at the start of a record
    BLANK = 1
    QUOTE = 2
    HEADER = 4

cdef enum:
    ODD_WORDS = 4  # row, start, end, ending


cdef struct Picker:
    Syntax syntax
    const u8* text
    size_t size
    size_t fewest  # fields in a record
    size_t most
    Span header
    u8[256] leads
    bint as_written

    u32* marks  # the ends of fields
    u32[STRETCH + SPARE] feeds  # the ends of records
    size_t marked
    size_t records
    bint escapes  # whether a quoted field among the marked records needs rewriting
    bint spans_lines  # whether one holds a line feed
    bint stopped  # whether the record after them is oddly quoted

    size_t columns
    const i64* positions
    Span** spans
    u8* rewritten  # where the next field goes that differs from its bytes in the block
    i64* lines
    i64* odd
    size_t rows
    size_t line
    size_t odd_rows
    size_t empty_rows


cdef void mark_unquoted(Picker* picker, size_t at) noexcept nogil:
    cdef const u8* text = picker.text
    cdef size_t size = picker.size, closed = closed_size(text, size), count = 1, lines = 0
    cdef u32* offsets = picker.marks
    cdef u8 delimiter = picker.syntax.delimiter
    cdef u64 feeds, found
    cdef Vector vector
    while at < closed and lines < STRETCH:
        vector = load_padded(text + at, size - at, b"\n")
        feeds = where(vector, b"\n") & first_bits(closed - at)
        found = where(vector, delimiter) | feeds
        lines += put_few_offsets(picker.feeds + lines, feeds, at)
        count += put_offsets(offsets + count, found, at)
        at += 64
    picker.marked, picker.records = count, lines


cdef inline u64 escaped_bytes(u64 escapes, u64* carry) noexcept nogil:
    cdef u64 escaped = carry[0], first
    escapes &= ~escaped
    carry[0] = 0
    while escapes:
        first = escapes & -escapes
        escaped |= first << 1
        carry[0] = first >> 63
        escapes &= ~(first | first << 1)
    return escaped


cdef void mark_quoted(Picker* picker, size_t at) noexcept nogil:
    """Each `after_` is 1 if the byte before this vector was such a byte."""
    cdef const u8* text = picker.text
    cdef size_t size = picker.size, closed = closed_size(text, size), count = 1, lines = 0
    cdef u32* offsets = picker.marks
    cdef Syntax syntax = picker.syntax
    cdef u64 feeds, separators, quotes, returns, starts, spaces, skipped, inside, closing, closed_before, stray, odd = 0
    cdef u64 was_inside = 0, after_separator = 1, after_closing = 0, after_return = 0, after_escape = 0
    cdef u64 escapes = 0, inner_feeds = 0, escaped
    cdef Vector vector
    while at < closed and lines < STRETCH and not odd:
        vector = load_padded(text + at, size - at, b"\n")
        feeds, quotes = where(vector, b"\n"), where(vector, b'"')
        separators = where(vector, syntax.delimiter) | feeds
        starts, after_separator = separators << 1 | after_separator, separators >> 63
        if unlikely(syntax.spaced):  # the sum carries each start past the spaces at it
            spaces = where(vector, b" ")
            skipped = spaces + (starts & spaces)
            starts, after_separator = (starts | skipped) & ~spaces, after_separator | (skipped < spaces)
        if unlikely(syntax.escape >= 0):
            escaped = escaped_bytes(where(vector, syntax.escape), &after_escape)
            quotes &= ~escaped
            escapes |= escaped
        while True:
            inside = prefix_xor(quotes) ^ was_inside
            closing = quotes & ~inside
            closed_before = closing << 1 | after_closing
            stray = quotes & inside & ~(starts | closed_before)
            if not unlikely(stray):
                break
            quotes ^= stray & -stray  # an inch mark, in a field that is not quoted
        odd = closed_before & ~(separators | quotes)
        if odd | after_return:  # a closing quote may also stand before the CRs that end a line
            returns = where(vector, b"\r") & ~inside
            odd = odd & ~returns | (returns << 1 | after_return) & ~(returns | feeds)
            after_return = returns >> 63
        was_inside, after_closing = <u64>(<i64>inside >> 63), closing >> 63
        escapes |= closed_before & quotes
        inner_feeds |= feeds & inside
        separators &= ~inside & first_bits(closed - at) & ((odd & -odd) - 1)
        lines += put_few_offsets(picker.feeds + lines, feeds & separators, at)
        count += put_offsets(offsets + count, separators, at)
        at += 64
    picker.marked, picker.records = count, lines
    picker.escapes, picker.spans_lines = escapes != 0, inner_feeds != 0
    picker.stopped = odd != 0 or lines == 0


cdef Span unescaped(Picker* picker, Span field) noexcept nogil:
    """The inside of a quoted field, with one byte for each doubled or escaped one."""
    cdef int escape = picker.syntax.escape
    cdef u8* out = picker.rewritten
    cdef size_t i = 0, size = 0
    cdef u8 byte
    if not memchr(field.data, b'"', field.size) and (escape < 0 or not memchr(field.data, escape, field.size)):
        return field
    while i < field.size:
        byte = field.data[i]
        if (byte == b'"' or byte == escape) and i + 1 < field.size:
            i += field.data[i + 1] == b'"' or field.data[i + 1] == escape
        out[size] = field.data[i]
        i, size = i + 1, size + 1
    picker.rewritten += size
    return Span(out, size)


cdef size_t line_feeds_in(const u8* text, size_t start, size_t end) noexcept nogil:
    cdef size_t i
    cdef u32 count = 0
    for i in range(start, end):
        count += text[i] == b"\n"
    return count


cdef int leading_kinds(const Picker* picker, size_t start, size_t end) noexcept nogil:
    """BLANK for a record of blanks and delimiters, QUOTE if it has quotes too, HEADER for the header, or else 0."""
    cdef const u8* text = picker.text
    cdef size_t at = start
    cdef int kinds = BLANK
    while at < end and picker.leads[text[at]] & (BLANK | QUOTE):
        kinds |= picker.leads[text[at]]
        at += 1
    if at == end:
        return QUOTE if kinds & QUOTE else BLANK
    if end - start > 3 and not memcmp(text + start, b"\xef\xbb\xbf", 3):
        start += 3
    if end - start == picker.header.size and not memcmp(text + start, picker.header.data, end - start):
        return HEADER
    return 0


cdef void add_odd(Picker* picker, size_t row, size_t start, size_t end, Ending ending) noexcept nogil:
    cdef i64* odd = picker.odd + ODD_WORDS * picker.odd_rows
    cdef size_t i
    odd[0], odd[1], odd[2], odd[3] = row, start, end, ending
    picker.odd_rows += 1
    for i in range(picker.columns):
        picker.spans[i][row] = Span(picker.text, 0)


cdef inline size_t take_marked(Picker* picker, size_t start, bint quoted, bint spaced, size_t columns) noexcept nogil:
    """Make rows of the marked records, and return where the next record starts."""
    cdef const u8* text = picker.text
    cdef u32* offsets = picker.marks
    cdef const i64* positions = picker.positions
    cdef Span** spans = picker.spans
    cdef i64* lines = picker.lines
    cdef size_t row = picker.rows, line = picker.line, fewest = picker.fewest, spare = picker.most - fewest
    cdef size_t record, marked = picker.marked, first = 0, last, feed, end, begin, stop, i, position
    cdef bint escapes = picker.escapes and not picker.as_written, spans_lines = picker.spans_lines
    cdef int kind
    cdef Span field
    offsets[0] = start - 1  # so that every field has a mark before it
    for record in range(picker.records):
        feed, last = picker.feeds[record], first + fewest
        if unlikely(last >= marked or offsets[last] != feed):
            last = first + 1
            while offsets[last] != feed:
                last += 1
        if quoted and unlikely(feed - start > picker.syntax.longest):
            picker.stopped = True
            break
        end = feed
        while end > start and text[end - 1] == b"\r":
            end -= 1
        kind = 0
        if unlikely(end - start < 2 or picker.leads[text[start + (quoted and text[start] == b'"')]]):
            kind = leading_kinds(picker, start, end)
        lines[row] = line
        if unlikely(kind or last - first - fewest > spare):
            if kind == BLANK:
                picker.empty_rows += 1
                row -= 1
            else:
                add_odd(picker, row, start, feed, WHOLE)
        else:
            for i in range(columns):
                position = first + positions[i]
                if unlikely(position >= last):
                    spans[i][row] = Span(text, 0)
                    continue
                begin, stop = <u32>(offsets[position] + 1), min(<size_t>offsets[position + 1], end)
                while spaced and begin < stop and text[begin] == b" ":
                    begin += 1
                field = Span(text + begin, stop - begin)
                if quoted and field.size and field.data[0] == b'"':
                    field = Span(field.data + 1, field.size - 2)
                    if escapes:
                        field = unescaped(picker, field)
                spans[i][row] = field
        if quoted and unlikely(spans_lines):
            line += line_feeds_in(text, start, feed)
        row, line, first, start = row + 1, line + 1, last, feed + 1
    picker.rows, picker.line = row, line
    return start


cdef size_t take_odd(Picker* picker, size_t start) noexcept nogil:
    cdef Ending ending
    cdef size_t end = end_of_record(&picker.syntax, picker.text, start, picker.size, True, &ending)
    add_odd(picker, picker.rows, start, end, ending)
    picker.lines[picker.rows] = picker.line
    picker.rows += 1
    picker.line += 1 + line_feeds_in(picker.text, start, end)
    return end + 1


cdef bint take_block(Picker* picker, size_t room) noexcept nogil:
    """False if the block has more records than there is room for."""
    cdef size_t at = 0
    cdef bint quoted = picker.syntax.quoted, spaced = picker.syntax.spaced
    while at < picker.size:
        if quoted:
            mark_quoted(picker, at)
        else:
            mark_unquoted(picker, at)
        if picker.rows + picker.empty_rows + picker.records > room:
            return False
        # The usual cases get loops of their own, in which these arguments are constants.
        if spaced or picker.columns != 1:
            at = take_marked(picker, at, quoted, spaced, picker.columns)
        elif quoted:
            at = take_marked(picker, at, True, False, 1)
        else:
            at = take_marked(picker, at, False, False, 1)
        if picker.stopped and at < picker.size:
            if picker.rows >= room:
                return False
            at = take_odd(picker, at)
    return True


cdef void set_leads(Picker* picker, bytes header):
    cdef u8 byte
    memset(picker.leads, 0, 256)
    for byte in b" \t\r":
        picker.leads[byte] = BLANK
    picker.leads[picker.syntax.delimiter] = BLANK
    if picker.syntax.quoted:
        picker.leads[<u8>b'"'] = QUOTE
    if header:
        picker.header = Span(<const u8*>PyBytes_AS_STRING(header), len(header))
        for byte in b"\xef" + header[:1] + header.removeprefix(b'"')[:1]:
            picker.leads[byte] |= HEADER


def pick(
    const u8[::1] data, size_t line_feeds, dialect, positions, size_t fewest, size_t most, bytes header,
    bint as_written=False
):
    """Return a column for each of `positions`, the number of rows, each row's line or None if it is the row's own
    number, the number of empty records, and the odd ones as (row, start, end, ending).

    An odd record has a row of missing values. A copy of `header`, with or without a byte-order mark, is odd too.
    With `as_written`, a quoted field keeps its doubled and escaped quotes, and so lies within the block.
    """
    cdef Picker picker
    cdef size_t size = data.shape[0], room = line_feeds + 1
    cdef Numbers wanted = Numbers.of(positions), lines = new_numbers(room), odd = new_numbers(ODD_WORDS * room)
    cdef bint fits
    if min(wanted, default=0) < 0 or len(set(wanted)) < len(wanted) or not 0 < fewest <= most:
        raise ValueError("positions start at 0 and differ, and `fewest` is from 1 to `most`")
    memset(&picker, 0, sizeof(picker))
    picker.syntax, picker.fewest, picker.most = syntax_of(dialect), fewest, most
    picker.text, picker.size = &data[0] if size else <const u8*>b"", size
    picker.as_written = as_written
    set_leads(&picker, header)
    rewritten = PyBytes_FromStringAndSize(NULL, size + 2 if picker.syntax.quoted else 0)
    cdef list columns = [new_texts(room, (data, rewritten)) for _ in range(wanted.size)]
    cdef Numbers outputs = Numbers.of([<size_t>(<Texts>column).spans for column in columns])
    picker.columns, picker.positions, picker.spans = wanted.size, wanted.values, <Span**>outputs.values
    picker.rewritten, picker.lines, picker.odd = <u8*>PyBytes_AS_STRING(rewritten), lines.values, odd.values
    picker.marks = room_for_marks(size)
    with nogil:
        fits = take_block(&picker, room)
        free(picker.marks)
    if not fits:
        raise ValueError("the block has more line feeds than was said")
    lines.size = picker.rows
    for column in columns:
        (<Texts>column).size = picker.rows
    odd.size = ODD_WORDS * picker.odd_rows
    words = iter(odd)
    others = zip(words, words, words, map(ENDINGS.get, words))
    return columns, picker.rows, None if picker.line == picker.rows else lines, picker.empty_rows, others
