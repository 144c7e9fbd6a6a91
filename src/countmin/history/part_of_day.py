"""Some hours of one day, in which a user counts once for a key, as in the whole day.

An hour counts each of its users once, and so does the day. A user who returns in a later hour is in both hours, so the
sum of some hours can be too high, even higher than the day. Nothing records who returned. But the day bounds it:

    upper = the lesser of the hours' sum and the day
    lower = the greater of the highest hour and the day less its other hours
"""

from collections.abc import Callable
from typing import NamedTuple

from countmin.history.buckets import GroupedBucket, group_totals_of, total_of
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

    def bounds(self, bounds_in: Callable[[list[GroupedBucket]], list[Bounds]]) -> list[Bounds]:
        """Return the bounds of some keys, given a function that adds up their bounds in any buckets."""
        if not self.has_returning_users:
            sums = bounds_in(self.buckets)
            if all(lower == upper for lower, upper in sums):  # the day need not be read
                return sums
            with_day = zip(sums, bounds_in(self.day), strict=True)
            return [(lower, min(upper, day_upper)) for (lower, upper), (_, day_upper) in with_day]
        by_hour = zip(*map(bounds_in, self.hours), strict=True)
        found = []
        for hours, day, others in zip(by_hour, bounds_in(self.day), bounds_in(self.other_hours), strict=True):
            lowers, uppers = zip(*hours, strict=True)
            (day_lower, day_upper), (_, others_upper) = day, others
            found.append((max(*lowers, day_lower - others_upper), min(sum(uppers), day_upper)))
        return found
