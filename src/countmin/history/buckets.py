"""An hour or a day as a question sees it: the counts of all its events, and those of each group."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from countmin._kernel.core.base import HashedKey
from countmin._kernel.history.stored_keys import SoughtKeys
from countmin.history.counts import Counts, CountsIndex, CountsOnDisk
from countmin.history.sections import Section, SectionReader, Whole
from countmin.sketches.ranking import Bounds


class GroupIndex(msgspec.Struct, array_like=True, gc=False):
    total: Whole
    step: Whole  # of its tracker's growth
    counts: Section


class BucketIndex(msgspec.Struct, array_like=True, gc=False):
    """The root of a bucket's file."""

    counts: CountsIndex
    groups: Section | None  # leads to a GroupIndex for each name
    losses: Section | None = None  # leads to the BucketIndex of the negative counts


class GroupedBucket(Protocol):
    """An hour or a day, for a question about one group or about all events. `counts` is None if it has no such ones."""

    @property
    def counts(self) -> Counts | None: ...

    @property
    def group_totals(self) -> dict[bytes, int]: ...

    @property
    def losses(self) -> "GroupedBucket | None":
        """The same for the negative counts, without their sign, if it has any."""


class BucketInMemory(NamedTuple):
    counts: Counts | None
    group_totals: dict[bytes, int]
    losses: GroupedBucket | None = None


class BucketOnDisk:
    """A stored hour or day. Nothing is read until it is needed."""

    def __init__(self, file: SectionReader, root: Section, group: bytes | None = None) -> None:
        self.file = file
        self._root = root
        self._group = group
        # Not by `cached_property`, which in Python 3.11 makes all threads take turns while one of them reads.
        self._read_index: BucketIndex | None = None
        self._read_counts: Counts | None = None
        self._are_counts_read = False

    @property
    def _index(self) -> BucketIndex:
        if self._read_index is None:
            self._read_index = self.file.take_value(self._root, BucketIndex)
        return self._read_index

    def groups(self) -> dict[bytes, GroupIndex]:
        return self.file.take_value(self._index.groups, dict[bytes, GroupIndex]) if self._index.groups else {}

    def counts_of(self, group: GroupIndex | None) -> CountsOnDisk:
        index = self._index.counts if group is None else self.file.take_value(group.counts, CountsIndex)
        return CountsOnDisk(self.file, index)

    @property
    def counts(self) -> Counts | None:
        if not self._are_counts_read:
            if self._group is None:
                self._read_counts = self.counts_of(None)
            elif found := self.groups().get(self._group):
                self._read_counts = self.counts_of(found)
            self._are_counts_read = True
        return self._read_counts

    @property
    def group_totals(self) -> dict[bytes, int]:
        return {name: group.total for name, group in self.groups().items()}

    @property
    def losses(self) -> "BucketOnDisk | None":
        return BucketOnDisk(self.file, self._index.losses, self._group) if self._index.losses else None

    def group_names(self) -> set[bytes]:
        """Return the groups that have gains or losses."""
        return {name for side in (self, self.losses) if side for name in side.groups()}


def losses_in(buckets: Iterable[GroupedBucket]) -> list[GroupedBucket]:
    return [losses for bucket in buckets if (losses := bucket.losses) is not None]


def counts_in(buckets: Iterable[GroupedBucket]) -> list[Counts]:
    return [counts for bucket in buckets if (counts := bucket.counts)]


def total_of(buckets: Iterable[GroupedBucket]) -> int:
    return sum(counts.index.total for counts in counts_in(buckets))


def group_totals_of(buckets: Iterable[GroupedBucket]) -> Counter[bytes]:
    totals = Counter[bytes]()
    for bucket in buckets:
        totals.update(bucket.group_totals)
    return totals


def summed_bounds(
    keys: Sequence[HashedKey], seed: int, reads_tables: bool, buckets: Iterable[GroupedBucket]
) -> list[Bounds]:
    """Return the sums of each key's bounds in these buckets."""
    if not keys:
        return []
    sought = SoughtKeys(list(keys), seed)
    for counts in counts_in(buckets):
        counts.add_bounds_to(sought, reads_tables)
    return sought.bounds()
