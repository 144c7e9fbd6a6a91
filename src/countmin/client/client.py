"""`countmin.Client`: one board of a running service, with the methods of a window and a history."""

import itertools
import json
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, Self, cast

from countmin.client import asking
from countmin.client.batches import pieces_of
from countmin.client.connection import Address, Connections, keep_trying
from countmin.client.events import line_of
from countmin.client.outbox import Outbox, Tally, once, tally_of
from countmin.client.termination import flush_on_termination
from countmin.server.boards.limits import LONGEST_LIST
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.sketches.tabular import Dated, Tabular
from countmin.text.messages import number_of
from countmin.text.units import parse_duration, parse_size
from countmin.timeline.asking import Askable
from countmin.timeline.encoding import row_from_json
from countmin.timeline.query import Duration, Query, Time
from countmin.timeline.questions import Question, Result
from countmin.trending.rising import Riser
from countmin.trending.spikes import Spike
from countmin.trending.surges import Surge
from countmin.trending.trending import Trending
from countmin.trending.window import RISING

Key = str | bytes | int

log = logging.getLogger("countmin")


class Client(Askable):
    """Counts events on a `board` of the service at `url`, and asks it questions. `token` defaults to COUNTMIN_TOKEN.

    Events wait in a `buffer` of bounded size, and a thread posts them after `delay`, each exactly once, through any
    restart of the service. A call that has waited `timeout` for the service raises a ServiceError. Threads may share a
    client. After a fork each process has a buffer, a tally and connections of its own. The buffer is flushed at
    exit, and on SIGTERM unless the program handles that itself.

    A question goes to the shortest window that covers its period, or else to the board's history.
    """

    __iter__ = None  # or `in` would ask the service for the keys 0, 1, 2 and so on
    _REFUSES_SHORT_LISTS = False  # the caller cannot give the board more memory; the list's `complete` tells
    key_type = str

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
        at: Time | None = None,
        *,
        user: Key | None = None,
        group: Key | None = None,
    ) -> None:
        """Put an event in the buffer. If this raises an error, the event was not added.

        Its time is `at`, or now. A time without a zone is in the board's, or if the board has none in this machine's.
        """
        self._outbox.put(line_of(key, count, at, user, group), 1)

    def update(self, keys: Any, counts: Any = None, at: Any = None, *, users: Any = None, groups: Any = None) -> None:
        """Add a batch, as `History.update` takes it. The rows of `countmin.read` go as `countmin send` sends them."""
        if not isinstance(keys, RowStream):
            outbox = self._outbox
            for lines, events in pieces_of(keys, counts, at, users, groups):
                outbox.put(lines, events)
        elif all(column is None for column in (counts, at, users, groups)):
            self._add_rows(keys)
        else:
            raise TypeError("these rows bring their own counts, times and users; name their columns in read()")

    def _add_rows(self, rows: Any) -> None:
        """Send the rows of `countmin.read`, as `countmin send` does."""
        from countmin.client.row_encoder import RowEncoder
        from countmin.client.topics import TopicSender

        outbox = self._outbox
        encoder = RowEncoder.for_board(rows, lambda: outbox.connections.zone(self._timeout))
        if encoder.is_topic:
            TopicSender(rows, encoder, outbox, self._timeout, log.warning).run()
            return
        with closing(encoder.of_pipes()) as of_pipes:
            for piece in filter(None, itertools.chain(encoder.of_files(), of_pipes)):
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

    @property
    def timezone(self) -> tzinfo | None:
        """The zone of the board's history, or None if it has none."""
        return self._outbox.connections.zone()

    def __getitem__(self, key: Key) -> int:
        return self.estimate(key)

    def most_common(self, n: int | None = None, **options: Any) -> list[tuple[str | int, int]]:
        """The (key, count) pairs of `top(n)`. Without `n`, of the longest list that the service gives."""
        return super().most_common(LONGEST_LIST if n is None else n, **options)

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
        query = self._query(last, {"since": since, "until": until})
        answer = self._alarms("rising", query, allow_fewer, n=checks.list_length(n))
        return cast(Dated[Riser], self._decoded(RISING.from_json, answer))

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
        query = self._query(last, {"since": since, "until": until})
        return self._surges(self._alarms("spikes", query, allow_fewer, total=bool(total)), "current", _spike_from)

    def surges(
        self,
        last: Duration | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
        total: bool = False,
    ) -> list[Surge]:
        """Each surge that ran at some time in a period, with its first bucket, peak and total. The newest is first."""
        query = self._query(last, {"since": since, "until": until})
        return self._surges(self._alarms("spikes", query, allow_fewer=True, total=bool(total)), "recent", _surge_from)

    def snapshot(self, last: Duration | None = None) -> Trending:
        """A copy of a window, which answers without the service. It has the hidden keys too."""
        self._outbox.try_once()
        return Trending.from_bytes(
            self._outbox.connections.request("GET", asking.path_of("snapshot", {"last": last and parse_duration(last)}))
        )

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
        outbox, path = self._outbox, asking.path_of("sketch", {"source": source, "batch": batch})
        body, headers = window.to_bytes(), once("application/octet-stream")
        answer = keep_trying(lambda: outbox.connections.ask("POST", path, body, headers), self._timeout)
        outbox.add_to_tally(tally := tally_of(answer, None, outbox.connections))
        return any(tally) or not window.total

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy all boards of the service into a new folder, which `countmin serve --data` opens."""
        from countmin.client.backup import back_up

        self._outbox.try_once()
        back_up(self._outbox.connections, Path(folder))

    def _zone(self) -> tzinfo | None:
        return self.timezone

    def _all_looked_up(self, keys: Sequence[Key]) -> list[Key]:
        return list(keys)  # the board spells them

    def _answer(self, question: Question[Result], query: Query, **arguments: Any) -> Result:
        self._outbox.try_once()
        answers = asking.answers(self._outbox.connections, question.name, query, arguments)
        result, *more = (cast(Result, self._decoded(question.form.from_json, answer)) for answer in answers)
        result.extend(itertools.chain.from_iterable(more))
        return result

    def _alarms(self, name: str, query: Query, allow_fewer: bool, **arguments: Any) -> dict[str, Any]:
        """Return the JSON of what rises or spikes, and warn the caller of a public method of what it lacks."""
        self._outbox.try_once()
        answer: dict[str, Any] = next(asking.answers(self._outbox.connections, name, query, arguments))
        for remark in answer.get("remarks", ()):
            warnings.warn(remark, stacklevel=3)
        if "note" in answer and not allow_fewer:
            warnings.warn(answer["note"], stacklevel=3)
        return answer

    def _surges(self, answer: dict[str, Any], name: str, read_row: Callable[[Any], Any]) -> list[Any]:
        if name in answer.get("capped", ()):
            warnings.warn(
                "the list may lack surges: there are too many, or a backfill is still being judged", stacklevel=3
            )
        return Tabular(self._decoded(lambda found: list(map(read_row, found[name])), answer))

    def _decoded(self, decode: Callable[[Any], Any], answer: object) -> Any:
        try:
            return decode(answer)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise self._outbox.connections.not_a_service(answer) from None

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


def _warn_of_first_left_out(before: Tally, after: Tally) -> None:
    if after.late and not before.late:
        events = number_of(after.late, "late event")
        log.warning("the service left out %s; the client's tally.late counts these and any more", events)


def _spike_from(row: dict[str, Any]) -> Spike:
    return Spike(*row_from_json([Spike], row))


def _surge_from(row: dict[str, Any]) -> Surge:
    return Surge(*row_from_json([Surge], row), peak=row.get("peak"), total=row.get("total"))  # older servers lack them
