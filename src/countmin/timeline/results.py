"""The results that only questions about time have. `Ranking` and `Changes` are those of any sketch."""

from typing import NamedTuple

from countmin.sketches.ranking import RankedPoint, Ranking
from countmin.sketches.ruled import Found
from countmin.sketches.tabular import Dated


class Point(NamedTuple):
    """The bucket that begins at `start` (epoch seconds), where a key's true count is from `lower` to `count`."""

    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int


class GroupTotal(NamedTuple):
    group: str
    total: int


class KeyCounts(Dated[Found]):
    """The counts of some keys, in the order in which they were asked for. `total` is the sum of all keys' counts."""

    total: int = 0


class Series(Dated[Point | RankedPoint]):
    """The counts of one `key` in each step of a period, oldest first. `bucket` is the seconds of a whole step."""

    key: str | int = ""
    bucket: float = 0


class Rankings(Dated[Ranking]):
    """The list of each step of a period, oldest first."""


class PeriodGroups(Dated[GroupTotal]):
    """The groups that have events in a period, largest first."""
