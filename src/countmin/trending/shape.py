"""Works out a ring's dimensions from a window's options, and saves and restores the ring. See docs/file-format.md."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Literal

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.ring import BUCKET_OVERHEAD, NEVER, Ring
from countmin.sketches import checks, layout, payloads
from countmin.sketches.base import Shape
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import UNCOMPRESSED, Bytes
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND, format_duration, format_size, parse_duration
from countmin.trending.defaults import default_bucket

CLOCKS: tuple[Literal["wall", "event"] | None, ...] = (None, "wall", "event")  # by their numbers in the kernel
MAX_BUCKETS = 100_000
SHORTEST_BUCKET = 1000  # microseconds
LONGEST_WINDOW = 100 * 366 * MICROS_PER_DAY  # microseconds
CALENDAR = 254_000_000_000 * MICROS_PER_SECOND  # microseconds; no time is further from the epoch


def for_window(window: float | str | timedelta, bucket: float | str | timedelta, memory: int | str, seed: int) -> Shape:
    """Return the shape of a ring that counts this window in this memory. Raises ValueError if there is none."""
    span, length = _microseconds(window), _microseconds(bucket)
    if length < SHORTEST_BUCKET or span > LONGEST_WINDOW:
        raise ValueError(f"a bucket is at least 1ms and a window at most 100 years, not {bucket!r} and {window!r}")
    buckets, rest = divmod(span, length)
    window, bucket = format_duration(span / MICROS_PER_SECOND), format_duration(length / MICROS_PER_SECOND)
    lengths = f"a window of {window} in buckets of {bucket}"
    if rest or not buckets:
        raise ValueError(f"cannot count {lengths}: the window must be a whole number of buckets")
    if buckets > MAX_BUCKETS:
        raise ValueError(f"cannot count {lengths}: the limit is {MAX_BUCKETS:,} buckets; make them longer")
    least_memory = buckets * (layout.LEAST_MEMORY + BUCKET_OVERHEAD)
    tracker_bytes = checks.memory(memory, least_memory) // buckets - BUCKET_OVERHEAD
    # A window sums its buckets' errors for keys that no bucket tracks, so the table gets more than in a TopK.
    sizes = layout.divide(tracker_bytes, bytes_a_slot=200, key_share=0.27)
    return {"buckets": buckets, "length": length, "seed": checks.seed(seed)} | sizes


def once_per_microseconds(once_per: float | str | timedelta) -> int:
    span = _microseconds(once_per)
    if not SHORTEST_BUCKET <= span <= LONGEST_WINDOW:
        raise ValueError(f"once_per must be from 1ms to 100 years, not {once_per!r}")
    return span


def _microseconds(duration: float | str | timedelta) -> int:
    """Convert a duration. One that is far too long is capped, so that it can be rounded and then refused."""
    return round(min(parse_duration(duration) * MICROS_PER_SECOND, 2 * LONGEST_WINDOW))


def check(buckets: Any, length: Any, seed: Any, **sizes: Any) -> int:
    """Raise an error if a saved shape is impossible, and otherwise return the fewest bytes that its ring saves."""
    checks.seed(seed)
    count = checks.whole("buckets", buckets, 1, MAX_BUCKETS)
    checks.whole("length", length, SHORTEST_BUCKET, LONGEST_WINDOW // count)
    return count * layout.check(**sizes)


def bucket_numbers(ring: Ring) -> range:
    """Return the numbers of the ring's buckets, oldest first."""
    return range(ring.newest - ring.size + 1, ring.newest + 1)


def long_keys_remark(ring: Ring, oldest: int, newest: int) -> str | None:
    """Return a warning, with the way out, if these buckets counted keys that are too long for them to list."""
    if not ring.has_long_keys(oldest, newest):
        return None
    bucket = ring.length / MICROS_PER_SECOND
    usual = default_bucket(ring.size * ring.length / MICROS_PER_SECOND)
    way_out = f"a bucket of {format_duration(usual)}, or more memory" if usual > bucket else "more memory"
    return (
        f"keys over {ring.tracker(newest).longest_key:,} bytes are counted, but missing from lists and alarms: "
        f"they are too long for {ring.size:,} buckets of {format_duration(bucket)} in "
        f"{format_size(ring.bucket_bytes)}; use {way_out}"
    )


def dump(ring: Ring, clock: Literal["wall", "event"] | None, bucket: Callable[[int], Tracker]) -> Iterator[Bytes]:
    """Yield the saved form of a ring. `bucket` gives the tracker that is saved for a bucket's number."""
    yield pack_numbers(CLOCKS.index(clock), ring.started, ring.newest, ring.first, ring.late, ring.future)
    for number in bucket_numbers(ring):
        yield from payloads.dump_tracker(bucket(number))
    yield pack_numbers(ring.once_per, ring.repeats, ring.cut)


def restore(file: SavedFile, ring: Ring, kind: int) -> int:
    """Fill an empty ring from what `dump` wrote, and return the number of its clock."""
    clock, started, newest, first = file.numbers(4)
    furthest = CALENDAR // ring.length
    file.require(0 <= clock < len(CLOCKS) and started in (0, 1) and (clock or not started), "its clock is impossible")
    file.require(abs(newest) <= furthest and (first == NEVER or -furthest <= first <= newest), "a time is impossible")
    ring.started = bool(started)
    ring.newest, ring.first = newest, first
    ring.late, ring.future = payloads.read_total(file), payloads.read_total(file)
    for number in bucket_numbers(ring):
        tracker = ring.tracker(number)
        payloads.read_tracker(file, tracker, kind)
        file.require(not tracker.total or (started and first <= number), "it has events before its first")
        file.require(ring.total + tracker.total <= checks.MAX_TOTAL, "its total is out of range")
        ring.total += tracker.total
    if file.remaining:  # version 1 may end before these
        ring.once_per, ring.repeats = payloads.read_total(file), payloads.read_total(file)
        is_possible = not ring.once_per or SHORTEST_BUCKET <= ring.once_per <= LONGEST_WINDOW
        file.require(is_possible, "its once_per is impossible")
    if file.version != UNCOMPRESSED:
        (ring.cut,) = file.numbers(1)
        file.require(ring.cut == NEVER or ring.cut // ring.length == newest, "a time is impossible")
    return clock
