"""A window of buckets, and every question about it. It has no clock: whoever extends it moves it."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn, Self

from countmin._kernel.core.base import HashedKey, shaped
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.leaders import pooled
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.ring import NEVER, Ring
from countmin.sketches import checks, layout
from countmin.sketches.base import Sketch
from countmin.sketches.ranking import Floors, ListsLeaders, Ranking, RawKey, rank
from countmin.sketches.ruled import Key
from countmin.sketches.tabular import Dated, Tabular
from countmin.storage.envelope import Bytes
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_size, format_time
from countmin.timeline.query import WHOLE, Duration, Period, Time
from countmin.trending import saved_alarms
from countmin.trending import shape as ring_shape
from countmin.trending.judge import Judge
from countmin.trending.rising import Riser, recent_buckets, risers
from countmin.trending.spikes import LIFT, THRESHOLD, Spike, check_rule
from countmin.trending.surges import Surge

_JUDGED_BUCKETS = 240  # how many of the latest buckets a question about spikes judges; the work grows with the square
_JUDGES = 4  # how many pairs of threshold and lift a window keeps its surges for


class Point(NamedTuple):
    """The bucket that begins at `start` (epoch seconds), where a key's true count is from `lower` to `count`."""

    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int


class Window(ListsLeaders, Sketch):
    """A question is about the whole window, its `last` part, or the time from `since` to just before `until`.

    That period is widened to whole buckets, and `interval` says what it then covers. Buckets go by number: number n
    begins n bucket lengths after the epoch.
    """

    _KIND = 3
    _RING: ClassVar[type[Ring]] = Ring
    _JUDGING_SECONDS = math.inf  # how long a question about spikes may spend on earlier buckets
    _sink: Ring

    _check_shape = staticmethod(ring_shape.check)

    def _build(self, buckets: int, length: int, seed: int, slots: int, space: int, width: int) -> None:
        self._sink = self._RING(tuple(Tracker(slots, space, seed, width) for _ in range(buckets)), length)
        self._judges: dict[tuple[float, float], Judge] = {}
        self._attach(self._sink, seed, optional_items=True)

    def _current(self) -> Ring:
        """The ring, as a question should find it. The caller holds the lock."""
        return self._sink

    def _buckets(self, period: Period = WHOLE) -> range:
        """The numbers of the buckets that cover a period. The caller holds the lock."""
        ring = self._current()
        whole = range(ring.newest - ring.size + 1, ring.newest + 1)
        if period is WHOLE:
            return whole
        if period.last is not None:
            buckets = math.ceil(round(min(period.last / self.bucket, 2 * ring.size), 9)) or 1
            if buckets > ring.size:
                last, window = format_duration(period.last), format_duration(self.window)
                raise ValueError(f"last={last} is longer than the window of {window}")
            return whole[-buckets:]
        if not (period.is_dated and ring.started):
            return whole
        first = whole.start if period.since is None else epoch_microseconds(period.since) // ring.length
        stop = whole.stop if period.until is None else (epoch_microseconds(period.until) - 1) // ring.length + 1
        start, end = format_time(self._seconds(whole.start)), format_time(self._seconds(whole.stop))
        if stop <= whole.start or first >= whole.stop:
            raise ValueError(f"that period lies outside the window, which is from {start} to {end}")
        if first < whole.start - 1:  # `last` may fall short by part of a bucket too
            warnings.warn(f"the window holds nothing from before {start}, so the answer begins there", stacklevel=3)
        return range(max(first, whole.start), min(stop, whole.stop))

    def _seconds(self, number: int) -> float:
        return number * self._sink.length / MICROS_PER_SECOND

    def _covered(self, buckets: range) -> tuple[float, float] | None:
        ring = self._sink
        if not ring.started:
            return None
        return self._seconds(buckets.start), min(buckets.stop * ring.length, ring.cut) / MICROS_PER_SECOND

    def _end_at(self, moment: int) -> None:
        """No event has reached this time, in microseconds, so answers end there until the next one comes."""
        with self._lock:
            ring = self._sink
            ring.cut = moment if moment // ring.length == ring.newest and moment % ring.length else NEVER

    @property
    def window(self) -> float:
        """In seconds."""
        return self._seconds(self._sink.size)

    @property
    def bucket(self) -> float:
        """In seconds."""
        return self._seconds(1)

    @property
    def stepped_back(self) -> float:
        """By how many seconds in all the window has gone back with the machine's clock."""
        return self._seconds(self._sink.shift)

    @property
    def capacity(self) -> int:
        """How many keys of up to 16 bytes each bucket always tracks."""
        return layout.capacity(self._shape["slots"])

    @property
    def late(self) -> int:
        """How many events came when their bucket had left the window. A weighted event is one."""
        with self._lock:
            return self._sink.late

    @property
    def future(self) -> int:
        """How many events were dated over five minutes ahead of the machine's time."""
        with self._lock:
            return self._sink.future

    @property
    def total(self) -> int:
        """The sum of the counts in the window, exactly."""
        with self._lock:
            return self._current().total

    def total_of(self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None) -> int:
        """The sum of the counts in a period, exactly."""
        with self._lock:
            buckets = self._buckets(Period.of(last, since, until))
            return sum(self._sink.totals(buckets[0], buckets[-1]))

    def totals(self) -> list[int]:
        """The total of each bucket, oldest first."""
        with self._lock:
            buckets = self._buckets()
            return self._sink.totals(buckets[0], buckets[-1]) if self._sink.started else []

    def interval(
        self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[float, float] | None:
        """What an answer for a period covers, as (start, end) in epoch seconds. None before any time."""
        with self._lock:
            return self._covered(self._buckets(Period.of(last, since, until)))

    @property
    def start(self) -> float | None:
        """Where the window begins, included."""
        return interval[0] if (interval := self.interval()) else None

    @property
    def end(self) -> float | None:
        """Where the current bucket ends, excluded, or where a replay has stopped within it."""
        return interval[1] if (interval := self.interval()) else None

    def top(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        prefix: str | bytes = "",
        allow_fewer: bool = False,
    ) -> Ranking:
        """The `n` leading keys of a period, as from a TopK, with the list's `start`, `end` and `total`."""
        n, start = checks.list_length(n), self._prefix_asked(prefix)
        allow_fewer = allow_fewer or bool(start)
        with self._lock:
            buckets = self._buckets(Period.of(last, since, until))
            trackers = [self._sink.tracker(number) for number in buckets]
            rows, rival = pooled.leaders(trackers, [], n, self._kind, start)
            floors, long_keys = self._floors(buckets), sum(tracker.long_floor for tracker in trackers)
            covered, remark = self._covered(buckets), self._long_keys_remark(buckets)
            total, once_per = sum(tracker.total for tracker in trackers), self._shorter_once_per()
        ranking = rank(rows, rival, n, floors, strict=not allow_fewer and floors.crowded_out)
        if remark and not allow_fewer and (not ranking.complete or any(long_keys > entry.lower for entry in ranking)):
            warnings.warn(remark, stacklevel=2)
        (ranking.start, ranking.end), ranking.total, ranking.once_per = covered or (None, None), total, once_per
        return ranking

    def _shorter_once_per(self) -> float | None:
        """For how many seconds repeats were really left out, if the filter has had to forget."""
        ring = self._sink
        if not ring.filter or (span := ring.filter.remembers(ring.newest * ring.length)) == ring.filter.once_per:
            return None
        return span / MICROS_PER_SECOND

    def _floors(self, buckets: range) -> Floors:
        trackers = [self._sink.tracker(number) for number in buckets]
        floor, long_floor = sum(each.floor for each in trackers), sum(each.long_floor for each in trackers)
        return Floors(max(floor, long_floor), floor > 0, long_floor > 0)

    def long_keys_remark(
        self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> str | None:
        """If a period counted keys that are too long to list: a sentence that says so."""
        with self._lock:
            return self._long_keys_remark(self._buckets(Period.of(last, since, until)))

    def _long_keys_remark(self, buckets: range) -> str | None:
        return ring_shape.long_keys_remark(self._sink, buckets[0], buckets[-1])

    def bounds(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[int, int]:
        """(lower, upper) over a period: the true count is always within them."""
        with self._lock:
            buckets = self._buckets(Period.of(last, since, until))
            return self._bounds(self._hashed(key), buckets)

    def _bounds(self, hashed: HashedKey, buckets: range) -> tuple[int, int]:
        return self._sink.bounds(hashed, buckets[0], buckets[-1])

    def estimate(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> int:
        """The key's count in a period, never under."""
        return self.bounds(key, last, since=since, until=until)[1]

    def __getitem__(self, key: Key) -> int:
        with self._lock:
            self._current()
            return super().__getitem__(key)

    def estimate_many(self, keys: Any) -> Any:
        with self._lock:
            self._current()
        return super().estimate_many(keys)

    def series(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> list[Point]:
        """The key's count in each bucket of a period, oldest first."""
        with self._lock:
            buckets = self._buckets(Period.of(last, since, until))
            lowers, uppers = self._series(key, buckets)
            return Tabular(map(Point, map(self._seconds, buckets), uppers, lowers))

    def bounds_by_bucket(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[list[int], list[int]]:
        """The lower and the upper bounds of `series` as two plain lists, which is quicker."""
        with self._lock:
            return self._series(key, self._buckets(Period.of(last, since, until)))

    def _series(self, key: Key, buckets: range) -> tuple[list[int], list[int]]:
        hashed = self._hashed(key)
        return self._sink.series(hashed, buckets[0], buckets[-1]) if self._sink.started else ([], [])

    def rising(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        allow_fewer: bool = False,
    ) -> Dated[Riser]:
        """Up to `n` keys that clearly gained in a period, against the window before it, highest score first.

        The score is that of a spike. Without `last` or `since`, the period is a twelfth of the window: 5m of an hour.
        """
        n, period = checks.list_length(n), Period.of(last, since, until)
        with self._lock:
            whole, buckets = self._buckets(), self._buckets(period)
            if period.last is None and period.since is None:
                buckets = buckets[-recent_buckets(len(whole)) :]
            if buckets.start == whole.start:
                raise ValueError(
                    f"rising compares a part of the window with what came before, so it needs a part shorter than "
                    f"{format_duration(self.window)}, in whole buckets of {format_duration(self.bucket)}"
                )
            found, remark = Dated(risers(self._sink, buckets, n, self._kind)), self._long_keys_remark(buckets)
            (found.start, found.end), found.once_per = self._covered(buckets) or (None, None), self._shorter_once_per()
        if remark and not allow_fewer:
            warnings.warn(remark, stacklevel=2)
        return found

    def spikes(
        self,
        threshold: float = THRESHOLD,
        lift: float = LIFT,
        *,
        last: Duration | None = None,
        since: Time | None = None,
        until: Time | None = None,
        at: Time | None = None,
        total: bool = False,
        allow_fewer: bool = False,
    ) -> list[Spike]:
        """The surges that are running as a period ends, or with `at` the spikes of its bucket, highest score first.

        A surge begins when a key's count is at least `lift` times what its history and the other keys' traffic lead
        one to expect, is well above its usual daily peak, and has a score over `threshold`. That takes five earlier
        buckets with events. Until it has been calm for three buckets, a surge is listed with the figures of its latest
        high one. With `total`, a surge of all traffic is listed too, with the key None.
        """
        with self._lock:
            whole, ring = self._buckets(), self._sink
            number = self._buckets(Period.of(last, since, until))[-1]
            if at is not None:
                number = epoch_microseconds(at) // ring.length
            judge = self._caught_up(threshold, lift, number)
            if at is None:
                found = judge.running_spikes(number, self._hashed_raw)
            else:
                found = list(judge.spikes_in(range(max(number, whole.start), number + 1), self._hashed_raw))
            remark = self._long_keys_remark(range(number, number + 1)) if number in whole else None
        if remark and not allow_fewer:
            warnings.warn(remark, stacklevel=2)
        listed = (spike for spike in found if total or spike.key is not None)
        return Tabular(sorted(listed, key=lambda spike: -spike.score))

    def surges(
        self,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        total: bool = False,
        threshold: float = THRESHOLD,
        lift: float = LIFT,
    ) -> list[Surge]:
        """Each surge that ran at some time in a period, with the figures of its first bucket. The newest is first."""
        with self._lock:
            buckets = self._buckets(Period.of(last, since, until))
            start, end = self._seconds(buckets.start), self._seconds(buckets.stop)
            found = self._caught_up(threshold, lift).surges()
        within = (surge for surge in found if surge.start < end and (surge.end is None or surge.end > start))
        return Tabular(surge for surge in within if total or surge.key is not None)

    def spike_history(self, threshold: float = THRESHOLD, lift: float = LIFT, *, total: bool = False) -> list[Spike]:
        """The spikes in the window, oldest first: of its last 240 buckets, and of any that were judged before."""
        with self._lock:
            whole = self._buckets()
            found = list(self._caught_up(threshold, lift).spikes_in(whole, self._hashed_raw))
        listed = (spike for spike in found if total or spike.key is not None)
        return Tabular(sorted(listed, key=lambda spike: (spike.start, -spike.score)))

    def _hashed_raw(self, raw: RawKey) -> HashedKey:
        return self._hashed(shaped(raw))

    def _judge(self, threshold: float = THRESHOLD, lift: float = LIFT) -> Judge:
        check_rule(threshold, lift)
        judge = self._judges.pop((threshold, lift), None) or Judge(self._sink, threshold, lift)
        self._judges = dict([*self._judges.items(), ((threshold, lift), judge)][-_JUDGES:])
        return judge

    def _caught_up(self, threshold: float, lift: float, also: int | None = None) -> Judge:
        judge = self._judge(threshold, lift)
        judge.catch_up(self._kind, self._hashed_raw, _JUDGED_BUCKETS, self._JUDGING_SECONDS, also)
        return judge

    def _absorb(self, other: Self) -> None:
        is_copy = not self._sink.started
        pairs = [(self._judge(*rule), other._judge(*rule)) for rule in [*(other._judges | self._judges)][-_JUDGES:]]
        if not is_copy:
            for mine, theirs in pairs:
                mine.absorb(theirs, self._hashed_raw)
        self._sink.merge(other._sink)
        if is_copy:
            for mine, theirs in pairs:
                mine.restore(theirs.runs, theirs.judged())

    def _saved_as(self, clock: Literal["wall", "event"] | None) -> Iterator[Bytes]:
        """Of the surges, only those by the default threshold and lift are saved."""
        yield from ring_shape.dump(self._sink, clock, self._saved_bucket)
        yield from saved_alarms.dump(self._sink, self._judge())

    def _saved_bucket(self, number: int) -> Tracker:
        return self._sink.tracker(number)

    def clear(self) -> None:
        """Forget every event and the time."""
        with self._lock:
            super().clear()
            self._judges = {}

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count in a window cannot be negative: {count}; for net counts use TopK(signed=True)")

    def _summary(self) -> dict[str, Any]:
        lengths = {"window": format_duration(self.window), "bucket": format_duration(self.bucket)}
        return lengths | {"memory": format_size(self._sink.bucket_bytes), "seed": self.seed}
