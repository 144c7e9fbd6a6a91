"""One of a board's windows, and what of it is on disk.

It never reads the clock, so the same journal always gives the same counts. Its surges are stored as they were judged,
since the history by which a bucket was judged leaves before the bucket does.
"""

import contextlib
import io
import zlib
from collections.abc import Iterator
from typing import IO

from countmin._kernel.columns.lines import Lines
from countmin._kernel.core.base import SketchBase
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.window.ring import FUTURE_LEEWAY, NEVER, Ring
from countmin.periods import Period
from countmin.server.boards.events import JournalRow
from countmin.server.boards.settings import WindowSettings
from countmin.server.boards.store import Store, StoredSurge, WindowState
from countmin.sketches import payloads
from countmin.sketches.columns import feed
from countmin.storage import SavedFile, seal_uncompressed
from countmin.storage.envelope import Bytes
from countmin.trending import saved_alarms
from countmin.trending.shape import MICROSECONDS
from countmin.trending.surges import SurgeRun
from countmin.trending.window import Window

JUDGING = 0.02  # seconds that one spell of judging buckets holds the window for


class _Feeder(SketchBase):
    """Counts text into a ring for a thread that holds its window's lock, which the window itself would refuse."""

    def __init__(self, ring: Ring, seed: int) -> None:
        self._attach(ring, seed)
        self._key_type = str

    def count(self, row: JournalRow) -> None:
        keys = row.keys if isinstance(row.keys, list) else Lines(row.keys)
        counts = None if row.counts is None else memoryview(row.counts).cast(row.count_type)
        feed(self, keys, counts, row.arrival if row.times is None else memoryview(row.times).cast("d"))
        with self._lock:  # which hands the ring any event that still waits for more
            pass


class BoardWindow(Window):
    """Only the board's writer changes it. It is saved as a Trending on the wall clock.

    A question about spikes holds it only briefly, so after a large backfill the writer calls `judge_some`.
    """

    _JUDGING_SECONDS = JUDGING
    _ONLY_KEY_TYPE = str

    def __init__(self, settings: WindowSettings, now: float) -> None:
        self._start(settings.shape)
        self.span, self._added = settings.span, settings.added
        self._stored_totals: dict[int, int] = {}
        self._stored_peaks: dict[int, int] = {}  # a checksum for each day, by its age
        self._sink.move_to(self.number_at(now))

    def held(self) -> contextlib.AbstractContextManager[None]:
        """Within this, no other thread reads or changes the window."""
        return self._lock

    @property
    def numbers(self) -> range:
        """Of its buckets, oldest first."""
        return self._buckets()

    @property
    def newest(self) -> int:
        return self._sink.newest

    @property
    def newest_start(self) -> float:
        return self.start_of(self.newest)

    @property
    def oldest_start(self) -> float:
        return self.start_of(self.numbers[0])

    @property
    def first(self) -> int | None:
        """The earliest bucket that an event ever went to. Spikes are judged against those from it on."""
        return None if self._sink.first == NEVER else self._sink.first

    def start_of(self, number: int) -> float:
        return self._seconds(number)

    def number_at(self, seconds: float) -> int:
        return epoch_microseconds(seconds) // self._sink.length

    def covers(self, period: Period, spare_buckets: int = 0) -> bool:
        """Whether it reaches back as far as the period, and this many buckets further."""
        spare = spare_buckets * self.bucket
        if period.last is not None:
            return round(period.last + spare, 6) <= self.window
        if period.since is not None:
            return period.since >= self.oldest_start + spare
        return period.until is None or period.until > self.oldest_start + spare

    def counts_from(self, start: float) -> float | None:
        """When its counts begin, if that is after `start`: it was added to its board then, or reaches no further."""
        if self._added and self._added > max(start, self.oldest_start):
            return self._added
        return self.oldest_start if start < self.oldest_start - self.bucket else None

    def course(self, key: str, step: int) -> list[tuple[int, int]]:
        """The key's (lower, upper) in each run of `step` buckets. The last run ends with the newest."""
        with self._lock:
            hashed, numbers = self._hashed(key), self.numbers
            return [self._sink.bounds(hashed, max(end - step + 1, numbers[0]), end) for end in numbers[::-step][::-1]]

    def judge_some(self, seconds: float | None = None) -> bool:
        """Judge the changed buckets, oldest first, for a spell or these seconds. Return whether none is left."""
        with self._lock:
            spell = JUDGING if seconds is None else seconds
            return self._judge().catch_up(self._kind, self._hashed_raw, self._sink.size, spell)

    def accepted_times(self, now: float) -> tuple[float, float]:
        """The earliest and the latest time of an event that is neither late nor future when the machine's is `now`."""
        return self.oldest_start, self.present(now) + FUTURE_LEEWAY / MICROSECONDS

    def present(self, now: float) -> float:
        """The time to go by: `now`, or the start of the newest bucket while the clock is behind that."""
        return self._sink.present(epoch_microseconds(now)) / MICROSECONDS

    def move_to(self, now: float) -> None:
        if (number := self.number_at(now)) > self.newest:
            with self._lock:
                self.spikes(allow_fewer=True)  # judges the bucket that finishes, while it has all its history
                self._sink.move_to(number)

    def is_far_ahead_of(self, now: float) -> bool:
        """Whether the clock is too far behind to wait for."""
        return self._sink.steps_back(epoch_microseconds(now)) > 0

    def step_back(self, buckets: int) -> None:
        """Go back with a clock that was set back. The events keep their ages."""
        with self._lock:
            self._sink.step_back(buckets)
        self._stored_totals = {number - buckets: total for number, total in self._stored_totals.items()}

    def count(self, row: JournalRow) -> None:
        """Move to the row's arrival and count it. An event before the window is left out, and one after it is now."""
        with self._lock:
            self.move_to(row.arrival)
            if row.keys:
                _Feeder(self._sink, self._shape["seed"]).count(row)
            self._sink.late += row.late
            self._sink.future += row.future

    def write_to(self, file: IO[bytes]) -> None:
        """Write what `save` would."""
        with self._lock:
            file.writelines(self._pieces())

    def _pieces(self) -> Iterator[Bytes]:
        self.judge_some()
        return super()._pieces()

    def _payload(self) -> Iterator[Bytes]:
        return self._saved_as("wall")

    def state(self, steps_back: int = 0) -> WindowState:
        with self._lock:
            settled = self.judge_some()
            surges = [self._stored(run) for run in self._judge().runs]
            first = None if self.first is None else self.first - steps_back
            return WindowState(self.newest - steps_back, first, self.late, self.future, surges, settled)

    def _stored(self, run: SurgeRun) -> StoredSurge:
        assert not isinstance(run.raw, int)
        ages = self.newest - run.last, self.newest - run.first
        return StoredSurge(run.raw, run.count, run.expected, run.score, *ages, run.weight, run.burstiness, run.crowd)

    def _restored(self, surge: StoredSurge) -> SurgeRun:
        key, count, expected, score, age, began, weight, burstiness, crowd = surge
        first, last = self.newest - began, self.newest - age
        return SurgeRun(key, first, last, count, expected, score, weight or self._sink.size, burstiness, crowd)

    def restore(self, store: Store, state: WindowState) -> None:
        """Raises FormatError on any damage."""
        with self._lock:
            self.clear()
            ring = self._sink
            ring.move_to(state.newest)
            ring.first, ring.late, ring.future = NEVER if state.first is None else state.first, state.late, state.future
            for number, data in store.buckets(self.span, self.numbers[0]):
                payloads.read_tracker(SavedFile(io.BytesIO(data)), ring.tracker(number), self._kind)
                ring.total += ring.tracker(number).total
            for age, data in store.peaks(self.span):
                saved_alarms.read_day(SavedFile(io.BytesIO(data)), ring, age)
            self._judge().restore(map(self._restored, state.surges), [state.settled] * ring.size)
            self._stored_peaks = self._peak_checksums()
        self._stored_totals = self._filled_buckets()

    @contextlib.contextmanager
    def storing(self, store: Store) -> Iterator[None]:
        """Write the changed buckets and peaks. They count as stored if the block, which must commit, ends well."""
        totals = self._filled_buckets()
        changed = (number for number, total in totals.items() if total != self._stored_totals.get(number))
        store.drop_before(self.span, self.numbers[0])
        store.put_buckets(self.span, ((number, self._dump_bucket(number)) for number in changed))
        with self._lock:
            checksums, days = self._peak_checksums(), saved_alarms.dump_days(self._sink)
            raised = [age for age in days if checksums[age] != self._stored_peaks.get(age)]
            peaks = [(age, seal_uncompressed(self._KIND, days[age])) for age in raised]
        store.put_peaks(self.span, peaks, gone=self._stored_peaks.keys() - checksums.keys())
        yield
        self._stored_totals, self._stored_peaks = totals, checksums

    def _peak_checksums(self) -> dict[int, int]:
        return {age: zlib.crc32(b"".join(pieces)) for age, pieces in saved_alarms.dump_days(self._sink).items()}

    def _dump_bucket(self, number: int) -> bytes:
        with self._lock:
            return seal_uncompressed(self._KIND, payloads.dump_tracker(self._sink.tracker(number)))

    def _filled_buckets(self) -> dict[int, int]:
        """Their totals, by number. A total only grows, so it tells whether its bucket has changed."""
        return {number: total for number, total in zip(self.numbers, self.totals(), strict=True) if total}
