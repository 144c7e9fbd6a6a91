"""A window that was counted elsewhere, as a board takes it.

Each of its buckets goes into the one bucket of each window, and the one hour of the history, that holds all of its
time. Where there is none, nothing is known of how its events are shared out, so the sketch is refused.
"""

import io
import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from countmin._kernel.leaders.tracker import Tracker
from countmin.errors import FormatError
from countmin.server.boards.advances import BatchAdvance
from countmin.server.boards.errors import ConflictError, InvalidError
from countmin.server.boards.limits import LARGEST_COUNT, LARGEST_SKETCH, count_too_large
from countmin.server.boards.settings import Settings
from countmin.sketches.base import Shape
from countmin.storage import SavedFile
from countmin.text.units import MICROS_PER_SECOND
from countmin.trending import shape as ring_shape
from countmin.trending.internals import empty_text_window, ring_of
from countmin.trending.trending import Trending

QUARTER_HOUR = 900 * MICROS_PER_SECOND  # the hours of every zone begin at a multiple of it
_WAY_OUT = "count in the window of GET /sketch, or of Client.empty_like()"


class SketchBucket(NamedTuple):
    """Its events are from the time `first` to `last`, in microseconds and both included."""

    first: int
    last: int
    total: int

    def as_of(self, now: float) -> "SketchBucket":
        """An event that is dated ahead is of now."""
        moment = math.floor(now * MICROS_PER_SECOND)
        return SketchBucket(min(self.first, moment), min(self.last, moment), self.total)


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
    """In bytes. A saved window takes less than its memory, but for its peaks and surges."""
    return min(settings.memory + settings.memory // 4 + (2 << 20), LARGEST_SKETCH)


def shape_to_count_in(settings: Settings) -> Shape:
    """That of the shortest window, with shorter buckets if its own lie across those of another or across hours."""
    shortest, lengths = settings.windows[0], [window.shape["length"] for window in settings.windows]
    length = math.gcd(*lengths, QUARTER_HOUR if settings.keep else 0)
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
    window = empty_text_window(shape_to_count_in(settings), settings.rules)
    if settings.once_per:
        window.once_per = settings.once_per
    return window.to_bytes()


def checked_sketch(data: bytes, settings: Settings, advance: BatchAdvance | None) -> SketchPost:
    """Its shape is checked first, so it takes no more memory than a window of the board."""
    try:
        parameters = SavedFile(io.BytesIO(data)).parameters
        _check_shape(parameters.get("shape") if isinstance(parameters, dict) else None, settings)
        window = Trending.from_bytes(data)
    except FormatError as error:
        raise InvalidError(f"the body is no whole saved Trending: {error}") from None
    if window.key_type is int:
        raise ConflictError("this sketch holds integer keys, and a board's are text; count their digits as text")
    if window.rules.dateless:
        raise ConflictError("the times of this sketch have no dates; count the rows with their dates")
    if (
        settings.normalize
        and window.total
        and (window.rules.normalize, window.rules.version) != (True, settings.spelling)
    ):
        raise ConflictError(f"this board normalizes its keys, and the sketch has not done so alike; {_WAY_OUT}")
    buckets = [bucket for bucket, _ in _filled(window)]
    if (largest := max((bucket.total for bucket in buckets), default=0)) > LARGEST_COUNT:
        raise InvalidError(f"in a bucket of this sketch, {count_too_large(largest)}")
    return SketchPost(data, buckets, advance)


def _check_shape(shape: object, settings: Settings) -> None:
    if shape in [window.shape for window in settings.windows] or shape == shape_to_count_in(settings):
        return
    is_seed = isinstance(shape, dict) and shape | {"seed": settings.seed} in [each.shape for each in settings.windows]
    differs = "has another seed than the board" if is_seed else "is not of the kind, length and memory of a window here"
    raise ConflictError(f"this sketch {differs}; {_WAY_OUT}" + ", or start the server with its --seed" * is_seed)


def _filled(window: Trending) -> list[tuple[SketchBucket, Tracker]]:
    ring = ring_of(window)
    trackers = {number: ring.tracker(number) for number in range(ring.newest - ring.size + 1, ring.newest + 1)}
    return [
        (SketchBucket(number * ring.length, (number + 1) * ring.length - 1, tracker.total), tracker)
        for number, tracker in trackers.items()
        if tracker.total
    ]


def trackers_by(place_of: Callable[[int], int], window: Trending, now: float) -> dict[int, list[Tracker]]:
    """Its trackers that have events, oldest first, by the place that `place_of` gives to their time."""
    found = defaultdict(list)
    for bucket, tracker in _filled(window):
        found[place_of(bucket.as_of(now).first)].append(tracker)
    return found
