"""One of a board's windows: it counts the rows of the journal, and answers questions as any window does.

It never reads the clock, so the same journal always gives the same counts. Its other jobs are in files of their own:
`users` leaves out repeats, `hidden_keys` keeps hidden keys apart, `stored_window` stores and restores it, and
`window_jumps` moves it when the clock jumps.
"""

import contextlib
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import IO

from countmin._kernel.core.base import HashedKey
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin._kernel.window.hiding import HidingRing
from countmin._kernel.window.ring import NEVER, Ring
from countmin.server.boards.earlier_lists import EarlierLists
from countmin.server.boards.events import JournalRow
from countmin.server.boards.feeder import Feeder
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.hidden_keys import HiddenKeys
from countmin.server.boards.settings import Settings, WindowSettings
from countmin.server.boards.sketches import SketchPart, parts_by
from countmin.server.boards.store import Store, WindowState
from countmin.server.boards.stored_window import StoredWindow
from countmin.server.boards.users import Users
from countmin.sketches.ruled import Key
from countmin.storage import seal
from countmin.storage.envelope import Bytes
from countmin.text.units import MICROS_PER_SECOND
from countmin.trending.buckets import WindowTimeline
from countmin.trending.coarse import stand_in_for
from countmin.trending.internals import ring_of, shape_of
from countmin.trending.trending import Trending
from countmin.trending.window import Window

JUDGING = 0.02  # seconds that one spell of judging buckets holds the window for
_BLOCK_BYTES = 128 << 10


class BoardWindow(Window):
    """A window that the journal moves and fills. Only the board's writer changes it, and any thread may ask it.

    A question about spikes judges buckets for only one short spell, so that it does not hold up posts. After a large
    backfill, the writer does the rest with `judge_some`.
    """

    _JUDGING_SECONDS = JUDGING
    _ONLY_KEY_TYPE = str
    _RING = HidingRing
    _sink: HidingRing

    def __init__(self, settings: WindowSettings, now: float) -> None:
        self._start(settings.shape)
        self.span = settings.span  # its length in microseconds, which tells it from the board's other windows
        self._added = settings.added
        self._hidden = HiddenKeys(self._sink, settings.shape)
        self.users = Users(self._sink)
        self.stored = StoredWindow(
            self._sink, self._lock, self._hidden, self.users, key_kind=self._kind, file_kind=self._KIND
        )
        self.earlier_lists = EarlierLists()
        self._sink.move_to(self.number_at(now))

    def held(self) -> contextlib.AbstractContextManager[None]:
        """Return a context within which no other thread reads or changes the window."""
        return self._lock

    # Its buckets. Times are epoch seconds.

    @property
    def ring(self) -> Ring:
        """The buckets themselves, for a caller that holds the window."""
        return self._sink

    @property
    def numbers(self) -> range:
        """The numbers of its buckets, oldest first."""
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

    def splits(self, first_micros: int, last_micros: int) -> bool:
        """Return whether two moments lie in different buckets, and the later one is not before the window."""
        first, last = first_micros // self._sink.length, last_micros // self._sink.length
        return first != last and last >= self.numbers[0]

    # Its users.

    @property
    def once_per(self) -> float:
        """For how many seconds a user's repeats of a key are left out."""
        return (self._sink.once_per or self.span) / MICROS_PER_SECOND

    @property
    def shorter_once_per(self) -> float | None:
        """For how many seconds repeats were really left out, if a full filter has had to forget users sooner."""
        return self._shorter_once_per()

    @property
    def has_users(self) -> bool:
        return self._sink.filter is not None

    @property
    def users_known_from(self) -> float:
        """The time from which every count is of a user whose repeats were left out."""
        last_without_users = self.users.last_without_users - self._sink.shift
        return self.start_of(max(last_without_users + 1, self.numbers[0]))

    # Questions.

    def _bounds(self, hashed: HashedKey, buckets: range) -> tuple[int, int]:
        lowers, uppers = zip(super()._bounds(hashed, buckets), *self._hidden.bounds(hashed, buckets), strict=True)
        return sum(lowers), sum(uppers)

    def _series(self, key: Key, buckets: range) -> tuple[list[int], list[int]]:
        lowers, uppers = super()._series(key, buckets)
        for place, (lower, upper) in enumerate(self._hidden.bounds(self._hashed(key), buckets)):
            lowers[place], uppers[place] = lowers[place] + lower, uppers[place] + upper
        return lowers, uppers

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
            hashed = self._hashed(key)
            if self._hidden.hides(hashed):
                return [self._bounds(hashed, run) if run else (0, 0) for run in runs]
            return [self._sink.bounds(hashed, run.start, run.stop - 1) for run in runs]

    # Changes, which only the writer makes.

    def adopt(self, settings: Settings) -> None:
        """Take the board's rules for keys, and its `once_per`."""
        with self._lock:
            self.rules = settings.rules
            self.users.set_once_per(round((settings.once_per or 0) * MICROS_PER_SECOND))

    def hide(self, terms: Hidden, *, may_show: bool) -> None:
        """Hide the keys that hold these terms. `may_show` says that some of the earlier terms may be gone."""
        with self._lock:
            self.stored.mark_changed(self._hidden.adopt(terms, self.numbers, may_show=may_show))

    def follow(self, now: float) -> None:
        """Move to this time, or wait for it, as a Trending on the wall clock does."""
        if (number := self.number_at(now)) != self.newest:
            with self._lock:
                if number > self.newest:
                    self.spikes(allow_fewer=True)  # judges the bucket that finishes, before its baseline gets shorter
                    self.earlier_lists.note(self)
                self._sink.follow(epoch_microseconds(now))

    def count(self, row: JournalRow, hidden: bytes | None = None) -> None:
        """Move to the row's arrival and count its events, except those from before the window.

        If any event is hidden, `hidden` has a byte for each, which is 1 for those that are.
        """
        with self._lock:
            self.follow(row.arrival)
            if hidden:
                self._hidden.allocate()
            if row.lacks_users:
                self.users.note_count_without_user()
            if row.keys:
                Feeder(self._sink, self._shape["seed"]).count(row, row.counted.get(self.span), hidden)
            self._sink.late += row.late
            self._sink.future += row.future

    def add_sketch(self, sketch: Trending, arrival: float) -> None:
        """Add the buckets of a posted sketch, and its daily peaks if it has this window's shape.

        The window must have moved to the sketch's arrival.
        """
        with self._lock:
            ring = self._sink
            parts = parts_by(lambda micros: micros // ring.length, sketch, arrival)
            placed = [(min(number, self.newest), part) for number, part in parts.items() if number >= self.numbers[0]]
            self._add_coarse(placed)
            for number, part in placed:
                self._add_trackers(part.trackers, number)
            if shape_of(sketch) == self._shape:
                ring.peaks.merge(ring_of(sketch).peaks)

    def _add_coarse(self, placed: list[tuple[int, SketchPart]]) -> None:
        """Add each of a sketch's coarse tables, once, to each of the window's that gets one of its buckets."""
        pairs: dict[tuple[Table, Table], None] = {}  # an ordered set
        for number, part in placed:
            if (table := self._sink.coarse_table(number)) is not None:
                for theirs in part.coarse or [stand_in_for(part.trackers)]:
                    pairs[table, theirs] = None
        for table, theirs in pairs:
            if theirs.total:
                table.merge(theirs)

    def _add_trackers(self, sources: list[Tracker], number: int) -> None:
        ring = self._sink
        coarse = ring.coarse_table(number)
        added = refitted(sources, ring.tracker(number), coarse)
        self._hidden.take_from(added, number)
        ring.tracker(number).merge(added, coarse)
        ring.total += added.total
        ring.first = min(ring.first, number)

    def judge_some(self, seconds: float | None = None) -> bool:
        """Judge the changed buckets, oldest first, for a spell or these seconds. Return whether none is left."""
        with self._lock:
            spell = JUDGING if seconds is None else seconds
            return self._judge().catch_up(self._kind, self._hashed_raw, self._sink.size, spell)

    # Saving.

    def state(self) -> WindowState:
        """Return what a checkpoint stores of the window besides its buckets and its peaks."""
        with self._lock:
            settled = self.judge_some()
            return self.stored.state(self._judge(), settled=settled)

    def restore(self, store: Store, state: WindowState, terms: Hidden) -> None:
        """Go back to a checkpoint, and hide keys by the board's present terms. Raises FormatError on any damage."""
        with self._lock:
            self.clear()
            self.stored.restore(store, state, self._judge())
            self._hidden.terms = terms
            if state.hiding != terms.digest:
                self.hide(terms, may_show=True)

    def write_to(self, file: IO[bytes], scratch: IO[bytes]) -> None:
        """Write a snapshot, which loads as a Trending on the wall clock.

        The window is held only while it is copied to `scratch`, and not while that is compressed.
        """
        with self._lock:
            self.judge_some()
            parameters = self._parameters()
            scratch.writelines(self._payload())
        file.writelines(seal(self._VERSION, self._KIND, parameters, lambda: blocks_of(scratch)))

    def _payload(self) -> Iterator[Bytes]:
        return self._saved_as("wall")

    def _span_to_save(self, numbers: range, coarse: Table | None) -> tuple[Iterable[Tracker], Table | None]:
        return self._hidden.with_all_keys(numbers, coarse)


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a file's content from its start, a block at a time."""
    file.seek(0)
    while block := file.read(_BLOCK_BYTES):
        yield block
