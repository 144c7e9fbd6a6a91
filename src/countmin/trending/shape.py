"""Works out a ring's dimensions from a window's options, and builds the ring."""

import math
from datetime import timedelta
from typing import Any, Literal, TypeVar

from countmin._kernel.leaders.tracker import TABLE_DEPTH, Tracker
from countmin._kernel.window.coarse import CoarseTables
from countmin._kernel.window.ring import BUCKET_OVERHEAD, Ring
from countmin.sketches import checks, layout
from countmin.sketches.base import Shape
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND, format_duration, format_size, parse_duration
from countmin.trending.defaults import default_bucket

CLOCKS: tuple[Literal["wall", "event"] | None, ...] = (None, "wall", "event")  # by their numbers in the kernel
MAX_BUCKETS = 100_000
SHORTEST_BUCKET = 1000  # microseconds
LONGEST_WINDOW = 100 * 366 * MICROS_PER_DAY  # microseconds
CALENDAR = 254_000_000_000 * MICROS_PER_SECOND  # microseconds; no time is further from the epoch
RECENT_SHARE = 12  # this fraction of a window's buckets are the recent ones, whose tables have the full width
FOLD = 8  # the table of any other bucket is this many times narrower

AnyRing = TypeVar("AnyRing", bound=Ring)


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
    return count * layout.check(**sizes) // FOLD


def recent_buckets(buckets: int) -> int:
    """Return how many of a window's buckets are the recent ones: a twelfth, or five minutes of an hour."""
    return math.ceil(buckets / RECENT_SHARE)


def new_ring(kind: type[AnyRing], buckets: int, length: int, seed: int, slots: int, space: int, width: int) -> AnyRing:
    """Return an empty ring of this shape. The coarse tables get the words that folding frees.

    A ring of a few buckets adds up few errors, so it neither folds them nor has coarse tables.
    """
    recent = recent_buckets(buckets)
    narrow_width = math.ceil(width / FOLD)
    freed_words = (buckets - recent) * (width - narrow_width) * TABLE_DEPTH
    coarse = None
    if buckets >= RECENT_SHARE and freed_words:
        coarse = CoarseTables(buckets, freed_words)
    else:
        narrow_width = width
    trackers = tuple(Tracker(slots, space, seed, narrow_width) for _ in range(buckets))
    return kind(trackers, length, width, recent, coarse)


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
