"""Stores a window in its board's database, bucket by bucket, and restores it from there.

A bucket's number changes when the window is dated anew after a jump of the clock, and the ring's `shift` then changes
by as much the other way. So a bucket is stored under its *stored number*, the sum of the two, which stays the same.

Surges are stored as they were judged. They could not be found again, because the earlier buckets against which a bucket
was judged leave the window before it does.
"""

import contextlib
import io
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from countmin._kernel.core.base import Guard
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.ring import NEVER, Ring
from countmin.server.boards.hidden_keys import HiddenKeys
from countmin.server.boards.jumps import Seam, newest_as_stored
from countmin.server.boards.store import Store, StoredSurge, WindowState
from countmin.server.boards.stored_coarse import StoredCoarse
from countmin.server.boards.users import Users
from countmin.sketches import payloads
from countmin.storage import SavedFile, seal_uncompressed
from countmin.storage.envelope import Bytes
from countmin.trending import saved_alarms, saved_ring
from countmin.trending.judge import Judge
from countmin.trending.shape import bucket_numbers
from countmin.trending.surges import SurgeRun


class _Version(NamedTuple):
    """What tells whether a bucket has changed. New events raise its total, and folding lowers its table's width."""

    total: int
    width: int


class StoredWindow:
    """What of one window is on disk, so that a checkpoint writes only the buckets and the daily peaks that changed.

    Only the board's writer calls it. `saving` takes the window's lock for one bucket at a time, so that questions go
    on meanwhile. For any other method, the caller holds the lock.
    """

    def __init__(
        self, ring: Ring, lock: Guard, hidden: HiddenKeys, users: Users, *, key_kind: int, file_kind: int
    ) -> None:
        self._ring = ring
        self._lock = lock
        self._hidden = hidden
        self._users = users
        self._coarse = StoredCoarse(ring)
        self._key_kind = key_kind
        self._file_kind = file_kind
        self._span = ring.size * ring.length
        # Of each bucket on disk, by its stored number. It is None where the bucket in memory may differ in another way.
        self._versions: dict[int, _Version | None] = {}
        self._peak_checksums: dict[int, int] = {}  # of each day on disk, by its age in days

    def mark_changed(self, numbers: Iterable[int]) -> None:
        """Have these buckets written again, although their totals are the same."""
        for number in numbers:
            self._versions[number + self._ring.shift] = None

    def state(self, judge: Judge, *, settled: bool) -> WindowState:
        """Return what is stored of the window besides its buckets and its peaks."""
        ring = self._ring
        return WindowState(
            newest=ring.newest,
            first=None if ring.first == NEVER else ring.first,
            late=ring.late,
            future=ring.future,
            surges=[_surge_to_store(run, ring) for run in judge.runs],
            settled=settled,
            shift=ring.shift,
            hiding=self._hidden.terms.digest,
            last_without_users=self._users.last_without_users,
        )

    @contextlib.contextmanager
    def saving(self, store: Store, seams: Sequence[Seam]) -> Iterator[None]:
        """Write all that has changed. It counts as stored only if the block, which must commit, ends well.

        Buckets that have left the window are deleted, except those that it had before one of the `seams`.
        """
        versions = self._versions_in_memory()
        left = self._versions.keys() - versions.keys()
        spared = {stored_as for stored_as in left if self._could_return(stored_as, seams)}
        changed = [stored_as for stored_as, version in versions.items() if version != self._versions.get(stored_as)]
        store.drop_buckets(self._span, left - spared)
        store.put_buckets(self._span, ((stored_as, self._dump_bucket(stored_as)) for stored_as in changed))
        checksums = self._put_peaks(store)
        with self._coarse.saving(store, spared):
            yield
        self._versions = dict.fromkeys(spared) | versions
        self._peak_checksums = checksums

    def _versions_in_memory(self) -> dict[int, _Version]:
        """Return the version of each bucket that has events, by its stored number."""
        ring = self._ring
        with self._lock:
            trackers = {number + ring.shift: ring.tracker(number) for number in bucket_numbers(ring)}
            return {
                stored_as: _Version(tracker.total, tracker.table.width)
                for stored_as, tracker in trackers.items()
                if tracker.total
            }

    def _could_return(self, stored_as: int, seams: Sequence[Seam]) -> bool:
        """Return whether undoing one of these jumps would bring the bucket back into the window."""
        return any(seam.before - self._ring.size < stored_as <= seam.before for seam in seams)

    def _dump_bucket(self, stored_as: int) -> bytes:
        """Return a bucket's saved form: its main tracker, and then that of its hidden keys if it has any."""
        with self._lock:
            number = stored_as - self._ring.shift
            main = self._ring.tracker(number)
            trackers = filter(None, [main, self._hidden.in_use(number)])
            pieces = itertools.chain.from_iterable(map(payloads.dump_tracker, trackers))
            return seal_uncompressed(self._file_kind, pieces, width=main.table.width)

    def _put_peaks(self, store: Store) -> dict[int, int]:
        """Write the days whose peaks have changed, and return the checksums of all days."""
        with self._lock:
            days = saved_alarms.dump_days(self._ring)
            checksums = _checksums_of(days)
            changed = [age for age in days if checksums[age] != self._peak_checksums.get(age)]
            rows = [(age, seal_uncompressed(self._file_kind, days[age])) for age in changed]
        store.put_peaks(self._span, rows, gone=self._peak_checksums.keys() - checksums.keys())
        return checksums

    def restore(self, store: Store, state: WindowState, judge: Judge) -> None:
        """Fill a window that has been cleared with what was stored. Raises FormatError on any damage."""
        ring = self._ring
        ring.shift = state.shift
        ring.move_to(state.newest)
        ring.first = NEVER if state.first is None else state.first
        ring.late, ring.future = state.late, state.future
        self._users.last_without_users = min(state.last_without_users, newest_as_stored(ring))

        self.load_buckets(store, lambda stored_as: stored_as - state.shift)
        self._versions |= self._versions_in_memory()
        self._coarse.note_unchanged()
        for age, data in store.peaks(self._span):
            saved_alarms.read_day(SavedFile(io.BytesIO(data)), ring, age)
        self._peak_checksums = _checksums_of(saved_alarms.dump_days(ring))
        judge.restore((_restored_surge(surge, ring) for surge in state.surges), [state.settled] * ring.size)

    def load_buckets(self, store: Store, number_of: Callable[[int], int]) -> None:
        """Add each stored bucket to the bucket that `number_of` gives for its stored number, if the window has that."""
        ring = self._ring
        numbers = bucket_numbers(ring)
        self._versions = dict.fromkeys(store.bucket_numbers(self._span))
        crowded = []
        for stored_as in self._versions:
            if (number := number_of(stored_as)) in numbers:
                self._read_bucket(SavedFile(io.BytesIO(store.bucket(self._span, stored_as))), number)
                ring.first = min(ring.first, number)
                trackers = filter(None, [ring.tracker(number), self._hidden.in_use(number)])
                crowded += [(stored_as, number, tracker) for tracker in trackers if tracker.has_left_out_keys]
        self._coarse.load(store, crowded)
        ring.total = sum(ring.totals(numbers[0], numbers[-1]))

    def _read_bucket(self, file: SavedFile, number: int) -> None:
        """Add a stored bucket to this one, which has events already if two buckets fall together."""
        ring = self._ring
        width = file.parameters.get("width", ring.full_width)  # folders of version 4 and earlier folded no bucket
        with self._tracker_to_fill(ring.tracker(number), number, is_hidden=False) as tracker:
            saved_ring.read_bucket(file, ring, tracker, width, self._key_kind)
        if file.remaining:
            with self._tracker_to_fill(self._hidden.tracker(number), number, is_hidden=True) as tracker:
                payloads.read_tracker(file, tracker, self._key_kind)

    @contextlib.contextmanager
    def _tracker_to_fill(self, tracker: Tracker, number: int, *, is_hidden: bool) -> Iterator[Tracker]:
        """Give a bucket's tracker if it is empty, and otherwise a new one that is then added to it."""
        if not tracker.total:
            yield tracker
            return
        added = self._hidden.new_tracker(smaller=is_hidden)
        yield added
        tracker.merge(added, self._ring.coarse_table(number))


def _checksums_of(days: dict[int, list[Bytes]]) -> dict[int, int]:
    return {age: zlib.crc32(b"".join(pieces)) for age, pieces in days.items()}


def _surge_to_store(run: SurgeRun, ring: Ring) -> StoredSurge:
    assert not isinstance(run.raw, int)  # a board's keys are text
    ages = ring.newest - run.last, ring.newest - run.first
    behind = run.weight, run.burstiness, run.crowd
    return StoredSurge(run.raw, run.count, run.expected, run.score, *ages, *behind, run.tally)


def _restored_surge(surge: StoredSurge, ring: Ring) -> SurgeRun:
    key, count, expected, score, last_age, first_age, weight, burstiness, crowd, tally = surge
    first, last = ring.newest - first_age, ring.newest - last_age
    return SurgeRun(key, first, last, count, expected, score, weight or ring.size, burstiness, crowd, tally)
