"""The public rate limiter."""

import math
import os
from typing import Any, NamedTuple

from countmin.limiter.file import open_private, open_shared
from countmin.limiter.header import LimiterSettings
from countmin.limiter.leaders import leaders_of
from countmin.sketches import checks
from countmin.sketches.ranking import Ranking
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_size
from countmin.timeline.query import Duration

HIGHEST_LIMIT = 10**15


class Verdict(NamedTuple):
    """A limiter's answer to one request. It is true if the request is `allowed`.

    `remaining` is how much more the key could use at once. `retry_after` is 0 for an allowed request. For a refused one
    it is the seconds until the same request would fit, and infinite if its cost is above the limit.
    """

    allowed: bool
    remaining: int
    retry_after: float

    def __bool__(self) -> bool:
        return self.allowed


class Limiter:
    """Allows each key `limit` requests `per` period, in all the processes that open the same `path`.

    Without a path, it is shared by the threads and the forks of this process. Its `memory` never grows, and no flood of
    other keys lets a key pass its limit. A flood can only make it refuse a little early.

    >>> limiter = Limiter(2, per="1h")
    >>> [bool(limiter.hit("192.0.2.1")) for _ in range(3)]
    [True, True, False]
    >>> limiter.hit("192.0.2.2").remaining
    1
    """

    def __init__(
        self, limit: int, per: Duration, *, path: str | os.PathLike[str] | None = None, memory: int | str = "32MiB"
    ) -> None:
        self._settings = LimiterSettings.of(checks.whole("limit", limit, 1, HIGHEST_LIMIT), per, memory)
        self._limit, self._length = self._settings.limit, self._settings.period
        self._path = None if path is None else os.path.abspath(path)
        self._periods = open_private(self._settings) if self._path is None else open_shared(self._path, self._settings)

    @property
    def limit(self) -> int:
        """How much each key may use in a period."""
        return self._limit

    @property
    def per(self) -> float:
        """The length of a period, in seconds."""
        return self._length / MICROS_PER_SECOND

    def hit(self, key: str | bytes | int, cost: int = 1) -> Verdict:
        """Ask for one request of this key. If it is allowed, it uses `cost` of the key's allowance.

        A refused request uses none. A cost of 0 only tells what remains.
        """
        if type(cost) is not int:
            cost = checks.whole("cost", cost, 0, checks.MAX_TOTAL)
        allowed, previous, current, left = self._periods.hit(key, cost, self._limit, 0)
        remaining = self._limit - current + previous * left // -self._length  # the last period's share is rounded up
        retry_after = 0.0 if allowed else self._wait_for(cost, previous, current, left)
        return tuple.__new__(Verdict, (allowed, remaining if remaining > 0 else 0, retry_after))  # twice as quick

    def _wait_for(self, cost: int, previous: int, current: int, left: int) -> float:
        """Return the seconds until a refused request fits, as the weight of what the key has used falls."""
        room = self._limit - cost
        if room < 0:
            return math.inf
        if current <= room:
            return (left - (room - current) * self._length // previous) / MICROS_PER_SECOND
        return (left + self._length - room * self._length // current) / MICROS_PER_SECOND  # into the next period

    def clear(self, key: str | bytes | int) -> None:
        """Give one key its whole allowance back. No other key gains by that."""
        self._periods.clear(key)

    def top(self, n: int = 10) -> Ranking:
        """The `n` keys that asked most in the last period and the current one, refused requests included."""
        return leaders_of(self._periods, n)

    def __repr__(self) -> str:
        per, memory = format_duration(self.per), format_size(self._settings.memory)
        return f"{type(self).__name__}({self._limit}, per={per!r}, path={self._path!r}, memory={memory!r})"

    def __getstate__(self) -> dict[str, Any]:
        if self._path is None:
            raise TypeError("only a fork can share a Limiter without a path; give it a path")
        return {name: value for name, value in vars(self).items() if name != "_periods"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._periods = open_shared(state["_path"], self._settings)
