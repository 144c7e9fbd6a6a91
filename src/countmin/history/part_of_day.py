"""Some hours of one day, in which a user counts once for a key, as in the whole day.

An hour counts each of its users once, and so does the day. A user who returns in a later hour is in both hours, so the
sum of some hours can be too high, even higher than the day. Nothing records who returned. But the day bounds it:

    upper = the lesser of the hours' sum and the day
    lower = the greater of the highest hour and the day less its other hours
"""

from collections.abc import Sequence
from typing import NamedTuple

from countmin._kernel.core.base import HashedKey
from countmin.history.buckets import GroupedBucket, group_totals_of, summed_bounds, total_of
from countmin.sketches.ranking import Bounds


class PartOfDay(NamedTuple):
    """Each of the `hours`, the `day` and the `other_hours` is a list of buckets: the stored ones, and the late events.

    Without `has_returning_users`, no user is in two of the hours, so they add up exactly.
    """

    hours: list[list[GroupedBucket]]
    day: list[GroupedBucket]
    other_hours: list[GroupedBucket]
    has_returning_users: bool

    @property
    def buckets(self) -> list[GroupedBucket]:
        return [bucket for hour in self.hours for bucket in hour]

    @property
    def total(self) -> int:
        total = total_of(self.buckets)
        return min(total, total_of(self.day)) if self.has_returning_users else total

    def group_totals(self) -> dict[bytes, int]:
        totals = group_totals_of(self.buckets)
        return totals & group_totals_of(self.day) if self.has_returning_users else totals

    def bounds(self, keys: Sequence[HashedKey], seed: int) -> list[Bounds]:
        if not self.has_returning_users:
            return self._within_day(summed_bounds(self.buckets, keys, seed), keys, seed)
        by_hour = zip(*(summed_bounds(hour, keys, seed) for hour in self.hours), strict=True)
        in_day = summed_bounds(self.day, keys, seed)
        in_others = summed_bounds(self.other_hours, keys, seed)
        found = []
        for hours, (day_lower, day_upper), (_, others_upper) in zip(by_hour, in_day, in_others, strict=True):
            lowers, uppers = zip(*hours, strict=True)
            found.append((max(*lowers, day_lower - others_upper), min(sum(uppers), day_upper)))
        return found

    def _within_day(self, sums: list[Bounds], keys: Sequence[HashedKey], seed: int) -> list[Bounds]:
        """Return the sums, each no higher than the day's. The day is not read if they are all exact."""
        if all(lower == upper for lower, upper in sums):
            return sums
        in_day = summed_bounds(self.day, keys, seed)
        return [(lower, min(upper, day_upper)) for (lower, upper), (_, day_upper) in zip(sums, in_day, strict=True)]
