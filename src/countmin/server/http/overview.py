"""Everything that the dashboard shows, in one answer.

Counts are sent as text, since JavaScript would round those past 2**53.
"""

import asyncio
import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import msgspec

from countmin import Entry
from countmin.periods import Period
from countmin.report import iso_time
from countmin.server.boards import answers, questions
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError
from countmin.server.boards.registry import Boards
from countmin.server.boards.window import BoardWindow
from countmin.server.demo import SimulatedBoards
from countmin.server.http.access import Right
from countmin.server.http.metrics import Metrics
from countmin.server.http.operations import Call, Operation
from countmin.server.http.parameters import KEY, LAST, Parameter, list_length
from countmin.trending.rising import recent_buckets
from countmin.trending.spikes import LEAST_HISTORY
from countmin.units import format_duration, parse_duration

Json = dict[str, Any]

ROWS, MOST_ROWS = 20, 100
RISERS = 8
MOST_SPIKES = 50
CROWD, SHOWN_OF_CROWD = 10, 5  # more spikes than the first that begin together would push out all the others
SLOW_PARTS = 5  # seconds between workings of the rising list and the earlier ranks, which take most of the time
CELLS = 120  # the most points in a chart
_PERIODS = [parse_duration(length) for length in ("10s", "1m", "5m", "15m", "1h", "6h", "1d", "7d", "30d")]


class Overview:
    """Each part is a question of its own to the board, so that other requests get their turn in between."""

    def __init__(self, boards: Boards, metrics: Metrics) -> None:
        self._boards, self._metrics = boards, metrics
        self._shared = functools.lru_cache(maxsize=64)(
            lambda part, board, _state, *arguments: part(board(), *arguments)
        )

    def operations(self) -> list[Operation]:
        parameters = [*map(_lenient, (list_length(ROWS, MOST_ROWS), LAST, KEY))]
        return [Operation("GET", "/overview", self._handle, Right.READ, parameters=parameters, on_board=True)]

    async def _handle(self, call: Call) -> Json:
        """A bad parameter takes its default, and `ignored` says why. Without `key`, the hottest one is looked up."""
        board = self._boards[call.board_name]
        ignored = {name: str(value) for name, value in call.values.items() if isinstance(value, RefusalError)}
        n, last, key = (None if name in ignored else call.values[name] for name in ("n", "last", "key"))
        try:
            last = _period(board, last)
        except InvalidError as error:
            last, ignored["last"] = _period(board, None), str(error)
        if key is not None and not call.may_look_up(board, key):
            key, ignored["key"] = None, "this key is hidden, and the read token may not look it up"

        places, rising = [await self._ask(board, part, last, every=SLOW_PARTS) for part in (_earlier_places, _rising)]
        spikes = await self._ask(board, _spikes, last)
        if key is None:
            key = next((row["key"] for row in spikes["running"]["rows"] if row["key"] is not None), None)
        hot, spiking = await self._ask(board, _hot, n or ROWS, last, key), spikes["keys"]
        entries = [
            entry | {"was": places["keys"].get(entry["key"]), "spiking": entry["key"] in spiking}
            for entry in hot["entries"]
        ]
        lookup = None if "key" in ignored else hot["lookup"]
        return {
            **self._about(board, call.may_write),
            **hot,
            "entries": entries,
            "compared": places["time"],
            "rising": [row | {"spiking": row["key"] in spiking} for row in rising["entries"]],
            "rising_since": rising["since"],
            "running": spikes["running"],
            "earlier": spikes["earlier"],
            "judged_from": spikes["judged_from"],
            "lookup": lookup and lookup | {"spiking": lookup["key"] in spiking},
            "ignored": ignored,
        }

    async def _ask(self, board: Board, part: Callable[..., Json], *arguments: object, every: int = 1) -> Json:
        """Screens that show the same share an answer for `every` seconds, within one bucket and one set of terms."""

        def answer() -> Any:
            state = board.hidden, board.windows[0].newest, board.clock() // every
            return self._shared(part, weakref.ref(board), state, *arguments)

        return await asyncio.wrap_future(board.ask(answer))

    def _about(self, board: Board, may_write: bool) -> Json:
        """What takes no window's lock."""
        return {
            "board": board.name,
            "boards": [each.name for each in self._boards],
            "periods": [format_duration(length) for length in _periods(board)],
            "simulated": isinstance(self._boards, SimulatedBoards),
            "hidden": len(board.hidden.terms) if may_write else None,
            "now": iso_time(board.clock()),
            "seconds": [second._asdict() for second in board.activity.by_second()],
            "since_start": board.activity.total._asdict(),
            "once_per": board.windows[0].once_per,
            "memory": board.settings.nbytes,
            "resident": self._metrics.resident_bytes(),
            "trouble": board.trouble,
        }


def _lenient(parameter: Parameter) -> Parameter:
    """The same parameter, with its refusal for a value."""

    def read(text: str | None) -> Any:
        try:
            return parameter.read(text)
        except RefusalError as refusal:
            return refusal

    return parameter._replace(read=read, required=False)


def _period(board: Board, last: float | None) -> float:
    """`last` in whole buckets, and two at least, since the newest may have only just begun."""
    window = board.window_for(Period(last))
    buckets = max(math.ceil(round((last or window.window) / window.bucket, 6)), 2)
    return min(round(buckets * window.bucket, 6), window.window)


def _periods(board: Board) -> list[float]:
    """Every window, the three longest round parts of the shortest, and the round lengths between the windows.

    Where one bucket is a round length, two buckets stand in for it.
    """
    windows = [window.window for window in board.windows]
    least = 2 * board.windows[0].bucket
    candidates = [*_PERIODS, least] if least in (2 * length for length in _PERIODS) else _PERIODS
    lengths = sorted(length for length in candidates if length <= windows[-1] and _period(board, length) == length)
    parts = [length for length in lengths if length < windows[0]][-3:]
    return sorted({*parts, *windows, *(length for length in lengths if length > windows[0])})


def _step(window: BoardWindow) -> int:
    """The buckets in one point of a chart."""
    return math.ceil(len(window.numbers) / CELLS)


def _since(answer: answers.Top | answers.Rising) -> str:
    return answer.counts_from or answer.start


def _hot(board: Board, n: int, last: float, key: str | None) -> Json:
    """The list and the look-up, of one moment so that they agree. Without `key`, the leader is looked up."""
    window = board.window_for(Period(last))
    unused = all(each.first is None and not each.late + each.future for each in board.windows)
    with window.held():
        top, step, totals = questions.top(board, n, Period(last)), _step(window), window.totals()
        entries = [
            {
                "key": entry.key,
                "count": str(entry.count),
                "lower": str(entry.lower),
                "certain": entry.certain,
                "course": [upper for _, upper in window.course(entry.key, step)],
            }
            for entry in top.entries
        ]
        if key is None and top.entries:
            key = top.entries[0].key
        chart = {
            "starts": [
                window.start_of(max(end - step + 1, window.numbers[0])) for end in window.numbers[::-step][::-1]
            ],
            "step": step * window.bucket,
            "recent": math.ceil(round(last / window.bucket) / step),
        }
        return {
            "period": format_duration(last),
            "since": _since(top),
            "window_since": iso_time(window.counts_from(window.oldest_start) or window.oldest_start),
            "bucket": window.bucket,
            "total": str(top.total),
            "totals": [sum(totals[max(end - step, 0) : end]) for end in range(len(totals), 0, -step)][::-1],
            "entries": entries,
            "note": top.note or None,
            "remembers": window.shorter_once_per,
            "unused": unused,
            "chart": chart,
            "lookup": None if key is None else _lookup(board, key, last),
        }


def _earlier_places(board: Board, last: float) -> Json:
    """The ranks in the period that ended its recent part earlier, and when that was."""
    window = board.window_for(Period(last))
    with window.held():
        period = window.numbers[-round(last / window.bucket) :]
        lag = recent_buckets(len(period))
        since, until = (
            window.start_of(max(number - lag, window.numbers.start)) for number in (period.start, period.stop)
        )
        leaders: list[Entry] = []
        if since < until:
            leaders = window.top(MOST_ROWS, since=since, until=until, allow_fewer=True)
        return {
            "keys": {entry.key: place for place, entry in enumerate(leaders, 1)},
            "time": iso_time(until) if leaders else None,
        }


def _rising(board: Board, last: float) -> Json:
    """What gains in the period, or in the recent part of its window if that is shorter."""
    window = board.window_for(Period(last))
    recent = max(recent_buckets(len(window.numbers)), 2) * window.bucket
    try:
        rising = questions.rising(board, RISERS, Period(min(last, recent)))
    except InvalidError:  # a window of one or two buckets has nothing to compare them with
        return {"entries": [], "since": None}
    return {"entries": [_with_text_count(riser) for riser in rising.entries], "since": _since(rising)}


def _spikes(board: Board, last: float) -> Json:
    """What is running is told by the shortest window, which is the quickest to tell. The rest is the period's."""
    shortest = board.windows[0]
    present = questions.spikes(board, Period(), total=True)
    past = present if board.window_for(Period(last)) is shortest else questions.spikes(board, Period(last), total=True)
    keys = {spike.key for spike in present.current}
    running = sorted(present.current, key=lambda spike: (spike.key is not None, -spike.rate))
    earlier = [spike for spike in past.recent if spike.end or spike.key not in keys]
    judged = None if shortest.first is None else shortest.start_of(shortest.first + LEAST_HISTORY)
    return {
        "keys": keys,
        "running": _thinned(running, "current" in (present.capped or ())) | {"bucket": shortest.bucket},
        "earlier": _thinned(earlier, "recent" in (past.capped or ())),
        "judged_from": iso_time(judged) if judged and judged > board.clock() else None,
    }


def _thinned(spikes: list[answers.Spike], capped: bool) -> Json:
    """The spikes, with only the first few of a crowd. The last of those says how many `more` there are."""
    together: dict[str, list[answers.Spike]] = {}
    for spike in spikes:
        together.setdefault(spike.since, []).append(spike)
    rows: list[Json] = []
    for group in list(together.values())[:MOST_SPIKES]:
        shown = group[:SHOWN_OF_CROWD] if len(group) > CROWD else group
        rows += map(_with_text_count, shown)
        rows[-1]["more"] = len(group) - len(shown)
    return {"rows": rows[:MOST_SPIKES], "count": len(spikes), "capped": capped}


def _lookup(board: Board, key: str, last: float) -> Json:
    window, found = board.window_for(Period(last)), questions.count(board, key, Period(last))
    course = [(str(lower), str(upper)) for lower, upper in window.course(found.key, _step(window))]
    return _with_text_count(found) | {"lower": str(found.lower), "course": course, "hidden": board.hidden.hides(key)}


def _with_text_count(row: answers.Riser | answers.Spike | answers.Count) -> Json:
    return dict(msgspec.to_builtins(row), count=str(row.count))
