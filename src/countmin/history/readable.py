"""Takes the snapshots from which a history answers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from countmin.errors import FormatError
from countmin.history.backlog import Backlog
from countmin.history.base import HistoryBase
from countmin.history.late_counts import LateCounts
from countmin.history.open_day import stored_users
from countmin.history.snapshot import Snapshot
from countmin.history.view import Keys
from countmin.sketches.ruled import Key

Answer = TypeVar("Answer")


class ReadableHistory(HistoryBase):
    def _ask(self, question: Callable[[Snapshot], Answer], group: Key | None) -> Answer:
        """A question is asked again if a writer has replaced a file before it was read."""
        name, failed = None if group is None else _name_of(group), None
        while True:
            try:
                with closing(self._snapshot(name)) as snapshot:
                    return question(snapshot)
            except FormatError as error:
                if str(error) == failed:
                    raise
                failed = str(error)

    def _snapshot(
        self, group: bytes | None, present: int | None = None, hidden: Callable[[list[Any]], bytes] | None = None
    ) -> Snapshot:
        with self._lock:
            self._leave_parents_writer()
            late, in_memory = self._writer.as_of_now(group) if self._writer else (self._stored_late_counts(), {})
            keys = Keys(late.manifest.seed, self._kind, self._hashed, hidden)
            snapshot = Snapshot(self._folder, late, self._calendar, in_memory, keys, group, present)
            snapshot.hold_newest_files()
            return snapshot

    def _stored_late_counts(self) -> LateCounts:
        manifest = self._refresh()
        backlog, users_of = Backlog(self._folder, manifest.waiting).with_all({}), partial(stored_users, self._folder)
        return LateCounts(backlog, manifest, self._calendar, self._kind, backlog.stored_group_names, users_of)


def _name_of(group: Key) -> bytes:
    if isinstance(group, bool) or not (isinstance(group, str | bytes) or hasattr(group, "__index__")):
        raise TypeError(f"a group must be str, bytes or int, not {type(group).__name__}")
    name = group if isinstance(group, bytes) else str(group).encode(errors="surrogateescape")
    if not name:
        raise ValueError("no group has an empty name; leave it out to ask about all events")
    return name
