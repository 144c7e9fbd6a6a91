"""The methods by which a program asks a Trending, a History or a Client."""

from __future__ import annotations

import array
import warnings
from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from countmin.sketches import checks
from countmin.sketches.changes import Changes
from countmin.sketches.columns import to_column
from countmin.sketches.estimates import in_form_of
from countmin.sketches.leaders import ListsPairs
from countmin.sketches.ranking import Ranking, too_short
from countmin.sketches.ruled import Key
from countmin.timeline import questions
from countmin.timeline.query import Day, Duration, Query, Time, Within, lacks_zone
from countmin.timeline.questions import Question, Result
from countmin.timeline.results import KeyCounts, Rankings, Series

if TYPE_CHECKING:
    import pyarrow

_NULL = object()


class Askable(ListsPairs):
    """Gives a store all the questions about time. The store fills in the hooks at the end of this class.

    A question is about all that the store holds, its `last` part, one `day`, or the time from `since` to just before
    `until`. In a history, it may be about one `group`.
    """

    _REFUSES_SHORT_LISTS: ClassVar[bool] = True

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
        query = self._query(last, {"since": since, "until": until, "day": day, "group": group}, prefix=prefix)
        ranking = self._ask(questions.top, query, n=checks.list_length(n))
        if allow_fewer or prefix:
            return ranking
        if ranking.note and not (ranking.complete and all(entry.certain for entry in ranking)):
            warnings.warn(ranking.note, stacklevel=2)
        elif self._REFUSES_SHORT_LISTS and not ranking.complete:
            raise too_short(ranking, n)
        return ranking

    def bounds(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> tuple[int, int]:
        """(lower, upper) for any key in a period, however rare: its true count is always within them."""
        (found,) = self._ask(questions.counts, self._query(last, period), keys=[key])
        return found.lower, found.upper

    def estimate(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The key's count in a period, never under."""
        return self._ask(questions.counts, self._query(last, period), keys=[key])[0].count

    def estimate_many(self, keys: Any, last: Duration | None = None, **period: Unpack[Within]) -> Any:
        """The estimate of each key in a period, in order. A null row gets 0.

        A NumPy array, an Arrow array or a pandas or Polars Series gives one of the same kind. Others give a list.
        """
        rows = list(to_column(keys, "keys").values(_NULL))
        asked = [row for row in rows if row is not _NULL]
        found = iter(self._ask(questions.counts, self._query(last, period), keys=asked))
        estimates = array.array("q", (0 if row is _NULL else next(found).count for row in rows))
        return in_form_of(keys, memoryview(estimates))

    def look_up(self, *keys: Key, last: Duration | None = None, **period: Unpack[Within]) -> KeyCounts:
        """The estimate and the bounds of each key, or of its words, with the period's `start`, `end` and `total`."""
        return self._ask(questions.counts, self._query(last, period), keys=self._all_looked_up(keys))

    def total_of(self, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The sum of the counts in a period."""
        return self._ask(questions.counts, self._query(last, period), keys=[]).total

    def interval(self, last: Duration | None = None, **period: Unpack[Within]) -> tuple[float, float] | None:
        """What an answer for a period covers, as (start, end) in epoch seconds. None before any event."""
        found = self._ask(questions.counts, self._query(last, period), keys=[])
        return None if found.start is None or found.end is None else (found.start, found.end)

    def series(
        self, key: Key, last: Duration | None = None, *, step: Duration | None = None, **period: Unpack[Within]
    ) -> Series:
        """The key's count and rank in each `step` of a period, such as "1h", "1d" or "1w", oldest first.

        Without `step`, a History goes by days, and a window by its buckets and without ranks.
        """
        return self._ask(questions.series, self._query(last, period, step=step), key=key)

    def rankings(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        step: Duration = "1d",
        prefix: str | bytes = "",
        **period: Unpack[Within],
    ) -> Rankings:
        """The `top(n)` of each `step` of a period, oldest first."""
        query = self._query(last, period, step=step, prefix=prefix)
        return self._ask(questions.lists, query, n=checks.list_length(n))

    def lists(
        self, n: int = 10, last: Duration | None = None, *, step: Duration = "1d", **period: Unpack[Within]
    ) -> pyarrow.Table:
        """`rankings` as an Arrow table of start, rank, key, count and lower."""
        from countmin.timeline.table import table_of

        rankings = self._ask(questions.lists, self._query(last, period, step=step), n=checks.list_length(n))
        return table_of(rankings, self._zone(), self.key_type)

    def changes(
        self, n: int = 10, last: Duration | None = None, *, share: bool = False, **period: Unpack[Within]
    ) -> Changes:
        """The `n` keys that rose or fell most in a period, against the period of that length before it."""
        return self._ask(questions.changes, self._query(last, period), n=checks.list_length(n), share=bool(share))

    def groups(self, last: Duration | None = None, **period: Unpack[Within]) -> dict[str, int]:
        """The total of each group in a period, largest first. Only a history has groups."""
        return dict(self._ask(questions.groups, self._query(last, period)))

    def _query(
        self, last: Duration | None, period: Within, step: Duration | None = None, prefix: str | bytes = ""
    ) -> Query:
        needs_zone = lacks_zone(period.get("since")) or lacks_zone(period.get("until"))
        return Query.of(last, **period, step=step, prefix=prefix, zone=self._zone() if needs_zone else None)

    def _ask(self, question: Question[Result], query: Query, **arguments: Any) -> Result:
        """Return the answer, and warn the program that called the public method of each remark on it."""
        result = self._answer(question, query, **arguments)
        for remark in result.remarks:
            warnings.warn(remark, stacklevel=3)
        return result

    # Hooks.

    if TYPE_CHECKING:

        @property
        def key_type(self) -> type | None: ...

        def _all_looked_up(self, keys: Sequence[Key]) -> list[Key]:
            """Return the keys that these stand for: each as the store's rules shape it, or its words."""

        def _zone(self) -> tzinfo | None:
            """Return the zone of the times that name none, or None for the machine's."""

        def _answer(self, question: Question[Result], query: Query, **arguments: Any) -> Result: ...
