"""Further passes that make a sketch's answer exact."""

from typing import Any

from countmin._kernel.core.base import PairBase
from countmin._kernel.core.sink import Sink
from countmin._kernel.leaders.entries import ENTRY_BYTES
from countmin._kernel.leaders.pair_sample import MOST_MEMORY, PairRecounter
from countmin._kernel.leaders.pairs import PAIR_BYTES
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.sketches.ranking import Ranking, to_key
from countmin.sketches.search import ANY_COUNT, DEFAULT_MEMORY, LEAST_MEMORY, ExactCounter, Search
from countmin.text.units import format_size

RECOUNT_CONFIDENCE = 1 - 1e-6  # that no key which a DistinctRecount leaves out belongs on a list that it calls complete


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


def search_behind(ranking: Ranking, n: int, signed: bool, memory: int, seed: int) -> Search:
    """Return a search for the true top `n`. Each of them counts at least the lowest lower bound of a full list."""
    threshold = ANY_COUNT if signed else 1
    if len(ranking) == n:
        threshold = max(threshold, min(entry.lower for entry in ranking))
    return Search(threshold, n, max(memory, LEAST_MEMORY), seed)


def recount_keys(sketch: Any, rows: object, n: int, signed: bool = False) -> Ranking:
    """Return the proven top `n` of the rows that a sketch has counted. Its upper bounds serve as the first sieve."""
    stream, n = require_rows(rows), checks.list_length(n)
    ranking: Ranking = sketch.top(n, allow_fewer=True)
    if ranking.proven:
        return ranking
    first_pass = sketch.copy()  # which no other thread adds to

    def count_again(counter: ExactCounter) -> None:
        stream.count_again(first_pass, counter)
        check_same_total(first_pass.total, counter.sink.total)

    search = search_behind(ranking, n, signed, max(DEFAULT_MEMORY, sketch.nbytes), sketch._hash_seed)
    search.run(count_again, first_pass._sink, signed)
    return search.ranking()


def recount_groups(sketch: Any, rows: object, n: int) -> dict[str, Ranking]:
    """Return each group's proven top `n`. Each unproven group has a search, and they share the passes and memory."""
    stream, n = require_rows(rows), checks.list_length(n)
    first_pass = sketch.copy()
    lists = {name: first_pass.top(n, group=name, allow_fewer=True) for name in first_pass.groups()}
    gates = {name: first_pass._sink.group(name)[0] for name in lists if not lists[name].proven}
    memory, gross = max(DEFAULT_MEMORY, sketch.memory), sum(gate.gross_total for gate in gates.values())
    searches = {
        name: search_behind(lists[name], n, sketch.signed, memory * gate.gross_total // gross, sketch._hash_seed)
        for name, gate in gates.items()
    }
    passes = {name: search.passes(gates[name]) for name, search in searches.items()}
    while sinks := {name: sink for name, each in passes.items() if (sink := next(each, None)) is not None}:
        counter = first_pass.empty_like()
        for name in lists:
            counter._sink.start(name, sinks.pop(name, None) or Sink())
        stream.count_again(first_pass, counter)
        check_same_total(first_pass.total, counter.total)
        counter._sink.groups()  # delivers the rows that wait
        counter._sink.clear()  # so that the next pass has this one's memory
    return lists | {name: search.ranking() for name, search in searches.items()}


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
