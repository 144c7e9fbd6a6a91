"""The leading keys of each group of a stream, in one pass."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, Self

from countmin._kernel.columns.column import Column
from countmin._kernel.leaders import pooled
from countmin._kernel.leaders.groups import GROUP_LIMIT, GroupBase, GroupNumbers, GroupRouter
from countmin._kernel.leaders.growing import Allowance
from countmin.errors import TooManyGroupsError
from countmin.sketches import checks, layout, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.columns import RowStream, feed
from countmin.sketches.leaders import ListsLeaders
from countmin.sketches.ranking import Bounds, Floors, Ranking, rank
from countmin.sketches.ruled import Key, as_text
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes
from countmin.text.units import format_size

_FIRST_BYTES = 2048  # of a group's tracker: it holds 16 keys
ASSURED_BYTES = 128 << 10  # 1,024 keys
_ASSURED_BYTES_A_LISTED_KEY = 512  # room for four times the list


def layouts_within(memory: int) -> dict[int, dict[str, int]]:
    """The layout of each size through which a group's tracker grows."""
    sizes = (_FIRST_BYTES << step for step in range((memory // _FIRST_BYTES).bit_length()))
    return {size: layout.for_top_k(size) for size in sizes}


def router_within(memory: int, assured: int, seed: int, signed: bool = False) -> GroupRouter:
    layouts = layouts_within(memory)
    shapes = tuple((each["slots"], each["space"], each["width"]) for each in layouts.values())
    allowance = Allowance(shapes, tuple(layouts), sum(size < 2 * assured for size in layouts), memory)
    return GroupRouter(allowance, signed, seed)


class TopGroups(ListsLeaders, GroupBase, Sketch, kind=9):
    """The leading keys of each of up to 10,000 groups, with the bounds of a TopK.

    The groups share `memory`, and each takes only what its keys need. However little is left, a group may grow to 128
    KiB, or to what a list of `k` keys needs if that is more. A group's name is text, and an integer is its digits. A
    question without a `group` is about all of them together.

    >>> searches = TopGroups()
    >>> searches.update(["tea", "tea", "milk", "tea"], groups=["uk", "cn", "uk", "uk"])
    >>> searches.groups(), searches.most_common(1, group="uk"), searches["tea"]
    ({'uk': 3, 'cn': 1}, [('tea', 2)], 3)
    """

    _sink: GroupRouter
    _borrowed: int  # of a helper: bytes

    def __init__(self, *, memory: int | str = "64MiB", k: int = 10, signed: bool = False, seed: int = 0) -> None:
        size = checks.memory(memory, _FIRST_BYTES)
        assured = min(max(ASSURED_BYTES, checks.list_length(k) * _ASSURED_BYTES_A_LISTED_KEY), size)
        self._start({"memory": size, "assured": assured, "signed": bool(signed), "seed": checks.seed(seed)})

    @staticmethod
    def _check_shape(memory: Any, assured: Any, signed: Any, seed: Any) -> int:
        checks.whole("assured", assured, 1, checks.whole("memory", memory, _FIRST_BYTES, checks.MAX_MEMORY))
        checks.flag("signed", signed)
        checks.seed(seed)
        return 0  # memory is taken as groups arrive

    def _build(self, memory: int, assured: int, signed: bool, seed: int) -> None:
        self._layouts = list(layouts_within(memory).values())
        self._sink = router_within(memory, assured, seed, signed)
        self._attach(self._sink, seed, negative_counts=signed)

    @property
    def memory(self) -> int:
        """What the groups share. `nbytes` is what they have taken."""
        return int(self._shape["memory"])

    @property
    def signed(self) -> bool:
        """Whether it takes negative counts."""
        return bool(self._shape["signed"])

    def update(self, keys: Any, counts: Any = None, *, groups: Any = None) -> None:
        """Count a batch, as any sketch does. `groups` has each key's group, and a null is the empty one."""
        if groups is None and not isinstance(keys, RowStream):
            raise TypeError("a TopGroups counts keys within groups: give update(keys, groups=regions)")
        feed(self, keys, counts, groups=groups)

    def _placed(self, times: Column | None, groups: Column | None) -> Column:
        assert groups is not None
        return GroupNumbers(groups, self._sink)

    def groups(self) -> dict[str, int]:
        """The exact total of each group, largest first."""
        with self._lock:
            found = [
                (sum(side.total for side in losses) - gains.total, name)
                for name, (gains, *losses) in self._counted().items()
            ]
        return {as_text(name): -negated for negated, name in sorted(found)}

    def _counted(self) -> dict[bytes, tuple[Any, ...]]:
        """The trackers of each group. A group whose only event was refused is none."""
        return {name: sides for name, sides in self._sink.groups().items() if any(side.total for side in sides)}

    def _trackers(self, group: Key | None) -> tuple[list[Any], list[Any]]:
        """Those of gains and those of losses, of one group or of all."""
        if group is None:
            groups = list(self._sink.groups().values())
        else:
            groups = [found[1]] if (found := self._sink.group(group)) else []
        return [sides[0] for sides in groups], [side for sides in groups for side in sides[1:]]

    def top(
        self, n: int = 10, *, group: Key | None = None, prefix: str | bytes = "", allow_fewer: bool = False
    ) -> Ranking:
        """The `n` leading keys of a group, as from a TopK. A group that has no events has none."""
        n, start = checks.list_length(n), self._prefix_asked(prefix)
        with self._lock:
            gains, losses = self._trackers(group)
            if group is not None and not start and (found := self._sink.group(group)):
                best = found[0].leaders(n, self._kind)
                rows, rival = best.rows(), best.rival
            else:
                rows, rival = pooled.leaders(gains, losses, n, self._kind, start)
                rival += sum(side.long_floor for side in gains)  # what one group keeps may be too long for another
            floors = Floors.of(gains, losses)
        return rank(rows, rival, n, floors, strict=not (allow_fewer or start))

    def bounds(self, key: Key, *, group: Key | None = None) -> tuple[int, int]:
        """(lower, upper): the key's true count in the group is always within them."""
        with self._lock:
            return self._bounds_of_each([key], group)[0]

    def _bounds_of_each(self, keys: Sequence[Any], group: Key | None = None) -> list[Bounds]:
        return pooled.bounds_of_each(*self._trackers(group), list(map(self._hashed, keys)))

    def estimate(self, key: Key, *, group: Key | None = None) -> int:
        """The upper end of `bounds`."""
        return self.bounds(key, group=group)[1]

    def recount(self, rows: RowStream, n: int = 10) -> dict[str, Ranking]:
        """Each group's `n` leading keys with their exact counts, as from a TopK. The largest group is first."""
        from countmin.sketches.recount import recount_groups

        return recount_groups(self, rows, n)

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count cannot be negative: {count}; for net counts use TopGroups(signed=True)")

    def _summary(self) -> dict[str, Any]:
        return {"memory": format_size(self.memory), "signed": self.signed, "seed": self.seed}

    def _details(self) -> dict[str, Any]:
        floors = Floors.of(*self._trackers(None))
        return {"groups": len(self._counted()), "exact": not (floors.crowded_out or floors.too_long)}

    def _helpers(self, threads: int, most_bytes: int | None) -> list[Self]:
        """One at most, which borrows half the memory that is left. Each further one would leave a group less."""
        if threads == 1:
            return []
        helper = self.empty_like()
        with self._lock:
            helper._borrowed = max(self._sink.change_spare(0), 0) // 2
            self._sink.change_spare(-helper._borrowed)
        helper._sink.change_spare(helper._borrowed - self.memory)
        return [helper]

    def _take_back(self, helper: Self) -> None:
        with self._lock:
            self._sink.change_spare(helper._borrowed)
        super()._take_back(helper)

    def _combine(self, other: Self, verb: str, operation: Any) -> None:
        if isinstance(other, TopGroups) and len(self.groups() | other.groups()) > GROUP_LIMIT:
            raise TooManyGroupsError(f"there are more than {GROUP_LIMIT:,} groups in all, which is the limit")
        super()._combine(other, verb, operation)

    def _absorb(self, other: Self) -> None:
        is_copy = not self._counted()
        for name, theirs in other._counted().items():
            for mine, side in zip(self._sink.start(name), theirs, strict=True):
                if is_copy and side.step:
                    mine.grow_to(side.step)
                mine.merge(side)
        self._sink.total += other._sink.total
        self._sink.magnitudes += other._sink.magnitudes

    def _payload(self) -> Iterator[Bytes]:
        groups = self._counted()
        yield pack_numbers(len(groups))
        for name, sides in groups.items():
            yield pack_numbers(len(name))
            yield name
            for side in sides:
                yield pack_numbers(side.step)
                yield from payloads.dump_tracker(side)

    def _restore(self, file: SavedFile) -> None:
        (groups,) = file.numbers(1)
        file.require(0 <= groups <= GROUP_LIMIT, "it has too many groups")
        for _ in range(groups):
            name = file.take(*file.numbers(1))
            file.require(self._sink.group(name) is None, "a group is there twice")
            for side, sign in zip(self._sink.start(name), (1, -1), strict=False):
                (step,) = file.numbers(1)
                file.require(0 <= step < len(self._layouts), "a group's size is impossible")
                file.require(layout.check(**self._layouts[step]) <= file.remaining, "it claims more data than it holds")
                side.grow_to(step)
                payloads.read_tracker(file, side, self._kind)
                file.require(self._sink.magnitudes + side.total <= checks.MAX_TOTAL, "its total is out of range")
                self._sink.total += sign * side.total
                self._sink.magnitudes += side.total
