"""The search for the keys that reach a count, by passes over a stream, in fixed memory.

A screening pass fills a table that is never under, which gives a sieve. A tallying pass counts exactly the keys that
the sieve lets through. If the table or the tally is too small for all keys, it takes a share of their hashes, and
further passes take the rest. So the answer is always whole, and less memory only costs passes.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from countmin._kernel.columns.column import Column
from countmin._kernel.core.base import SketchBase
from countmin._kernel.core.sink import Sink
from countmin._kernel.exact.counts import ExactCounts
from countmin._kernel.exact.listing import sorted_entries
from countmin._kernel.exact.share import PLACES, Share
from countmin._kernel.exact.sieve import Screening, Sieve
from countmin._kernel.exact.tally import ShareTally
from countmin._kernel.leaders.entries import ENTRY_BYTES, INDEX_BYTES
from countmin.errors import InputError
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import Entry, Ranking

DEFAULT_MEMORY = 96 << 20
LEAST_MEMORY = 16 << 10
ANY_COUNT = -MAX_TOTAL

# A sieve is a quarter of its table's size. It shares the memory first with the table, and then with the tally.
WORKING_PART = 0.8
TABLE_BYTES_A_COUNT = 4  # of the stream's total, for a threshold of 2. A higher threshold needs fewer.
SMALL_TABLE = 1 << 20  # bytes
FEW_KEYS = 64
# Parts of a row's counters that have reached the threshold. The square of it is the part of rare keys let through.
ROOMY_PART = 1 / 16
CROWDED_PART = 1 / 8
MOST_TALLIES = 3  # with one sieve; past that, a finer sieve takes fewer passes


class ExactCounter:
    """The way into one of a search's sinks, for `feed`. Threads may feed it at once, each through a base of its own."""

    def __init__(self, sink: Sink, seed: int, signed: bool = False, key_type: type | None = None) -> None:
        self.sink = sink
        self.key_type = key_type
        self._seed = seed
        self._signed = signed

    @contextmanager
    def base(self) -> Iterator[SketchBase]:
        base = SketchBase()
        base._attach(self.sink, self._seed, negative_counts=self._signed)
        base._key_type = self.key_type
        try:
            yield base
        finally:
            self.key_type = base._key_type or self.key_type
            base._attach(Sink(), self._seed)  # which counts the events that wait; a base that is freed would drop them

    def _placed(self, times: None, groups: None) -> None:
        return None

    def _feed(
        self, keys: Column, counts: Column | None, times: None, items: None, are_shaped: bool
    ) -> tuple[int, bool]:
        with self.base() as base:
            return base._feed(keys, counts, times, items, are_shaped)


class Search:
    """Finds the keys that count at least `threshold`, or only the `n` leading ones of them.

    After `run`, or once each sink of `passes` has been fed the whole stream, `found` has them with their exact counts.
    `expected_total` is a guess at the sum of the stream's counts, with which a short stream takes a smaller table.
    """

    def __init__(
        self, threshold: int, n: int | None, memory: int, seed: int = 0, expected_total: int | None = None
    ) -> None:
        self.found = ExactCounts(FEW_KEYS, FEW_KEYS * ENTRY_BYTES, seed)
        self._key_type: type | None = None
        self._total = 0
        self._threshold = threshold
        self._n = n
        self._memory = memory
        self._seed = seed
        self._expected_total = expected_total
        self._checksum: int | None = None
        self._done = 0  # the keys at the places before this one are settled
        self._places_a_byte: float | None = None  # for which a table has room, once one has been too small
        self._last_of_ones: bytes | None = None  # the last key of a full list that ends with a count of 1

    def passes(self, gate: Sink | None = None) -> Iterator[Share]:
        """Yield a sink for each pass. A `gate` that has counted the stream, and is never under, spares the first."""
        if gate is not None:
            yield from self._tallies(gate, PLACES, FEW_KEYS)
        while self._done < PLACES:
            if self._table_threshold <= 1:  # every key would pass a sieve
                yield from self._tally(None, PLACES, FEW_KEYS)
                continue
            sieve, end, expected_keys = yield from self._screenings()
            width, threshold = end - self._done, self._threshold
            yield from self._tallies(sieve, end, expected_keys)
            del sieve
            if self._threshold > threshold:
                self._places_a_byte = None
            elif self._done < end:
                self._places_a_byte = width / 2 / self._room

    def run(self, feed_all: Callable[[ExactCounter], object], gate: Sink | None = None, signed: bool = False) -> None:
        """Make every pass with `feed_all`, which feeds the whole stream to a counter."""
        for sink in self.passes(gate):
            counter = ExactCounter(sink, self._seed, signed, self._key_type)
            feed_all(counter)
            self._key_type = counter.key_type
            counter.sink = Sink()  # the next pass needs this one's memory, and its threads may still hold the counter

    @property
    def kind(self) -> int:
        """The kernel's number for the kind of the keys."""
        return 2 if self._key_type is int else 1

    def look_up(self, sink: Sink, keys: Column) -> memoryview:
        """Return what a sink that was made of `found` estimates for each key. A null gets 0."""
        with ExactCounter(sink, self._seed, key_type=self._key_type).base() as base:
            return base._estimates(keys)

    def ranking(self) -> Ranking:
        """The keys that were found, by count and then by key."""
        best = self.found.leaders(MAX_TOTAL if self._n is None else self._n, self.kind)
        ranking = Ranking(sorted_entries(best, Entry))
        ranking.total = self._total
        return ranking

    @property
    def _room(self) -> int:
        """The bytes of a table or a tally. They grow with the answer, so that a huge one takes few passes."""
        return int(WORKING_PART * max(self._memory, self.found.entries.used_bytes))

    @property
    def _table_threshold(self) -> int:
        """A key that counts 1 gets on a full list only by its spelling, which needs no table."""
        return self._threshold if self._last_of_ones is None else 2

    def _screenings(self) -> Generator[Share, None, tuple[Sieve, int, int]]:
        """Fill tables until one has room for its share. Return its sieve, the share's end, and the keys to expect."""
        while True:
            size = self._table_bytes()
            width = PLACES if self._places_a_byte is None else max(1, int(self._places_a_byte * size))
            end = min(self._done + width, PLACES)
            screening = Screening(self._done, end, self._table_threshold, size, ROOMY_PART)
            yield screening
            self._check_stream(screening)
            width = end - self._done
            if screening.arrivals <= CROWDED_PART * screening.row_counters or width == 1:
                return Sieve(screening), end, screening.arrivals
            roomy_share = max(screening.roomy_total / screening.gross_total, 1 / 64)
            self._places_a_byte = min(roomy_share, 0.75) * width / size
            del screening

    def _table_bytes(self) -> int:
        if self._expected_total is None or self._places_a_byte is not None:
            return self._room
        needed = TABLE_BYTES_A_COUNT * self._expected_total // (self._table_threshold - 1)
        return min(max(needed, SMALL_TABLE), self._room)

    def _tallies(self, gate: Sink, end: int, expected_keys: int) -> Iterator[Share]:
        """Settle the places up to `end`, or fewer if the gate lets so many keys through that it takes many passes."""
        while self._done < end:
            start = self._done
            yield from self._tally(gate, end, expected_keys)
            if MOST_TALLIES * (self._done - start) < end - start:
                return

    def _tally(self, gate: Sink | None, end: int, expected_keys: int) -> Iterator[Share]:
        room = self._room
        slots = min(2 * expected_keys + FEW_KEYS, room // (ENTRY_BYTES + INDEX_BYTES))
        candidates = ExactCounts(slots, room - slots * INDEX_BYTES, self._seed)
        sure_count = self._threshold if self._n is None else MAX_TOTAL
        tally = ShareTally(self._done, end, candidates, gate, self._table_threshold, sure_count, room)
        if self._last_of_ones is not None:
            tally.admit_before(self._last_of_ones)
        yield tally
        self._check_stream(tally)
        if tally.is_out_of_memory:
            raise MemoryError(f"this machine cannot hold more than {len(candidates.entries):,} keys; ask for fewer")
        self._done = tally.end
        if self._n is not None:
            self.found.add_leaders(candidates.leaders(self._n, self.kind), self._threshold)
            self._raise_threshold(self._n)
        elif tally.end - tally.start == PLACES:
            candidates.drop_below(self._threshold)
            self.found = candidates
        else:
            self.found.add_from(candidates, self._threshold)

    def _check_stream(self, sink: Share) -> None:
        """Refuse a pass that has not met the events of the first."""
        if sink.has_overflowed:
            raise OverflowError("the counts add up to more than 2**62 - 1; scale them to a larger unit")
        if self._checksum not in (None, sink.checksum):
            raise InputError("the input changed between two passes; count input that stays as it is, or a copy")
        self._checksum, self._total = sink.checksum, sink.total

    def _raise_threshold(self, n: int) -> None:
        """Once a list is full, a key must reach its last count to get on it."""
        if self._done == PLACES or not 0 < n <= len(self.found.entries):
            return
        rows = self.found.leaders(n, self.kind).rows()
        self._threshold = min(count for _, count, _ in rows)
        last = max(key for key, count, _ in rows if count == self._threshold)
        self._last_of_ones = last if self._threshold == 1 and isinstance(last, bytes) else None
