"""Opens a history's folder, and takes its events. The questions are in subclasses."""

from __future__ import annotations

import atexit
import math
import os
import weakref
from collections.abc import Iterable
from datetime import date, tzinfo
from typing import Any, NoReturn, Self, cast

from countmin._kernel.columns.column import Column, OneTime
from countmin._kernel.core.clock import FUTURE_LEEWAY, now
from countmin._kernel.history.events import RecorderBase, TimesAndGroups
from countmin._kernel.history.open_buckets import OpenBuckets
from countmin._kernel.leaders.groups import GroupNumbers
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import Manifest
from countmin.history.settings import HistoryOptions
from countmin.history.writer import HistoryWriter
from countmin.rules import Rules
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.columns import RowStream, feed, is_arrow, is_instance
from countmin.sketches.ruled import KEY_TYPE_NAMES, KEY_TYPES, Ruled
from countmin.storage import saved_rules
from countmin.text.units import MICROS_PER_SECOND
from countmin.timeline.query import Duration, epoch_seconds

_writing: weakref.WeakSet[HistoryBase] = weakref.WeakSet()  # each history that has been a writer in this process


class HistoryBase(RecorderBase, Ruled):
    """The part of a history that opens its folder, takes events and flushes them.

    An object begins as a reader, which follows the manifest on disk. Its first change takes the folder's lock and makes
    a HistoryWriter, and from then on the writer's manifest is the current one.
    """

    __iter__ = None
    _writer: HistoryWriter | None = None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        timezone: str | tzinfo | None = None,
        keep: Duration | None = None,
        memory: int | str | None = None,
        signed: bool = False,
        seed: int | None = None,
    ) -> None:
        self._options = HistoryOptions.checked(timezone, keep, memory, seed, signed)
        self._folder = HistoryFolder(os.fspath(path))
        self._folder.create(self._options.new_manifest)
        self._sink = OpenBuckets()
        self._future = 0
        self.rules = Rules()
        self.metadata: dict[str, str] = {}
        self._stored_manifest: Manifest | None = None  # as it was last read, without the options of this object
        self._refresh()

    def _refresh(self) -> Manifest:
        """Return the current manifest: the writer's, or else the one on disk with this object's options applied."""
        with self._lock:
            if self._writer:
                return self._writer.manifest
            if (stored := self._folder.read_manifest()) is not self._stored_manifest:
                self._adopt(stored)
            return self._manifest

    def _adopt(self, stored: Manifest) -> None:
        """Take the settings of a manifest that was just read. Metadata that was set here and not flushed stays."""
        manifest = self._options.applied(stored, self._folder.name)
        earlier_metadata = self._stored_manifest.metadata if self._stored_manifest else {}
        self.metadata = stored.metadata | dict(self.metadata.items() - earlier_metadata.items())
        if stored.keys or self._stored_manifest is None:
            self.rules = saved_rules.read_rules(stored.rules)
        self._attach(self._sink, manifest.seed, negative_counts=manifest.signed, optional_items=True)
        self._key_type = KEY_TYPES[stored.keys]
        self._calendar = manifest.calendar()
        self._manifest = manifest
        self._stored_manifest = stored

    def _begin_writing(self, wait: bool = False) -> HistoryWriter:
        """Return the writer, and become it first if need be. With `wait`, wait for another writer to finish."""
        with self._lock:
            self._leave_parents_writer()
            if self._writer is None:
                self._folder.lock(wait)
                try:
                    manifest = self._refresh()
                    self._folder.sweep(manifest)
                    this = weakref.proxy(self)  # without a cycle, a history is flushed as soon as it is dropped
                    self._writer = HistoryWriter(
                        self._folder, manifest, self._sink, lambda: this._kind, lambda: this._clock()
                    )
                except BaseException:
                    self._folder.unlock()
                    raise
                _writing.add(self)
            return self._writer

    def _leave_parents_writer(self) -> None:
        """Drop a writer that was inherited through a fork, so that the child process starts as a reader."""
        if self._writer and not self._folder.is_locked_here:
            self._drop_changes()

    def _drop_changes(self) -> None:
        """Go back to what is on disk, and stop being the writer."""
        with self._lock:
            if writer := self._writer:
                self._writer = None
                self._stored_manifest = None
                self.metadata = {}
                try:
                    writer.close()
                    if self._folder.is_locked_here:
                        self._folder.sweep(self._folder.read_manifest())
                finally:
                    self._folder.unlock()
                self._refresh()

    def update(self, keys: Any, counts: Any = None, at: Any = None, *, users: Any = None, groups: Any = None) -> None:
        """Count a batch, as a Trending does, or the rows of `countmin.read`. A null among `groups` is no group."""
        if isinstance(keys, RowStream) and all(column is None for column in (counts, at, users, groups)):
            keys.count_into_history(self)
            return
        if at is not None and (isinstance(at, str) or not (isinstance(at, Iterable | Column) or is_arrow(at))):
            at = self._epoch_seconds(at)
        feed(self, keys, counts, at, users=users, groups=groups)

    def flush(self) -> None:
        """Put every event so far on disk, with the `metadata`. If this fails, they stay in memory for another try."""
        with self._lock:
            self._leave_parents_writer()
            self._refresh()
            if self._writer or self._has_unsaved_settings():
                self._commit()

    def _has_unsaved_settings(self) -> bool:
        """Tell whether the options, the metadata or the rules of a reader differ from those on disk."""
        stored = self._stored_manifest
        assert stored is not None
        stored_rules = saved_rules.read_rules(stored.rules)
        return self._manifest != stored or self.metadata != stored.metadata or self.rules != stored_rules

    def _commit(self, patience: float = math.inf, **changes: Any) -> None:
        """Put everything on disk, with these changes to the manifest. `patience` is that of `prepare_commit`."""
        with self._lock:
            writer = self._begin_writing()
            if not all(isinstance(text, str) for item in self.metadata.items() for text in item):
                raise TypeError("metadata must map str to str")
            keys = KEY_TYPE_NAMES[self._key_type]
            rules = saved_rules.dump_rules(self.rules)
            writer.commit(patience, keys=keys, rules=rules, metadata=dict(self.metadata), **changes)

    def close(self) -> None:
        """Flush, and let another writer in. It still answers questions, and another event makes it the writer again."""
        with self._lock:
            self.flush()
            self._drop_changes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._writer:
            self._writer.kind = lambda: self._kind  # the collector of cycles has cleared the weak references
            self._writer.clock = self._clock
            self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._folder.path,)

    @property
    def path(self) -> str:
        """The path of its folder."""
        return self._folder.name

    @property
    def timezone(self) -> tzinfo:
        """The zone whose days and hours these are."""
        self._refresh()
        return self._calendar.zone

    @property
    def keep(self) -> float:
        """For how many seconds a day is kept, back from the newest event."""
        return float(self._refresh().keep)

    @property
    def signed(self) -> bool:
        """Whether it takes negative counts."""
        return self._refresh().signed

    @property
    def key_type(self) -> type | None:
        """`str` or `int`, as the first key decided; None before it."""
        self._refresh()
        return self._key_type

    @property
    def late(self) -> int:
        """How many of this object's events came when their day had expired."""
        with self._lock:
            return self._sink.late

    @property
    def future(self) -> int:
        """How many of this object's events were dated over five minutes ahead of the machine's time."""
        return self._future

    @property
    def repeats(self) -> int:
        """How many of this object's events did not count, since their user had counted for that key in that hour."""
        with self._lock:
            return self._sink.repeats

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.path!r}, timezone={self._calendar.name!r})"

    # What the kernel and the rules call.

    @property
    def _is_empty(self) -> bool:
        return self.key_type is None

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count cannot be negative: {count}; for net counts open the History with signed=True")

    def _epoch_seconds(self, at: Any) -> float:
        if isinstance(at, str | date) or is_instance(at, "numpy", "datetime64"):
            return epoch_seconds("at", at, self._calendar.zone)
        return cast(float, at)

    def _prepare_for(self, second: int) -> bool:
        """Open the buckets for an event of this time. Return False if it is in the future, and so does not count."""
        with self._lock:
            writer = self._begin_writing()
            latest = self._latest()
            if second > latest:
                self._future += 1
                return False
            writer.prepare_for(second, latest)
            return True

    def _latest(self) -> int:
        """Return the last second that is not yet in the future."""
        return int(now()) + FUTURE_LEEWAY // MICROS_PER_SECOND

    def _clock(self) -> int:
        """Return the latest second by which days may expire."""
        return self._latest()

    def _number_of_group(self, name: bytes) -> int:
        if self._writer and (number := self._writer.groups.numbers.get(name)) is not None:
            return number
        with self._lock:
            return self._begin_writing().number_of_group(name)

    def _placed(self, times: Column | None, groups: Column | None) -> Column:
        """Join a batch's times and groups into the one column that the kernel reads in place of times."""
        router = self._begin_writing().groups.router
        if times is None:
            times = OneTime(now())
        times.zone = self._calendar.zone
        return TimesAndGroups(times, None if groups is None else GroupNumbers(groups, router), self._sink)


@atexit.register
def _close_all() -> None:
    for history in list(_writing):
        if history._writer:
            history.close()


def _notice_next_events() -> None:
    """Make the next event of each history call `_prepare_for`, which finds that the process has forked."""
    for history in _writing:
        history._sink.limit = -MAX_TOTAL


os.register_at_fork(after_in_child=_notice_next_events)
