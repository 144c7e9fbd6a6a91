"""What a store must give for a stretch of time."""

from collections.abc import Sequence
from typing import Protocol

from countmin._kernel.core.base import HashedKey
from countmin.sketches.ranking import Bounds, Floors, Row


class Bucket(Protocol):
    """The counts of a stretch of time, in memory or on disk. Several buckets that are added up are a bucket too."""

    @property
    def total(self) -> int: ...

    @property
    def floors(self) -> Floors:
        """What is known of the keys that it does not track."""

    def leaders(self, n: int, prefix: bytes) -> tuple[list[Row], int]:
        """Return the `n` highest tracked keys that begin so, and the most that another tracked one has."""

    def bounds(self, keys: Sequence[HashedKey]) -> list[Bounds]:
        """Return (lower, upper) for each of any keys. For a leader, they are the figures that `leaders` gives."""

    def roughly(self) -> "Bucket":
        """Return the same counts with bounds that may be looser, and are quicker to get for many keys."""

    def group_totals(self) -> dict[bytes, int]: ...

    def long_keys_remark(self) -> str | None:
        """Return a sentence that says so if it has counted keys that are too long to list."""
