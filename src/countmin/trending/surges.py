"""Surges: as a caller gets them, and as a window keeps them."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from countmin._kernel.window.baseline import score
from countmin.sketches.ranking import RawKey
from countmin.trending.tallies import PeakAndTotal, SurgeTally

CALM = 3  # finished buckets with events, near the expectation, that end a surge
SILENT = 10  # buckets after which a surge has ended even if they have no events
ROOM = 1 << 20  # bytes that a window's surges may take
_RUN_BYTES = 320  # what one takes besides its key
_NOTHING_COUNTED = SurgeTally()


class _SurgeFields(NamedTuple):
    key: Any  # str or int; None only for a caller who asked for all traffic
    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float
    since: float
    end: float | None
    new_normal: bool = False


class Surge(PeakAndTotal, _SurgeFields):
    """A key that was far above its expectation from `since` to `end`, which is None while it lasts.

    `count`, `expected` and `score` are those of its first bucket, which begins at `start`. `new_normal` says that it
    ended only because it had lasted so long. Beside the tuple's items, `peak` is the key's highest count in a bucket of
    the surge so far, and `total` is the sum of its counts.
    """


@dataclasses.dataclass(slots=True)
class SurgeRun:
    """A surge as a window keeps it: a run of buckets, with the figures of the first."""

    raw: RawKey | None  # None for all traffic
    first: int  # the number of the bucket in which it began
    last: int  # and of the last in which it was high
    count: int
    expected: float
    score: float
    weight: float  # how many buckets of the baseline stood behind `expected`
    burstiness: float
    crowd: float = 0  # the count of the median other leader when it began; 0 if that is not known
    tally: SurgeTally = _NOTHING_COUNTED

    def score_of(self, count: int, growth: float = 1) -> float:
        """Return the score of a later bucket's count, when the other traffic has grown by this factor."""
        return score(count, self.expected * growth, self.weight / growth, self.burstiness)

    def overlaps(self, other: Self) -> bool:
        return self.first <= other.last and other.first <= self.last


def joined(runs: Iterable[SurgeRun]) -> list[SurgeRun]:
    """Join the runs of a key that overlap or adjoin, by extending the earlier. Return what is left, oldest first."""
    kept: list[SurgeRun] = []
    latest: dict[RawKey | None, SurgeRun] = {}
    for run in sorted(runs, key=lambda run: run.first):
        if (earlier := latest.get(run.raw)) and run.first <= earlier.last + 1:
            earlier.last = max(earlier.last, run.last)
        else:
            latest[run.raw] = run
            kept.append(run)
    return kept


def size_of(run: SurgeRun) -> int:
    return _RUN_BYTES + (len(run.raw) if isinstance(run.raw, bytes) else 0)


def in_order(runs: Iterable[SurgeRun]) -> list[SurgeRun]:
    """Return the runs newest first, and of those that began together the highest score first."""
    return sorted(runs, key=lambda run: (-run.first, -run.score, run.raw is not None, run.raw))
