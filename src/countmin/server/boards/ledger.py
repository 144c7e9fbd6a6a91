"""Keeps a board's windows and history in memory in step with their record on disk.

A post is first committed to the journal, and then counted. So what is stored plus the journal makes up the board, and a
restart loads the one and counts the other again.

A *checkpoint* stores every bucket that has changed. It comes when a bucket finishes, and sooner if the journal grows
large, which bounds the time of a restart. An event with an old time needs nothing special: it changes a finished
bucket, and the next checkpoint stores that one again.

The users and the history cost more to store, so only some checkpoints save them. Those also *clear* the journal.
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
from countmin.server.boards.joining import joined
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

JOURNAL_LIMIT = 16 << 20  # bytes of new rows after which a checkpoint is due, if that will clear the journal
REPLAY_LIMIT = 32 << 20  # and if it will only shorten a restart
KEPT_LIMIT = 64 << 20  # bytes of rows after which the journal is cleared, or twice the users' bytes if that is more
KEPT_SECONDS = 300  # after which it is cleared in any case
_ROW_BYTES = 200  # what a receipt or a row is taken to weigh besides its data
_RETRY_FACTOR = 10  # a save that has failed is tried again after this many times as long as it took

log = logging.getLogger("countmin")


class Ledger:
    """A board's counts, and all that writes them to disk. One thread writes, and any may read.

    Making a ledger opens the board's folder, or creates it, and recovers all that was acknowledged.
    """

    windows: list[BoardWindow]  # shortest first; replaced and never changed, since other threads go through it
    settings: Settings

    def __init__(self, folder: Folder, settings: Settings, clock: Callable[[], float]) -> None:
        self._folder = folder
        self._clock = clock
        self.hidden = Hidden(settings.hidden)
        self.history: BoardHistory | None = None

        self._last_row = 0  # the number of the journal's last row; the numbers go on after a clearing
        self._bytes_since_checkpoint = 0
        self._bytes_since_clearing = 0
        self._cleared_through = 0  # the number of the last row that has left the journal
        self._cleared_at = time.monotonic()
        self._is_jump_stored = True
        self._save_failure: str | None = None  # why the users or the history could not be saved
        self._next_catch_up = 0.0  # when that may be tried again, by `time.monotonic`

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
            folder.check_commit(self._last_row)
            if settings.keep:
                self._open_history()
            folder.note_commit(self._last_row)
            unless_open.pop_all()

    def close(self) -> None:
        if self.history:
            self.history.close()
        self.store.close()
        self._folder.close()

    # Opening.

    def _prepare_tables(self) -> None:
        """Create the tables of a new board, or upgrade those of an earlier release."""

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
        """Load the windows as of the last checkpoint, and bring them up to date from the journal."""
        state = self.store.state()
        self._folder.remove_unfinished_files()
        for window in self.windows:
            if window.span in state.windows:
                window.restore(self.store, state.windows[window.span], self.hidden)
            else:
                window.hide(self.hidden, may_show=False)
            window.users.load(self._folder.users_of(window.span))
        self._stored_newest = self._newest_buckets()

        latest = state.latest if state.windows else self._clock()
        self._last_row = self._cleared_through = self.store.cleared_through(state.through)
        for data in self.store.journal(self._cleared_through):
            row = JournalRow.decode(data)
            self._note_appended([data])
            if row.fingerprints or row.all_sightings:  # the users were last saved when the journal was cleared
                for window in self.windows:
                    window.users.note(row)
            if self._last_row > state.through:  # the buckets were stored at the last checkpoint
                self._count_in_windows([row])
                latest = row.arrival
        if self._last_row < state.through:
            raise FormatError("it is damaged (rows of its journal are missing)")

        self._jumps = Jumps(state.jumps, max(latest, self.windows[0].newest_start))
        if len(state.windows) < len(self.windows):  # a new board, whose journal needs a state to start from
            self._store_windows(clear=False)

    def _open_history(self) -> None:
        """Open the history, and count in it the rows of the journal that it lacks."""
        self.history = history = BoardHistory(self._folder.history, self.settings, self._clock, self.hidden)
        if history.through is None or history.through > self._last_row:
            history.begin(self._last_row)
        elif history.through < self._cleared_through:
            raise ValueError(
                f"{history.path} lacks events that its board has counted, so it is an older copy; put that right, or "
                "remove it to begin a new history"
            )
        history.count(self._rows_after(history.through or 0))

    def _rows_after(self, number: int) -> Iterator[JournalRow]:
        return map(JournalRow.decode, self.store.journal(number))

    # Counting.

    def earliest(self, now: float) -> float:
        """Return the time of the oldest event that some window takes, or the history."""
        earliest = min(window.oldest_start for window in self.windows)
        return min(earliest, self.history.earliest(now)) if self.history else earliest

    @property
    def room(self) -> int:
        """How much more can be counted before the total of a window, or of the history, reaches its limit."""
        room = MAX_TOTAL - max(window.total for window in self.windows)
        return min(room, self.history.room) if self.history else room

    def record(
        self,
        rows: Sequence[bytes],
        receipts: dict[bytes, Receipt],
        offsets: Iterable[Offsets] = (),
        acknowledge: Callable[[], None] = lambda: None,
    ) -> None:
        """Commit these encoded rows, and then count them. If SQLite raises an error, nothing has changed.

        `acknowledge` is called as soon as the rows are on disk and every later answer will have them. That is before
        the history counts them, with its questions held back, so that the senders' next posts come in meanwhile.
        """
        with self.store.transaction():
            self.store.append(self._last_row, rows)
            self.store.put_receipts(receipts.items())
            self.store.put_offsets(offsets)
        self._note_appended(rows, len(receipts))
        self._folder.note_commit(self._last_row)
        decoded = list(map(JournalRow.decode, rows))
        self._count_in_windows(decoded)
        with self.history.held() if self.history else contextlib.nullcontext():
            acknowledge()
            if self.history:
                self.history.count(decoded)

    def _note_appended(self, rows: Sequence[bytes], receipts: int = 0) -> None:
        size = sum(map(len, rows)) + _ROW_BYTES * (len(rows) + receipts)
        self._last_row += len(rows)
        self._bytes_since_checkpoint += size
        self._bytes_since_clearing += size

    def _count_in_windows(self, rows: Sequence[JournalRow]) -> None:
        rows = [row for row, _ in joined(rows)]
        marks = list(map(self._hidden_marks, rows))
        sketches = [None if row.sketch is None else Trending.from_bytes(row.sketch) for row in rows]
        for window in self.windows:
            with window.held():  # so that no answer has half of a post
                for row, hidden, sketch in zip(rows, marks, sketches, strict=True):
                    window.count(row, hidden)
                    if sketch is not None:
                        window.add_sketch(sketch, row.arrival)

    def _hidden_marks(self, row: JournalRow) -> bytes | None:
        """Return a byte for each event, which is 1 if its key is hidden. Return None if no key is."""
        if not self.hidden.terms:
            return None
        marks = self.hidden.marks(texts_of(row.keys))
        return marks if 1 in marks else None

    # Following the clock.

    def until_next_bucket(self) -> float:
        """Return the seconds until a bucket of some window finishes."""
        return min(window.newest_start + window.bucket for window in self.windows) - self._clock()

    def catch_up(self) -> float:
        """Move the windows to the present, and return the time at which events now arrive.

        That time stands still while the windows wait for a clock that was set back a little.
        """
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
        undone = self._jumps.undone_by(now)
        step = now - self._jumps.latest
        try:
            self._store_windows(clear=False)  # undoing a jump loads the buckets from disk
        except sqlite3.Error:
            if undone:
                raise
        seams = move_windows(self.windows, now, undone, self.store, self.hidden)
        self._jumps.add(now, seams, len(undone))
        self._is_jump_stored = False
        if undone or step < 0:
            way = f"{'forward' if step > 0 else 'back'} by {format_duration(round(abs(step)))}"
            log.warning("%s: the clock has gone %s, and the windows follow with their events", self._folder.path, way)

    # Changing the settings.

    def hide(self, hidden: Hidden) -> None:
        """Switch to these hidden terms, on disk and in the windows and the history."""
        settings = msgspec.structs.replace(self.settings, hidden=hidden.terms)
        self._folder.write_settings(settings)
        may_show = not hidden.has_all_of(self.hidden)
        for window in self.windows:
            window.hide(hidden, may_show=may_show)
        if self.history:
            self.history.hidden = hidden
        self.settings = settings
        self.hidden = hidden
        with contextlib.suppress(sqlite3.Error):  # without this, a restart counts the earlier rows by the new terms
            self._store_windows(clear=False)

    def adopt(self, settings: Settings) -> None:
        """Switch to new settings, and start the windows and the history that they add.

        The journal is saved and cleared first, so that a restart does not replay old events into a new window. The
        settings are written last. After a crash before that, a start ignores the windows and the history that they add.
        """
        windows = self._windows_for(settings, self.catch_up())
        self._save_users_and_history()
        self._store_windows(clear=True)
        with self.store.transaction():
            self._put_state(windows)
        history = self.history
        with contextlib.ExitStack() as unless_adopted:
            if history is None and settings.keep:
                history = BoardHistory(self._folder.history, settings, self._clock, self.hidden)
                unless_adopted.callback(history.close)
                history.begin(self._last_row)
            self._folder.write_settings(settings)
            unless_adopted.pop_all()
        if self.history and settings.keep:
            self.history.change_keep(settings.keep)
        self.history = history
        self._publish(windows, settings)

    def _windows_for(self, settings: Settings, now: float) -> list[BoardWindow]:
        """Return the windows that these settings name: those that the board has, and new, empty ones for the rest."""
        by_span = {window.span: window for window in self.windows}
        for each in settings.windows:
            if each.span not in by_span:
                by_span[each.span] = BoardWindow(each, now)
                by_span[each.span].hide(self.hidden, may_show=False)
        return [by_span[each.span] for each in settings.windows]

    def _publish(self, windows: list[BoardWindow], settings: Settings) -> None:
        """Make these the windows and the settings that other threads see."""
        for window in windows:
            window.adopt(settings)
        self.windows = windows
        self.settings = settings

    # Checkpoints.

    @property
    def failure(self) -> str | None:
        """Why the users or the history could not be written. The journal keeps their rows meanwhile."""
        return (self.history.failure if self.history else None) or self._save_failure

    @property
    def is_journal_full(self) -> bool:
        return self._bytes_since_checkpoint >= (JOURNAL_LIMIT if self._may_clear else REPLAY_LIMIT)

    @property
    def _may_clear(self) -> bool:
        """Whether the users and the history are saved, so that only the buckets need the journal."""
        are_users_saved = all(window.users.are_saved for window in self.windows)
        return are_users_saved and (self.history is None or self.history.is_saved)

    @property
    def checkpoint_due(self) -> bool:
        has_bucket_finished = self._stored_newest != self._newest_buckets()
        return has_bucket_finished or self.is_journal_full or self._is_clearing_due

    @property
    def _is_clearing_due(self) -> bool:
        users_bytes = sum(window.users.nbytes for window in self.windows)
        is_large = self._bytes_since_clearing >= max(KEPT_LIMIT, 2 * users_bytes)
        is_old = self._bytes_since_clearing > 0 and time.monotonic() - self._cleared_at >= KEPT_SECONDS
        is_urgent = self.failure is not None or any(window.users.have_shifted for window in self.windows)
        return is_large or is_old or is_urgent

    def _newest_buckets(self) -> list[int]:
        return [window.newest for window in self.windows]

    def checkpoint(self, *, clear: bool = False) -> None:
        """Store the changed buckets. If it is due, or with `clear`, also save the rest and clear the journal.

        Every event that was admitted must have been recorded, or its user would be saved without it.
        """
        began = time.monotonic()
        if (clear or self._is_clearing_due) and began >= self._next_catch_up:
            try:
                self._save_users_and_history()
            except FAILURES as error:
                self._save_failure = described(error)
                self._next_catch_up = began + _RETRY_FACTOR * (time.monotonic() - began)
        self._store_windows(clear=self._may_clear)

    def _save_users_and_history(self) -> None:
        if self.history and self.history.failure:
            self.history.catch_up(self._rows_after)
        if self.history and not self.history.is_saved:
            self.history.save()
        for window in self.windows:
            window.users.save(self._folder.users_of(window.span))
        self._save_failure = None

    def _store_windows(self, *, clear: bool) -> None:
        """Store the state and the changed buckets in one commit, which with `clear` also empties the journal."""
        with contextlib.ExitStack() as until_committed, self.store.transaction():
            self._put_state(self.windows)
            if clear:
                self.store.clear_journal()
            self.store.drop_oldest_receipts()
            for window in self.windows:
                seams = seams_of(self._jumps.on_trial, window.span)
                until_committed.enter_context(window.stored.saving(self.store, seams))
        self._bytes_since_checkpoint = 0
        self._stored_newest = self._newest_buckets()
        self._is_jump_stored = True
        if clear:
            self._bytes_since_clearing = 0
            self._cleared_through = self._last_row
            self._cleared_at = time.monotonic()

    def _put_state(self, windows: list[BoardWindow]) -> None:
        states = {window.span: window.state() for window in windows}
        self.store.put_state(State(self._last_row, states, self._jumps.on_trial, self._jumps.latest))
