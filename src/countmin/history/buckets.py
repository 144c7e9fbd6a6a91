"""An hour or a day as a question sees it: the counts of all its events, and those of each group."""

import functools
from typing import NamedTuple, Protocol

import msgspec

from countmin.history.counts import Counts, CountsIndex, CountsOnDisk
from countmin.history.sections import Section, SectionReader, Whole


class GroupIndex(msgspec.Struct, array_like=True, gc=False):
    total: Whole
    step: Whole  # of its tracker's growth
    counts: Section


class BucketIndex(msgspec.Struct, array_like=True, gc=False):
    """The root of a bucket's file."""

    counts: CountsIndex
    groups: Section | None  # leads to a GroupIndex for each name


class Bucket(Protocol):
    """`counts` are those of the group that the question is about, or of all events. They are None without events."""

    @property
    def counts(self) -> Counts | None: ...

    @property
    def group_totals(self) -> dict[bytes, int]: ...


class BucketInMemory(NamedTuple):
    counts: Counts | None
    group_totals: dict[bytes, int]


class BucketOnDisk:
    def __init__(self, file: SectionReader, root: Section, group: bytes | None = None) -> None:
        self.file, self._group = file, group
        self._index: BucketIndex = file.take_value(root, BucketIndex)

    def groups(self) -> dict[bytes, GroupIndex]:
        return self.file.take_value(self._index.groups, dict[bytes, GroupIndex]) if self._index.groups else {}

    def counts_of(self, group: GroupIndex | None) -> CountsOnDisk:
        index = self._index.counts if group is None else self.file.take_value(group.counts, CountsIndex)
        return CountsOnDisk(self.file, index)

    @functools.cached_property
    def counts(self) -> Counts | None:
        if self._group is None:
            return self.counts_of(None)
        return self.counts_of(found) if (found := self.groups().get(self._group)) else None

    @property
    def group_totals(self) -> dict[bytes, int]:
        return {name: group.total for name, group in self.groups().items()}
