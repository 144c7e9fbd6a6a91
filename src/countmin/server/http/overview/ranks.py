"""The ranks of some keys in each hour or day of a period, which take the list of every one of those."""

import asyncio
import threading
import time
import weakref
from array import array
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import partial

from countmin.history.snapshot import Snapshot
from countmin.server.boards import answering
from countmin.server.boards.answering import time_on
from countmin.server.boards.board import Board
from countmin.server.http.overview.rows import Json
from countmin.server.http.overview.standing import is_day, standing
from countmin.timeline.calendar import TimeRange
from countmin.timeline.query import Query
from countmin.timeline.view import RANKED, View

REMEMBERED = 4096  # lists, of about 1 KiB each
TURN = 0.05  # seconds, after which the board's other questions are answered


class Ranks:
    """A stored list is remembered as the hashes of its keys, in order."""

    def __init__(self) -> None:
        self._lists: OrderedDict[Hashable, Sequence[int]] = OrderedDict()
        self._lock = threading.Lock()

    async def added_to(self, hot: Json, board: Board, query: Query, n: int) -> list[Json]:
        """The look-ups of a period's `hot`, each with its rank in the chart's steps, and its standing on the list."""
        steps, lists = list(dict.fromkeys([*hot["steps"], *hot["hours"]])), list[Sequence[int]]()
        while hot["lookups"] and len(lists) < len(steps):
            some = partial(self._some_lists, board, query, steps[len(lists) :])
            lists += await asyncio.wrap_future(board.ask(partial(answering.from_history, board, query.group, some)))

        def with_ranks(lookup: Json) -> Json:
            key = hash(lookup["key"])
            ranks = {step: _place(key, keys) for step, keys in zip(steps, lists, strict=True)}
            stood = standing(((hour, ranks[hour]) for hour in hot["hours"]), n)
            times = {
                name: {"start": time_on(board, step.start), "is_day": is_day(step)}
                for name, step in (("first", stood.first), ("best_in", stood.best_in))
                if step
            }
            return lookup | {"ranks": [ranks[step] for step in hot["steps"]], "standing": stood._asdict() | times}

        return list(map(with_ranks, hot["lookups"]))

    def _some_lists(self, board: Board, query: Query, steps: list[TimeRange], past: Snapshot) -> list[Sequence[int]]:
        """Those of the first steps, for one turn."""
        lists, end, of = [], time.monotonic() + TURN, (weakref.ref(board), board.hidden.digest, query.group)
        for view in map(past.over, steps):
            lists.append(self._list(view, of))
            if time.monotonic() > end:
                break
        return lists

    def _list(self, view: View, of: Hashable) -> Sequence[int]:
        with self._lock:
            found = self._lists.pop((of, view.version), None)
        if found is None:
            found = array("q", (hash(entry.key) for entry in view.top(RANKED)))
        if view.version is not None:
            with self._lock:
                self._lists[of, view.version] = found
                if len(self._lists) > REMEMBERED:
                    self._lists.popitem(last=False)
        return found


def _place(key: int, keys: Sequence[int]) -> int | None:
    return keys.index(key) + 1 if key in keys else None
