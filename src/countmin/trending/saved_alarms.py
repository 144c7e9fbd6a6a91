"""The saved forms of daily peaks and of surges. See docs/file-format.md."""

import math
import struct
from collections.abc import Iterator

from countmin._kernel.leaders.tracker import TABLE_DEPTH
from countmin._kernel.tables.table import Table
from countmin._kernel.window.peaks import MOST_DAYS
from countmin._kernel.window.ring import Ring
from countmin.sketches import payloads
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import RawKey
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import WINDOW_VERSION, Bytes
from countmin.text.units import MICROS_PER_DAY
from countmin.trending import surges
from countmin.trending.judge import Judge
from countmin.trending.shape import CALENDAR
from countmin.trending.surges import SurgeRun
from countmin.trending.tallies import SurgeTally

_FIGURES = struct.Struct("<5d")
_ALL_TRAFFIC = -1  # stands in place of the size of a key


def dump(ring: Ring, judge: Judge) -> Iterator[Bytes]:
    """Yield the saved form of a window's daily peaks, its surges, and which of its buckets have been judged."""
    days = dump_days(ring)
    yield pack_numbers(len(days))
    for age, pieces in days.items():
        yield pack_numbers(age)
        yield from pieces
    runs = surges.in_order(judge.runs)
    yield pack_numbers(len(runs))
    yield from map(_dump_run, runs)
    yield bytes(judge.judged())


def restore(file: SavedFile, ring: Ring, judge: Judge, key_type: type | None) -> None:
    """Read what `dump` wrote, into a ring that has its buckets and into that ring's judge."""
    (days,) = file.numbers(1)
    file.require(0 <= days <= (MOST_DAYS if ring.started else 0), "it has too many days of peaks")
    for _ in range(days):
        read_day(file, ring, file.numbers(1)[0])
    (count,) = file.numbers(1)
    most_surges = surges.ROOM // _FIGURES.size if ring.started else 0
    file.require(0 <= count <= most_surges, "it has too many surges")
    runs = [_read_run(file, ring, key_type) for _ in range(count)]
    judged = file.take(ring.size)
    file.require(max(judged) <= 1, "a flag is impossible")
    judge.restore(runs, list(map(bool, judged)))


def dump_days(ring: Ring) -> dict[int, list[Bytes]]:
    """Return the saved form of each day's peaks, by the day's age: how many days it lies before the newest bucket's."""
    days: dict[int, list[Bytes]] = {}
    for (day, *figures), table in ring.peaks.rows():
        days[_today(ring) - day] = [pack_numbers(*figures), memoryview(table)]
    return days


def read_day(file: SavedFile, ring: Ring, age: int) -> None:
    """Add the file's next day of peaks to the ring, as the day of this age."""
    first, last, traffic, floor = file.numbers(4)
    file.require(0 <= age <= 2 * CALENDAR // MICROS_PER_DAY, "a time is impossible")
    file.require(0 <= first <= last < MICROS_PER_DAY, "a time is impossible")
    file.require(0 < traffic <= MAX_TOTAL and 0 <= floor <= traffic, "a peak is impossible")
    table = Table(ring.peaks.width, TABLE_DEPTH, True)
    payloads.read_table(file, table, traffic)
    ring.peaks.add((_today(ring) - age, first, last, traffic, floor), table)


def _today(ring: Ring) -> int:
    return ring.newest * ring.length // MICROS_PER_DAY


def _dump_run(run: SurgeRun) -> bytes:
    key = run.raw.to_bytes(9, "little", signed=True) if isinstance(run.raw, int) else run.raw
    numbers = pack_numbers(run.first, run.last, run.count, _ALL_TRAFFIC if key is None else len(key))
    figures = _FIGURES.pack(run.expected, run.score, run.weight, run.burstiness, run.crowd)
    return numbers + (key or b"") + figures + pack_numbers(*run.tally)


def _read_run(file: SavedFile, ring: Ring, key_type: type | None) -> SurgeRun:
    first, last, count, size = file.numbers(4)
    file.require(-CALENDAR // ring.length <= first <= last <= ring.newest, "a time is impossible")
    raw: RawKey | None = None
    if size != _ALL_TRAFFIC:
        file.require(key_type and 0 <= size <= ring.tracker(last).longest_key, "a key is impossible")
        raw = file.take(size)
        if key_type is int:
            raw = int.from_bytes(raw, "little", signed=True)
            file.require(-(1 << 63) <= raw < 1 << 64, "a key is impossible")
    expected, score, weight, burstiness, crowd = figures = _FIGURES.unpack(file.take(_FIGURES.size))
    are_sound = all(0 <= figure < math.inf for figure in figures) and weight > 0 and burstiness >= 1
    file.require(are_sound and count >= 0, "a surge is impossible")
    tally = SurgeTally(*file.numbers(len(SurgeTally._fields))) if file.version >= WINDOW_VERSION else SurgeTally()
    file.require(all(0 <= figure <= MAX_TOTAL for figure in tally), "a surge is impossible")
    return SurgeRun(raw, first, last, count, expected, score, weight, burstiness, crowd, tally)
