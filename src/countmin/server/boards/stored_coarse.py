"""Stores a window's coarse tables in its board's database, and restores them from there.

A table is stored under the number of its span, which follows from the stored numbers of its buckets. It is cut into
blocks, so that storing it takes little memory. They are compressed, since a quiet board's tables are mostly empty.
"""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.statistics import is_sound
from countmin._kernel.tables.table import Table
from countmin._kernel.window.ring import Ring
from countmin.server.boards.store import Store
from countmin.sketches import payloads
from countmin.storage import SavedFile, pack_numbers, seal
from countmin.storage.envelope import VERSION
from countmin.trending.coarse import stand_in_for
from countmin.trending.shape import bucket_numbers

_BLOCK_BYTES = 256 << 10
_FILE_KIND = 101  # a number that no kind of sketch has


class StoredCoarse:
    """Which of a window's coarse tables are on disk as they stand. Only the writer, which changes them, calls it."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._window_span = ring.size * ring.length
        self._writes: dict[int, int | None] = {}  # of each table on disk, by its span; None if it may differ anyway

    def _span_of(self, stored_as: int) -> int:
        return stored_as // self._ring.coarse.span if self._ring.coarse else 0

    def _tables(self) -> dict[int, Table]:
        """Return the window's coarse tables, by their spans."""
        ring, numbers = self._ring, bucket_numbers(self._ring)
        spans = ring.spans(numbers[0], numbers[-1])
        return {self._span_of(run[0] + ring.shift): table for run, table in spans if table is not None}

    @contextlib.contextmanager
    def saving(self, store: Store, spared: Iterable[int]) -> Iterator[None]:
        """Write the changed tables. They count as stored only if the block, which must commit, ends well.

        Those that have left the window are deleted, unless a bucket with a `spared` stored number needs them.
        """
        in_use = {span: table for span, table in self._tables().items() if table.total}
        kept = self._writes.keys() & set(map(self._span_of, spared))
        store.drop_coarse(self._window_span, self._writes.keys() - in_use.keys() - kept)
        for span, table in in_use.items():
            if table.writes != self._writes.get(span):
                store.put_coarse(self._window_span, span, _blocks_of(table))
        yield
        self._writes = dict.fromkeys(kept) | {span: table.writes for span, table in in_use.items()}

    def load(self, store: Store, crowded: Iterable[tuple[int, int, Tracker]]) -> None:
        """Add the stored tables to the window's, whose buckets have just been loaded.

        `crowded` has each of their trackers that has left keys out, after its stored number and its number now. Where
        buckets were dated anew, a stored table goes into each span that has one of them.
        """
        tables = self._tables()
        self._writes = dict.fromkeys(store.coarse_spans(self._window_span))
        targets = {span: {span} & tables.keys() for span in self._writes}
        without_table = defaultdict(list)  # as in folders of version 4 and earlier
        for stored_as, number, tracker in crowded if tables else ():
            target = self._span_of(number + self._ring.shift)
            if self._span_of(stored_as) in targets:
                targets[self._span_of(stored_as)].add(target)
            else:
                without_table[target].append(tracker)
        for span, target_spans in targets.items():
            for target in target_spans:
                tables[target].merge(_read(store.coarse(self._window_span, span), like=tables[target]))
        for target, trackers in without_table.items():
            tables[target].merge(stand_in_for(trackers))

    def note_unchanged(self) -> None:
        """Note that each table that was loaded went into its own span, so that none needs writing."""
        self._writes |= {span: table.writes for span, table in self._tables().items() if span in self._writes}


def _blocks_of(table: Table) -> Iterator[bytes]:
    """Yield a table's blocks, each of which begins with the table's total."""
    words = memoryview(table)
    for start in range(0, len(words), _BLOCK_BYTES):
        pieces = (pack_numbers(table.total), words[start : start + _BLOCK_BYTES])
        yield b"".join(seal(VERSION, _FILE_KIND, {}, pieces.__iter__))


def _read(blocks: Iterator[bytes], like: Table) -> Table:
    """Return the table of these blocks. Raises FormatError on any damage."""
    table = Table(like.width, like.depth, True)
    words = memoryview(table)
    for start in range(0, len(words), _BLOCK_BYTES):
        if (block := next(blocks, None)) is None:
            raise SavedFile.damage("a part of a coarse table is missing")
        file = SavedFile(io.BytesIO(block))
        table.total = payloads.read_total(file)
        file.fill(words[start : start + _BLOCK_BYTES])
        file.finish()
    if not is_sound(table, table.total):
        raise SavedFile.damage("its counters do not agree with its total")
    return table
