"""Which keys a public list may show: those that surely have `min_count` different users.

A count is of events, and one user may add one for each `once_per`. Within one `once_per`, though, every event that
counts is another user's. So a key must reach `min_count` in some stretch of buckets that is no longer than that.
"""

import math
from itertools import accumulate

from countmin.server.boards.answers import PublicEntry
from countmin.server.boards.settings import PublicList
from countmin.server.boards.window import BoardWindow
from countmin.text.units import MICROS_PER_SECOND
from countmin.trending.shape import SHORTEST_BUCKET


def entries_of(window: BoardWindow, last: float | None, prefix: str | bytes, shown: PublicList) -> list[PublicEntry]:
    """Return the public list of a window that the caller holds, highest count first."""
    start, end = window.interval(last) or (0, 0)
    if shown.require_user:
        start = max(start, window.users_known_from)
    if start >= end:
        return []
    found = window.top(shown.top, since=start, prefix=prefix, allow_fewer=True)
    entries = [PublicEntry(str(entry.key), entry.lower) for entry in found if entry.lower >= shown.min_count]
    remembered = window.once_per if window.shorter_once_per is None else window.shorter_once_per
    if window.has_users and remembered < round(end - start, 6):
        entries = [each for each in entries if _fewest_users(window, each.key, start, remembered) >= shown.min_count]
    return sorted(entries, key=lambda entry: -entry.count)


def _fewest_users(window: BoardWindow, key: str, since: float, once_per: float) -> int:
    """Return how many different users it takes, at the least, to give a key the counts that it has."""
    lowers, _ = window.bounds_by_bucket(key, since=since)
    pause, bucket = max(round(once_per * MICROS_PER_SECOND), SHORTEST_BUCKET), round(window.bucket * MICROS_PER_SECOND)
    if pause < bucket:
        most_of_one_user = math.ceil(bucket / pause)
        return -(-max(lowers) // most_of_one_user)
    sums, stretch = [0, *accumulate(lowers)], pause // bucket
    return max(later - earlier for earlier, later in zip(sums, sums[stretch:], strict=False))
