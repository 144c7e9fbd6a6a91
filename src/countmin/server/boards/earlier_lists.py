"""A window's list as it was a little earlier. Once events have left the window, it cannot be worked out again."""

from collections import deque
from typing import NamedTuple

from countmin.trending.rising import recent_buckets
from countmin.trending.window import Window

LENGTH = 100


class EarlierList(NamedTuple):
    """The leading keys at the end of the bucket with this number."""

    number: int
    keys: list[str]


class EarlierLists:
    """It notes the list twelve times in a window's length. Callers hold the window's lock."""

    def __init__(self) -> None:
        self._lists: deque[EarlierList] = deque(maxlen=2)

    def note(self, window: Window) -> None:
        numbers = window._buckets()
        if not self._lists or not 0 < numbers[-1] - self._lists[-1].number < recent_buckets(len(numbers)):
            self._lists.append(EarlierList(numbers[-1], leaders(window)))

    def as_of(self, number: int, newest: int) -> EarlierList | None:
        """The latest from up to this bucket, or else the oldest."""
        noted = [each for each in self._lists if each.number < newest]  # the clock may have stepped back
        return next((each for each in reversed(noted) if each.number <= number), noted[0] if noted else None)


def leaders(window: Window, since: float | None = None, until: float | None = None) -> list[str]:
    return [str(entry.key) for entry in window.top(LENGTH, since=since, until=until, allow_fewer=True)]
