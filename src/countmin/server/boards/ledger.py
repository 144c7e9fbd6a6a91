"""A board's windows and history in memory and their record on disk, kept in step. One thread writes; any may read.

A checkpoint stores every bucket that the journal has changed. It comes when a bucket finishes, and sooner if the
journal grows large, which bounds the time of a restart. An event with an old time needs nothing special: it changes a
finished bucket, and the next checkpoint stores that one again.

The users and the history cost more to store, so they are saved at only some checkpoints, which then clear the journal.
"""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from countmin import FormatError
from countmin.server.boards.events import JournalRow, texts_of
from countmin.server.boards.folder import Folder
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.jumps import Jumps, seams_of
from countmin.server.boards.migration import upgrade_from_1, upgrade_tables
from countmin.server.boards.past import FAILURES, BoardHistory, described
from countmin.server.boards.settings import Settings
from countmin.server.boards.store import Receipt, State, Store
from countmin.server.boards.window import BoardWindow
from countmin.server.boards.window_jumps import move_windows
from countmin.sketches.checks import MAX_TOTAL
from countmin.storage.offsets import Offsets
from countmin.text.units import format_duration
from countmin.trending.trending import Trending

JOURNAL_LIMIT = 16 << 20  # bytes between two checkpoints
KEPT_LIMIT = 64 << 20  # bytes between two clearings of the journal, or twice the users' if that is more
KEPT_SECONDS = 300
_ROW_BYTES = 100  # what a receipt or a row is taken to weigh besides its data

log = logging.getLogger("countmin")


class Ledger:
    """`windows` is replaced, never changed, and the shortest is first."""

    windows: list[BoardWindow]
    settings: Settings

    def __init__(self, folder: Folder, settings: Settings, clock: Callable[[], float]) -> None:
        self._folder, self._clock, self.hidden = folder, clock, Hidden(settings.hidden)
        self.history: BoardHistory | None = None
        self._unsaved: str | None = None
        self._next_catch_up = 0.0
        self._is_jump_stored = True
        self._publish([BoardWindow(each, clock()) for each in settings.windows], settings)
        folder.create_files(settings)  # only now that the windows have their memory
        with contextlib.ExitStack() as unless_open:
            try:
                self.store = Store(folder.database, settings.seed)
                unless_open.callback(self.close)
                self._prepare_tables()
                self._recover()
                self.offsets_at_start = self.store.all_offsets()
            except (sqlite3.Error, FormatError, msgspec.DecodeError) as error:
                raise folder.damage(error) from None
            folder.check_commit(self._rows)
            self._open_history(settings)
            folder.note_commit(self._rows)
            unless_open.pop_all()

    def close(self) -> None:
        if self.history:
            self.history.close()
        self.store.close()
        self._folder.close()

    def _prepare_tables(self) -> None:
        def write_settings() -> None:
            self._folder.write_settings(self.settings)

        self.store.check()
        if self.store.format == 1:
            upgrade_from_1(self.store, self.settings.windows[0], write_settings)
        elif self.store.format in (2, 3, 4):
            upgrade_tables(self.store, write_settings)
        elif self.store.format is None:
            if not self._folder.is_unused:
                raise FormatError("it has no tables, so it was emptied or its log was lost")
            with self.store.transaction():
                self.store.create_tables()
                self.store.put_state(State(0, {}))

    def _recover(self) -> None:
        state = self.store.state()
        self._folder.remove_unfinished_files()
        self._rows, self._journal_bytes, self._kept_bytes = self.store.cleared_through(state.through), 0, 0
        self._cleared_through, self._cleared_at = self._rows, time.monotonic()
        for window in self.windows:
            if window.span in state.windows:
                window.restore(self.store, state.windows[window.span], self.hidden)
            else:
                window.hide(self.hidden, may_show=False)
            window.users.load(self._folder.users_of(window.span))
        self._stored_newest = self._newest()
        latest = state.latest if state.windows else self._clock()
        for data in self.store.journal(self._rows):
            row = JournalRow.decode(data)
            for window in self.windows if row.fingerprints or row.all_sightings else ():
                window.users.note(row)
            if self._rows >= state.through:
                self._count([row])
                latest = row.arrival
            self._add_to_journal([data])
        self._jumps = Jumps(state.jumps, max(latest, self.windows[0].newest_start))
        if self._rows < state.through:
            raise FormatError("it is damaged (rows of its journal are missing)")
        if len(state.windows) < len(self.windows):  # a new board, whose journal needs a state to start from
            self._store_windows(clear=False)

    def _open_history(self, settings: Settings) -> None:
        if not settings.keep:
            return
        self.history = history = BoardHistory(self._folder.history, settings, self._clock, self.hidden)
        if history.through is None or history.through > self._rows:
            history.begin(self._rows)
        elif history.through < self._cleared_through:
            raise ValueError(
                f"{history.path} lacks events that its board has counted, so it is an older copy; put that right, or "
                "remove it to begin a new history"
            )
        history.count(self._rows_after(history.through or 0))

    def _rows_after(self, number: int) -> Iterator[JournalRow]:
        return map(JournalRow.decode, self.store.journal(number))

    def _count(self, rows: Sequence[JournalRow]) -> None:
        marks = list(map(self._hidden_in, rows))
        sketches = [None if row.sketch is None else Trending.from_bytes(row.sketch) for row in rows]
        for window in self.windows:
            with window.held():  # so that no answer has half of a post
                for row, hidden, sketch in zip(rows, marks, sketches, strict=True):
                    window.count(row, hidden)
                    if sketch is not None:
                        window.add_sketch(sketch, row.arrival)
        del sketches  # the history opens its own
        if self.history:
            self.history.count(rows)

    def _hidden_in(self, row: JournalRow) -> bytes | None:
        """A byte for each event, if any is hidden."""
        return marks if self.hidden.terms and 1 in (marks := self.hidden.marks(texts_of(row.keys))) else None

    def _add_to_journal(self, rows: Sequence[bytes], receipts: int = 0) -> None:
        size = sum(map(len, rows)) + _ROW_BYTES * (len(rows) + receipts)
        self._rows += len(rows)
        self._journal_bytes, self._kept_bytes = self._journal_bytes + size, self._kept_bytes + size

    def _newest(self) -> list[int]:
        return [window.newest for window in self.windows]

    def earliest(self, now: float) -> float:
        """The time of the oldest event that some window takes, or the history."""
        earliest = min(window.oldest_start for window in self.windows)
        return min(earliest, self.history.earliest(now)) if self.history else earliest

    @property
    def room(self) -> int:
        """How much more every window can count, and the history."""
        room = MAX_TOTAL - max(window.total for window in self.windows)
        return min(room, self.history.room) if self.history else room

    @property
    def failure(self) -> str | None:
        """Why the users or the history could not be written. The journal keeps their rows meanwhile."""
        return (self.history.failure if self.history else None) or self._unsaved

    def until_next_bucket(self) -> float:
        return min(window.newest_start + window.bucket for window in self.windows) - self._clock()

    def catch_up(self) -> float:
        """Move the windows to the present, and return that time. It stands still while they wait for the clock."""
        now = self._clock()
        if self._jumps.is_jump(now):
            self._follow_jump(now)
        self._jumps.pass_time(now)
        for window in self.windows:
            window.follow(now)
        if not self._is_jump_stored:  # no row may follow until it is, since the journal does not tell of a jump
            self.checkpoint()
        return max(now, self.windows[0].newest_start)

    def _follow_jump(self, now: float) -> None:
        undone, step = self._jumps.undone_by(now), now - self._jumps.latest
        try:
            self._store_windows(clear=False)  # so that the jump can be undone
        except sqlite3.Error:
            if undone:
                raise
        seams = move_windows(self.windows, now, undone, self.store, self.hidden)
        self._jumps.add(now, seams, len(undone))
        self._is_jump_stored = False
        if undone or step < 0:
            way = f"{'forward' if step > 0 else 'back'} by {format_duration(round(abs(step)))}"
            log.warning("%s: the clock has gone %s, and the windows follow with their events", self._folder.path, way)

    def record(self, rows: Sequence[bytes], receipts: dict[bytes, Receipt], offsets: Iterable[Offsets] = ()) -> None:
        """Commit these encoded rows, then count them. If SQLite raises an error, nothing has changed."""
        with self.store.transaction():
            self.store.append(self._rows, rows)
            self.store.put_receipts(receipts.items())
            self.store.put_offsets(offsets)
        self._add_to_journal(rows, len(receipts))
        self._count(list(map(JournalRow.decode, rows)))
        self._folder.note_commit(self._rows)

    def hide(self, hidden: Hidden) -> None:
        """Store these terms, and part the keys by them."""
        settings = msgspec.structs.replace(self.settings, hidden=hidden.terms)
        self._folder.write_settings(settings)
        may_show = not hidden.has_all_of(self.hidden)
        for window in self.windows:
            window.hide(hidden, may_show=may_show)
        if self.history:
            self.history.hidden = hidden
        self.settings, self.hidden = settings, hidden
        with contextlib.suppress(sqlite3.Error):  # or a restart would count the journal by terms that it came before
            self._store_windows(clear=False)

    def adopt(self, settings: Settings) -> None:
        """Store these settings, and start what they add. The journal is not theirs, so it goes first."""
        now, kept = self.catch_up(), {window.span: window for window in self.windows}
        windows = [kept.get(each.span) or BoardWindow(each, now) for each in settings.windows]
        for window in windows:
            if window.span not in kept:
                window.hide(self.hidden, may_show=False)
        self._save_users_and_history()
        self._store_windows(clear=True)
        with self.store.transaction():  # a state without its settings is ignored
            self._put_state(windows)
        with contextlib.ExitStack() as unless_adopted:
            if (history := self.history) is None and settings.keep:  # and so is a history
                history = BoardHistory(self._folder.history, settings, self._clock, self.hidden)
                unless_adopted.callback(history.close)
                history.begin(self._rows)
            self._folder.write_settings(settings)
            unless_adopted.pop_all()
        if self.history and settings.keep:
            self.history.change_keep(settings.keep)
        self.history = history
        self._publish(windows, settings)

    def _publish(self, windows: list[BoardWindow], settings: Settings) -> None:
        for window in windows:
            window.adopt(settings)
        self.windows, self.settings = windows, settings

    @property
    def is_journal_full(self) -> bool:
        return self._journal_bytes >= JOURNAL_LIMIT

    @property
    def checkpoint_due(self) -> bool:
        return self._stored_newest != self._newest() or self.is_journal_full or self._is_clearing_due

    @property
    def _is_clearing_due(self) -> bool:
        limit = max(KEPT_LIMIT, 2 * sum(window.users.nbytes for window in self.windows))
        is_old = time.monotonic() - self._cleared_at >= KEPT_SECONDS
        is_urgent = self.failure is not None or any(window.users.have_shifted for window in self.windows)
        return self._kept_bytes >= limit or (is_old and self._kept_bytes > 0) or is_urgent

    def checkpoint(self, *, clear: bool = False) -> None:
        """No event may have been admitted that is not recorded yet, or its user would be saved without it."""
        if (clear or self._is_clearing_due) and (began := time.monotonic()) >= self._next_catch_up:
            try:
                self._save_users_and_history()
            except FAILURES as error:
                self._unsaved, self._next_catch_up = described(error), began + 10 * (time.monotonic() - began)
        are_saved = all(window.users.are_saved for window in self.windows)
        self._store_windows(clear=are_saved and (self.history is None or self.history.is_saved))

    def _save_users_and_history(self) -> None:
        if self.history and self.history.failure:
            self.history.catch_up(self._rows_after)
        if self.history and not self.history.is_saved:
            self.history.save()
        for window in self.windows:
            window.users.save(self._folder.users_of(window.span))
        self._unsaved = None

    def _put_state(self, windows: list[BoardWindow]) -> None:
        states = {window.span: window.state() for window in windows}
        self.store.put_state(State(self._rows, states, self._jumps.on_trial, self._jumps.latest))

    def _store_windows(self, *, clear: bool) -> None:
        with contextlib.ExitStack() as stored, self.store.transaction():
            self._put_state(self.windows)
            if clear:
                self.store.clear_journal()
            self.store.drop_oldest_receipts()
            for window in self.windows:
                stored.enter_context(window.stored.saving(self.store, seams_of(self._jumps.on_trial, window.span)))
        self._journal_bytes, self._stored_newest, self._is_jump_stored = 0, self._newest(), True
        if clear:
            self._kept_bytes, self._cleared_through, self._cleared_at = 0, self._rows, time.monotonic()
