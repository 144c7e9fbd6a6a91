"""The keys with the most distinct items."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from countmin._kernel.core.base import PairBase
from countmin._kernel.leaders.pair_sample import LEAST_MEMORY, MOST_MEMORY, PairSample
from countmin._kernel.leaders.shortlist import Shortlist
from countmin.rules import Rules
from countmin.sketches import binomial, checks, pair_payloads
from countmin.sketches.base import Sketch
from countmin.sketches.columns import RowStream, feed
from countmin.sketches.leaders import ListsLeaders
from countmin.sketches.ranking import to_key
from countmin.sketches.ruled import Key
from countmin.sketches.tabular import Tabular
from countmin.storage import SavedFile
from countmin.storage.envelope import Bytes
from countmin.text.units import format_size


class DistinctEntry(NamedTuple):
    """A key, the estimate of its distinct items, and the interval in which their true number is likely to be."""

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int
    upper: int


class DistinctRanking(Tabular[DistinctEntry]):
    """Entries by count, highest first, then by key.

    `exact` says whether the counts are. `complete` is False if the list lacks a key that is too long to keep, or is
    shorter than was asked for although more keys may exist. No key that is left off counts more than `rival`, with the
    confidence of the entries' intervals.
    """

    exact: bool = True
    complete: bool = True
    rival: int = 0

    @property
    def proven(self) -> bool:
        """Whether these are the true leaders, with their exact counts."""
        return self.exact and self.complete

    def _notes(self) -> list[str]:
        return [*super()._notes(), "The counts are exact." if self.exact else "The counts are estimates."]


class TopDistinct(ListsLeaders, PairBase, Sketch, kind=8):
    """How many distinct items each key came with, and the keys that had the most.

    It keeps the (key, item) pairs whose hashes are lowest, as many as fit in `memory`. The default holds 2 million
    pairs of keys of up to 16 bytes, and a small input touches little of it. Until it is full the counts are exact. Then
    they are estimates, as likely to be under as over. Repeats, order and merging the same sketch twice change nothing.

    >>> users = TopDistinct()
    >>> users.update(["tea", "tea", "milk", "milk", "milk"], ["ann", "bo", "cy", "cy", "cy"])
    >>> users.top(1), users["milk"], users.total, users.exact
    ([DistinctEntry(key='tea', count=2, lower=2, upper=2)], 1, 3, True)
    """

    _HAS_SURE_BOUNDS = False
    _sink: PairSample

    def __init__(self, size: str | None = None, /, *, memory: int | str | None = None, seed: int = 0) -> None:
        if checks.lacks_unit(size):
            raise TypeError(f"TopDistinct({size!r}) could mean keys or bytes; for bytes write memory={size!r}")
        checks.at_most_one(size=size, memory=memory)
        memory = next(given for given in (size, memory, "96MiB") if given is not None)
        if (nbytes := checks.memory(memory, LEAST_MEMORY)) > MOST_MEMORY:
            raise ValueError(f"memory={memory!r} is past a TopDistinct's limit of {format_size(MOST_MEMORY)}")
        self._start({"memory": nbytes, "seed": checks.seed(seed)})

    @staticmethod
    def _check_shape(memory: Any, seed: Any) -> int:
        checks.whole("memory", memory, LEAST_MEMORY, MOST_MEMORY)
        checks.seed(seed)
        return 0  # memory is touched as pairs arrive

    def _build(self, memory: int, seed: int) -> None:
        self._sink = PairSample(memory, seed)
        self._attach(self._sink, seed)

    def update(self, keys: Any, items: Any = None) -> None:
        """Note a batch of pairs, from two iterables or columns of one length. A row with a null is skipped.

        An integer item is the same item as its digits: 42 is "42".
        """
        if items is None and not isinstance(keys, RowStream):
            raise TypeError("a TopDistinct counts pairs: give update(keys, items), as in update(queries, users)")
        feed(self, keys, None, items=items)

    @property
    def total(self) -> int:
        """The number of distinct pairs, which is the sum of all keys' counts. It is an estimate unless `exact`."""
        return super().total

    @property
    def exact(self) -> bool:
        """Whether every pair has fitted, so that every count is exact."""
        with self._lock:
            return self._sink.exact

    def bounds(self, key: Key, confidence: float = 0.99) -> tuple[int, int]:
        """(lower, upper): the key's true count is within them with this probability."""
        risk = 1 - checks.fraction("confidence", confidence)
        with self._lock:
            sampled, share = self._sink.sampled(self._hashed(key)), self._sink.share
        return binomial.interval(sampled, share, lambda count: risk)

    def top(self, n: int = 10, *, confidence: float = 0.99, allow_fewer: bool = False) -> DistinctRanking:
        """The `n` keys with the most distinct items, or all keys if there are fewer.

        A list favours the keys that were lucky in the sample, so its intervals are wider than those of `bounds`: with
        this confidence they all hold at once. A list that is not `complete` gives a warning, unless `allow_fewer`.
        """
        n, risk = checks.list_length(n), 1 - checks.fraction("confidence", confidence)
        with self._lock:
            best, too_long = self._sink.leaders(n, self._kind)
            ranking = self._ranker(n, risk, too_long)(best)
        if not (ranking.complete or allow_fewer):
            lack = "keys too long for this sketch to keep" if too_long else "keys that are not in the sample"
            warnings.warn(f"top({n}) leaves out {lack}; give it more memory", stacklevel=2)
        return ranking

    def recount(self, rows: RowStream, n: int = 10) -> DistinctRanking:
        """The `n` leading keys with their exact counts, from a second pass over the rows that this sketch has counted.

        If the list is `proven`, it is the true top `n`: surely if the sketch is `exact`, when nothing is read, and
        otherwise with a confidence of 99.9999%.
        """
        from countmin.sketches.recount import DistinctRecount, require_rows

        stream = require_rows(rows)
        if self.exact:
            return self.top(n, allow_fewer=True)
        second_pass = DistinctRecount(self, n)
        stream.count_again(self, second_pass)
        counts, rival = second_pass.leaders()
        ranking = DistinctRanking(DistinctEntry(key, count, count, count) for key, count in counts)
        ranking.rival = rival
        ranking.complete = n == 0 or rival <= (ranking[-1].count if len(ranking) == n else 0)
        return ranking

    def _doubts_about(self, rules: Rules) -> list[str]:
        return super()._doubts_about(dataclasses.replace(rules, dates=()))  # a pair that comes twice counts once

    def _ranker(self, n: int, risk: float, too_long: int) -> Callable[[Shortlist], DistinctRanking]:
        """Turns sampled counts into lists, while the lock is held. `too_long` is the most of a key without its text."""
        sample = self._sink
        # Each key gets the part of the risk that its true count is of all pairs. The parts add up to no more than 1.
        most_pairs = binomial.interval(sample.pair_count, sample.share, lambda count: 0.01 * risk)[1] or 1

        @functools.cache
        def estimate(sampled: int) -> tuple[int, int, int]:
            lower, upper = binomial.interval(sampled, sample.share, lambda count: 0.99 * risk * count / most_pairs)
            return sample.scaled(sampled), lower, upper

        def rank(best: Shortlist) -> DistinctRanking:
            rows = sorted(best.rows(), key=lambda row: (-row[1], row[0]))
            ranking = DistinctRanking(DistinctEntry(to_key(raw), *estimate(sampled)) for raw, sampled, _ in rows)
            ranking.exact, ranking.rival = sample.exact, estimate(max(best.rival, too_long))[2]
            if len(rows) < n:
                ranking.complete = sample.exact and not too_long
            elif rows:
                ranking.complete = too_long <= rows[-1][1]
            return ranking

        return rank

    def __sub__(self, other: object) -> NoReturn:
        raise TypeError("a TopDistinct cannot be subtracted from; count the pairs that you want into a new one")

    def _summary(self) -> dict[str, Any]:
        return {"memory": format_size(self.nbytes), "seed": self.seed}

    def _details(self) -> dict[str, Any]:
        sample = self._sink
        return {
            "exact": sample.exact,
            "sampled_share": sample.share,
            "sampled_pairs": sample.pair_count,
            "sampled_keys": sample.key_count,
            "longest_listed_key": sample.longest_key,
        }

    def _payload(self) -> Iterator[Bytes]:
        return pair_payloads.dump_pairs(self._sink)

    def _restore(self, file: SavedFile) -> None:
        pair_payloads.read_pairs(file, self._sink, self._kind)
