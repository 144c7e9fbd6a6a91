# Reads a row of a conservative table as if it had another width.
#
# A key's word lies the same share of the way along its row at every width, and its slot is the same. So a word at the
# other width needs the highest counters of the words whose shares of the row overlap its own.

from ..core.native cimport u64
from .table cimport Grid
from .whole_words cimport highest


cdef struct Overlaps:  # Lengths are in parts of the row, which has as many as the product of the two widths.
    const u64* word  # the first that overlaps the next word at the other width
    size_t left  # how much of it is still ahead
    size_t own_length, other_length  # of one word


cdef inline Overlaps overlaps_in(const Grid* grid, size_t row, size_t other_width) noexcept nogil:
    return Overlaps(grid.words + row * grid.width, other_width, other_width, grid.width)


cdef inline u64 next_overlap(Overlaps* row) noexcept nogil:
    """Return the row's next word at the other width."""
    cdef u64 found = row.word[0]
    cdef size_t needed = row.other_length
    while needed > row.left:
        needed -= row.left
        row.word += 1
        row.left = row.own_length
        found = highest(found, row.word[0])
    row.left -= needed
    if not row.left:
        row.word += 1
        row.left = row.own_length
    return found


cdef inline void cover_grid(Grid* grid, const Grid* other) noexcept nogil:
    """Raise each counter to the highest of those in `other` that could hold the same key."""
    cdef Overlaps theirs
    cdef u64* word = grid.words
    cdef u64 source
    cdef size_t row, _
    for row in range(grid.depth):
        theirs = overlaps_in(other, row, grid.width)
        for _ in range(grid.width):
            source = next_overlap(&theirs)
            if source:  # a page that stays empty takes no memory
                word[0] = highest(word[0], source)
            word += 1
