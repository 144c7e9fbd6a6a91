"""The part of a window that counts hidden keys, so that they take no room from the others."""

from collections.abc import Iterator

from countmin._kernel.core.base import HashedKey
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.hiding import HidingRing, copy_floor, copy_hits, drop_floor, drop_keys, keys_of
from countmin.server.boards.hidden import Hidden
from countmin.sketches.base import Shape

_OPPOSITE = bytes([1, 0]).ljust(256)


class HiddenKeys:
    """The window's lock guards it. It takes no memory until a key is hidden."""

    def __init__(self, ring: HidingRing, shape: Shape) -> None:
        self._ring, self._shape, self.terms = ring, shape, Hidden([])

    def new_tracker(self, smaller: bool) -> Tracker:
        """Both have the same space, and so track keys of the same length. Space that no key uses takes no memory."""
        slots, width = self._shape["slots"], self._shape["width"]
        slots, width = (max(slots // 4, 2), width // 8 + 1) if smaller else (slots, width)
        return Tracker(slots, self._shape["space"], self._shape["seed"], width)

    def tracker(self, number: int) -> Tracker:
        if (found := self._ring.hidden_tracker(number)) is not None:
            return found
        self._ring.set_aside(tuple(self.new_tracker(smaller=True) for _ in range(self._ring.size)))
        return self.tracker(number)

    def in_use(self, number: int) -> Tracker | None:
        return found if (found := self._ring.hidden_tracker(number)) is not None and found.total else None

    def bounds(self, hashed: HashedKey, numbers: range) -> list[tuple[int, int]]:
        """What each of these buckets has of the key beside its main tracker."""
        is_hidden = isinstance(raw := hashed.raw, bytes) and self.terms.terms and any(self.terms.marks([raw]))
        trackers = (self.in_use(number) if is_hidden else None for number in numbers)
        return [(0, 0) if tracker is None else tracker.bounds(hashed) for tracker in trackers]

    def adopt(self, terms: Hidden, numbers: range, *, may_show: bool) -> Iterator[int]:
        """Move the keys that these terms hide, and those that they no longer do. Give the buckets that change."""
        self.terms = terms
        for number in numbers:
            main, aside = self._ring.tracker(number), self.in_use(number)
            total, has_changed = main.total, False
            if may_show and aside is not None:
                copy_floor(aside, main)  # the keys that were crowded out are not known, so any may be shown now
                copy_hits(aside, main, shown := terms.marks(keys_of(aside)).translate(_OPPOSITE))
                drop_keys(aside, shown)
                drop_floor(aside)
                main.total, has_changed = total, True
            if self.take_from(main, number) or has_changed:
                yield number

    def take_from(self, tracker: Tracker, number: int) -> bool:
        """Move its hidden keys to those of this bucket. Return whether it had any."""
        if not (self.terms.terms and 1 in (marks := self.terms.marks(keys_of(tracker)))):
            return False
        copy_hits(tracker, self.tracker(number), marks)
        drop_keys(tracker, marks)
        return True

    def with_all_keys(self, number: int) -> Tracker:
        """A bucket as if nothing were hidden."""
        main, aside = self._ring.tracker(number), self.in_use(number)
        if aside is None:
            return main
        whole = self.new_tracker(smaller=False)
        whole.merge(main)
        copy_floor(aside, whole)
        copy_hits(aside, whole, b"\1" * len(aside.entries))
        whole.total = main.total
        return whole
