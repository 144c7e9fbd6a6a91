"""The saved form of a ring: its time, its buckets and its coarse tables. See docs/file-format.md."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin._kernel.window.ring import NEVER, Ring
from countmin.sketches import checks, payloads
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import UNCOMPRESSED, WINDOW_VERSION, Bytes
from countmin.trending.coarse import stand_in_for
from countmin.trending.shape import CALENDAR, CLOCKS, LONGEST_WINDOW, SHORTEST_BUCKET, bucket_numbers

# Gives the trackers that are saved for the buckets of one span, and their coarse table, which is read after them.
SpanToSave = Callable[[range, Table | None], tuple[Iterable[Tracker], Table | None]]


def dump(ring: Ring, clock: Literal["wall", "event"] | None, span_to_save: SpanToSave) -> Iterator[Bytes]:
    """Yield the saved form of a ring."""
    yield pack_numbers(CLOCKS.index(clock), ring.started, ring.newest, ring.first, ring.late, ring.future)
    yield pack_numbers((ring.coarse.phase + ring.shift) % ring.coarse.span if ring.coarse and ring.started else 0)
    numbers = bucket_numbers(ring)
    for span in ring.spans(numbers[0], numbers[-1]):
        trackers, coarse = span_to_save(*span)
        for tracker in trackers:
            yield pack_numbers(tracker.table.width)
            yield from payloads.dump_tracker(tracker)
        if coarse is not None:
            yield pack_numbers(coarse.total)
            if coarse.total:
                yield memoryview(coarse)
    yield pack_numbers(ring.once_per, ring.repeats, ring.cut)


def restore(file: SavedFile, ring: Ring, kind: int) -> int:
    """Fill an empty ring from what `dump` wrote, and return the number of its clock."""
    clock, started, newest, first = file.numbers(4)
    furthest = CALENDAR // ring.length
    file.require(0 <= clock < len(CLOCKS) and started in (0, 1) and (clock or not started), "its clock is impossible")
    file.require(abs(newest) <= furthest and (first == NEVER or -furthest <= first <= newest), "a time is impossible")
    if started:
        ring.move_to(newest)
    ring.newest, ring.first = newest, first
    ring.late, ring.future = payloads.read_total(file), payloads.read_total(file)
    _read_buckets(file, ring, kind)
    if file.remaining:  # version 1 may end before these
        ring.once_per, ring.repeats = payloads.read_total(file), payloads.read_total(file)
        is_possible = not ring.once_per or SHORTEST_BUCKET <= ring.once_per <= LONGEST_WINDOW
        file.require(is_possible, "its once_per is impossible")
    if file.version != UNCOMPRESSED:
        (ring.cut,) = file.numbers(1)
        file.require(ring.cut == NEVER or ring.cut // ring.length == newest, "a time is impossible")
    return clock


def _read_buckets(file: SavedFile, ring: Ring, kind: int) -> None:
    """Read the buckets and the coarse tables. Up to version 2, a file had no such tables, and folded no bucket."""
    has_coarse = file.version >= WINDOW_VERSION
    (phase,) = file.numbers(1) if has_coarse else (0,)
    file.require(0 <= phase < (ring.coarse.span if ring.coarse and ring.started else 1), "its spans are impossible")
    if ring.coarse:
        ring.coarse.phase = phase
    numbers = bucket_numbers(ring)
    for span, coarse in ring.spans(numbers[0], numbers[-1]):
        for number in span:
            tracker = ring.tracker(number)
            (width,) = file.numbers(1) if has_coarse else (ring.full_width,)
            read_bucket(file, ring, tracker, width, kind)
            file.require(not tracker.total or (ring.started and ring.first <= number), "it has events before its first")
            file.require(ring.total + tracker.total <= checks.MAX_TOTAL, "its total is out of range")
            ring.total += tracker.total
        if coarse is not None and has_coarse:
            _read_coarse(file, coarse, any(ring.tracker(number).has_left_out_keys for number in span))
        elif coarse is not None:
            coarse.merge(stand_in_for(map(ring.tracker, span)))


def read_bucket(file: SavedFile, ring: Ring, tracker: Tracker, width: int, kind: int) -> None:
    """Read into one of the ring's empty trackers one that was saved with a table of this width."""
    file.require(width in (ring.narrow_width, ring.full_width), "a bucket's width is impossible")
    tracker.table.set_width(width)
    payloads.read_tracker(file, tracker, kind)
    if not tracker.has_left_out_keys:
        tracker.table.set_width(ring.narrow_width)


def _read_coarse(file: SavedFile, coarse: Table, is_needed: bool) -> None:
    total = payloads.read_total(file)
    file.require(total or not is_needed, "a coarse table is missing")
    if total:
        payloads.read_table(file, coarse, total)
