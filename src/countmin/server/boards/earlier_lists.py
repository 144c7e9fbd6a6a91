"""A window's list as it was a little earlier. Once events have left the window, it cannot be worked out again."""

from collections import deque
from typing import NamedTuple, Protocol

from countmin.sketches.ranking import Ranking
from countmin.trending.shape import recent_buckets

LENGTH = 100


class ListedWindow(Protocol):
    """A board's window, which holds its EarlierLists."""

    @property
    def numbers(self) -> range: ...

    def top(self, n: int, *, since: float | None, until: float | None, allow_fewer: bool) -> Ranking: ...


class EarlierList(NamedTuple):
    """The leading keys at the end of the bucket with this number."""

    number: int
    keys: list[str]


class EarlierLists:
    """Notes a window's list twelve times in its length, and keeps the last two. Callers hold the window's lock."""

    def __init__(self) -> None:
        self._lists: deque[EarlierList] = deque(maxlen=2)

    def note(self, window: ListedWindow) -> None:
        numbers = window.numbers
        if not self._lists or not 0 < numbers[-1] - self._lists[-1].number < recent_buckets(len(numbers)):
            self._lists.append(EarlierList(numbers[-1], leaders(window)))

    def as_of(self, number: int, newest: int) -> EarlierList | None:
        """Return the latest list from up to this bucket, or else the oldest."""
        noted = [each for each in self._lists if each.number < newest]  # the clock may have stepped back
        return next((each for each in reversed(noted) if each.number <= number), noted[0] if noted else None)


def leaders(window: ListedWindow, since: float | None = None, until: float | None = None) -> list[str]:
    return [str(entry.key) for entry in window.top(LENGTH, since=since, until=until, allow_fewer=True)]
