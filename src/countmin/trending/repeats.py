"""The repeat filter by itself, for an owner who feeds several windows and must know first which events count."""

from collections.abc import Sized
from datetime import timedelta
from typing import Any

from countmin._kernel.columns.column import OneTime
from countmin._kernel.window.repeats import Repeats
from countmin.sketches import checks
from countmin.sketches.columns import to_column
from countmin.trending.shape import MICROSECONDS, once_per_microseconds


class Sifted:
    """What a filter made of one batch. `counted` has a byte for each row: 1 if it counts, and 0 if it is a repeat.

    `fingerprints` has eight for each row: the seeded hash of its key and its user, or 0 without a user.
    """

    def __init__(self, repeats: Repeats, counted: bytes, fingerprints: bytes, notes: bytearray) -> None:
        self.counted, self.repeats, self.fingerprints = counted, counted.count(0), fingerprints
        self._filter, self._notes = repeats, notes

    def undo(self) -> None:
        """The batch was not counted after all: if it comes again, its events are no repeats."""
        self._filter.forget(self._notes)
        self._notes = bytearray()


class RepeatFilter:
    """Decides as a Trending with this `once_per` does. Its memory is taken page by page as users come.

    >>> searches = RepeatFilter("1h")
    >>> list(searches.admit(["tea", "tea", "tea", "tea"], ["ann", "bob", "ann", None], 0).counted)
    [1, 1, 0, 1]
    """

    def __init__(self, once_per: float | str | timedelta, seed: int = 0) -> None:
        self._filter, self._seed = Repeats(once_per_microseconds(once_per)), checks.seed(seed)

    @property
    def nbytes(self) -> int:
        return self._filter.nbytes

    @property
    def once_per(self) -> float:
        """In seconds."""
        return self._filter.once_per / MICROSECONDS

    @property
    def remembers(self) -> float:
        """For how many seconds a pair that does not come again is remembered, typically. At most `once_per`."""
        return self._filter.remembers / MICROSECONDS

    def admit(self, keys: Sized, users: Sized, at: Any) -> Sifted:
        """Note a batch as counted. `at` is epoch seconds, or a column of times. A row without a user always counts."""
        one_time = isinstance(at, int | float)
        if len(users) != len(keys) or not (one_time or len(at) == len(keys)):
            raise ValueError(f"there must be a user and a time for each of the {len(keys):,} keys")
        columns = to_column(keys, "keys"), to_column(users, "users", nullable=True)
        times = OneTime(at) if one_time else to_column(at, "times")
        return Sifted(self._filter, *self._filter.admit(*columns, times, len(keys), self._seed))

    def step_back(self, seconds: float) -> None:
        """The clock has been set back by this much. What is remembered keeps its age."""
        self._filter.offset += round(seconds * MICROSECONDS)
