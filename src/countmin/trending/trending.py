"""A window that moves with a clock."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, Self

from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin._kernel.core.clock import now as present_time
from countmin._kernel.core.values import END_OF_TIME, epoch_microseconds
from countmin._kernel.window.clocked import ClockedRing, TimedBase
from countmin._kernel.window.ring import Ring
from countmin.errors import IncompatibleSketchError
from countmin.sketches.base import Sketch
from countmin.sketches.columns import feed
from countmin.storage import SavedFile
from countmin.storage.envelope import UNCOMPRESSED, Bytes
from countmin.text.units import DAY, MICROS_PER_SECOND, parse_duration
from countmin.timeline.query import Duration
from countmin.trending import saved_alarms, saved_ring
from countmin.trending import shape as ring_shape
from countmin.trending.defaults import default_bucket
from countmin.trending.shape import CLOCKS
from countmin.trending.window import Window


class Trending(TimedBase, Window, kind=3):  # type: ignore[misc]  # as Window
    """The leading and the spiking keys of the last `window`, with bounds that always hold.

    The window is the current `bucket` and those before it. On the "wall" clock it moves with the machine's time; on
    the "event" clock with the newest `at`, or `advance`. Without `clock`, the first event decides: event time if it
    has an `at`. Events before the window, or over five minutes ahead of the machine, are only tallied, in
    `late` and `future`. The default bucket follows the window: 1m for an hour, 15m for a day and 2h for a week.

    An event with a user counts 1, and not at all if that user's event for that key was counted less than `once_per`
    before. The default is the window.

    With `signed`, counts may be negative, and every answer is net. The losses then take as much memory again, from the
    first of them on. What is rising, and the alarms, go by the gains alone.

    >>> searches = Trending(window="1h")
    >>> searches.update(["tea", "tea", "coffee"], at=1_700_000_000)
    >>> searches.add("milk", 5, at=1_700_001_800)
    >>> [entry.key for entry in searches.top(2)], searches.estimate("tea", last="5m")
    (['milk', 'tea'], 0)
    >>> searches.advance(1_700_003_600)
    >>> searches.total
    5
    """

    _RING = ClockedRing
    _sink: ClockedRing

    def __init__(
        self,
        window: Duration = "1h",
        bucket: Duration | None = None,
        memory: int | str = "32MiB",
        clock: Literal["wall", "event"] | None = None,
        *,
        once_per: Duration | None = None,
        signed: bool = False,
        seed: int = 0,
    ) -> None:
        if clock not in CLOCKS:
            raise ValueError(f"clock must be 'wall', 'event' or None, not {clock!r}")
        bucket = default_bucket(parse_duration(window)) if bucket is None else bucket
        self._start(ring_shape.for_window(window, bucket, memory, seed))
        if once_per is not None:
            self.once_per = once_per
        self._chosen_clock = self._sink.clock = CLOCKS.index(clock)
        self.signed = signed

    def _build(self, *arguments: Any, **shape: Any) -> None:
        super()._build(*arguments, **shape)
        self._chosen_clock = 0  # what `clear` goes back to
        self._signed = False

    def _current(self) -> ClockedRing:
        ring = self._sink
        if self.clock == "wall" and not ring.paused:
            ring.follow(epoch_microseconds(present_time()))
        return ring

    @property
    def clock(self) -> Literal["wall", "event"] | None:
        """What moves the window. It is None until the first event decides."""
        return CLOCKS[self._sink.clock]

    @property
    def once_per(self) -> float:
        """The seconds within which a user counts once for a key. Setting another length forgets all users."""
        return self._sink.once_per / MICROS_PER_SECOND or self.window

    @once_per.setter
    def once_per(self, once_per: Duration) -> None:
        span = ring_shape.once_per_microseconds(once_per)
        with self._lock:
            ring = self._sink
            ring.once_per = span
            if ring.filter and ring.filter.once_per != span:
                ring.filter = None

    @property
    def signed(self) -> bool:
        """Whether it takes negative counts. That may be switched on at any time, as merging a signed window does."""
        return self._signed

    @signed.setter
    def signed(self, signed: bool) -> None:
        with self._lock:
            if not signed and self._sink.losses is not None:
                raise ValueError("this window has taken negative counts, so it stays signed until it is cleared")
            self._signed = bool(signed)

    def _meet_negative(self, count: object) -> None:
        if not self._signed:
            raise ValueError(f"a count cannot be negative: {count}; for net counts use Trending(signed=True)")
        with self._lock:
            self._start_losses()

    def _start_losses(self) -> Ring:
        """Return the ring of the losses, which is made now if there is none. The caller holds the lock."""
        ring = self._sink
        if ring.losses is None:
            losses = ring_shape.new_ring(Ring, **self._shape)
            if ring.started:
                losses.move_to(ring.newest)
            ring.losses = losses
            self._takes_negative = True
        return ring.losses

    @property
    def repeats(self) -> int:
        """How many events did not count, because their user had been counted for that key within `once_per`."""
        with self._lock:
            return self._sink.repeats

    def update(self, keys: Any, counts: Any = None, at: Any = None, *, users: Any = None) -> None:
        """Count a batch, as any sketch does. `at` is one time for all of it, or a time for each key.

        `users` has a user for each key: text or an integer. A row whose user is null or empty counts as it is.
        """
        feed(self, keys, counts, at, users=users)
        with self._lock:
            self._sink.paused = False

    def advance(self, to: float | datetime) -> None:
        """Move an event-time window so that it ends with the bucket of `to`. It never moves back.

        A wall-clock window catches up with the machine's time instead, as a loaded one has to.
        """
        moment = epoch_microseconds(to)
        if moment >= END_OF_TIME:
            raise ValueError(f"cannot advance to {to}, past the year 9999; give epoch seconds, not milliseconds")
        self._advance(moment)

    def _advance(self, moment: int) -> None:
        with self._lock:
            ring = self._sink
            if self.clock == "wall":
                now = epoch_microseconds(present_time())
                if moment > now + FUTURE_LEEWAY:
                    raise ValueError("a wall-clock window cannot move ahead of the machine's time; use clock='event'")
                ring.follow(now)
            else:
                ring.clock = CLOCKS.index("event")
                ring.move_to(moment // ring.length)
                if moment >= ring.cut:
                    self._end_at((ring.newest + 1) * ring.length)
            ring.paused = False

    def empty_like(self) -> Self:
        """A new window with the same parameters, rules, clock and `once_per`, which can be merged with this one."""
        twin = super().empty_like()
        twin._chosen_clock = twin._sink.clock = self._sink.clock
        twin._sink.once_per = self._sink.once_per
        twin._signed = self._signed
        return twin

    def clear(self) -> None:
        """Forget every event, every user and the time. A clock that the constructor or a file gave stays."""
        with self._lock:
            super().clear()
            self._sink.clock = self._chosen_clock
            self._takes_negative = False

    def _details(self) -> dict[str, Any]:
        times = {"clock": self.clock, "start": self.start, "end": self.end, "late": self.late, "future": self.future}
        seen = self._sink.filter
        remembers = None
        if seen and seen.has_seen_users:
            remembers = self.once_per if (shorter := self._shorter_once_per()) is None else shorter
        users = {"once_per": self.once_per, "repeats": self.repeats, "remembers": remembers}
        floor = self._whole().bucket.floors.bound
        return times | users | {"signed": self._signed, "capacity": self.capacity, "floor": floor}

    def _check_rules_of(self, other: Sketch) -> None:
        super()._check_rules_of(other)
        ends = [each.end for each in (self, other) if isinstance(each, Window) and each.end is not None]
        if self.rules.dateless and ends and max(ends) - min(ends) > DAY / 2:  # each counts days from its own start
            raise IncompatibleSketchError(
                "their times have no date, and midnight may lie between them; replay both logs in one run"
            )

    def _gross_with(self, other: Self) -> int:
        rings: list[Ring] = [ring for ring in (self._current(), other._current()) if ring.started]
        rings += [ring.losses for ring in rings if ring.losses is not None]
        oldest = max((ring.newest for ring in rings), default=0) - self._sink.size + 1
        return sum(sum(ring.totals(oldest, ring.newest)) for ring in rings)

    def _absorb(self, other: Self) -> None:
        ring = self._sink
        if not ring.clock:
            ring.clock, ring.paused, self._chosen_clock = other._sink.clock, other._sink.paused, other._chosen_clock
            ring.once_per = ring.once_per or other._sink.once_per
        self._signed |= other._signed
        if other._sink.losses is not None:
            self._start_losses()
        super()._absorb(other)

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | ({"signed": True} if self._signed else {})

    def _pieces(self) -> Iterator[Bytes]:
        self._current()
        return super()._pieces()

    def _payload(self) -> Iterator[Bytes]:
        yield from self._saved_as(self.clock)
        if (losses := self._sink.losses) is not None and losses.total:
            yield from saved_ring.dump(
                losses, self.clock, lambda numbers, coarse: (map(losses.tracker, numbers), coarse)
            )

    def _restore(self, file: SavedFile) -> None:
        self._chosen_clock = self._sink.clock = saved_ring.restore(file, self._sink, self._kind)
        self._sink.paused = True
        if file.version != UNCOMPRESSED:
            saved_alarms.restore(file, self._sink, self._judge(), self._key_type)
        self._signed = file.parameters.get("signed") is True
        if self._signed and file.remaining:
            losses = self._sink.losses = ring_shape.new_ring(Ring, **self._shape)
            self._takes_negative = True
            saved_ring.restore(file, losses, self._kind)
            is_in_step = losses.started and self._sink.started and losses.newest == self._sink.newest
            file.require(is_in_step, "its losses are of another time")
