"""A window of buckets: its timeline, and its alarms. It has no clock, so whoever extends it moves it."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any, ClassVar, Literal, Self, SupportsIndex, Unpack, overload

from countmin._kernel.core.base import HashedKey, shaped
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin._kernel.window.ring import NEVER, Ring
from countmin.sketches import checks, layout
from countmin.sketches.base import Sketch
from countmin.sketches.changes import Changes
from countmin.sketches.leaders import ListsLeaders
from countmin.sketches.ranking import Bounds, RawKey
from countmin.sketches.ruled import Key
from countmin.sketches.tabular import Dated, Tabular
from countmin.storage.envelope import WINDOW_VERSION, Bytes
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_size
from countmin.timeline.asking import Askable
from countmin.timeline.encoding import JsonForm
from countmin.timeline.query import WHOLE, Duration, Query, Time, Within
from countmin.timeline.questions import Question, Result, with_caveats
from countmin.timeline.results import Point as Point  # pickles look for it here
from countmin.timeline.view import Keys, View
from countmin.trending import saved_alarms, saved_ring
from countmin.trending import shape as ring_shape
from countmin.trending.buckets import WindowTimeline
from countmin.trending.judge import Judge
from countmin.trending.rising import Riser, risers
from countmin.trending.spikes import LIFT, THRESHOLD, Spike, check_rule
from countmin.trending.surges import Surge

RISING = JsonForm("Rising", Dated, ("start", "end"), "entries", (Riser,))

_JUDGED_BUCKETS = 240  # how many of the latest buckets a question about spikes judges; the work grows with the square
_JUDGES = 4  # how many pairs of threshold and lift a window keeps its surges for


class Window(Askable, ListsLeaders, Sketch):  # type: ignore[misc]  # its look_up takes more keys than one
    """A ring of buckets that answers for any period within it, widened to whole buckets.

    Buckets go by number: number n begins n bucket lengths after the epoch.
    """

    _KIND = 3
    _VERSION = WINDOW_VERSION
    _RING: ClassVar[type[Ring]] = Ring
    _JUDGING_SECONDS = math.inf  # how long a question about spikes may spend on earlier buckets
    _sink: Ring

    _check_shape = staticmethod(ring_shape.check)

    def _build(self, seed: int, **shape: int) -> None:
        self._sink = ring_shape.new_ring(self._RING, seed=seed, **shape)
        self._judges: dict[tuple[float, float], Judge] = {}
        self._attach(self._sink, seed, optional_items=True)

    def _current(self) -> Ring:
        """Return the ring as a question should find it. The caller holds the lock."""
        return self._sink

    def _buckets(self) -> range:
        """Return the numbers of all its buckets. The caller holds the lock."""
        ring = self._current()
        return range(ring.newest - ring.size + 1, ring.newest + 1)

    def _timeline(self, zone: tzinfo | None = None, added: float | None = None) -> WindowTimeline:
        """Return the window as one question sees it. The caller holds the lock for as long as it uses that."""
        keys = Keys(self._hashed, self._prefix_asked)
        timeline = WindowTimeline(self._current(), keys, self._kind, self._bounds, zone, added)
        timeline.caveats.once_per = self._shorter_once_per()
        return timeline

    def _answer(self, question: Question[Result], query: Query, **arguments: Any) -> Result:
        with self._lock:
            return question.put_to(self._timeline(), query, **arguments)

    def _zone(self) -> None:
        return None

    def _whole(self) -> View:
        with self._lock:
            return self._timeline().view(WHOLE)

    def _numbers(self, last: Duration | None, since: Time | None, until: Time | None) -> range:
        """Return the numbers of a period's buckets, and warn of what they lack. The caller holds the lock."""
        timeline = self._timeline()
        numbers = timeline.numbers_of(Query.of(last, since=since, until=until))
        for remark in timeline.caveats.remarks:
            warnings.warn(remark, stacklevel=3)
        return numbers

    def _seconds(self, number: int) -> float:
        return number * self._sink.length / MICROS_PER_SECOND

    def _end_at(self, moment: int) -> None:
        """Let answers end at this microsecond, which no event has reached, until the next event comes."""
        with self._lock:
            ring = self._sink
            ring.cut = moment if moment // ring.length == ring.newest and moment % ring.length else NEVER

    @property
    def window(self) -> float:
        """The length of the window, in seconds."""
        return self._seconds(self._sink.size)

    @property
    def bucket(self) -> float:
        """The length of a bucket, in seconds."""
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
            ring = self._current()
            return ring.total if ring.losses is None else self._whole().bucket.total

    def totals(self) -> list[int]:
        """The total of each bucket, oldest first."""
        with self._lock:
            buckets = self._buckets()
            if self._sink.losses is not None:
                return [view.bucket.total for view in self._timeline().steps(WHOLE).views]
            return self._sink.totals(buckets[0], buckets[-1]) if self._sink.started else []

    @property
    def start(self) -> float | None:
        """Where the window begins, included."""
        return self._whole().start

    @property
    def end(self) -> float | None:
        """Where the current bucket ends, excluded, or where a replay has stopped within it."""
        return self._whole().end

    @overload
    def changes(
        self, n: int = 10, last: Duration | None = None, *, share: bool = False, **period: Unpack[Within]
    ) -> Changes: ...

    @overload
    def changes(self, before: Any, n: int = 10, *, share: bool = False) -> Changes: ...

    def changes(self, *arguments: Any, **options: Any) -> Changes:
        """The `n` keys that rose or fell most, as a History or a TopK gives them.

        `changes(n, last)`, or with another period, compares that period with the one before it in the window.
        `changes(before, n)` compares the whole window with another sketch. With `share`, both compare shares.
        """
        is_with_sketch = "before" in options or (arguments and not isinstance(arguments[0], SupportsIndex))
        return (ListsLeaders if is_with_sketch else Askable).changes(self, *arguments, **options)

    def _bounds_of_each(self, keys: Sequence[Any]) -> list[Bounds]:
        return self._whole().bucket.bounds(list(map(self._hashed, keys)))

    def _shorter_once_per(self) -> float | None:
        """Return for how many seconds repeats were really left out, if the filter has had to forget."""
        ring = self._sink
        if not ring.filter or (span := ring.filter.remembers(ring.newest * ring.length)) == ring.filter.once_per:
            return None
        return span / MICROS_PER_SECOND

    def long_keys_remark(
        self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> str | None:
        """A sentence that says so if a period counted keys that are too long to list, and otherwise None."""
        with self._lock:
            return self._long_keys_remark(self._numbers(last, since, until))

    def _long_keys_remark(self, buckets: range) -> str | None:
        return ring_shape.long_keys_remark(self._sink, buckets[0], buckets[-1])

    def _bounds(self, hashed: HashedKey, buckets: range) -> tuple[int, int]:
        return self._sink.bounds(hashed, buckets[0], buckets[-1])

    def __getitem__(self, key: Key) -> int:
        with self._lock:
            return super().__getitem__(key) if self._current().losses is None else super().estimate(key)

    def estimate(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> int:
        return self[key] if last is None and not period else super().estimate(key, last, **period)

    def estimate_many(self, keys: Any, last: Duration | None = None, **period: Unpack[Within]) -> Any:
        with self._lock:
            has_losses = self._current().losses is not None
        if has_losses or self._query(last, period) != WHOLE:
            return super().estimate_many(keys, last, **period)
        return Sketch.estimate_many(self, keys)  # the kernel takes a whole column at once

    def bounds_by_bucket(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[list[int], list[int]]:
        """The lower and the upper bounds of `series` as two plain lists, which is quicker."""
        with self._lock:
            return self._series(key, self._numbers(last, since, until))

    def _series(self, key: Key, buckets: range) -> tuple[list[int], list[int]]:
        hashed = self._hashed(key)
        if self._sink.losses is not None and self._sink.started:
            timeline = self._timeline()
            bounds = [timeline.over(range(number, number + 1)).bucket.bounds([hashed])[0] for number in buckets]
            return [lower for lower, _ in bounds], [upper for _, upper in bounds]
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
        n = checks.list_length(n)
        with self._lock:
            timeline = self._timeline()
            whole, buckets = self._buckets(), timeline.numbers_of(Query.of(last, since=since, until=until))
            if last is None and since is None:
                buckets = buckets[-ring_shape.recent_buckets(len(whole)) :]
            if buckets.start == whole.start:
                raise ValueError(
                    f"rising compares a part of the window with what came before, so it needs a part shorter than "
                    f"{format_duration(self.window)}, in whole buckets of {format_duration(self.bucket)}"
                )
            baseline = self._caught_up(THRESHOLD, LIFT).new_baseline(buckets.start, self._kind, self._hashed_raw)
            found = Dated(risers(self._sink, baseline, buckets, n))
            found.start, found.end = timeline.over(buckets)[:2]
            found.note = self._long_keys_remark(buckets)
            with_caveats(found, timeline.caveats)
        if found.note and not allow_fewer:
            warnings.warn(found.note, stacklevel=2)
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
            number = self._numbers(last, since, until)[-1]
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
        """Each surge that ran at some time in a period, with its first bucket, peak and total. The newest is first."""
        with self._lock:
            buckets = self._numbers(last, since, until)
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
        """Give the pieces of a saved window. Only the surges by the default threshold and lift are among them."""
        yield from saved_ring.dump(self._sink, clock, self._span_to_save)
        yield from saved_alarms.dump(self._sink, self._judge())

    def _span_to_save(self, numbers: range, coarse: Table | None) -> tuple[Iterable[Tracker], Table | None]:
        return map(self._sink.tracker, numbers), coarse

    def clear(self) -> None:
        """Forget every event and the time."""
        with self._lock:
            super().clear()
            self._judges = {}

    def _summary(self) -> dict[str, Any]:
        lengths = {"window": format_duration(self.window), "bucket": format_duration(self.bucket)}
        return lengths | {"memory": format_size(self._sink.bucket_bytes), "seed": self.seed}
