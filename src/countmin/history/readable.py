"""Takes the snapshots from which a history answers."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from countmin.errors import FormatError
from countmin.history.backlog import Backlog
from countmin.history.base import HistoryBase
from countmin.history.late_counts import LateCounts
from countmin.history.open_day import stored_users
from countmin.history.period import StoredKeys
from countmin.history.snapshot import BoardTimes, Contents, Snapshot
from countmin.timeline.view import Keys

Answer = TypeVar("Answer")


class ReadableHistory(HistoryBase):
    """A history that can be asked while it is written, by this object or by another process."""

    def _in_snapshot(self, work_out: Callable[[Snapshot], Answer], group: bytes | None = None) -> Answer:
        """Work an answer out from a snapshot, and again from a newer one if a writer has replaced a file meanwhile."""
        last_failure = None
        while True:
            try:
                with closing(self._snapshot(group)) as snapshot:
                    return work_out(snapshot)
            except FormatError as error:
                if str(error) == last_failure:
                    raise
                last_failure = str(error)

    def _snapshot(
        self, group: bytes | None, board: BoardTimes | None = None, hidden: Callable[[list[Any]], bytes] | None = None
    ) -> Snapshot:
        """Take the buckets as they are now. Only this holds the lock that counting needs."""
        with self._lock:
            self._leave_parents_writer()
            late, in_memory = self._writer.as_of_now(group) if self._writer else (self._stored_late_counts(), {})
            contents = Contents(self._folder, late, in_memory, group)
            stored_keys = StoredKeys(late.manifest.seed, self._kind, self._hashed, hidden)
            snapshot = Snapshot(contents, self._calendar, self._asked_keys(), stored_keys, board)
            snapshot.hold_newest_files()
            return snapshot

    def _asked_keys(self) -> Keys:
        return Keys(self._hashed, self._prefix_asked)

    def _stored_late_counts(self) -> LateCounts:
        manifest = self._refresh()
        backlog = Backlog(self._folder, manifest.waiting, manifest.signed).with_all({})
        users_of = partial(stored_users, self._folder)
        return LateCounts(backlog, manifest, self._calendar, self._kind, backlog.stored_group_names, users_of)
