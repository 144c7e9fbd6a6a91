"""The leading keys of a stream."""

from collections.abc import Iterator
from typing import Any, NoReturn

from countmin._kernel.leaders.signed import SignedTracker
from countmin._kernel.leaders.tracker import Tracker
from countmin.sketches import checks, layout, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.columns import RowStream
from countmin.sketches.leaders import ListsLeaders
from countmin.sketches.ranking import Floors, Ranking, rank
from countmin.sketches.ruled import Key
from countmin.storage import SavedFile
from countmin.storage.envelope import Bytes
from countmin.text.units import format_size

# With this much for each key wanted, a tracker keeps 32 times as many keys, and has room for `k` keys of 2 KiB.
BYTES_A_LISTED_KEY = 4096
LEAST_MEMORY_FOR_K = 1 << 20


class TopK(ListsLeaders, Sketch, kind=2):
    """The keys that lead, each with bounds that always hold. While all keys fit, every count is exact.

    Size it with `k`, the length of the longest list that you will ask for, or with `memory`, which caps everything, key
    text too. The default of 4 MiB suits a list of 1,000. It counts 32,768 keys of up to 16 bytes exactly, or 20,000
    keys of 100 bytes. With `signed`, counts may be negative, and gains and losses each get half the memory.

    >>> searches = TopK()
    >>> searches.update(["tea", "coffee", "tea", "milk", "tea", "coffee"])
    >>> searches.top(2)
    [Entry(key='tea', count=3, lower=3, certain=True), Entry(key='coffee', count=2, lower=2, certain=True)]
    >>> searches.most_common()
    [('tea', 3), ('coffee', 2), ('milk', 1)]
    """

    _counts_in_copies = True
    _sink: Tracker | SignedTracker

    def __init__(
        self,
        size: str | None = None,
        /,
        *,
        k: int | None = None,
        memory: int | str | None = None,
        signed: bool = False,
        seed: int = 0,
    ) -> None:
        sides = 2 if signed else 1
        if checks.lacks_unit(size):
            raise TypeError(
                f"TopK({size!r}) could mean keys or bytes; write TopK(k={size}) for a list of that many keys, "
                f"or TopK(memory={size}) for that many bytes"
            )
        checks.at_most_one(size=size, k=k, memory=memory)
        if k is not None:
            wanted = checks.whole("k", k, 1, checks.MAX_MEMORY // (sides * BYTES_A_LISTED_KEY))
            memory = sides * max(wanted * BYTES_A_LISTED_KEY, LEAST_MEMORY_FOR_K)
        elif memory is None:
            memory = "4MiB" if size is None else size
        each = checks.memory(memory, sides * layout.LEAST_MEMORY) // sides
        sizes = layout.for_top_k(each)
        self._start({"signed": bool(signed), "seed": checks.seed(seed)} | sizes)

    @staticmethod
    def _check_shape(signed: Any, seed: Any, **sizes: Any) -> int:
        checks.flag("signed", signed)
        checks.seed(seed)
        return layout.check(**sizes) * (2 if signed else 1)

    def _build(self, signed: bool, seed: int, slots: int, space: int, width: int) -> None:
        self._trackers = [Tracker(slots, space, seed, width) for _ in range(2 if signed else 1)]
        self._sink = SignedTracker(*self._trackers) if signed else self._trackers[0]
        self._attach(self._sink, seed, negative_counts=signed)

    @property
    def signed(self) -> bool:
        """Whether it takes negative counts."""
        return len(self._trackers) == 2

    @property
    def capacity(self) -> int:
        """How many keys of up to 16 bytes `top` can always list. Longer keys take more room."""
        return layout.capacity(self._shape["slots"])

    @property
    def floor(self) -> int:
        """The most that a key which is not tracked can count. It is 0 while all keys fit."""
        with self._lock:
            return max(self._trackers[0].floor, self._trackers[0].long_floor)

    def top(self, n: int = 10, *, prefix: str | bytes = "", allow_fewer: bool = False) -> Ranking:
        """The `n` leading keys, or all keys if there are fewer.

        If more keys exist than the memory can list, this raises ValueError; if the missing keys are only too long to
        track, it warns. With `allow_fewer` it does neither, and the list's `complete` is False.

        With a `prefix`, it lists the tracked keys that begin so, however few they are.
        """
        n, start = checks.list_length(n), self._prefix_asked(prefix)
        with self._lock:
            if start:
                from countmin._kernel.leaders import pooled

                rows, rival = pooled.leaders(self._trackers[:1], self._trackers[1:], n, self._kind, start)
            else:
                best = self._sink.leaders(n, self._kind)
                rows, rival = best.rows(), best.rival
            floors = self._floors()
        return rank(rows, rival, n, floors, strict=not (allow_fewer or start))

    def recount(self, rows: RowStream, n: int = 10) -> Ranking:
        """The `n` leading keys with their exact counts, from further passes over the rows that this sketch has counted.

        The list is always `proven`: it is the true top `n` of the keys whose count is not 0. One pass is enough where
        the leaders stand out, and none is made if `top` is proven already.
        """
        from countmin.sketches.recount import recount_keys

        return recount_keys(self, rows, n, self.signed)

    def _floors(self) -> Floors:
        return Floors.of(self._trackers[:1], self._trackers[1:])

    def bounds(self, key: Key) -> tuple[int, int]:
        """(lower, upper): the true count is always within them. `estimate` is the upper end."""
        with self._lock:
            return self._sink.bounds(self._hashed(key))

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count cannot be negative: {count}; for net counts use TopK(signed=True)")

    def _summary(self) -> dict[str, Any]:
        return {"memory": format_size(self.nbytes), "signed": self.signed, "seed": self.seed}

    def _details(self) -> dict[str, Any]:
        return {
            "capacity": self.capacity,
            "tracked_keys": sum(len(tracker.entries) for tracker in self._trackers),
            "longest_tracked_key": self._trackers[0].longest_key,
            "floor": self.floor,
            "exact": not any(tracker.floor or tracker.long_floor for tracker in self._trackers),
        }

    def _payload(self) -> Iterator[Bytes]:
        for tracker in self._trackers:
            yield from payloads.dump_tracker(tracker)

    def _restore(self, file: SavedFile) -> None:
        for tracker in self._trackers:
            payloads.read_tracker(file, tracker, self._kind)
