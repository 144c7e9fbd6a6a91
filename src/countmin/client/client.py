"""`countmin.Client`: one board of a running service, with the methods of a window."""

import itertools
import json
import logging
import os
import time
import warnings
from collections.abc import Iterable
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self, Unpack
from urllib.parse import urlencode

from countmin.client.connection import Address, Connections
from countmin.client.events import line_of, lines_of, spelled
from countmin.client.outbox import Outbox, Tally, once, tally_of
from countmin.client.termination import flush_on_termination
from countmin.server.boards.limits import LONGEST_LIST
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.sketches.ranking import Entry, RankedPoint, Ranking
from countmin.sketches.tabular import Dated, Tabular
from countmin.text.messages import number_of
from countmin.text.units import parse_duration, parse_size
from countmin.timeline.query import Duration, Period, Time, Within, lacks_zone
from countmin.trending.rising import Riser
from countmin.trending.spikes import Spike
from countmin.trending.surges import Surge
from countmin.trending.trending import Trending
from countmin.trending.window import Point

Key = str | bytes | int
Day = str | date

_LONGEST_IN_ADDRESS = 2000  # bytes of a key; each may take three there, and nginx allows 8 KiB

log = logging.getLogger("countmin")


class Client:
    """Counts events on a `board` of the service at `url`, and asks it questions. `token` defaults to COUNTMIN_TOKEN.

    Events wait in a `buffer` of bounded size, and a thread posts them after `delay`, each exactly once, through any
    restart of the service. A call that has waited `timeout` for the service raises a ServiceError. Threads may share a
    client. After a fork each process has a buffer, a tally and connections of its own. The buffer is flushed at
    exit, and on SIGTERM unless the program handles that itself.
    """

    __iter__ = None  # or `in` would ask the service for the keys 0, 1, 2 and so on

    def __init__(
        self,
        url: str,
        token: str | None = None,
        board: str | None = None,
        *,
        timeout: Duration = "30s",
        delay: Duration = "200ms",
        buffer: int | str = "16MiB",
    ) -> None:
        self._address = Address.checked(url, board, token)
        self._timeout, self._delay, self._buffer = parse_duration(timeout), parse_duration(delay), parse_size(buffer)
        self._outboxes: dict[int, Outbox] = {}  # by process: some servers fork without running Python's hooks
        flush_on_termination()

    def __repr__(self) -> str:
        return f"Client({self._address.url!r}, board={self._address.board or 'default'!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the same settings, and none of the events."""
        return vars(self) | {"_outboxes": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _outbox(self) -> Outbox:
        if outbox := self._outboxes.get(pid := os.getpid()):
            return outbox
        for ancestor in set(self._outboxes) - {pid}:
            self._outboxes.pop(ancestor, None)
        outbox = Outbox(
            Connections(self._address, self._timeout),
            room=self._buffer,
            delay=self._delay,
            patience=self._timeout,
            say=log.warning,
            on_answer=_warn_of_first_left_out,
            on_loss=log.error,
        )
        flush_on_termination(outbox)
        return self._outboxes.setdefault(pid, outbox)

    def add(
        self,
        key: Key,
        count: int = 1,
        at: float | datetime | None = None,
        *,
        user: Key | None = None,
        group: Key | None = None,
    ) -> None:
        """Put an event in the buffer. Its time is `at`, or now. If this raises an error, the event was not added."""
        self._outbox.put(line_of(key, count, at, user, group), 1)

    def update(self, keys: Any, counts: Any = None, at: Any = None, *, users: Any = None, groups: Any = None) -> None:
        """Add a batch, as `History.update` takes it. The rows of `countmin.read` go as `countmin send` sends them."""
        if not isinstance(keys, RowStream):
            outbox = self._outbox
            for line in lines_of(keys, counts, at, users, groups):
                outbox.put(line, 1)
        elif all(column is None for column in (counts, at, users, groups)):
            self._add_rows(keys)
        else:
            raise TypeError("these rows bring their own counts, times and users; name their columns in read()")

    def _add_rows(self, rows: Any) -> None:
        from countmin.client.posts import Posts
        from countmin.client.topics import TopicSender

        outbox = self._outbox
        posts = Posts.for_board(rows, lambda: outbox.connections.zone(self._timeout))
        if posts.is_topic:
            TopicSender(rows, posts, outbox, self._timeout, log.warning).run()
            return
        with closing(posts.of_pipes()) as of_pipes:
            for piece in filter(None, itertools.chain(posts.of_files(), of_pipes)):
                outbox.put(piece.lines, piece.events)

    def flush(self) -> None:
        """Wait until the service has every event so far on its disk. After a timeout they are still being sent."""
        self._outbox.flush()

    def close(self) -> None:
        """Flush, and take no more events. After a timeout, those that are left are given up."""
        self._outbox.close()

    @property
    def pending(self) -> int:
        """How many events the service has not answered for yet."""
        return self._outbox.pending

    @property
    def tally(self) -> Tally:
        """What the service made of the others: how many were `accepted`, `late` and `repeats`."""
        return self._outbox.tally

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
        """The `n` leading keys. A window answers, or for a `day`, a `group` or an earlier period the history."""
        asked = self._period(last, since, until, day, group) | {"n": checks.list_length(n), "prefix": prefix or None}
        return _ranking(self._ask("top", asked, allow_fewer), n)

    def most_common(self, n: int | None = None, **options: Any) -> list[tuple[str | int, int]]:
        """The (key, count) pairs of `top(n)`. Without `n`, of the longest list that the service gives."""
        return [(entry.key, entry.count) for entry in self.top(LONGEST_LIST if n is None else n, **options)]

    def rising(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        allow_fewer: bool = False,
    ) -> Dated[Riser]:
        """Up to `n` keys that clearly gained in a period, against the window before it."""
        answer = self._ask("rising", self._period(last, since, until) | {"n": checks.list_length(n)}, allow_fewer)
        found = Dated(Riser(*(row[name] for name in Riser._fields)) for row in answer["entries"])
        (found.start, found.end), found.once_per = _interval(answer), answer.get("once_per")
        return found

    def bounds(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> tuple[int, int]:
        """(lower, upper): the key's true count is always within them. The period is given as to `top`."""
        answer = self._ask("count", self._period(last, **period), key=key)
        return answer["lower"], answer["count"]

    def estimate(self, key: Key, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The key's count, never under."""
        return int(self._ask("count", self._period(last, **period), key=key)["count"])

    __getitem__ = estimate

    def total_of(self, last: Duration | None = None, **period: Unpack[Within]) -> int:
        """The sum of all counts, exactly."""
        return int(self._ask("top", self._period(last, **period) | {"n": 1})["total"])

    def interval(self, last: Duration | None = None, **period: Unpack[Within]) -> tuple[float, float]:
        """What an answer for a period covers, as (start, end) in epoch seconds."""
        return _interval(self._ask("top", self._period(last, **period) | {"n": 1}))

    def series(
        self, key: Key, last: Duration | None = None, *, step: Duration | None = None, **period: Unpack[Within]
    ) -> list[Point | RankedPoint]:
        """The key's count in each bucket, oldest first, or with its rank in each hour or day of the history."""
        rows = self._ask("series", self._period(last, **period) | _step(step), key=key)["series"]
        return Tabular(map(_point, rows))

    def rankings(
        self, n: int = 10, last: Duration | None = None, *, step: Duration = "1d", **period: Unpack[Within]
    ) -> list[Ranking]:
        """The `top(n)` of each day of the history, or with `step="1h"` of each hour, oldest first."""
        asked = self._period(last, **period) | _step(step) | {"n": checks.list_length(n)}
        return [_ranking(each, n) for each in self._ask("lists", asked)["lists"]]

    def groups(self, last: Duration | None = None, **period: Unpack[Within]) -> dict[str, int]:
        """The exact total of each of the history's groups, largest first."""
        return {row["group"]: row["total"] for row in self._ask("groups", self._period(last, **period))["groups"]}

    def spikes(
        self,
        *,
        last: Duration | None = None,
        since: Time | None = None,
        until: Time | None = None,
        total: bool = False,
        allow_fewer: bool = False,
    ) -> list[Spike]:
        """The surges that are running as a period ends. With `total`, one of all traffic too, whose key is None."""
        answer = self._ask("spikes", self._period(last, since, until) | {"total": json.dumps(bool(total))}, allow_fewer)
        return Tabular(Spike(*surge[:-2]) for surge in _surges(answer, "current"))

    def surges(
        self,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        total: bool = False,
    ) -> list[Surge]:
        """Each surge that ran at some time in a period, with the figures of its first bucket. The newest is first."""
        asked = self._period(last, since, until) | {"total": json.dumps(bool(total))}
        return _surges(self._ask("spikes", asked), "recent")

    def snapshot(self, last: Duration | None = None) -> Trending:
        """A copy of a window, which answers without the service. It has the hidden keys too."""
        self._outbox.try_once()
        return Trending.from_bytes(self._outbox.connections.request("GET", _path("snapshot", self._period(last))))

    def empty_like(self) -> Trending:
        """An empty window with the board's shape, seed and rules, to count in elsewhere and then `merge`."""
        return Trending.from_bytes(self._outbox.connections.request("GET", "/sketch"))

    def merge(self, window: Trending, *, source: str | None = None, batch: int | None = None) -> bool:
        """Add the counts of a window from `empty_like` or `snapshot` to the board. They are on its disk on return.

        A job that may call this again for the same events gives its name as `source`, and rising `batch` numbers. A
        batch that is not above the source's last is not counted, and then this returns False.
        """
        if not isinstance(window, Trending):
            raise TypeError(
                f"a board takes a Trending, such as that of empty_like(), and not a {type(window).__name__}"
            )
        outbox, path = self._outbox, _path("sketch", {"source": source, "batch": batch})
        body, headers = window.to_bytes(), once("application/octet-stream")
        answer = outbox.connections.ask_until(time.monotonic() + self._timeout, "POST", path, body, headers)
        outbox.add_to_tally(tally := tally_of(answer, None, outbox.connections))
        return any(tally) or not window.total

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy all boards of the service into a new folder, which `countmin serve --data` opens."""
        from countmin.client.backup import back_up

        self._outbox.try_once()
        back_up(self._outbox.connections, Path(folder))

    def _period(
        self,
        last: Duration | None,
        since: Time | None = None,
        until: Time | None = None,
        day: Day | None = None,
        group: Key | None = None,
    ) -> dict[str, object]:
        """As parameters. A time without a zone is in that of the board's history, or else in this machine's."""
        zone = self._outbox.connections.zone() if lacks_zone(since) or lacks_zone(until) else None
        period = Period.of(last, since, until, zone)
        times = {name: f"{seconds:f}" for name, seconds in period._asdict().items() if seconds is not None}
        return {**times, "day": day, "group": None if group is None else spelled(group, "group")}

    def _ask(
        self, question: str, parameters: dict[str, object], allow_fewer: bool = True, key: Key | None = None
    ) -> dict[str, Any]:
        self._outbox.try_once()
        connections, text = self._outbox.connections, None if key is None else spelled(key)
        if text and len(text) > _LONGEST_IN_ADDRESS:
            answer = connections.ask("POST", _path(question, parameters), text, {"Content-Type": "text/plain"})
        else:
            answer = connections.ask("GET", _path(question, parameters | {"key": text}))
        if not (
            isinstance(answer, dict) and answer.keys() & {"entries", "count", "series", "current", "lists", "groups"}
        ):
            raise connections.not_a_service(answer)
        for remark in answer.get("remarks", ()):
            warnings.warn(remark, stacklevel=3)
        if "counts_from" in answer and "remarks" not in answer:
            warnings.warn(f"this window counts from {answer['counts_from']}, and lacks earlier events", stacklevel=3)
        if "note" in answer and not allow_fewer:
            warnings.warn(answer["note"], stacklevel=3)
        return answer

    def configure(
        self,
        *,
        windows: Duration | Iterable[Duration] | None = None,
        memory: int | str | None = None,
        normalize: bool | None = None,
        once_per: Duration | None = None,
        bucket: Duration | None = None,
        keep: Duration | None = None,
        timezone: str | None = None,
        public: bool | dict[str, int | bool] | None = None,
    ) -> dict[str, Any]:
        """Make the board, or add to it, and return its settings. What is left out stays as it is."""
        spans = windows if isinstance(windows, Iterable) and not isinstance(windows, str) else [windows]
        options: dict[str, object] = {
            "windows": None if windows is None else [parse_duration(span) for span in spans if span is not None],
            "memory": None if memory is None else parse_size(memory),
            "normalize": normalize,
            "once_per": None if once_per is None else parse_duration(once_per),
            "bucket": None if bucket is None else parse_duration(bucket),
            "keep": None if keep is None else parse_duration(keep),
            "timezone": timezone,
            "public": public,
        }
        options = {name: value for name, value in options.items() if value is not None}
        return dict(self._outbox.connections.ask("PUT", "", json.dumps(options).encode()))

    def hidden(self) -> list[str | dict[str, str]]:
        """The hidden terms. A key that holds one is counted, but is in no list or alarm."""
        return list(self._outbox.connections.ask("GET", "/hidden"))

    def hide(self, *terms: str, match: Literal["anywhere", "word", "key", "exact"] = "anywhere") -> None:
        """Add hidden terms, with effect at once. They `match` anywhere, as words, as the whole key, or exactly."""
        added = terms if match == "anywhere" else [{"term": term, "match": match} for term in terms]
        self._outbox.connections.ask("PATCH", "/hidden", json.dumps({"add": added}).encode())

    def unhide(self, *terms: str | dict[str, str]) -> None:
        """Remove hidden terms. A string removes that term with any `match`."""
        self._outbox.connections.ask("PATCH", "/hidden", json.dumps({"remove": terms}).encode())


def _path(question: str, parameters: dict[str, object]) -> str:
    query = urlencode(
        {name: value for name, value in parameters.items() if value is not None}, errors="surrogateescape"
    )
    return f"/{question}?{query}".removesuffix("?")


def _step(step: Duration | None) -> dict[str, object]:
    return {"step": None if step is None else parse_duration(step)}


def _ranking(answer: dict[str, Any], n: int) -> Ranking:
    ranking = Ranking(Entry(*(row[name] for name in Entry._fields)) for row in answer["entries"])
    (ranking.start, ranking.end), ranking.total = _interval(answer), answer["total"]
    ranking.complete, ranking.once_per = len(ranking) == n or "note" not in answer, answer.get("once_per")
    return ranking


def _point(row: dict[str, Any]) -> Point | RankedPoint:
    point = Point(_seconds(row["start"]), row["count"], row["lower"])
    return RankedPoint(*point, row["rank"]) if "rank" in row else point


def _seconds(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp()


def _interval(answer: dict[str, Any]) -> tuple[float, float]:
    return _seconds(answer["start"]), _seconds(answer["end"])


def _surges(answer: dict[str, Any], name: str) -> list[Surge]:
    if name in answer.get("capped", ()):
        warnings.warn("the list may lack surges: there are too many, or a backfill is still being judged", stacklevel=3)
    rows = (
        row | {each: _seconds(row[each]) for each in ("start", "since", "end") if row[each]} for row in answer[name]
    )
    return Tabular(Surge(**{field: row[field] for field in Surge._fields if field in row}) for row in rows)


def _warn_of_first_left_out(before: Tally, after: Tally) -> None:
    if after.late and not before.late:
        events = number_of(after.late, "late event")
        log.warning("the service left out %s; the client's tally.late counts these and any more", events)
