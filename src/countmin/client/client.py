"""`countmin.Client`: one board of a running service, with the methods of a window."""

import itertools
import json
import logging
import os
import warnings
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from typing import Any, Self
from urllib.parse import urlencode

from countmin.client.connection import Address, Connections
from countmin.client.events import line_of, lines_of, spelled
from countmin.client.outbox import Outbox, Tally
from countmin.messages import number_of
from countmin.periods import Duration, Period, Time
from countmin.server.boards.limits import LONGEST_KEY, LONGEST_LIST
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.sketches.ranking import Entry, Ranking
from countmin.sketches.tabular import Dated, Tabular
from countmin.trending.rising import Riser
from countmin.trending.spikes import Spike
from countmin.trending.surges import Surge
from countmin.trending.trending import Trending
from countmin.trending.window import Point
from countmin.units import parse_duration, parse_size

Key = str | bytes | int

log = logging.getLogger("countmin")


class Client:
    """Counts events on a `board` of the service at `url`, and asks it questions. `token` defaults to COUNTMIN_TOKEN.

    Events wait in a `buffer` of bounded size, and a thread posts them after `delay`, each exactly once, through any
    restart of the service. A call that has waited `timeout` for the service raises a ServiceError. Threads may share a
    client. After a fork each process has a buffer, a tally and connections of its own.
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
        return self._outboxes.setdefault(pid, outbox)

    def add(self, key: Key, count: int = 1, at: float | datetime | None = None, *, user: Key | None = None) -> None:
        """Put an event in the buffer. Its time is `at`, or now. If this raises an error, the event was not added."""
        self._outbox.put(line_of(key, count, at, user), 1)

    def update(self, keys: Any, counts: Any = None, at: Any = None, *, users: Any = None) -> None:
        """Add a batch, as `Trending.update` takes it. The rows of `countmin.read` go as `countmin send` sends them."""
        if not isinstance(keys, RowStream):
            outbox = self._outbox
            for line in lines_of(keys, counts, at, users):
                outbox.put(line, 1)
        elif counts is None and at is None and users is None:
            self._add_rows(keys)
        else:
            raise TypeError("these rows bring their own counts, times and users; name their columns in read()")

    def _add_rows(self, rows: Any) -> None:
        from countmin.pipeline.posts import Posts

        posts, outbox = Posts(rows, LONGEST_KEY), self._outbox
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
        """What the service made of the others: how many were `accepted`, `late`, `future` and `repeats`."""
        return self._outbox.tally

    def top(
        self,
        n: int = 10,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        allow_fewer: bool = False,
    ) -> Ranking:
        """The `n` leading keys. The shortest window that covers the period answers, here and in every question."""
        answer = self._ask("top", Period.of(last, since, until), allow_fewer, n=checks.list_length(n))
        ranking = Ranking(Entry(*(row[name] for name in Entry._fields)) for row in answer["entries"])
        ranking.start, ranking.end = _interval(answer)
        ranking.complete = len(ranking) == n or "note" not in answer
        return ranking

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
        answer = self._ask("rising", Period.of(last, since, until), allow_fewer, n=checks.list_length(n))
        found = Dated(Riser(*(row[name] for name in Riser._fields)) for row in answer["entries"])
        found.start, found.end = _interval(answer)
        return found

    def bounds(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[int, int]:
        """(lower, upper): the key's true count is always within them."""
        answer = self._ask("count", Period.of(last, since, until), key=spelled(key))
        return answer["lower"], answer["count"]

    def estimate(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> int:
        """The key's count, never under."""
        return int(self._ask("count", Period.of(last, since, until), key=spelled(key))["count"])

    __getitem__ = estimate

    def total_of(self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None) -> int:
        """The sum of all counts, exactly."""
        return int(self._ask("top", Period.of(last, since, until), n=1)["total"])

    def interval(
        self, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> tuple[float, float]:
        """What an answer for a period covers, as (start, end) in epoch seconds."""
        return _interval(self._ask("top", Period.of(last, since, until), n=1))

    def series(
        self, key: Key, last: Duration | None = None, *, since: Time | None = None, until: Time | None = None
    ) -> list[Point]:
        """The key's count in each bucket, oldest first."""
        rows = self._ask("series", Period.of(last, since, until), key=spelled(key))["series"]
        return Tabular(Point(_seconds(row["start"]), row["count"], row["lower"]) for row in rows)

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
        answer = self._ask("spikes", Period.of(last, since, until), allow_fewer, total=json.dumps(bool(total)))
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
        return _surges(self._ask("spikes", Period.of(last, since, until), total=json.dumps(bool(total))), "recent")

    def snapshot(self, last: Duration | None = None) -> Trending:
        """A copy of a window, which answers without the service. It has the hidden keys too."""
        self._outbox.try_once()
        return Trending.from_bytes(self._outbox.connections.request("GET", _path("snapshot", Period.of(last))))

    def _ask(self, question: str, period: Period, allow_fewer: bool = True, **parameters: object) -> dict[str, Any]:
        self._outbox.try_once()
        answer = self._outbox.connections.ask("GET", _path(question, period, **parameters))
        if not (isinstance(answer, dict) and answer.keys() & {"entries", "count", "series", "current"}):
            raise self._outbox.connections.not_a_service(answer)
        if "counts_from" in answer:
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
    ) -> dict[str, Any]:
        """Make the board, or add windows to it, and return its settings. What is left out stays as it is."""
        spans = windows if isinstance(windows, Iterable) and not isinstance(windows, str) else [windows]
        options: dict[str, object] = {
            "windows": None if windows is None else [parse_duration(span) for span in spans if span is not None],
            "memory": None if memory is None else parse_size(memory),
            "normalize": normalize,
            "once_per": None if once_per is None else parse_duration(once_per),
        }
        if bucket is not None:
            options["bucket"] = parse_duration(bucket)
        return dict(self._outbox.connections.ask("PUT", "", json.dumps(options).encode()))

    def hidden(self) -> list[str]:
        """The hidden terms. A key that contains one is counted, but is in no list or alarm."""
        return list(self._outbox.connections.ask("GET", "/hidden"))

    def hide(self, *terms: str) -> None:
        """Add hidden terms, with effect at once."""
        self._outbox.connections.ask("PATCH", "/hidden", json.dumps({"add": terms}).encode())

    def unhide(self, *terms: str) -> None:
        """Remove hidden terms."""
        self._outbox.connections.ask("PATCH", "/hidden", json.dumps({"remove": terms}).encode())


def _path(question: str, period: Period, **parameters: object) -> str:
    parameters |= {name: f"{seconds:f}" for name, seconds in period._asdict().items() if seconds is not None}
    return f"/{question}?{urlencode(parameters)}".removesuffix("?")


def _seconds(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp()


def _interval(answer: dict[str, Any]) -> tuple[float, float]:
    return _seconds(answer["start"]), _seconds(answer["end"])


def _surges(answer: dict[str, Any], name: str) -> list[Surge]:
    if name in answer.get("capped", ()):
        warnings.warn("the list may lack surges: there are too many, or a backfill is still being judged", stacklevel=3)
    rows = (
        row | {time: _seconds(row[time]) for time in ("start", "since", "end") if row[time]} for row in answer[name]
    )
    return Tabular(Surge(**{field: row[field] for field in Surge._fields if field in row}) for row in rows)


def _warn_of_first_left_out(before: Tally, after: Tally) -> None:
    for kind, is_first in (("late", after.late > 0 == before.late), ("future", after.future > 0 == before.future)):
        if is_first:
            events = number_of(getattr(after, kind), f"{kind} event")
            log.warning("the service left out %s; the client's tally.%s counts these and any more", events, kind)
