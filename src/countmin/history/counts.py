"""One tracker's counts, in pieces that a question can take alone.

Its leaders are its head. Its other keys are in parts, by hash, and its table is in blocks.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import msgspec

from countmin._kernel.core.base import HashedKey
from countmin._kernel.history.pieces import PARTS, estimate_from, part_of, split_keys, words_of
from countmin._kernel.history.sums import KeySums, bounds_in
from countmin._kernel.leaders.tracker import TABLE_DEPTH, Tracker
from countmin._kernel.tables.statistics import is_sound
from countmin.history.sections import Section, SectionReader, SectionWriter, Whole
from countmin.sketches.checks import WORD_BYTES

WHOLE_HEAD = 1024  # up to this many keys are all in the head
LEADERS = 256
LARGEST_HEAD = 64 << 10
BLOCK = 16 << 10  # bytes of the table

Bounds = tuple[int, int]


class CountsIndex(msgspec.Struct, array_like=True, gc=False):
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
    index: CountsIndex

    @abstractmethod
    def part(self, number: int) -> bytes: ...

    @abstractmethod
    def word_reader(self) -> Callable[[int], int]:
        """A function that gives the table's word at a position."""

    def add_to(self, sums: KeySums, records: bytes, bound: int) -> None:
        sums.add(records, self.index.total, bound)

    @property
    def unkept_bound(self) -> int:
        """The most that a key has which is in neither the head nor a part."""
        return max(self.index.floor, self.index.long_floor)

    def bounds(self, keys: Sequence[HashedKey]) -> list[Bounds]:
        index, part, word = self.index, functools.cache(self.part), self.word_reader()

        def of(key: HashedKey) -> Bounds:
            if found := bounds_in(index.head, key) or (index.rest and bounds_in(part(part_of(key.hash)), key)):
                return found
            is_long = isinstance(raw := key.raw, bytes) and len(raw) > index.longest_key
            if not (floor := index.long_floor if is_long else index.floor):
                return 0, 0
            return 0, min(floor, estimate_from(key.hash, list(map(word, words_of(key.hash, index.width)))))

        return list(map(of, keys))


class CountsInMemory(Counts):
    """A tracker's keys as they are now. Its table is not copied: it only rises, so it still bounds the other keys."""

    def __init__(self, tracker: Tracker, kind: int) -> None:
        leaders = WHOLE_HEAD if len(tracker.entries) <= WHOLE_HEAD else LEADERS
        while len((pieces := split_keys(tracker, leaders, kind))[0]) > LARGEST_HEAD:
            leaders //= 4
        head, rest, self._parts = pieces
        self._table, floors = memoryview(tracker.table), (tracker.floor, tracker.long_floor)
        self.index = CountsIndex(tracker.total, *floors, tracker.longest_key, tracker.table.width, rest, head)

    def part(self, number: int) -> bytes:
        return self._parts[number]

    def word_reader(self) -> Callable[[int], int]:
        return self._table.cast("Q").__getitem__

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

    def add_to(self, sums: KeySums, records: bytes, bound: int) -> None:
        self._file.require(sums.add(records, self.index.total, bound), "a key is impossible")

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

    def word_reader(self) -> Callable[[int], int]:
        sections, take = functools.cache(self._blocks), functools.cache(self._file.take)

        def word(position: int) -> int:
            number, start = divmod(position * WORD_BYTES, BLOCK)
            section = sections()[number]
            return int.from_bytes(take(section)[start : start + WORD_BYTES], "little") if section else 0

        return word

    def fill(self, tracker: Tracker, kind: int) -> None:
        """The tracker must be empty."""
        index, file, table = self.index, self._file, tracker.table
        file.require((index.width, index.longest_key) == (table.width, tracker.longest_key), "its shape is another's")
        tracker.total, tracker.floor, tracker.long_floor = index.total, index.floor, index.long_floor
        for records in (index.head, *map(file.take, index.parts)):
            is_possible = tracker.entries.restore(records, kind, index.total, tracker.longest_key, False)
            file.require(is_possible, "a key is impossible")
        for number, section in enumerate(self._blocks()):
            if section:
                memoryview(table)[number * BLOCK : number * BLOCK + section.size] = file.take(section)
        table.total = min(index.total, index.floor + index.long_floor)
        file.require(not index.blocks or is_sound(table, table.total), "its counters do not agree with its total")
