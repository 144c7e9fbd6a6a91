"""A board's history, fed from its journal.

Each flush stores the number of the journal's last row that it holds, and the journal keeps the later ones. So after a
kill, or a write that failed in the middle of a row, it goes back to that flush and counts them again.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from countmin._kernel.core.base import HashedKey, shaped
from countmin._kernel.history.events import Fingerprints
from countmin.errors import FormatError, TooManyGroupsError
from countmin.history import expiry
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import Manifest
from countmin.history.readable import ReadableHistory
from countmin.history.snapshot import BoardTimes, Snapshot
from countmin.server.boards.errors import ConflictError, InvalidError, UnavailableError
from countmin.server.boards.events import JournalRow, column_of
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.joining import joined
from countmin.server.boards.settings import Settings
from countmin.server.boards.sketches import parts_by
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.columns import feed
from countmin.storage.histories import is_history
from countmin.text.units import HOUR, MICROS_PER_SECOND
from countmin.timeline.view import Keys
from countmin.trending.trending import Trending

Answer = TypeVar("Answer")

THROUGH, BEGAN = "journal", "began"  # the names in its metadata of `through` and `began`
SETTLING_SECONDS = 0.1  # that a save gives to counting late events in their hours, while posts wait
FAILURES = (OSError, FormatError, MemoryError, sqlite3.Error)


def described(error: Exception) -> str:
    return str(error) or type(error).__name__


class _Earliest(NamedTuple):
    """The first day that a history takes, and what that was worked out from."""

    manifest: Manifest
    second: int
    first_day: int


class BoardHistory(ReadableHistory):
    """The history of a board, which only the board's writer changes.

    After a failed write, `failure` says why. It then lacks some rows, and answers no question until it has caught up.
    """

    def __init__(self, path: Path, settings: Settings, clock: Callable[[], float], hidden: Hidden) -> None:
        made_with: dict[str, Any] = (
            {} if is_history(str(path)) else {"memory": settings.history_memory, "seed": settings.seed}
        )
        self._board_clock = clock
        super().__init__(path, timezone=settings.timezone, keep=settings.keep, **made_with)
        self._arrival = self._manifest.doubted_clock or self._manifest.trusted_clock or int(clock())
        self.hidden = hidden
        self.failure: str | None = None
        self._board_rules = settings.rules
        self._known_earliest: _Earliest | None = None
        self._between_posts = threading.RLock()  # so that a question sees all of a post or none
        if self.key_type is int or (self.key_type and self.rules.normalize != settings.rules.normalize):
            raise ValueError(f"{path} holds keys that are not shaped as the board's; move it elsewhere")
        self._resume()

    def _resume(self) -> None:
        self._begin_writing()
        self.rules = self.rules if self.key_type else self._board_rules
        self._key_type = str
        self._saved_through = self.through

    @property
    def through(self) -> int | None:
        """The number of the last row that it has. None until `begin`."""
        return int(self.metadata[THROUGH]) if THROUGH in self.metadata else None

    @property
    def began(self) -> float | None:
        """When it was added to a board that had counted events already."""
        return float(self.metadata[BEGAN]) if BEGAN in self.metadata else None

    def begin(self, through: int) -> None:
        """Start to follow the journal after the row with this number."""
        if through and not self._refresh().days:
            self.metadata[BEGAN] = str(self._board_clock())
        self.metadata[THROUGH] = str(through)
        self.save()

    def change_keep(self, keep: int) -> None:
        """Keep days for this many seconds from now on. The history must have been saved."""
        with self._between_posts:
            self._options = self._options._replace(keep=keep)
            self.catch_up(lambda _through: ())

    def earliest(self, now: float) -> int:
        """Return the time of the oldest event that it takes."""
        manifest, second = self._refresh(), int(now)
        known = self._known_earliest
        if not (known and known.manifest is manifest and known.second == second):  # every post asks
            first_day = replace(expiry.with_clock(manifest, second), newest=second).first_day(self._calendar)
            self._known_earliest = known = _Earliest(manifest, second, first_day)
        return known.first_day

    @property
    def room(self) -> int:
        """How much its total may still grow."""
        return MAX_TOTAL - self._sink.total

    def admit_groups(self, names: Collection[bytes]) -> None:
        """Give each of a post's groups a place before the post is committed, or refuse it."""
        self._require_whole()
        if not self._begin_writing().groups.has_room_for(names):
            self._expire_by_the_clock()
        try:
            with self._lock:
                writer = self._begin_writing()
                writer.groups.check_room(names)
                for name in sorted(set(names) - writer.groups.numbers.keys()):
                    writer.number_of_group(name)
        except ValueError as error:
            raise (ConflictError if isinstance(error, TooManyGroupsError) else InvalidError)(str(error)) from None

    def _expire_by_the_clock(self) -> None:
        """Let old days go without a new event, or a history that is full of groups would refuse all events for ever."""
        with self._between_posts:
            first_day = self._sink.oldest
            try:
                with self._lock:
                    self._arrival = int(self._board_clock())
                    self._sink.newest = max(self._sink.newest, self._arrival)
                    self._begin_writing().expire()
                if self._sink.oldest > first_day:
                    self.save()  # or a restart would find no room for the groups that are now admitted
            except FAILURES as error:
                self.failure = described(error)
        self._require_whole()

    def held(self) -> contextlib.AbstractContextManager[object]:
        """Return a context whose end every question waits for."""
        return self._between_posts

    def count(self, rows: Iterable[JournalRow]) -> None:
        """Count the next rows of the journal."""
        with self._between_posts:
            if self.failure is None:
                self._count(rows)

    def _count(self, rows: Iterable[JournalRow]) -> None:
        try:
            for row, row_count in joined(rows):
                earlier, self._arrival = self._arrival, int(row.arrival)
                if self._refresh().board_saved is None:  # from here on, the folder lags behind the board
                    self._commit(0, board_saved=self._arrival)
                if self._arrival < earlier - HOUR:  # the clock has been set back
                    with self._lock:
                        self._begin_writing().expire()
                if row.keys:
                    users = None if row.fingerprints is None else Fingerprints(row.fingerprints)
                    groups = None if row.groups is None else column_of(row.groups)
                    times = row.arrival if row.times is None else row.time_column
                    feed(
                        self, column_of(row.keys), row.count_column, times, users=users, groups=groups, are_shaped=True
                    )
                if row.sketch is not None:
                    self._add_sketch(Trending.from_bytes(row.sketch), row.arrival)
                self.metadata[THROUGH] = str((self.through or 0) + row_count)
        except FAILURES as error:
            self.failure = described(error)

    def _add_sketch(self, sketch: Trending, arrival: float) -> None:
        with self._lock:
            for start, part in parts_by(self.hour_of, sketch, arrival).items():
                if start >= self.earliest(arrival):
                    self._begin_writing().add_trackers(start, part.trackers, part.coarse)

    def hour_of(self, microsecond: int) -> int:
        """Return the second at which the hour of this microsecond begins."""
        return self._calendar.hour_of(microsecond // MICROS_PER_SECOND).start

    @property
    def seed(self) -> int:
        return self._manifest.seed

    @property
    def folder(self) -> HistoryFolder:
        return self._folder

    def catch_up(self, rows_after: Callable[[int], Iterable[JournalRow]]) -> None:
        """Go back to the last save, and count the journal's later rows again. That may fail anew."""
        with self._between_posts:
            try:
                self._drop_changes()
                self._resume()
            except FAILURES as error:
                self.failure = described(error)
                return
            self.failure = None
            self._count(rows_after(self.through or 0))

    @property
    def is_saved(self) -> bool:
        return self.failure is None and self._saved_through == self.through

    def save(self) -> None:
        with self._between_posts:
            if self.failure is not None:
                raise OSError(self.failure)
            self._commit(SETTLING_SECONDS, board_saved=int(self._board_clock()))
            self._saved_through = self.through

    def close(self) -> None:
        """Close without saving, since the journal has the rest. If all was saved, tell the folder's readers so."""
        with contextlib.suppress(*FAILURES):
            if self.is_saved and self._writer:
                self._commit(0, board_saved=None)
        self._drop_changes()

    def _latest(self) -> int:
        return MAX_TOTAL - 1  # the board has dated its events

    def _clock(self) -> int:
        """Return the arrival of the last row, and not the present, so that a restart lets the same days expire."""
        return self._arrival

    def _require_whole(self) -> None:
        if self.failure is not None:
            raise UnavailableError(f"the history cannot be written ({self.failure}); ask again later")

    def answer(self, question: Callable[[Snapshot], Answer], group: bytes | None) -> Answer:
        """Work an answer out from a snapshot of this group's counts, or of all events."""
        try:
            return self._in_snapshot(question, group)
        except (OSError, FormatError) as error:
            raise UnavailableError(f"the history cannot be read ({error})") from None

    def _snapshot(self, group: bytes | None, *_: object) -> Snapshot:
        with self._between_posts:
            self._require_whole()
            times = BoardTimes(int(self._board_clock()), self.began)
            return super()._snapshot(group, times, self.hidden.marks if self.hidden.terms else None)

    def _asked_keys(self) -> Keys:
        """Spell a key as the board does, even if the history was first filled by other rules."""

        def hashed(key: object) -> HashedKey:
            return self._hashed(shaped(self._board_rules.spelling(key)) if isinstance(key, str) else key)

        return Keys(hashed, self._prefix_asked)
