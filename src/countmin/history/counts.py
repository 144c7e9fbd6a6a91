"""One tracker's counts, in pieces that a question can read alone.

The *head* has the tracker's leading keys. Its other keys are in *parts*, by their hashes, and its table is in *blocks*.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec

from countmin._kernel.history.pieces import PARTS, split_keys
from countmin._kernel.history.stored_keys import RecordPool, SoughtKeys
from countmin._kernel.leaders.tracker import TABLE_DEPTH, Tracker
from countmin._kernel.tables.statistics import is_sound
from countmin.history.sections import Section, SectionReader, SectionWriter, Whole
from countmin.sketches.checks import WORD_BYTES

WHOLE_HEAD = 1024  # up to this many keys are all in the head
LEADERS = 256  # in the head of a tracker that has more
LARGEST_HEAD = 64 << 10  # bytes
BLOCK = 16 << 10  # bytes of the table


class CountsIndex(msgspec.Struct, array_like=True, gc=False):
    """A tracker's figures and its head, and where its other pieces are."""

    total: Whole
    floor: Whole
    long_floor: Whole
    longest_key: Whole
    width: Whole
    rest: Whole  # the most that a key in the parts has; 0 if there is none
    head: bytes
    parts: Sequence[Section] = ()
    blocks: Section | None = None  # leads to a section for each block, or None for one of zeros


class Counts(ABC):
    """What a question reads of one tracker, whether that is in memory or on disk."""

    index: CountsIndex

    @abstractmethod
    def part(self, number: int) -> bytes:
        """Return the records of the keys in one part."""

    @abstractmethod
    def block(self, number: int) -> bytes:
        """Return one block of the table, or b"" for a block of zeros."""

    @property
    def unkept_bound(self) -> int:
        """The most that a key has which is in neither the head nor a part."""
        return max(self.index.floor, self.index.long_floor)

    @property
    def bound_beyond_head(self) -> int:
        """The most that a key has which is not in the head."""
        return max(self.unkept_bound, self.index.rest)

    def add_to(self, pool: RecordPool, records: bytes, bound: int) -> None:
        pool.add(records, self.index.total, bound)

    def add_bounds_to(self, sought: SoughtKeys, reads_table: bool) -> None:
        """Look for each key in the head, then in its part, and last in the table, or else take the floor."""
        sought.begin_bucket()
        sought.add_records(self.index.head)
        if sought.missing and self.index.rest:
            for number in sought.missing_parts():
                sought.add_records(self.part(number))
        if sought.missing and self.unkept_bound:
            sought.add_unkept(self.index, self.block if reads_table else None, BLOCK)


class CountsInMemory(Counts):
    """A tracker's keys as they are now. Its table is not copied: it only rises, so it still bounds the other keys."""

    def __init__(self, tracker: Tracker, kind: int) -> None:
        leaders = WHOLE_HEAD if len(tracker.entries) <= WHOLE_HEAD else LEADERS
        while len((pieces := split_keys(tracker, leaders, kind))[0]) > LARGEST_HEAD:
            leaders //= 4
        head, rest, self._parts = pieces
        self._table = memoryview(tracker.table)
        floors = tracker.floor, tracker.long_floor
        self.index = CountsIndex(tracker.total, *floors, tracker.longest_key, tracker.table.width, rest, head)

    def part(self, number: int) -> bytes:
        return self._parts[number]

    def block(self, number: int) -> bytes:
        return bytes(self._table[number * BLOCK : (number + 1) * BLOCK])

    def write(self, file: SectionWriter) -> CountsIndex:
        parts = list(map(file.put, self._parts)) if self.index.rest else []
        if not self.unkept_bound:  # until a key is left out, nothing writes to the table
            return msgspec.structs.replace(self.index, parts=parts)
        blocks = (bytes(self._table[start : start + BLOCK]) for start in range(0, len(self._table), BLOCK))
        sections = [None if block == bytes(len(block)) else file.put(block) for block in blocks]
        return msgspec.structs.replace(self.index, parts=parts, blocks=file.put_value(sections))


class CountsOnDisk(Counts):
    def __init__(self, file: SectionReader, index: CountsIndex) -> None:
        self._file, self.index = file, index
        file.require(len(index.parts) == (PARTS if index.rest else 0), "some of its keys are missing")
        file.require(max(index.rest, self.unkept_bound) <= index.total, "a floor is above its total")
        file.require(index.width and bool(index.blocks) == bool(self.unkept_bound), "its table is missing")

    def part(self, number: int) -> bytes:
        return self._file.take(self.index.parts[number]) if self.index.parts else b""

    def add_to(self, pool: RecordPool, records: bytes, bound: int) -> None:
        self._file.require(pool.add(records, self.index.total, bound), "a key is impossible")

    @functools.cached_property
    def _blocks(self) -> list[Section | None]:
        if self.index.blocks is None:
            return []
        sections: list[Section | None] = self._file.take_value(self.index.blocks, list[Section | None])
        size = self.index.width * TABLE_DEPTH * WORD_BYTES
        is_whole = len(sections) == -(-size // BLOCK) and all(
            section.size == min(BLOCK, size - number * BLOCK) for number, section in enumerate(sections) if section
        )
        self._file.require(is_whole, "its table has the wrong size")
        return sections

    def block(self, number: int) -> bytes:
        section = self._blocks[number]
        return self._file.take(section) if section else b""

    def fill(self, tracker: Tracker, kind: int) -> None:
        """Load these counts into an empty tracker of the same shape."""
        index, file, table = self.index, self._file, tracker.table
        file.require((index.width, index.longest_key) == (table.width, tracker.longest_key), "its shape is another's")
        tracker.total, tracker.floor, tracker.long_floor = index.total, index.floor, index.long_floor
        for records in (index.head, *map(file.take, index.parts)):
            is_possible = tracker.entries.restore(records, kind, index.total, tracker.longest_key, False)
            file.require(is_possible, "a key is impossible")
        for number, section in enumerate(self._blocks):
            if section:
                memoryview(table)[number * BLOCK : number * BLOCK + section.size] = file.take(section)
        table.total = min(index.total, index.floor + index.long_floor)
        file.require(not index.blocks or is_sound(table, table.total), "its counters do not agree with its total")
