"""Checks a sketch, which is a window that was counted elsewhere, and fits it to a board.

Each of its buckets goes into the one bucket of each window, and the one hour of the history, that holds all of its
time. Where there is none, nothing is known of how its events are shared out, so the sketch is refused.
"""

import io
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin.errors import FormatError
from countmin.server.boards.advances import BatchAdvance
from countmin.server.boards.errors import ConflictError, InvalidError
from countmin.server.boards.limits import LARGEST_COUNT, LARGEST_SKETCH, count_too_large
from countmin.server.boards.settings import Settings
from countmin.sketches.base import Shape
from countmin.storage import SavedFile
from countmin.text.units import MICROS_PER_SECOND, MINUTE
from countmin.trending import shape as ring_shape
from countmin.trending.internals import empty_text_window, ring_of
from countmin.trending.trending import Trending

_QUARTER_HOUR_MICROS = 15 * MINUTE * MICROS_PER_SECOND  # the hours of every zone begin at a multiple of it
_WAY_OUT = "count in the window of GET /sketch, or of Client.empty_like()"


class SketchBucket(NamedTuple):
    """A bucket of a sketch, whose events are from the time `first` to `last`, in microseconds and both included."""

    first: int
    last: int
    total: int

    def as_of(self, now: float) -> "SketchBucket":
        """Return the bucket with any time that is ahead replaced by now, as for an event."""
        moment = math.floor(now * MICROS_PER_SECOND)
        return SketchBucket(min(self.first, moment), min(self.last, moment), self.total)


class SketchPart(NamedTuple):
    """Some buckets of a sketch, and those of its coarse tables that bound what they have left out."""

    trackers: list[Tracker]
    coarse: list[Table]


class SketchPost(NamedTuple):
    """A saved Trending that has been checked, and those of its buckets that have events."""

    data: bytes
    buckets: list[SketchBucket]
    advance: BatchAdvance | None
    digest: bytes = b""  # one sketch may be saved in many ways, so a retry is known by its key alone

    @property
    def size(self) -> int:
        return len(self.data)


def largest_sketch(settings: Settings) -> int:
    """Return the most bytes that a posted sketch may have.

    A saved window takes less than its memory, and the rest is room for its peaks and surges.
    """
    return min(settings.memory + settings.memory // 4 + (2 << 20), LARGEST_SKETCH)


def shape_to_count_in(settings: Settings) -> Shape:
    """Return the shape in which senders should count for this board.

    It is that of the shortest window, with shorter buckets if its own lie across those of another or across hours.
    """
    shortest = settings.windows[0]
    lengths = [window.shape["length"] for window in settings.windows]
    length = math.gcd(*lengths, _QUARTER_HOUR_MICROS if settings.keep else 0)
    if length == lengths[0]:
        return shortest.shape
    try:
        return ring_shape.for_window(
            shortest.span / MICROS_PER_SECOND, length / MICROS_PER_SECOND, settings.memory, settings.seed
        )
    except ValueError as error:
        raise ConflictError(
            f"this board takes no sketch, since its windows' buckets do not line up ({error})"
        ) from None


def empty_sketch(settings: Settings) -> bytes:
    """Return a saved Trending in which a sender can count, and which the board will then take."""
    window = empty_text_window(shape_to_count_in(settings), settings.rules)
    if settings.once_per:
        window.once_per = settings.once_per
    return window.to_bytes()


def checked_sketch(data: bytes, settings: Settings, advance: BatchAdvance | None) -> SketchPost:
    """Return a posted body as a sketch, or raise a RefusalError if it is none or does not fit the board.

    The shape is checked before the sketch is loaded, so that it takes no more memory than a window of the board.
    """
    try:
        parameters = SavedFile(io.BytesIO(data)).parameters
        _check_shape(parameters.get("shape") if isinstance(parameters, dict) else None, settings)
        window = Trending.from_bytes(data)
    except FormatError as error:
        raise InvalidError(f"the body is no whole saved Trending: {error}") from None
    if window.key_type is int:
        raise ConflictError("this sketch holds integer keys, and a board's are text; count their digits as text")
    if ring_of(window).losses is not None:
        raise ConflictError("this sketch has negative counts, and a board holds only gains; leave them out")
    if window.rules.dateless:
        raise ConflictError("the times of this sketch have no dates; count the rows with their dates")
    is_normalized_alike = window.rules.normalize and window.rules.version == settings.spelling
    if settings.normalize and window.total and not is_normalized_alike:
        raise ConflictError(f"this board normalizes its keys, and the sketch has not done so alike; {_WAY_OUT}")
    buckets = [bucket for bucket, _ in _filled(window)]
    if (largest := max((bucket.total for bucket in buckets), default=0)) > LARGEST_COUNT:
        raise InvalidError(f"in a bucket of this sketch, {count_too_large(largest)}")
    return SketchPost(data, buckets, advance)


def _check_shape(shape: object, settings: Settings) -> None:
    own_shapes = [window.shape for window in settings.windows]
    if shape in own_shapes or shape == shape_to_count_in(settings):
        return
    if isinstance(shape, dict) and shape | {"seed": settings.seed} in own_shapes:
        raise ConflictError(
            f"this sketch has another seed than the board; {_WAY_OUT}, or start the server with its --seed"
        )
    raise ConflictError(f"this sketch is not of the kind, length and memory of a window here; {_WAY_OUT}")


def _filled(window: Trending) -> Iterator[tuple[SketchBucket, int]]:
    """Yield each of a sketch's buckets that has events, oldest first, with its number."""
    ring = ring_of(window)
    for number in ring_shape.bucket_numbers(ring):
        if total := ring.tracker(number).total:
            start = number * ring.length
            yield SketchBucket(start, start + ring.length - 1, total), number


def parts_by(place_of: Callable[[int], int], window: Trending, now: float) -> dict[int, SketchPart]:
    """Group a sketch's buckets that have events by the bucket or the hour that they go to, oldest first.

    `place_of` gives that place for a time in microseconds.
    """
    ring = ring_of(window)
    found: dict[int, SketchPart] = {}
    for bucket, number in _filled(window):
        part = found.setdefault(place_of(bucket.as_of(now).first), SketchPart([], []))
        tracker, coarse = ring.tracker(number), ring.coarse_table(number)
        part.trackers.append(tracker)
        if tracker.has_left_out_keys and coarse is not None and coarse not in part.coarse:
            part.coarse.append(coarse)
    return found
