"""Makes a coarse table bound the buckets that were counted without one."""

from collections.abc import Iterable

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import COARSE_TABLE_DEPTH, Table


def stand_in_for(trackers: Iterable[Tracker]) -> Table:
    """Return a table that can be added to a coarse table, in place of the one that these trackers lack."""
    crowded = [tracker for tracker in trackers if tracker.has_left_out_keys]
    summed = Table(max((tracker.table.width for tracker in crowded), default=1), COARSE_TABLE_DEPTH, True)
    for tracker in crowded:
        summed.merge(tracker.table)
    summed.total = sum(tracker.total for tracker in crowded)
    return summed


def copy_of(table: Table) -> Table:
    copy = Table(table.width, table.depth, True)
    copy.merge(table)
    return copy
