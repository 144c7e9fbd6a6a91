"""A window's spikes, joined into surges."""

from collections.abc import Callable
from typing import Any, NamedTuple

from countmin.sketches.ranking import RawKey
from countmin.trending.spikes import Verdict


class Surge(NamedTuple):
    """A run of buckets in which a key spikes, from `since` to `end`, which is None while it lasts.

    The other figures are those of its first bucket that is still in the window, which begins at `start`.
    """

    key: Any  # str or int; None only for a caller who asked for all traffic
    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float
    since: float
    end: float | None


def surges_of(verdicts: dict[int, Verdict], running: Verdict, start_of: Callable[[int], float]) -> list[Surge]:
    """The surges of these buckets' spikes, newest first."""
    surges: list[Surge] = []
    latest: dict[RawKey | None, int] = {}  # the place of each key's last surge
    for number in sorted(verdicts):
        for raw, spike in verdicts[number].items():
            if raw in verdicts.get(number - 1, ()):
                surges[latest[raw]] = surges[latest[raw]]._replace(end=start_of(number + 1))
            else:
                latest[raw] = len(surges)
                surges.append(Surge(*spike, end=start_of(number + 1)))
    for raw in running:
        surges[latest[raw]] = surges[latest[raw]]._replace(end=None)
    return sorted(surges, key=lambda surge: -surge.start)
