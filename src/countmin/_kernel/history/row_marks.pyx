"""Running sums of the hashes of a file's rows, and the search for some rows of other files among them.

The sum before a row is the one before the previous row times BASE, plus that row's hash, modulo 2**64. So two sums give
a hash of the rows between them, which is the same wherever those rows stand. A *mark* is that hash for one row, or for
MARK_ROWS rows.
"""

cimport cython
from libc.stdlib cimport free

from ..columns.numbers cimport Numbers
from ..columns.texts cimport Texts
from ..core.items cimport hash_pair
from ..core.key cimport Key, set_text
from ..core.native cimport allocate_or_raise, high_product, u8, u32, u64

cdef enum:
    ROWS = 16  # a power of two
    FIRST_SLOTS = 256
    MOST_FINDS = 4  # of one mark in one file, since some files repeat a few rows over and over

cdef u64 FACTOR = 0x9E3779B97F4A7C15ULL

BASE, MARK_ROWS = FACTOR, ROWS
cdef u64 FACTOR_OF_A_MARK = pow(BASE, MARK_ROWS, 1 << 64)


def mix_texts(u64[::1] hashes not None, Texts texts not None, u64 seed):
    """Add a column to its rows' hashes, which begin as 0. An empty value changes nothing."""
    cdef size_t row
    cdef Key key
    if <size_t>hashes.shape[0] != texts.size:
        raise ValueError("the columns differ in length")
    with nogil:
        for row in range(texts.size):
            if texts.spans[row].size:
                set_text(&key, texts.spans[row].data, texts.spans[row].size, seed)
                hashes[row] = hashes[row] * FACTOR + key.hash


def mix_numbers(u64[::1] hashes not None, Numbers numbers not None, u64 seed):
    cdef size_t row
    if <size_t>hashes.shape[0] != numbers.size:
        raise ValueError("the columns differ in length")
    with nogil:
        for row in range(numbers.size):
            hashes[row] = hashes[row] * FACTOR + hash_pair(numbers.values[row], seed)


cdef struct Mark:
    u64 hash  # 0 is an empty slot
    u32 owner, cut


@cython.final
cdef class RowMarks:
    """A hash table of the marks of many files, behind a filter of eight bits a slot that stays in the cache."""

    cdef Mark* slots
    cdef u8* filter
    cdef size_t size, count

    def __cinit__(self):
        self.resize(FIRST_SLOTS)

    def __dealloc__(self):
        free(self.slots)
        free(self.filter)

    cdef int resize(self, size_t size) except -1:
        cdef Mark* old = self.slots
        cdef size_t slot, old_size = self.size
        cdef u8* filter = <u8*>allocate_or_raise(size)
        try:
            self.slots = <Mark*>allocate_or_raise(size * sizeof(Mark))
        except MemoryError:
            free(filter)
            raise
        free(self.filter)
        self.filter, self.size, self.count = filter, size, 0
        for slot in range(old_size):
            self.insert(old[slot])
        free(old)
        return 0

    cdef void insert(self, Mark mark) noexcept nogil:
        cdef size_t slot = high_product(mark.hash, self.size)
        if not mark.hash:
            return
        self.filter[slot] |= 1 << (mark.hash >> 8 & 7)
        while self.slots[slot].hash:
            if self.slots[slot].hash == mark.hash and self.slots[slot].owner == mark.owner:
                return
            slot = (slot + 1) & (self.size - 1)
        self.slots[slot] = mark
        self.count += 1

    cdef inline bint has(self, u64 hash) noexcept nogil:
        cdef size_t slot = high_product(hash, self.size)
        if not self.filter[slot] >> (hash >> 8 & 7) & 1:
            return False
        while self.slots[slot].hash and self.slots[slot].hash != hash:
            slot = (slot + 1) & (self.size - 1)
        return self.slots[slot].hash != 0

    def add(self, u32 owner, const u64[::1] cuts not None, const u64[::1] sums not None):
        """Add the marks of a file, given its sums before the rows of `cuts`.

        They are its first row, its last two rows, and each stretch of MARK_ROWS rows from one cut to another.
        """
        cdef size_t cut, later, size = min(cuts.shape[0], sums.shape[0])
        while 2 * (self.count + size + 3) > self.size:
            self.resize(2 * self.size)
        for cut in range(size):
            for later in range(cut + 1, min(cut + ROWS + 1, size)):
                if cuts[later] - cuts[cut] == ROWS:
                    self.insert(Mark(sums[later] - sums[cut] * FACTOR_OF_A_MARK, owner, cut))
                elif cuts[later] - cuts[cut] == 1 and (cut == 0 or cut + 3 >= size):
                    self.insert(Mark(sums[later] - sums[cut] * FACTOR, owner, cut))

    def owners(self, u64 hash):
        """Each file that has this mark, with the index of the cut at which the mark begins."""
        cdef size_t slot = high_product(hash, self.size)
        cdef list found = []
        while self.slots[slot].hash:
            if self.slots[slot].hash == hash:
                found.append((self.slots[slot].owner, self.slots[slot].cut))
            slot = (slot + 1) & (self.size - 1)
        return found


@cython.final
cdef class RowSearch:
    """Goes through one file's rows. `finds` has, for each mark among them, the first few rows at which it begins.

    `filled` is the number of rows up to the last that is not empty.
    """

    cdef RowMarks marks
    cdef u64[ROWS] recent  # the sums before the last rows
    cdef u64 sum
    cdef size_t rows
    cdef readonly size_t filled
    cdef readonly dict finds

    def __cinit__(self, RowMarks marks not None):
        self.marks, self.finds = marks, {}

    def take(self, u64[::1] hashes not None):
        """Search these next rows, and replace each one's hash by the sum after it."""
        cdef size_t i
        cdef u64 hash, of_mark
        with nogil:
            for i in range(<size_t>hashes.shape[0]):
                hash = hashes[i]
                self.recent[self.rows % ROWS] = self.sum
                self.sum = hashes[i] = self.sum * FACTOR + hash
                self.rows += 1
                self.filled = self.rows if hash else self.filled
                of_mark = self.sum - self.recent[self.rows % ROWS] * FACTOR_OF_A_MARK
                if self.marks.has(hash):
                    self.note(hash, self.rows - 1)
                if self.marks.has(of_mark) and self.rows >= ROWS:
                    self.note(of_mark, self.rows - ROWS)

    cdef int note(self, u64 hash, size_t row) except -1 with gil:
        cdef list rows = self.finds.setdefault(hash, [])
        if len(rows) < MOST_FINDS:
            rows.append(row)
        return 0
