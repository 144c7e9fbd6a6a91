"""The part of a window that counts hidden keys, so that they take no room from the others.

Each bucket gets a second, smaller tracker for them. The kernel's `hiding.pyx` says why the bounds still hold.
"""

from collections.abc import Iterator

from countmin._kernel.core.base import HashedKey
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table
from countmin._kernel.window.hiding import HidingRing, copy_floor, copy_hits, drop_floor, drop_keys, keys_of
from countmin.server.boards.hidden import Hidden
from countmin.sketches.base import Shape
from countmin.trending.coarse import copy_of

_OPPOSITE = bytes([1, 0]).ljust(256)  # for `bytes.translate`, which then swaps marks of 0 and 1


class HiddenKeys:
    """A window's trackers of hidden keys, which take no memory until a key is hidden. The window's lock guards them."""

    def __init__(self, ring: HidingRing, shape: Shape) -> None:
        self._ring = ring
        self._shape = shape
        self.terms = Hidden([])

    def new_tracker(self, smaller: bool) -> Tracker:
        """Return an empty tracker like a bucket's main one, or like the `smaller` one for its hidden keys.

        Both have the same space, and so track keys of the same length. Space that no key uses takes no memory.
        """
        slots, width = self._shape["slots"], self._shape["width"]
        if smaller:
            slots = max(slots // 4, 2)
            width = width // 8 + 1
        return Tracker(slots, self._shape["space"], self._shape["seed"], width)

    def allocate(self) -> None:
        """Give every bucket its tracker of hidden keys, unless it has one. The ring needs them to count such a key."""
        if self._ring.hidden_tracker(self._ring.newest) is None:
            self._ring.set_aside(tuple(self.new_tracker(smaller=True) for _ in range(self._ring.size)))

    def tracker(self, number: int) -> Tracker:
        """Return a bucket's tracker of hidden keys, to add to it."""
        self.allocate()
        tracker = self._ring.hidden_tracker(number)
        assert tracker is not None
        return tracker

    def in_use(self, number: int) -> Tracker | None:
        """Return a bucket's tracker of hidden keys, if it has counted any."""
        tracker = self._ring.hidden_tracker(number)
        return tracker if tracker is not None and tracker.total else None

    def hides(self, hashed: HashedKey) -> bool:
        raw = hashed.raw
        return isinstance(raw, bytes) and bool(self.terms.terms) and any(self.terms.marks([raw]))

    def bounds(self, hashed: HashedKey, numbers: range) -> list[tuple[int, int]]:
        """What each of these buckets has of the key beside its main tracker."""
        is_hidden = self.hides(hashed)
        trackers = (self.in_use(number) if is_hidden else None for number in numbers)
        return [(0, 0) if tracker is None else tracker.bounds(hashed) for tracker in trackers]

    def adopt(self, terms: Hidden, numbers: range, *, may_show: bool) -> Iterator[int]:
        """Switch to these terms, and move each key to the tracker where it now belongs. Yield the buckets that change.

        `may_show` says that some of the earlier terms may be gone, so that keys may have to move back.
        """
        self.terms = terms
        for number in numbers:
            has_given_back = may_show and self._give_back(number)
            has_taken = self.take_from(self._ring.tracker(number), number)
            if has_given_back or has_taken:
                yield number

    def _give_back(self, number: int) -> bool:
        """Move the keys that are no longer hidden to a bucket's main tracker. Return whether the bucket changed."""
        main, aside = self._ring.tracker(number), self.in_use(number)
        if aside is None:
            return False
        total = main.total  # which includes the hidden keys already
        shown = self.terms.marks(keys_of(aside)).translate(_OPPOSITE)
        copy_floor(aside, main)  # the keys that were crowded out are not known, so any of them may be shown now
        copy_hits(aside, main, shown, self._ring.coarse_table(number))
        drop_keys(aside, shown)
        drop_floor(aside)
        main.total = total
        return True

    def take_from(self, tracker: Tracker, number: int) -> bool:
        """Move the hidden keys out of a tracker, and into this bucket's own for them. Return whether there were any."""
        if not self.terms.terms:
            return False
        marks = self.terms.marks(keys_of(tracker))
        if 1 not in marks:
            return False
        copy_hits(tracker, self.tracker(number), marks, self._ring.coarse_table(number))
        drop_keys(tracker, marks)
        return True

    def with_all_keys(self, numbers: range, coarse: Table | None) -> tuple[Iterator[Tracker], Table | None]:
        """Return the buckets of a span as one tracker each, as if nothing were hidden, and a coarse table for them.

        That table takes the keys that do not fit, so it is whole only when all the trackers have been taken.
        """
        if coarse is not None and any(map(self.in_use, numbers)):
            coarse = copy_of(coarse)
        return (self._joined(number, coarse) for number in numbers), coarse

    def _joined(self, number: int, coarse: Table | None) -> Tracker:
        main, aside = self._ring.tracker(number), self.in_use(number)
        if aside is None:
            return main
        whole = Tracker(self._shape["slots"], self._shape["space"], self._shape["seed"], main.table.width)
        whole.merge(main)
        copy_floor(aside, whole)
        copy_hits(aside, whole, b"\1" * len(aside.entries), coarse)
        whole.total = main.total
        return whole
