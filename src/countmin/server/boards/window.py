"""One of a board's windows, and what of it is on disk.

It never reads the clock, so the same journal always gives the same counts. Its surges are stored as they were judged,
since the history by which a bucket was judged leaves before the bucket does.
"""

import contextlib
import io
import itertools
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import IO, Any

from countmin._kernel.core.base import HashedKey, SketchBase
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.hiding import HidingRing, signed_counts
from countmin._kernel.window.peaks import Peaks
from countmin._kernel.window.ring import NEVER, Ring
from countmin.server.boards.earlier_lists import EarlierLists
from countmin.server.boards.events import JournalRow, column_of
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.hidden_keys import HiddenKeys
from countmin.server.boards.jumps import Seam, ages_since
from countmin.server.boards.settings import Settings, WindowSettings
from countmin.server.boards.sketches import trackers_by
from countmin.server.boards.store import Store, StoredSurge, WindowState
from countmin.server.boards.users import Users
from countmin.sketches import payloads
from countmin.sketches.columns import feed
from countmin.sketches.ruled import Key
from countmin.storage import SavedFile, seal, seal_uncompressed
from countmin.storage.envelope import Bytes
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND
from countmin.trending import saved_alarms
from countmin.trending.buckets import WindowTimeline
from countmin.trending.surges import SurgeRun
from countmin.trending.trending import Trending
from countmin.trending.window import Window

JUDGING = 0.02  # seconds that one spell of judging buckets holds the window for


class _Feeder(SketchBase):
    """Counts text into a ring for a thread that holds its window's lock, which the window itself would refuse."""

    def __init__(self, ring: Ring, seed: int) -> None:
        self._attach(ring, seed, negative_counts=True)
        self._key_type = str

    def count(self, row: JournalRow, counted: bytes | None, hidden: bytes | None) -> None:
        counts = row.count_column
        if marks := counted or hidden:
            counts = memoryview(signed_counts(len(marks), counts and _as_int64(counts), counted, hidden)).cast("q")
        feed(self, column_of(row.keys), counts, row.time_column)
        with self._lock:  # which hands the ring any event that still waits for more
            pass


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while block := file.read(128 << 10):
        yield block


def _checksums_of(days: dict[int, list[Bytes]]) -> dict[int, int]:
    return {age: zlib.crc32(b"".join(pieces)) for age, pieces in days.items()}


def _as_int64(counts: memoryview) -> Any:
    return counts if counts.format == "q" else array("q", counts)


class BoardWindow(Window):
    """Only the board's writer changes it. It is saved as a Trending on the wall clock.

    A question about spikes holds it only briefly, so after a large backfill the writer calls `judge_some`.
    """

    _JUDGING_SECONDS = JUDGING
    _ONLY_KEY_TYPE = str
    _RING = HidingRing
    _sink: HidingRing

    def __init__(self, settings: WindowSettings, now: float) -> None:
        self._start(settings.shape)
        self.span, self._added = settings.span, settings.added
        self.users, self._hidden = Users(self._sink), HiddenKeys(self._sink, settings.shape)
        self.earlier_lists = EarlierLists()
        self._stored_totals: dict[int, int] = {}  # of every bucket on disk by its number there; 0 if not known
        self._stored_peaks: dict[int, int] = {}  # a checksum for each day, by its age
        self._last_without_users = -NEVER  # as in a WindowState
        self._sink.move_to(self.number_at(now))

    def adopt(self, settings: Settings) -> None:
        once_per = round((settings.once_per or 0) * MICROS_PER_SECOND)
        with self._lock:
            self.rules, ring = settings.rules, self._sink
            if ring.filter and ring.filter.once_per != (once_per or self.span):
                ring.filter = None
                self._note_unknown_users()
            ring.once_per = once_per

    @property
    def once_per(self) -> float:
        return (self._sink.once_per or self.span) / MICROS_PER_SECOND

    @property
    def has_users(self) -> bool:
        return self._sink.filter is not None

    @property
    def users_known_from(self) -> float:
        """The time from which every count is of a user whose repeats were left out."""
        return self.start_of(max(self._last_without_users + 1 - self._sink.shift, self.numbers[0]))

    def _note_unknown_users(self) -> None:
        self._last_without_users = self._newest_as_stored

    @property
    def shorter_once_per(self) -> float | None:
        return self._shorter_once_per()

    def hide(self, terms: Hidden, *, may_show: bool) -> None:
        """`may_show` says that some of the earlier terms may be gone."""
        with self._lock:
            for number in self._hidden.adopt(terms, self.numbers, may_show=may_show):
                self._stored_totals[number + self._sink.shift] = 0

    def _bounds(self, hashed: HashedKey, buckets: range) -> tuple[int, int]:
        lowers, uppers = zip(super()._bounds(hashed, buckets), *self._hidden.bounds(hashed, buckets), strict=True)
        return sum(lowers), sum(uppers)

    def _series(self, key: Key, buckets: range) -> tuple[list[int], list[int]]:
        lowers, uppers = super()._series(key, buckets)
        for place, (lower, upper) in enumerate(self._hidden.bounds(self._hashed(key), buckets)):
            lowers[place], uppers[place] = lowers[place] + lower, uppers[place] + upper
        return lowers, uppers

    def _saved_bucket(self, number: int) -> Tracker:
        return self._hidden.with_all_keys(number)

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

    def timeline(self, zone: tzinfo | None) -> WindowTimeline:
        """Return the window as one question sees it. The caller must hold the window while it uses that."""
        return self._timeline(zone, self._added)

    @property
    def counts_from(self) -> float | None:
        """When it was added to its board, for as long as it reaches back before that."""
        is_within = self._added and self.oldest_start < self._added < self.newest_start + self.bucket
        return self._added if is_within else None

    def course(self, key: str, runs: Iterable[range]) -> list[tuple[int, int]]:
        """The key's (lower, upper) in each of these runs of its buckets."""
        with self._lock:
            numbers = self.numbers
            lowers, uppers = self._series(key, numbers)
        places = (slice(run.start - numbers.start, run.stop - numbers.start) for run in runs)
        return [(sum(lowers[place]), sum(uppers[place])) for place in places]

    def judge_some(self, seconds: float | None = None) -> bool:
        """Judge the changed buckets, oldest first, for a spell or these seconds. Return whether none is left."""
        with self._lock:
            spell = JUDGING if seconds is None else seconds
            return self._judge().catch_up(self._kind, self._hashed_raw, self._sink.size, spell)

    def follow(self, now: float) -> None:
        """Move to this time, or wait for it, as a Trending on the wall clock does."""
        if (number := self.number_at(now)) != self.newest:
            with self._lock:
                if number > self.newest:
                    self.spikes(allow_fewer=True)  # judges the bucket that finishes, while it has all its history
                    self.earlier_lists.note(self)
                self._sink.follow(epoch_microseconds(now))

    def jump_to(self, now: float) -> Seam:
        """Follow a jump of the clock. If it is a jump back, the events keep their ages."""
        with self._lock:
            before, shift = self._newest_as_stored, self._sink.shift
            if self.number_at(now) < self.newest:
                self.move_events_to(now)
            self.follow(now)
            return Seam(before, self._newest_as_stored, shift)

    def move_events_to(self, now: float) -> None:
        """Go to this time, earlier or later, and take every event along."""
        with self._lock:
            self._sink.step_back(self.newest - self.number_at(now))
            self.users.note_shift()

    def undo_jumps(self, seams: Sequence[Seam], now: float, store: Store) -> Seam:
        """Go to this time as if the clock had not made these jumps. Every bucket must have been stored.

        The buckets from before the jumps return to their own times, and the later ones keep their ages.
        """
        with self._lock:
            ring, (before, _, shift) = self._sink, seams[0]
            runs, present = ages_since(seams, self._newest_as_stored), max(self.number_at(now), before - shift)

            def number_of(stored_as: int) -> int:
                places = (present - age - (run[-1] - stored_as) for run, age in runs if stored_as in run)
                return next(places, min(stored_as - shift, present))

            ring.step_back(shift - ring.shift)
            self.users.move_back(epoch_microseconds(now), max(self.newest - present, 0) * ring.length)
            self._empty_at(present)
            if self._last_without_users > before:
                self._note_unknown_users()
            self._load_buckets(store, number_of)
            self.hide(self._hidden.terms, may_show=True)  # the terms may have changed since a bucket left
            return Seam(before, number_of(seams[0].after) + shift, shift)

    def _empty_at(self, number: int) -> None:
        """Drop the buckets and the surges, and make this the newest bucket. Of the rest, drop later days' peaks."""
        ring, peaks = self._sink, Peaks(self._sink.peaks.width)
        for figures, table in ring.peaks.rows():
            if figures[0] <= number * ring.length // MICROS_PER_DAY:
                peaks.add(figures, table)
        kept = ring.filter, ring.late, ring.future, ring.first if ring.first <= number else NEVER
        self.clear()
        ring.filter, ring.late, ring.future, ring.first = kept
        ring.move_to(number)
        ring.peaks.merge(peaks)

    @property
    def _newest_as_stored(self) -> int:
        return self.newest + self._sink.shift

    def parts(self, first: int, last: int) -> bool:
        """Whether one of its buckets begins after the first of these microseconds, and by the last."""
        return first // self._sink.length != last // self._sink.length >= self.numbers[0]

    def add_sketch(self, sketch: Trending, arrival: float) -> None:
        """It must have moved to the arrival. A window of its own shape brings its daily peaks too."""
        with self._lock:
            ring = self._sink
            for number, sources in trackers_by(lambda time: time // ring.length, sketch, arrival).items():
                if number >= self.numbers[0]:
                    number = min(number, self.newest)
                    added = refitted(sources, ring.tracker(number))
                    self._hidden.take_from(added, number)
                    ring.tracker(number).merge(added)
                    ring.total, ring.first = ring.total + added.total, min(ring.first, number)
            if sketch._shape == self._shape:
                ring.peaks.merge(sketch._sink.peaks)

    def count(self, row: JournalRow, hidden: bytes | None = None) -> None:
        """Move to the row's arrival and count it. An event before the window is left out.

        `hidden` has a byte for each event, if any is hidden.
        """
        with self._lock:
            self.follow(row.arrival)
            if hidden:
                self._hidden.tracker(self.newest)
            if row.lacks_users:
                self._note_unknown_users()
            if row.keys:
                _Feeder(self._sink, self._shape["seed"]).count(row, row.counted.get(self.span), hidden)
            self._sink.late += row.late
            self._sink.future += row.future

    def write_to(self, file: IO[bytes], scratch: IO[bytes]) -> None:
        """Write what `save` would. The window is held only while it is copied to `scratch`, and not compressed."""
        with self._lock:
            self.judge_some()
            parameters = self._parameters()
            scratch.writelines(self._payload())
        file.writelines(seal(self._KIND, parameters, lambda: blocks_of(scratch)))

    def _payload(self) -> Iterator[Bytes]:
        return self._saved_as("wall")

    def state(self) -> WindowState:
        with self._lock:
            settled, shift, hiding = self.judge_some(), self._sink.shift, self._hidden.terms.digest
            surges = [self._stored(run) for run in self._judge().runs]
            counts = self.newest, self.first, self.late, self.future
            return WindowState(*counts, surges, settled, shift, hiding, self._last_without_users)

    def _stored(self, run: SurgeRun) -> StoredSurge:
        assert not isinstance(run.raw, int)
        ages = self.newest - run.last, self.newest - run.first
        return StoredSurge(run.raw, run.count, run.expected, run.score, *ages, run.weight, run.burstiness, run.crowd)

    def _restored(self, surge: StoredSurge) -> SurgeRun:
        key, count, expected, score, age, began, weight, burstiness, crowd = surge
        first, last = self.newest - began, self.newest - age
        return SurgeRun(key, first, last, count, expected, score, weight or self._sink.size, burstiness, crowd)

    def restore(self, store: Store, state: WindowState, terms: Hidden) -> None:
        """Raises FormatError on any damage."""
        with self._lock:
            self.clear()
            ring = self._sink
            ring.shift = state.shift
            ring.move_to(state.newest)
            ring.first, ring.late, ring.future = NEVER if state.first is None else state.first, state.late, state.future
            self._last_without_users = min(state.last_without_users, self._newest_as_stored)
            self._load_buckets(store, lambda stored_as: stored_as - state.shift)
            for age, data in store.peaks(self.span):
                saved_alarms.read_day(SavedFile(io.BytesIO(data)), ring, age)
            self._judge().restore(map(self._restored, state.surges), [state.settled] * ring.size)
            self._stored_peaks = _checksums_of(saved_alarms.dump_days(ring))
        self._stored_totals |= self._filled_buckets()
        self._hidden.terms = terms
        if state.hiding != terms.digest:
            self.hide(terms, may_show=True)

    def _load_buckets(self, store: Store, number_of: Callable[[int], int]) -> None:
        """Add each stored bucket to the one of the window that `number_of` gives for it, if there is one."""
        ring, numbers = self._sink, self.numbers
        self._stored_totals = dict.fromkeys(store.bucket_numbers(self.span), 0)
        for stored_as in self._stored_totals:
            if (number := number_of(stored_as)) in numbers:
                file = SavedFile(io.BytesIO(store.bucket(self.span, stored_as)))
                self._read_into(ring.tracker(number), file, is_hidden=False)
                if file.remaining:
                    self._read_into(self._hidden.tracker(number), file, is_hidden=True)
                ring.first = min(ring.first, number)
        ring.total = sum(ring.totals(numbers[0], numbers[-1]))

    def _read_into(self, tracker: Tracker, file: SavedFile, *, is_hidden: bool) -> None:
        if tracker.total:
            payloads.read_tracker(file, added := self._hidden.new_tracker(smaller=is_hidden), self._kind)
            tracker.merge(added)
        else:
            payloads.read_tracker(file, tracker, self._kind)

    @contextlib.contextmanager
    def storing(self, store: Store, seams: Sequence[Seam]) -> Iterator[None]:
        """Write the changed buckets and peaks. They count as stored if the block, which must commit, ends well.

        The buckets that the window had before each of these `seams` stay on disk.
        """
        totals, size = self._filled_buckets(), self._sink.size
        changed = (number for number, total in totals.items() if total != self._stored_totals.get(number))
        left = self._stored_totals.keys() - totals.keys()
        spared = {number for number in left if any(0 <= seam.before - number < size for seam in seams)}
        store.drop_buckets(self.span, left - spared)
        store.put_buckets(self.span, ((number, self._dump_bucket(number)) for number in changed))
        with self._lock:
            days = saved_alarms.dump_days(self._sink)
            checksums = _checksums_of(days)
            raised = [age for age in days if checksums[age] != self._stored_peaks.get(age)]
            peaks = [(age, seal_uncompressed(self._KIND, days[age])) for age in raised]
        store.put_peaks(self.span, peaks, gone=self._stored_peaks.keys() - checksums.keys())
        yield
        self._stored_totals, self._stored_peaks = dict.fromkeys(spared, 0) | totals, checksums

    def _dump_bucket(self, stored_as: int) -> bytes:
        """Its tracker, and that of its hidden keys if it has any."""
        with self._lock:
            number = stored_as - self._sink.shift
            trackers = filter(None, [self._sink.tracker(number), self._hidden.in_use(number)])
            return seal_uncompressed(self._KIND, itertools.chain.from_iterable(map(payloads.dump_tracker, trackers)))

    def _filled_buckets(self) -> dict[int, int]:
        """Their totals, by their stored numbers. A total only grows, so it tells whether its bucket has new events."""
        totals = zip(self.numbers, self.totals(), strict=True)
        return {number + self._sink.shift: total for number, total in totals if total}
