"""Lists of leading keys, and when their entries are certain."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from countmin.sketches.tabular import Dated

RawKey = bytes | int
Bounds = tuple[int, int]  # lower, upper
Row = tuple[RawKey, int, int]  # key, upper bound, lower bound


class Entry(NamedTuple):
    """A key whose true count is from `lower` to `count`. If `certain`, no key left off its list has a higher one.

    A key whose count is 0 is never listed, and it does not keep a list that has every other key from being certain,
    or one from `recount`.
    """

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int
    certain: bool


class Ranking(Dated[Entry]):
    """Entries by count, highest first, then by key.

    `complete` is False if there are fewer than were asked for although more keys exist. For a window or a history,
    `start` and `end` are the interval that the counts cover, in epoch seconds, and `total` is the sum of its counts.
    """

    complete: bool = True
    total: int | None = None

    @property
    def proven(self) -> bool:
        """Whether these are surely the true leaders, with their exact counts."""
        return self.complete and all(entry.certain and entry.lower == entry.count for entry in self)

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if not self.complete:
            notes.append("More keys exist than this sketch can list.")
        return notes


class RankedPoint(NamedTuple):
    """The hour, day or other step that begins at `start`, in epoch seconds. `rank` is None outside its top 100."""

    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int
    rank: int | None


def to_key(raw: RawKey) -> str | int:
    return raw.decode("utf-8", "surrogateescape") if isinstance(raw, bytes) else raw


class Floors(NamedTuple):
    """What is known of the keys that a sketch does not keep."""

    bound: int  # none of them counts more
    crowded_out: bool  # some found no room
    too_long: bool = False  # some were too long

    @classmethod
    def of(cls, gains: Sequence[Any], losses: Sequence[Any] = ()) -> "Floors":
        """For the counts of some trackers, less those of others."""
        sides = [*gains, *losses]
        bound = sum(max(side.floor, side.long_floor) for side in gains)
        return cls(bound, any(side.floor for side in sides), any(side.long_floor for side in sides))


def rank(rows: Iterable[Row], rival: int, n: int, floors: Floors, *, strict: bool) -> Ranking:
    """The answer to `top(n)`. `rival` is the largest upper bound of a kept key that is not in `rows`.

    With `strict`, a list that falls short says so.
    """
    rows = sorted(rows, key=lambda row: (-row[1], row[0]))
    has_every_key = len(rows) < n and not (floors.crowded_out or floors.too_long)  # so a net loss belongs on it too
    bar = max(rival, floors.bound)
    ranking = Ranking(Entry(to_key(raw), upper, lower, has_every_key or lower >= bar) for raw, upper, lower in rows)
    ranking.complete = has_every_key or len(ranking) >= n
    if strict and not ranking.complete:
        if floors.crowded_out:
            raise too_short(ranking, n)
        warnings.warn(f"top({n}) leaves out keys too long for this sketch to track; give it more memory", stacklevel=3)
    return ranking


def too_short(ranking: Ranking, n: int) -> ValueError:
    """Return the error for a list that lacks keys because they found no room."""
    return ValueError(
        f"top({n}) is past what this sketch can track: it holds {len(ranking):,} keys, and more exist; "
        "give it more memory or capacity, or pass allow_fewer=True"
    )
