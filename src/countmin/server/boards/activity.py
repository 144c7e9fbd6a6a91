"""What a board has been sent since the server started, in all and second by second."""

import collections
import operator
import time
from collections.abc import Iterable
from typing import NamedTuple

from countmin.server.boards.advances import TopicAdvance, is_of_topic
from countmin.server.boards.events import PostCounts
from countmin.storage.offsets import Offsets

SECONDS = 60  # for which the traffic of each second is kept


class Traffic(NamedTuple):
    """Numbers of events, by outcome, and the sum of the accepted ones' counts."""

    accepted: int = 0
    late: int = 0
    repeats: int = 0
    weight: int = 0

    def plus(self, other: "Traffic") -> "Traffic":
        return Traffic(*map(operator.add, self, other))


class Lag(NamedTuple):
    """How far a board is behind a topic."""

    messages: int | None  # that were still to come; None until a sender has said so
    as_of: float  # by `time.monotonic`


class Activity:
    """A board's traffic and lags, for the metrics and the dashboard. One thread writes, and any may read."""

    def __init__(self, stored: Iterable[Offsets]) -> None:
        self.total = Traffic()
        self.replays = 0  # posts that had been counted before
        # By source. It is replaced, never changed, since other threads go through it.
        self.lags = {each.source: Lag(None, time.monotonic()) for each in stored if is_of_topic(each)}
        self._seconds: collections.deque[tuple[int, Traffic]] = collections.deque(maxlen=SECONDS + 1)
        self._since = int(time.monotonic())

    def note_lag(self, advance: TopicAdvance) -> None:
        self.lags = self.lags | {advance.source: Lag(advance.lag, time.monotonic() - advance.lag_age)}

    def observe(self, tally: PostCounts, weight: int) -> None:
        """Add a post that has been committed."""
        traffic = Traffic(tally.accepted, tally.late, tally.repeats or 0, weight)
        second = int(time.monotonic())
        self.total = self.total.plus(traffic)
        if self._seconds and self._seconds[-1][0] == second:
            self._seconds[-1] = second, self._seconds[-1][1].plus(traffic)
        else:
            self._seconds.append((second, traffic))

    def by_second(self) -> list[Traffic]:
        """Return what arrived in each whole second of the last minute, or since the start, oldest first."""
        now = int(time.monotonic())
        known = dict(self._seconds.copy())
        return [known.get(second, Traffic()) for second in range(max(now - SECONDS, self._since), now)]

    def forget_seconds(self) -> None:
        """Have `by_second` begin anew with the next second."""
        self._since = int(time.monotonic()) + 1
