"""Second passes that make a sketch's answer exact."""

from collections.abc import Sequence
from typing import Any

from countmin._kernel.core.base import PairBase, SketchBase
from countmin._kernel.leaders.entries import ENTRY_BYTES
from countmin._kernel.leaders.kept_keys import KeptKeys
from countmin._kernel.leaders.pair_sample import MOST_MEMORY, PairRecounter
from countmin._kernel.leaders.pairs import PAIR_BYTES
from countmin._kernel.leaders.recount import Recounter
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.sketches.ranking import Ranking, rank, to_key
from countmin.text.units import format_size

RECOUNT_CONFIDENCE = 1 - 1e-6  # that no key which a DistinctRecount leaves out belongs on a list that it calls complete


def recounter_of(trackers: Sequence[KeptKeys], seed: int) -> Recounter:
    """An exact counter of the keys that the trackers hold now."""
    slots = sum(len(tracker.entries) for tracker in trackers)
    recounter = Recounter(slots + 1, sum(tracker.entries.used_bytes for tracker in trackers), seed)
    for tracker in trackers:
        recounter.enlist(tracker)
    return recounter


def require_rows(rows: object) -> RowStream:
    if not isinstance(rows, RowStream):
        raise TypeError(f"recount() takes the rows of countmin.read(), not a {type(rows).__name__}")
    return rows


def check_same_total(first_pass: int, second_pass: int) -> None:
    if first_pass != second_pass:
        raise ValueError(
            f"the sketch counted {first_pass:,} in all, and these rows count {second_pass:,}; "
            "give exactly the rows that it has counted"
        )


def recount_keys(sketch: Any, trackers: Sequence[KeptKeys], rows: object, n: int) -> Ranking:
    stream = require_rows(rows)
    ranking: Ranking = sketch.top(n, allow_fewer=True)
    if ranking.proven:
        return ranking
    second_pass = KeyRecount(sketch, trackers)
    stream.count_again(sketch, second_pass)
    check_same_total(sketch.total, second_pass.total)
    return second_pass.top(n)


class KeyRecount(SketchBase):
    """Counts exactly the keys that the trackers of `first_pass` hold. Feed it the same stream again."""

    def __init__(self, first_pass: Any, trackers: Sequence[KeptKeys]) -> None:
        with first_pass._lock:
            self._sink = recounter_of(trackers, first_pass._hash_seed)
            self._attach(self._sink, first_pass._hash_seed, negative_counts=True)
            self._key_type, self._floors = first_pass.key_type, first_pass._floors()

    @property
    def total(self) -> int:
        with self._lock:
            return self._sink.total

    def top(self, n: int) -> Ranking:
        n = checks.list_length(n)
        with self._lock:
            best = self._sink.leaders(n, self._kind)
            return rank(best.rows(), best.rival, n, self._floors, strict=False)


class DistinctRecount(PairBase):
    """Counts exactly the items of the keys that may be among the top `n` of `first_pass`. Feed it the same pairs again.

    It holds every pair of those keys, so its memory grows with their counts. Where the counts are too close to tell the
    keys apart, it takes the best 1,000, or ten times `n`, and its list may not be `complete`.
    """

    def __init__(self, first_pass: Any, n: int) -> None:
        self._n = checks.list_length(n)
        seed = first_pass.seed
        assert seed is not None
        leaders = first_pass.top(max(10 * n, 1000), confidence=RECOUNT_CONFIDENCE, allow_fewer=True)
        bar = min((entry.lower for entry in leaders[:n]), default=0)
        contenders = [entry for entry in leaders if entry.upper >= bar]
        self._rival = max([leaders.rival, *(entry.upper for entry in leaders[len(contenders) :])])

        sizes = [4 * len(str(entry.key)) for entry in contenders]  # at most, in UTF-8
        space = sum(sizes) + ENTRY_BYTES * len(sizes)
        memory = PAIR_BYTES * sum(entry.upper for entry in contenders) + 2 * space + 16 * max(sizes, default=0) + 4096
        if memory > MOST_MEMORY:
            raise ValueError(
                f"exact counts of these keys need {format_size(memory)}, which is past the limit of "
                f"{format_size(MOST_MEMORY)}; ask for fewer keys, or take the estimates"
            )
        self._sink = PairRecounter(memory, seed, len(contenders) + 1, space)
        self._attach(self._sink, seed)
        self._key_type = first_pass.key_type
        for entry in contenders:
            self._sink.enlist(self._hashed(entry.key))

    def leaders(self) -> tuple[list[tuple[str | int, int]], int]:
        """Return the top `n` with exact counts, and the most that another key has with RECOUNT_CONFIDENCE."""
        with self._lock:
            if not self._sink.exact:
                raise ValueError("the second pass met more pairs than the first; count input that does not change")
            best, _ = self._sink.leaders(self._n, self._kind)
            rows = sorted(best.rows(), key=lambda row: (-row[1], row[0]))
        return [(to_key(raw), count) for raw, count, _ in rows], max(self._rival, best.rival)
