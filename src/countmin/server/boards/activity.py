"""What a board has been sent since the server started, in all and second by second."""

import collections
import time
from typing import NamedTuple

from countmin.server.boards.events import PostCounts

SECONDS = 60


class Traffic(NamedTuple):
    """Numbers of events, by outcome, and the sum of the accepted ones' counts."""

    accepted: int = 0
    late: int = 0
    repeats: int = 0
    weight: int = 0

    def plus(self, other: "Traffic") -> "Traffic":
        return Traffic(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Activity:
    """One thread writes; any may read."""

    def __init__(self) -> None:
        self.total, self.replays = Traffic(), 0
        self._seconds: collections.deque[tuple[int, Traffic]] = collections.deque(maxlen=SECONDS + 1)
        self._since = int(time.monotonic())
        self.lags: dict[str, tuple[int, float]] = {}  # by topic, with when its sender said so; replaced, never changed

    def note_lag(self, source: str, messages: int) -> None:
        self.lags = self.lags | {source: (messages, time.monotonic())}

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
