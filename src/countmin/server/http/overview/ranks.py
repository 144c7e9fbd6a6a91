"""The ranks of some keys in each hour or day of a period, which take the list of every one of those."""

import asyncio
import threading
import time
import weakref
from array import array
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import partial

from countmin.history.snapshot import Asked, Snapshot
from countmin.history.standing import is_day, standing
from countmin.history.view import RANKED, View
from countmin.server.boards import past_questions
from countmin.server.boards.board import Board
from countmin.server.boards.questions import time_on
from countmin.server.http.overview.rows import Json
from countmin.timeline.calendar import TimeRange

REMEMBERED = 4096  # lists, of about 1 KiB each
TURN = 0.05  # seconds, after which the board's other questions are answered


class Ranks:
    """A stored list is remembered as the hashes of its keys, in order."""

    def __init__(self) -> None:
        self._lists: OrderedDict[Hashable, Sequence[int]] = OrderedDict()
        self._lock = threading.Lock()

    async def added_to(self, hot: Json, board: Board, asked: Asked, n: int) -> list[Json]:
        """The look-ups of a period's `hot`, each with its rank in the chart's steps, and its standing on the list."""
        steps, lists = list(dict.fromkeys([*hot["steps"], *hot["hours"]])), list[Sequence[int]]()
        while hot["lookups"] and len(lists) < len(steps):
            some = partial(self._some_lists, board, asked, steps[len(lists) :])
            lists += await asyncio.wrap_future(board.ask(partial(past_questions.ask, board, asked, some)))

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

    def _some_lists(self, board: Board, asked: Asked, steps: list[TimeRange], past: Snapshot) -> list[Sequence[int]]:
        """Those of the first steps, for one turn."""
        lists, end, of = [], time.monotonic() + TURN, (weakref.ref(board), board.hidden.digest, asked.group)
        for view in past.views(steps):
            lists.append(self._list(view, of))
            if time.monotonic() > end:
                break
        return lists

    def _list(self, view: View, of: Hashable) -> Sequence[int]:
        with self._lock:
            found = self._lists.pop((of, view.stored_in), None)
        if found is None:
            found = array("q", (hash(entry.key) for entry in view.top(RANKED)))
        if view.stored_in is not None:
            with self._lock:
                self._lists[of, view.stored_in] = found
                if len(self._lists) > REMEMBERED:
                    self._lists.popitem(last=False)
        return found


def _place(key: int, keys: Sequence[int]) -> int | None:
    return keys.index(key) + 1 if key in keys else None
