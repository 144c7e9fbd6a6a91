"""The saved forms of tables and trackers, and the checks that they could have come of counting."""

from collections.abc import Iterator

from countmin._kernel.leaders.kept_keys import KeptKeys
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.statistics import is_sound
from countmin._kernel.tables.table import Table
from countmin.sketches.checks import MAX_TOTAL
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes

_BLOCK = 1 << 16  # a block ends with the record that takes it to this size


def read_blocks(file: SavedFile, longest_key: int) -> Iterator[bytes]:
    while size := file.numbers(1)[0]:
        file.require(size <= _BLOCK + longest_key + 64, "a block is larger than any that is written")
        yield file.take(size)


def read_total(file: SavedFile) -> int:
    (total,) = file.numbers(1)
    file.require(0 <= total <= MAX_TOTAL, "a total is out of range")
    return total


def read_table(file: SavedFile, table: Table, total: int) -> None:
    file.fill(memoryview(table))
    file.require(is_sound(table, total), "its counters do not agree with its total")
    table.total = total


def dump_keys(kept: KeptKeys) -> Iterator[Bytes]:
    yield pack_numbers(kept.total, kept.floor)
    done = 0
    while done < len(kept.entries):
        block, done = kept.entries.dump(done)
        yield pack_numbers(len(block))
        yield block
    yield pack_numbers(0)


def read_keys(file: SavedFile, kept: KeptKeys, kind: int, longest_key: int, *, may_grow: bool) -> None:
    kept.total, kept.floor = read_total(file), read_total(file)
    file.require(kept.floor <= kept.total, "a floor is above its total")
    for block in read_blocks(file, longest_key):
        file.require(kept.entries.restore(block, kind, kept.total, longest_key, may_grow), "a key is impossible")
    file.require(kept.entries.hits <= kept.total, "its keys count more than its total")


def dump_tracker(tracker: Tracker) -> Iterator[Bytes]:
    yield from dump_keys(tracker)
    yield pack_numbers(tracker.long_floor)
    yield memoryview(tracker.table)


def read_tracker(file: SavedFile, tracker: Tracker, kind: int) -> None:
    read_keys(file, tracker, kind, tracker.longest_key, may_grow=False)
    tracker.long_floor = read_total(file)
    file.require(tracker.long_floor <= tracker.total, "a floor is above its total")
    read_table(file, tracker.table, min(tracker.total, tracker.floor + tracker.long_floor))
