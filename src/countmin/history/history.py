"""`countmin.History`: the questions about the past."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from countmin._kernel.core.base import shaped
from countmin.history.forgetting import forget
from countmin.history.readable import ReadableHistory
from countmin.history.snapshot import Asked, Snapshot
from countmin.sketches import checks
from countmin.sketches.changes import Changes
from countmin.sketches.columns import RowStream
from countmin.sketches.ranking import ListsPairs, RankedPoint, Ranking
from countmin.sketches.ruled import KEY_TYPE_NAMES, Found, Key, as_text
from countmin.sketches.tabular import Tabular
from countmin.text.units import format_duration, format_size
from countmin.timeline.query import Duration, Time, Within

if TYPE_CHECKING:
    import pyarrow

Answer = TypeVar("Answer")
Day = str | date


class History(ListsPairs, ReadableHistory):
    """A folder that answers for any past hour or day, with bounds that always hold. This makes it, or opens it.

    Days and hours are those of `timezone`, by default the machine's. Days are kept for `keep`, by default 400d, and
    hours for 35 days, both back from the newest event. `memory` is for the hour and the day being written, and is
    32MiB by default. There may be one writer, and any number of readers. `metadata` is saved with each flush.

    A question is about all of it, its `last` part, one `day`, or the time from `since` to just before `until`, and
    about all events or one `group`. The period is widened to whole hours. A warning says if it was widened to days, or
    reaches back before what the history holds.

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

    def _answer(self, asked: Asked, question: Callable[[Snapshot], Answer]) -> Answer:
        answer, remarks = self._ask(lambda snapshot: (question(snapshot), snapshot.remarks), asked.group)
        for remark in remarks:
            warnings.warn(remark, stacklevel=3)
        return answer

    def top(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        day: Day | None = None,
        group: Key | None = None,
        prefix: str | bytes = "",
        allow_fewer: bool = False,
    ) -> Ranking:
        """The `n` leading keys of a period, as from a TopK, with the list's `start`, `end` and `total`."""
        n, asked = checks.list_length(n), Asked(last, since, until, day, group)
        is_strict = not (allow_fewer or prefix)
        return self._answer(asked, lambda past: past.view(asked).top(n, self._prefix_asked(prefix), strict=is_strict))

    def bounds(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> tuple[int, int]:
        """(lower, upper) for any key, however rare: its true count is always within them."""
        asked = Asked(last, **period)
        return self._answer(asked, lambda past: past.view(asked).bounds([key])[0])

    def estimate(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The key's count in a period, never under."""
        asked = Asked(last, **period)
        return self._answer(asked, lambda past: past.view(asked).bounds([key])[0][1])

    __getitem__ = estimate

    def look_up(self, *keys: Key, last: Duration | None = None, **period: Unpack[Within]) -> list[Found]:
        """The estimate and the bounds of each key, or of its words. Many keys cost little more than one."""
        self._refresh()
        asked, meant = Asked(last, **period), [each for key in keys for each in self._keys_looked_up(key)]
        found = self._answer(asked, lambda past: past.view(asked).bounds(meant))
        return Tabular(
            Found(as_text(key) if isinstance(key, bytes) else key, upper, lower, upper)
            for key, (lower, upper) in zip(meant, found, strict=True)
        )

    def total_of(self, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The sum of the counts in a period, exactly."""
        asked = Asked(last, **period)
        return self._answer(asked, lambda past: past.view(asked).total)

    @property
    def total(self) -> int:
        """The sum of the counts of all its days."""
        return self._ask(lambda past: past.total, None)

    def interval(self, last: Duration | None = None, **period: Unpack[Within]) -> tuple[float, float] | None:
        """What an answer for a period covers, as (start, end) in epoch seconds. None before any event."""
        asked = Asked(last, **period)
        start, end = self._answer(asked, lambda past: past.view(asked).interval)
        return None if start is None or end is None else (start, end)

    def groups(self, last: Duration | None = None, **period: Unpack[Within]) -> dict[str, int]:
        """The exact total of each group in a period, largest first."""
        asked = Asked(last, **period)
        return self._answer(asked, lambda past: past.view(asked).groups())

    def series(
        self, key: Key, last: Duration | None = None, *, step: Duration = "1d", **period: Unpack[Within]
    ) -> list[RankedPoint]:
        """The key's count and rank in each day of a period, or with `step="1h"` in each hour, oldest first."""
        self._refresh()
        asked, meant = Asked(last, **period), shaped(self._hashed(key).raw)

        def points(past: Snapshot) -> list[RankedPoint]:
            return Tabular(view.point(meant) for view in past.views(past.steps(asked, step)))

        return self._answer(asked, points)

    def rankings(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        step: Duration = "1d",
        prefix: str | bytes = "",
        **period: Unpack[Within],
    ) -> list[Ranking]:
        """The `top(n)` of each day of a period, or with `step="1h"` of each hour, oldest first."""
        n, asked = checks.list_length(n), Asked(last, **period)

        def tops(past: Snapshot) -> list[Ranking]:
            return [view.top(n, self._prefix_asked(prefix)) for view in past.views(past.steps(asked, step))]

        return self._answer(asked, tops)

    def lists(
        self, n: int = 10, last: Duration | None = None, *, step: Duration = "1d", **period: Unpack[Within]
    ) -> pyarrow.Table:
        """`rankings` as an Arrow table of start, rank, key, count and lower."""
        from countmin.history.table import table_of

        return table_of(self.rankings(n, last, step=step, **period), self._calendar.name, self._key_type)

    def changes(
        self, n: int = 10, last: Duration | None = None, *, share: bool = False, **period: Unpack[Within]
    ) -> Changes:
        """The `n` keys that rose or fell most in a period, against the period of that length before it."""
        n, asked = checks.list_length(n), Asked(last, **period)

        def compared(past: Snapshot) -> Changes:
            before, now = past.with_the_one_before(asked)
            return now.changes(before, n, share)

        return self._answer(asked, compared)

    def stats(self) -> dict[str, Any]:
        """Its settings and what it holds, by name. Times are epoch seconds."""

        def facts(past: Snapshot) -> dict[str, Any]:
            manifest, (start, end) = past.manifest, past.view(Asked()).interval
            in_hours = [day for day in manifest.days if day.hours is not None]
            return {
                "type": type(self).__name__,
                "keys": KEY_TYPE_NAMES[self._key_type],
                "total": past.total,
                "timezone": manifest.timezone,
                "keep": format_duration(manifest.keep),
                "memory": format_size(manifest.memory),
                "disk_bytes": self._folder.disk_bytes(),
                "days": len(manifest.days),
                "hours": sum(len(day.hours or ()) for day in in_hours),
                "start": start,
                "end": end,
                "hours_from": float(in_hours[0].start) if in_hours else None,
                "expired_before": past.expired_before and float(past.expired_before),
            }

        return self._ask(facts, None)
