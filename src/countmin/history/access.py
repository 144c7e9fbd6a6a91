"""The way into a history for code that changes it as a whole: `record`, `forget` and the Spark adapter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from countmin.history.base import HistoryBase
from countmin.history.folder import HistoryFolder
from countmin.history.writer import HistoryWriter
from countmin.rules import Rules
from countmin.timeline.calendar import Calendar


class WriteAccess:
    """Offers the operations of a history that its users do not see.

    Apart from subclasses, only this class touches a history's private members. Hold `lock` while you call the writer.
    """

    def __init__(self, history: HistoryBase) -> None:
        self._history = history
        self.lock = history._lock
        self.folder: HistoryFolder = history._folder

    def calendar(self) -> Calendar:
        """Return the history's days and hours, as of its latest manifest."""
        self._history._refresh()
        return self._history._calendar

    def rules_with(self, rules: Rules) -> Rules:
        """Return the history's rules once it has counted keys that these have shaped, or raise if it must not."""
        return self._history._rules_with(rules)

    def begin_writing(self, wait: bool = False) -> HistoryWriter:
        """Make the history its folder's writer, unless it is already. With `wait`, wait for another to finish."""
        return self._history._begin_writing(wait)

    def commit(self, **changes: Any) -> None:
        """Put everything on disk, together with these changes to the manifest."""
        self._history._commit(**changes)

    def stop_writing(self) -> None:
        """Drop whatever was not committed, and let another writer in."""
        self._history._drop_changes()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo what the block has not committed, if it fails. Earlier events are flushed first, so they stay."""
        history = self._history
        if history._writer:
            history.flush()
        unsaved_metadata = history.metadata
        try:
            yield
        except BaseException:
            self.stop_writing()
            history.metadata = unsaved_metadata | history.metadata
            raise

    @contextmanager
    def holding(self, name: bytes) -> Iterator[None]:
        """Hold the events of the block apart under this name, so that the writer can take them back."""
        with self.lock:
            self.begin_writing().begin_holding()
        try:
            yield
        finally:
            with self.lock:
                self.begin_writing().end_holding(name)

    def start_afresh(self) -> None:
        """Let a history that has no events left take any keys, rules and columns."""
        self._history.rules = Rules()
        self._history._key_type = None
        self.begin_writing().note_columns(())

    def add_history(self, other: HistoryBase, late: int, future: int) -> None:
        """Add a flushed history with the same settings, and the numbers of the events that it had to leave out."""
        history = self._history
        with self.lock:
            if history.key_type and other.key_type not in (None, history.key_type):
                raise TypeError("a history holds text keys or integer keys, and not both")
            history._key_type = history.key_type or other.key_type
            self.begin_writing().merge(other._folder, other._refresh())
            history._sink.late += late
            history._future += future
