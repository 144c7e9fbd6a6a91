"""Rows that have several keys: the lines of a text, and each key once in its row."""

from libc.string cimport memchr, memcmp

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.key cimport Key, set_text
from ..core.native cimport i64, leading_zeros, u8, u32


cdef size_t count_feeds(Span text) noexcept nogil:
    cdef size_t i
    cdef u32 feeds = 0
    for i in range(text.size):
        feeds += text.data[i] == b"\n"
    return feeds


def split_lines(Texts texts not None):
    """Return (lines, rows, numbers): the lines that are not empty, and the row of each and its number there, from 0.

    A line ends at LF, at CR LF, or with its text.
    """
    cdef size_t i, most = texts.size, found = 0, number, at, end, size
    cdef const u8* feed
    cdef Span text
    with nogil:
        for i in range(texts.size):
            most += count_feeds(texts.spans[i])
    cdef Texts lines = new_texts(most, texts.owner)
    cdef Numbers rows = new_numbers(most), numbers = new_numbers(most)
    with nogil:
        for i in range(texts.size):
            text, at, number = texts.spans[i], 0, 0
            while at < text.size:
                feed = <const u8*>memchr(text.data + at, b"\n", text.size - at)
                end = feed - text.data if feed else text.size
                size = end - at - (end > at and text.data[end - 1] == b"\r")
                lines.spans[found], rows.values[found], numbers.values[found] = Span(text.data + at, size), i, number
                found += size != 0
                at, number = end + 1, number + 1
    lines.size = rows.size = numbers.size = found
    lines.none_missing = True
    return lines, rows, numbers


cdef size_t longest_run(const i64* values, size_t size) noexcept nogil:
    cdef size_t i, start = 0, longest = 0
    for i in range(size):
        if values[i] != values[start]:
            start = i
        longest = max(longest, i + 1 - start)
    return longest


def first_in_rows(Texts keys not None, Numbers rows not None):
    """The positions of the keys that have not come before in their row. A row's keys lie next to each other."""
    if rows.size != keys.size:
        raise ValueError("each key needs one row")
    cdef size_t mask = <size_t>-1 >> leading_zeros(4 * longest_run(rows.values, rows.size) | 1)
    cdef Numbers firsts = new_numbers(keys.size)
    cdef Numbers slots = Numbers.repeat(-1, mask + 1)  # positions; one before the row's start marks a free slot
    cdef size_t i, slot, found = 0
    cdef i64 start = 0
    cdef Span span, other
    cdef Key key
    with nogil:
        for i in range(keys.size):
            if rows.values[i] != rows.values[start]:
                start = i
            span = keys.spans[i]
            set_text(&key, span.data, span.size, 0)
            slot = key.hash & mask
            while slots.values[slot] >= start:
                other = keys.spans[slots.values[slot]]
                if other.size == span.size and (not span.size or not memcmp(other.data, span.data, span.size)):
                    break
                slot = (slot + 1) & mask
            else:
                slots.values[slot] = firsts.values[found] = i
                found += 1
    firsts.size = found
    return firsts
