"""`countmin.History`: a history as programs use it."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from countmin.history.forgetting import forget
from countmin.history.readable import ReadableHistory
from countmin.history.snapshot import Snapshot
from countmin.sketches.columns import RowStream
from countmin.sketches.ruled import KEY_TYPE_NAMES, Key
from countmin.text.units import format_duration, format_size
from countmin.timeline.asking import Askable
from countmin.timeline.query import WHOLE, Day, Query
from countmin.timeline.questions import Question, Result


class History(ReadableHistory, Askable):
    """A folder that answers for any past hour or day, with bounds that always hold. This makes it, or opens it.

    Days and hours are those of `timezone`, by default the machine's. Days are kept for `keep`, by default 400d, and
    hours for 35 days, both back from the newest event. `memory` is for the hour and the day being written, and is
    32MiB by default. There may be one writer, and any number of readers. `metadata` is saved with each flush.

    With `signed`, it takes negative counts from then on, and every answer is net. Losses take memory of their own.

    A question is about all of it, its `last` part, one `day`, or the time from `since` to just before `until`, and
    about all events or one `group`. A warning says if the period was widened to whole hours or days, or if it reaches
    back before what the history holds.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, History(folder, timezone="Asia/Shanghai") as past:
    ...     past.update(["tea", "tea", "milk"], at="2025-03-03T09:30", groups=["north", "south", "south"])
    ...     past.add("milk", 5, at="2025-03-04T20:00")
    ...     past.most_common(day="2025-03-03"), past.estimate("milk"), past.groups()
    ([('tea', 2), ('milk', 1)], 6, {'south': 2, 'north': 1})
    """

    def record(self, rows: RowStream, *, renamed: bool = False) -> None:
        """Count the rows of `countmin.read` that no earlier call has counted, and flush. If it fails, it adds nothing.

        A recorded file is known by its first rows and its last, wherever they stand in a later file. A topic goes on
        from the offsets that were flushed with its rows. `rows.remarks` says what was skipped. The rows must have the
        columns of the earlier ones, unless `renamed` says that they are the same columns under other names.
        """
        if not isinstance(rows, RowStream):
            raise TypeError("record() takes the rows of countmin.read(); update() takes keys")
        rows.record_into(self, renamed)

    def forget(self, since: Day, until: Day) -> int:
        """Remove the days from `since` to just before `until`, all or none, and return how many had events.

        `record` then counts the rows of those days again, and no others.
        """
        return forget(self, since, until)

    def __getitem__(self, key: Key) -> int:
        return self.estimate(key)

    @property
    def total(self) -> int:
        """The sum of the counts of all its days."""
        return self._in_snapshot(lambda past: past.total)

    def _answer(self, question: Question[Result], query: Query, **arguments: Any) -> Result:
        return self._in_snapshot(lambda past: question.put_to(past, query, **arguments), query.group)

    def _all_looked_up(self, keys: Sequence[Key]) -> list[Key]:
        self._refresh()  # another process may have given it rules
        return super()._all_looked_up(keys)

    def _zone(self) -> tzinfo:
        return self.timezone

    def stats(self) -> dict[str, Any]:
        """Its settings and what it holds, by name. Times are epoch seconds."""

        def facts(past: Snapshot) -> dict[str, Any]:
            manifest, whole = past.manifest, past.view(WHOLE)
            in_hours = [day for day in manifest.days if day.hours is not None]
            return {
                "type": type(self).__name__,
                "keys": KEY_TYPE_NAMES[self._key_type],
                "total": past.total,
                "timezone": manifest.timezone,
                "keep": format_duration(manifest.keep),
                "memory": format_size(manifest.memory),
                "signed": manifest.signed,
                "disk_bytes": self._folder.disk_bytes(),
                "days": len(manifest.days),
                "hours": sum(len(day.hours or ()) for day in in_hours),
                "start": whole.start,
                "end": whole.end,
                "hours_from": float(in_hours[0].start) if in_hours else None,
                "expired_before": past.expired_before and float(past.expired_before),
            }

        return self._in_snapshot(facts)
