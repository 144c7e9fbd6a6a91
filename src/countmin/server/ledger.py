"""The window in memory and its record on disk, kept in step. One thread writes; any may read `window` and `alarms`.

A checkpoint stores every bucket that the journal has changed, and empties the journal. It comes when a bucket finishes,
and sooner if the journal grows large, which bounds both the disk and the time of a restart. An event with an old time
needs nothing special: it changes a finished bucket, and the next checkpoint stores that one again.
"""

import logging
import math
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence

import msgspec

from countmin import FormatError
from countmin.server.alarms import Alarms
from countmin.server.batch import Batch, Part
from countmin.server.folder import Folder
from countmin.server.json_events import LEEWAY
from countmin.server.store import Receipt, State, Store, StoredBucket
from countmin.trending.buckets import Buckets
from countmin.units import format_duration

JOURNAL_LIMIT = 16 << 20
RECEIPT_LIFE = 3600  # seconds, or the window if that is longer
_ROW_BYTES = 100  # what a receipt or a part is taken to weigh besides its data

log = logging.getLogger("countmin")


class Ledger:
    def __init__(self, folder: Folder, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self.window = Buckets.of_shape(folder.settings.shape, 0)
        self._patience = max(self.window.window, LEEWAY)  # how long to wait for a clock that has stepped back
        folder.settle()  # only now that the window has its memory
        try:
            self.store = Store(folder.database)
            self._recover()
        except (sqlite3.Error, FormatError, msgspec.DecodeError) as error:
            raise ValueError(
                f"cannot open {folder.database}: {error}; put that right, or give another --data"
            ) from None
        if (behind := self._behind(clock())) > self._patience:
            self.store.close()
            raise ValueError(
                f"this machine's clock is {format_duration(round(behind))} behind the newest events in {folder.path}; "
                "set the clock, or give another --data"
            )

    def _recover(self) -> None:
        window = self.window
        state = self.store.state() or State(window.number_at(self._clock()), None, 0, 0)
        with window.held():
            window.start_over(state.newest)
            window.note(state.first, state.late, state.future)
            self.alarms, self._changed, self._journal_bytes = Alarms(window), set[int](), 0
            for number, spikes, data in self.store.buckets(window.numbers[0]):
                window.restore_bucket(number, data)
                self.alarms.restore(number, spikes)
            self._count(self.store.journal())
        self._stored_newest = state.newest

    def _count(self, parts: Iterable[Part]) -> None:
        window, numbers = self.window, set[int]()
        for part in parts:
            numbers.update(number for number in part.count_in(window) if number in window.numbers)
            self._journal_bytes += len(part.data) + _ROW_BYTES
        if numbers and window.newest not in numbers and window.total_of(window.bucket):
            numbers.add(window.newest)  # its spikes depend on its history
        self._changed |= numbers
        self.alarms.touch(numbers)

    def _state(self) -> State:
        return State(self.window.newest, self.window.first, self.window.late, self.window.future)

    def _behind(self, now: float) -> float:
        return self.window.start_of(self.window.newest) - now

    def until_next_bucket(self) -> float:
        return self._behind(self._clock()) + self.window.bucket

    def catch_up(self) -> float:
        """Move the window to the present, and return that time."""
        window, now = self.window, self._clock()
        if (number := window.number_at(now)) > window.newest:
            with window.held():
                self.alarms.judge(window.newest)
                window.move_to(number)
                self.alarms.drop_expired()
        elif (behind := self._behind(now)) > self._patience:
            # Waiting for the clock would put everything in one bucket for too long. The events keep their ages.
            self.checkpoint()
            self.store.move_back(self._state(), window.newest - number)
            self._recover()
            log.warning("the clock stepped back by %s, and the window with it", format_duration(round(behind)))
        return max(now, window.start_of(window.newest))

    def record(self, batches: Sequence[Batch], receipts: dict[bytes, Receipt]) -> None:
        """Commit these batches, then count them. If SQLite raises an error, nothing has changed."""
        if self._journal_bytes >= JOURNAL_LIMIT:
            self.checkpoint()
        parts = [part for batch in batches for part in batch.parts]
        late, future = sum(batch.late for batch in batches), sum(batch.future for batch in batches)
        state = self._state()
        self.store.append(state._replace(late=state.late + late, future=state.future + future), parts, receipts)
        self._journal_bytes += _ROW_BYTES * len(receipts)
        with self.window.held():
            self._count(parts)
            self.window.note(late=late, future=future)

    @property
    def checkpoint_due(self) -> bool:
        return self._stored_newest != self.window.newest or self._journal_bytes >= JOURNAL_LIMIT

    def checkpoint(self) -> None:
        window = self.window
        numbers = sorted(number for number in self._changed if number in window.numbers)
        changed = (StoredBucket(number, self.alarms.dump(number), window.dump_bucket(number)) for number in numbers)
        oldest_receipt = window.newest - math.ceil(max(RECEIPT_LIFE, window.window) / window.bucket)
        self.store.replace_journal(self._state(), changed, window.numbers[0], oldest_receipt)
        self._changed, self._journal_bytes, self._stored_newest = set(), 0, window.newest
