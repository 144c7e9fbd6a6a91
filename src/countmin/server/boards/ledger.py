"""A board's windows in memory and their record on disk, kept in step. One thread writes; any may read `windows`.

A checkpoint stores every bucket that the journal has changed, and empties the journal. It comes when a bucket finishes,
and sooner if the journal grows large, which bounds both the disk and the time of a restart. An event with an old time
needs nothing special: it changes a finished bucket, and the next checkpoint stores that one again.
"""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence

import msgspec

from countmin import FormatError
from countmin.server.boards.events import JournalRow
from countmin.server.boards.folder import Folder
from countmin.server.boards.migration import upgrade_tables
from countmin.server.boards.settings import Settings
from countmin.server.boards.store import Receipt, State, Store
from countmin.server.boards.window import BoardWindow
from countmin.sketches.checks import MAX_TOTAL
from countmin.units import format_duration

JOURNAL_LIMIT = 16 << 20
RECEIPT_LIFE = 3600  # seconds, or the longest window if that is longer
_ROW_BYTES = 100  # what a receipt or a part is taken to weigh besides its data

log = logging.getLogger("countmin")


class Ledger:
    """`windows` is replaced, never changed. The shortest is first, and it decides when the clock has stepped back."""

    windows: list[BoardWindow]

    def __init__(self, folder: Folder, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._folder, self._clock = folder, clock
        self.on_step_back: Callable[[float], None] = lambda _seconds: None
        self._publish([BoardWindow(each, clock()) for each in settings.windows], settings)
        folder.create_files(settings)  # only now that the windows have their memory
        with contextlib.ExitStack() as unless_open:
            try:
                self.store = Store(folder.database, settings.seed)
                unless_open.callback(self.store.close)
                self._prepare_tables(settings)
                self._recover()
            except (sqlite3.Error, FormatError, msgspec.DecodeError) as error:
                raise folder.damage(error) from None
            folder.check_commit(self._rows)
            if self._has_stepped_back(now := clock()):
                raise ValueError(
                    f"this machine's clock is {format_duration(round(self._behind(now)))} behind the newest events in "
                    f"{folder.path}; set the clock, or give another --data"
                )
            folder.note_commit(self._rows)
            unless_open.pop_all()

    def close(self) -> None:
        self.store.close()
        self._folder.close()

    def _prepare_tables(self, settings: Settings) -> None:
        self.store.check()
        if self.store.format == 1:
            upgrade_tables(self.store, settings.windows[0], lambda: self._folder.write_settings(settings))
        elif self.store.format is None:
            if not self._folder.is_unused:
                raise FormatError("it has no tables, so it was emptied or its log was lost")
            with self.store.transaction():
                self.store.create_tables()
        self.store.add_missing_tables()

    def _recover(self) -> None:
        state = self.store.state()
        self._rows, self._journal_bytes = state.through, 0
        for window in self.windows:
            if window.span in state.windows:
                window.restore(self.store, state.windows[window.span])
        self._stored_newest = self._newest()
        for data in self.store.journal(state.through):
            self._count([data])
        if len(state.windows) < len(self.windows):  # a new board, whose journal needs a state to start from
            self.checkpoint()

    def _count(self, rows: Sequence[bytes]) -> None:
        for window in self.windows:
            with window.held():  # so that no answer has half of a post
                for row in rows:
                    window.count(JournalRow.decode(row))
        self._rows += len(rows)
        self._journal_bytes += sum(map(len, rows)) + _ROW_BYTES * len(rows)

    def _newest(self) -> list[int]:
        return [window.newest for window in self.windows]

    def _state(self, steps: Iterable[int]) -> State:
        return State(self._rows, {each.span: each.state(back) for each, back in zip(self.windows, steps, strict=True)})

    def _behind(self, now: float) -> float:
        return max(window.newest_start for window in self.windows) - now

    def _has_stepped_back(self, now: float) -> bool:
        return self.windows[0].is_far_ahead_of(now)

    def accepted_times(self, now: float) -> tuple[float, float]:
        """The earliest and the latest time of an event that some window takes."""
        return min(window.accepted_times(now) for window in self.windows)

    @property
    def room(self) -> int:
        """How much more every window can count."""
        return MAX_TOTAL - max(window.total for window in self.windows)

    def until_next_bucket(self) -> float:
        return min(window.newest_start + window.bucket for window in self.windows) - self._clock()

    def catch_up(self) -> float:
        """Move the windows to the present, and return that time."""
        now = self._clock()
        if self._has_stepped_back(now):
            self._move_back(now)
        now = max(window.present(now) for window in self.windows)
        for window in self.windows:
            window.move_to(now)
        return now

    def _move_back(self, now: float) -> None:
        """Waiting for the clock would put everything in one bucket for too long. The events keep their ages."""
        behind = self._behind(now)
        steps = [window.newest - window.number_at(now) for window in self.windows]
        self.checkpoint()
        with self.store.transaction():
            self.store.put_state(self._state(steps))
            self.store.move_receipts_back(behind)
            for window, back in zip(self.windows, steps, strict=True):
                self.store.move_back(window.span, back)
        for window, back in zip(self.windows, steps, strict=True):
            window.step_back(back)
        self.on_step_back(behind)
        log.warning("the clock stepped back by %s, and %s with it", format_duration(round(behind)), self._folder.path)

    def record(self, rows: Sequence[bytes], receipts: dict[bytes, Receipt]) -> None:
        """Commit these encoded parts, then count them. If SQLite raises an error, nothing has changed."""
        if self._journal_bytes >= JOURNAL_LIMIT:
            self.checkpoint()
        with self.store.transaction():
            self.store.append(self._rows, rows)
            self.store.put_receipts(receipts.items())
        self._journal_bytes += _ROW_BYTES * len(receipts)
        self._count(rows)
        self._folder.note_commit(self._rows)

    def adopt(self, settings: Settings) -> None:
        """Store these settings, and start the windows that they add. The journal is not theirs, so it goes first."""
        now, kept = self.catch_up(), {window.span: window for window in self.windows}
        windows = [kept.get(each.span) or BoardWindow(each, now) for each in settings.windows]
        self.checkpoint()
        with self.store.transaction():  # a state without its settings is ignored
            self.store.put_state(State(self._rows, {window.span: window.state() for window in windows}))
        self._folder.write_settings(settings)
        self._publish(windows, settings)

    def _publish(self, windows: list[BoardWindow], settings: Settings) -> None:
        for window in windows:
            window.rules = settings.rules
        self.windows = windows

    @property
    def checkpoint_due(self) -> bool:
        return self._stored_newest != self._newest() or self._journal_bytes >= JOURNAL_LIMIT

    def checkpoint(self) -> None:
        life = max(RECEIPT_LIFE, self.windows[-1].window)
        with contextlib.ExitStack() as stored, self.store.transaction():
            self.store.put_state(self._state([0] * len(self.windows)))
            self.store.clear_journal()
            self.store.drop_receipts(self.windows[0].newest_start - life)
            for window in self.windows:
                stored.enter_context(window.storing(self.store))
        self._journal_bytes, self._stored_newest = 0, self._newest()
