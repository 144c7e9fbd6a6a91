"""What a board has been sent since the server started, in all and second by second."""

import collections
import time
from collections.abc import Iterable
from typing import NamedTuple

from countmin.server.boards.advances import TopicAdvance, is_of_topic
from countmin.server.boards.events import PostCounts
from countmin.storage.offsets import Offsets

SECONDS = 60


class Traffic(NamedTuple):
    """Numbers of events, by outcome, and the sum of the accepted ones' counts."""

    accepted: int = 0
    late: int = 0
    repeats: int = 0
    weight: int = 0

    def plus(self, other: "Traffic") -> "Traffic":
        return Traffic(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Lag(NamedTuple):
    """How many messages of a topic were still to come, and when, by `time.monotonic`."""

    messages: int | None
    as_of: float


class Activity:
    """One thread writes; any may read. The lags of the `stored` topics are unknown, and age from the start."""

    def __init__(self, stored: Iterable[Offsets]) -> None:
        self.total, self.replays = Traffic(), 0
        self._seconds: collections.deque[tuple[int, Traffic]] = collections.deque(maxlen=SECONDS + 1)
        self._since = int(time.monotonic())
        self.lags = {each.source: Lag(None, time.monotonic()) for each in stored if is_of_topic(each)}

    def note_lag(self, advance: TopicAdvance) -> None:
        """`lags` is replaced, never changed, since other threads go through it."""
        self.lags = self.lags | {advance.source: Lag(advance.lag, time.monotonic() - advance.lag_age)}

    def observe(self, tally: PostCounts, weight: int) -> None:
        traffic, second = Traffic(tally.accepted, tally.late, tally.repeats or 0, weight), int(time.monotonic())
        self.total = self.total.plus(traffic)
        if self._seconds and self._seconds[-1][0] == second:
            self._seconds[-1] = second, self._seconds[-1][1].plus(traffic)
        else:
            self._seconds.append((second, traffic))

    def by_second(self) -> list[Traffic]:
        """What arrived in each whole second of the last minute, or since the start; oldest first."""
        now, known = int(time.monotonic()), dict(self._seconds.copy())
        return [known.get(second, Traffic()) for second in range(max(now - SECONDS, self._since), now)]

    def forget_seconds(self) -> None:
        self._since = int(time.monotonic()) + 1
