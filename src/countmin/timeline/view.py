"""What a store must give for its questions to be answered: a timeline, which has a view of each period."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, Protocol

from countmin._kernel.core.base import HashedKey, shaped
from countmin.sketches.changes import Changes, largest, total_for_shares
from countmin.sketches.ranking import Bounds, Ranking, rank, to_key
from countmin.timeline.bucket import Bucket
from countmin.timeline.net import NetBucket
from countmin.timeline.query import Query

RANKED = 100  # a series gives a key's rank if it is among this many leaders
_FEWEST_COMPARED = 128  # leaders of each period among which changes are looked for first


class Keys(NamedTuple):
    """How a store reads the keys and the prefixes that it is asked about: by its rules, and with its seed."""

    hashed: Callable[[object], HashedKey]
    prefix: Callable[[str | bytes], bytes]


class View(NamedTuple):
    """The counts from `start` to just before `end`. Both are None for all of a store that has no events.

    Two views with the same `version` have the same counts. It is None while those may still change.
    """

    start: float | None
    end: float | None
    bucket: Bucket
    keys: Keys
    version: Hashable = None

    def less(self, losses: Bucket) -> "View":
        """Return the view of the net counts, given the losses of the same period."""
        return self._replace(bucket=NetBucket(self.bucket, losses, self.keys.hashed))

    def top(self, n: int, prefix: str | bytes = "") -> Ranking:
        rows, rival = self.bucket.leaders(n, self.keys.prefix(prefix))
        ranking = rank(rows, rival, n, self.bucket.floors, strict=False)
        ranking.start, ranking.end = self.start, self.end
        ranking.total = self.bucket.total
        ranking.note = self.bucket.long_keys_remark()
        return ranking

    def rank_of(self, key: HashedKey) -> int | None:
        """Return the key's place among the leaders, from 1, or None if it is not among the first RANKED."""
        places = {entry.key: place for place, entry in enumerate(self.top(RANKED), 1)}
        return places.get(to_key(key.raw))

    def changes(self, before: "View", n: int, share: bool) -> Changes:
        """Return the `n` keys that rose or fell most since an earlier view."""
        totals = before.bucket.total, self.bucket.total
        divisors = (_divisor_of(before.bucket), _divisor_of(self.bucket)) if share else None
        rough = self._largest_changes(before.bucket.roughly(), self.bucket.roughly(), n, divisors)
        found = largest(self._bounds_in_both(before.bucket, self.bucket, [each.key for each in rough]), n, divisors)
        found.start, found.end = self.start, self.end
        found.totals = totals
        found.exact = not any(side.floors.bound for side in _sides_of(before.bucket) + _sides_of(self.bucket))
        return found

    def _largest_changes(self, before: Bucket, now: Bucket, n: int, divisors: tuple[int, int] | None) -> Changes:
        """Compare the leaders of two buckets, and ever more of them, until no other key can be on the list.

        That is so once no other tracked key has counts that could make up the list's last change.
        """
        length = max(2 * n, _FEWEST_COMPARED)
        by_before, by_now = divisors or (1, 1)
        while True:
            keys_before, gain_before, loss_before = _leading_keys(before, length)
            keys_now, gain_now, loss_now = _leading_keys(now, length)
            found = largest(self._bounds_in_both(before, now, list(keys_before | keys_now)), n, divisors)
            last_change = abs(found[-1].change) if found and len(found) == n else 0
            rise = gain_now / by_now + loss_before / by_before
            fall = gain_before / by_before + loss_now / by_now
            if not n or not (rise or fall) or max(rise, fall) < last_change:
                return found
            length *= 8

    def _bounds_in_both(
        self, before: Bucket, now: Bucket, keys: list[str | int]
    ) -> Iterable[tuple[str | int, Bounds, Bounds]]:
        hashed = [self.keys.hashed(shaped(key)) for key in keys]
        return zip(keys, before.bounds(hashed), now.bounds(hashed), strict=True)


def _sides_of(bucket: Bucket) -> list[Bucket]:
    """Return a bucket's gains, and its losses if it has any."""
    return [bucket.gains, bucket.losses] if isinstance(bucket, NetBucket) else [bucket]


def _leading_keys(bucket: Bucket, n: int) -> tuple[set[str | int], int, int]:
    """Return the keys that gained or lost most, and the most that another has gained, and lost, above the floor."""
    keys, rivals = set[str | int](), [0, 0]
    for place, side in enumerate(_sides_of(bucket)):
        rows, rival = side.leaders(n, b"")
        keys.update(to_key(row[0]) for row in rows)
        rivals[place] = rival if rival > side.floors.bound else 0
    return keys, rivals[0], rivals[1]


def _divisor_of(bucket: Bucket) -> int:
    return total_for_shares(bucket.total, has_events=any(side.total for side in _sides_of(bucket)))


class Steps(NamedTuple):
    """A period in `size` parts of about `length` seconds, oldest first. Each view is made when it is reached."""

    length: float
    size: int
    views: Iterable[View]
    are_ranked: bool = True  # a window's own buckets are not, since ranking each would take far longer than counting


@dataclasses.dataclass(slots=True)
class Caveats:
    """What a store has to say of the answer that is being made. The fields are those of `Dated`."""

    remarks: tuple[str, ...] = ()
    counts_from: float | None = None
    once_per: float | None = None
    rounded: str | None = None

    def remark(self, remark: str) -> None:
        if remark not in self.remarks:
            self.remarks += (remark,)


class Timeline(Protocol):
    """A window or a history at one moment, for one question. It raises ValueError for a period that it cannot show."""

    keys: Keys
    caveats: Caveats

    def view(self, query: Query) -> View:
        """Return the buckets that cover the period."""

    def steps(self, query: Query) -> Steps:
        """Return the period cut into the query's steps, or into those that suit the store."""

    def before(self, view: View) -> View:
        """Return the period of the same length that ends where this one starts."""
