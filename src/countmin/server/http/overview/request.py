"""`GET /overview`, which is of the present or, on a board with a history, of the past."""

import asyncio
import functools
import weakref
from collections.abc import Callable
from typing import Any

from countmin.server.boards.answering import time_on
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError
from countmin.server.boards.registry import Boards
from countmin.server.demo import SimulatedBoards
from countmin.server.http.access import Right
from countmin.server.http.metrics import Metrics
from countmin.server.http.operations import Call, Operation
from countmin.server.http.overview import past, present
from countmin.server.http.overview.movers import movers
from countmin.server.http.overview.ranks import Ranks
from countmin.server.http.overview.rows import Json
from countmin.server.http.overview.spikes import Spikes
from countmin.server.http.parameters import (
    DAY,
    GROUP,
    KEY,
    LAST,
    SINCE,
    UNTIL,
    Parameter,
    list_length,
    take_query,
    whole_number,
)
from countmin.text.units import format_duration
from countmin.timeline.plan import plan
from countmin.timeline.query import Query

ROWS, MOST_ROWS = 20, 100
SLOW_PARTS = 5  # seconds between workings of the parts that take most of the time
KEYS = ("vs", "vs2", "key")  # the keys that are kept for comparison, and the one that is looked up
MOVERS = 30  # seconds between workings of what rose and fell
DAYS = Parameter(
    "days",
    "How many whole days, of which today is the last.",
    {"type": "integer"},
    lambda text: whole_number("days", text, past.MOST_DAYS) if text else None,
)


class Overview:
    """Each part is a question of its own to the board, so that other requests get their turn in between."""

    def __init__(self, boards: Boards, metrics: Metrics) -> None:
        self._boards, self._metrics, self._ranks, self._spikes = boards, metrics, Ranks(), Spikes()
        self._shared = functools.lru_cache(maxsize=64)(
            lambda part, board, _state, *arguments: part(board(), *arguments)
        )

    def operations(self) -> list[Operation]:
        keys = (KEY._replace(name=name) for name in KEYS)
        parameters = [*map(_lenient, (list_length(ROWS, MOST_ROWS), LAST, DAY, DAYS, SINCE, UNTIL, GROUP, *keys))]
        return [Operation("GET", "/overview", self._handle, Right.READ, parameters=parameters, on_board=True)]

    async def _handle(self, call: Call) -> Json:
        """A bad parameter takes its default, and `ignored` says why. Without `key`, the hottest one is looked up."""
        board = self._boards[call.board_name]
        ignored = {name: str(value) for name, value in call.values.items() if isinstance(value, RefusalError)}
        values = {name: None if name in ignored else value for name, value in call.values.items()}
        for name in KEYS:
            if (key := values[name]) is not None and not call.may_look_up(board, [key]):
                ignored[name] = "this key is hidden, and the read token may not look it up"
        keys = {
            name: values[name] for name in KEYS if name not in ignored and (name == "key" or values[name] is not None)
        }
        n = values["n"] or ROWS
        group = values["group"]
        try:
            query = take_query(values, board.settings.zone)
            if values["days"] and not query.has_period:
                query = past.last_days(board, values["days"], query.group)
            if _is_of_past(board, query):
                shown = await self._past(board, n, query, keys)
            else:
                shown = await self._present(board, n, present.period(board, query.last), keys)
        except InvalidError as error:
            ignored["last"] = str(error)
            if board.history and group is not None:
                shown = await self._past(board, n, Query.of(group=group), keys)
            else:
                shown = await self._present(board, n, present.period(board, None), keys)
        if not shown["entries"]:
            shown |= await self._ask(board, past.latest)
        shown["lookups"] = [found | {"name": name} for name, found in zip(keys, shown["lookups"], strict=False)]
        places, spiking = shown.pop("places"), shown.pop("keys")
        shown["entries"] = [entry | {"was": places.get(entry["key"])} for entry in shown["entries"]]
        for name in shown.keys() & {"entries", "lookups", "rising"}:
            shown[name] = [row | {"spiking": row["key"] in spiking} for row in shown[name]]
        return self._about(board, call.may_write) | shown | {"n": n, "ignored": ignored}

    async def _present(self, board: Board, n: int, last: float, keys: dict[str, str | None]) -> Json:
        shown = dict(await self._ask(board, past.groups, Query(day="today"), every=SLOW_PARTS))
        for part in (present.earlier_places, present.rising):
            shown |= await self._ask(board, part, last, every=SLOW_PARTS)
        shown |= await self._ask(board, self._spikes.of, last)
        fastest = next((row["key"] for row in shown["running"]["rows"] if row["key"] is not None), None)
        meant = tuple(fastest if key is None else key for key in keys.values())
        return shown | await self._ask(board, present.hot, n, last, meant)

    async def _past(self, board: Board, n: int, query: Query, keys: dict[str, str | None]) -> Json:
        if not query.has_period:
            query = query._replace(day="today")
        shown = await asyncio.wrap_future(board.ask(lambda: past.hot(board, n, query, tuple(keys.values()))))
        shown["lookups"] = await self._ranks.added_to(shown, board, query, n)
        del shown["steps"], shown["hours"]
        shown |= await self._ask(board, past.groups, query._replace(group=None), every=SLOW_PARTS)
        shown |= await self._ask(board, movers, query, every=MOVERS)
        return shown | await self._ask(board, self._spikes.of, board.windows[0].window) | {"keys": ()}

    async def _ask(self, board: Board, part: Callable[..., Json], *arguments: object, every: int = 1) -> Json:
        """Screens that show the same share an answer for `every` seconds, within one bucket and one set of terms."""

        def answer() -> Any:
            state = board.hidden.digest, board.windows[0].newest, board.clock() // every
            return self._shared(part, weakref.ref(board), state, *arguments)

        return await asyncio.wrap_future(board.ask(answer))

    def _about(self, board: Board, may_write: bool) -> Json:
        """What takes no window's lock."""
        return {
            "board": board.name,
            "boards": [each.name for each in self._boards],
            "periods": [format_duration(length) for length in present.periods(board)],
            "zone": board.settings.timezone if board.history else None,
            "simulated": isinstance(self._boards, SimulatedBoards),
            "hidden": len(board.hidden.terms) if may_write else None,
            "now": time_on(board, board.clock()),
            "seconds": [second._asdict() for second in board.activity.by_second()],
            "since_start": board.activity.total._asdict(),
            "unused": all(each.first is None and not each.late + each.future for each in board.windows),
            "has_users": any(each.has_users for each in board.windows),
            "memory": board.settings.nbytes,
            "resident": self._metrics.resident_bytes(),
            "trouble": board.trouble,
        }


def _is_of_past(board: Board, query: Query) -> bool:
    """Return whether the page shows the history. It shows a window only for the last part of one."""
    if query != Query(query.last):
        return True
    return board.history is not None and plan(query, board.windows, board.history) is board.history


def _lenient(parameter: Parameter) -> Parameter:
    """The same parameter, with its refusal for a value."""

    def read(text: str | None) -> Any:
        try:
            return parameter.read(text)
        except RefusalError as refusal:
            return refusal

    return parameter._replace(read=read, required=False)
