"""An hour or a day that is being counted."""

from typing import Any

from countmin._kernel.leaders.groups import GroupRouter
from countmin._kernel.leaders.tracker import Tracker
from countmin.history.buckets import BucketIndex, BucketInMemory, BucketOnDisk, GroupIndex
from countmin.history.counts import CountsInMemory
from countmin.history.group_names import GroupNames
from countmin.history.manifest import Manifest
from countmin.history.sections import Section, SectionWriter
from countmin.history.settings import GROUPS_SHARE
from countmin.sketches.groups import ASSURED_BYTES, layouts_within, router_within
from countmin.timeline.calendar import TimeRange


class OpenBucket:
    """Counts one hour or day in memory: all its events in `tracker`, and each group's in a tracker of its own.

    `router` passes an event to its group's tracker, and is None until there is a group. It knows the groups by the
    numbers that GroupNames gave them. In a signed history, `losses` is another such bucket for the negative counts.
    """

    def __init__(self, times: TimeRange, manifest: Manifest, names: GroupNames, of_losses: bool = False) -> None:
        self.times = times
        self._names = names
        self._seed = manifest.seed
        shape = manifest.shape
        self.tracker = Tracker(shape["slots"], shape["space"], manifest.seed, shape["width"])
        self.router: GroupRouter | None = None
        self._groups_memory = int(manifest.memory * GROUPS_SHARE)
        self._started = 0  # the groups with lower numbers have trackers
        self.losses = OpenBucket(times, manifest, names, of_losses=True) if manifest.signed and not of_losses else None
        self._stored_totals = self._totals

    def start_groups(self) -> None:
        """Give a tracker to each group that has been numbered since the last call."""
        if (size := self._names.size) > max(self._started, 1):
            self.router = self.router or router_within(self._groups_memory, ASSURED_BYTES, self._seed)
            for number in range(self._started, size):
                self.router.start(number)
            self._started = size
        if self.losses:
            self.losses.start_groups()

    def groups(self) -> dict[bytes, Any]:
        """Return the tracker of each group that has events, by the group's name."""
        trackers = self.router.groups().values() if self.router else ()
        return {self._names.names[number]: each for number, (each,) in enumerate(trackers) if each.total}

    def group_names(self) -> set[bytes]:
        """Return the groups that have gains or losses."""
        return {name for side in (self, self.losses) if side for name in side.groups()}

    @property
    def lost(self) -> int:
        """The sum of its negative counts, without the sign."""
        return self.losses.tracker.total if self.losses else 0

    @property
    def has_events(self) -> bool:
        return bool(self.tracker.total or self.lost)

    @property
    def _totals(self) -> tuple[int, int, int]:
        return self.tracker.total, self.router.total if self.router else 0, self.lost

    @property
    def has_changed(self) -> bool:
        """Whether it has counted anything since it was loaded or stored."""
        return self._totals != self._stored_totals

    def note_stored(self) -> None:
        self._stored_totals = self._totals

    def as_of_now(self, group: bytes | None, kind: int) -> BucketInMemory:
        """Return the bucket as a question about this group, or about all events, reads it."""
        groups = self.groups()
        tracker = self.tracker if group is None else groups.get(group)
        counts = None if tracker is None else CountsInMemory(tracker, kind)
        losses = self.losses.as_of_now(group, kind) if self.losses and self.lost else None
        return BucketInMemory(counts, {name: each.total for name, each in groups.items()}, losses)

    def write(self, file: SectionWriter, kind: int) -> Section:
        """Write the counts to a file, and return the section that leads to them."""
        groups = {
            name: GroupIndex(each.total, each.step, file.put_value(CountsInMemory(each, kind).write(file)))
            for name, each in self.groups().items()
        }
        counts = CountsInMemory(self.tracker, kind).write(file)
        losses = self.losses.write(file, kind) if self.losses and self.lost else None
        return file.put_value(BucketIndex(counts, file.put_value(groups) if groups else None, losses))

    def load(self, stored: BucketOnDisk, kind: int) -> None:
        """Fill this bucket, which must be empty, with the counts of a stored one."""
        stored.counts_of(None).fill(self.tracker, kind)
        steps = len(layouts_within(self._groups_memory))
        for name, group in stored.groups().items():
            stored.file.require(name and group.step < steps, "a group is impossible")
            tracker = self._tracker_of(name, group.total)
            tracker.grow_to(group.step)
            stored.counts_of(group).fill(tracker, kind)
        if losses := stored.losses:
            stored.file.require(self.losses, "it has negative counts, and its history has none")
            assert self.losses is not None
            self.losses.load(losses, kind)
        self.note_stored()

    def merge(self, other: "OpenBucket") -> None:
        self.tracker.merge(other.tracker)
        for name, tracker in other.groups().items():
            self._tracker_of(name, tracker.total).merge(tracker)
        if self.losses and other.losses and other.lost:
            self.losses.merge(other.losses)

    def _tracker_of(self, name: bytes, coming: int) -> Any:
        """Return a group's tracker, to which the caller then adds counts that sum to `coming`."""
        number = self._names.meet(name)
        self.start_groups()
        assert self.router is not None
        self.router.total += coming
        return self.router.start(number)[0]
