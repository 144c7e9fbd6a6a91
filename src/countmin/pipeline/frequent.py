"""`countmin.frequent` and `countmin.mask`: exact answers about the keys whose counts reach a threshold."""

import math
from collections.abc import Iterator, Mapping, Sized
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from countmin._kernel.columns.column import Column
from countmin._kernel.exact.counts import InRange
from countmin.errors import InputError, OptionError
from countmin.pipeline import counting
from countmin.pipeline.remarks import remark_on_encoding
from countmin.pipeline.rows import Rows
from countmin.readers.reader import Reader
from countmin.readers.stages.weights import refuse_negative
from countmin.sketches import checks
from countmin.sketches.columns import feed, to_column
from countmin.sketches.estimates import flags_in_form_of
from countmin.sketches.ranking import Ranking, to_key
from countmin.sketches.search import DEFAULT_MEMORY, LEAST_MEMORY, ExactCounter, Search
from countmin.text.messages import option

Count = int | Decimal
_NEEDS_GAINS = "a range of counts needs weights of 0 or more"
SAMPLE_PARTS = 4  # at most; they are read to guess at the size of the input


def frequent(
    keys: Any, min_count: Count, *, counts: Any = None, n: int | None = None, memory: int | str | None = None
) -> Ranking:
    """Every key that counts at least `min_count`, with its exact count, or the `n` leading ones of them.

    `keys` are the rows of `read`, or any list or column, whose weights are `counts`. No weight may be negative. They
    are read several times, so a pipe is first copied to a temporary file. Apart from the answer, this takes up to
    `memory`, which is 96 MiB by default. With less, the answer is the same and takes more passes.

    Where rows have `decimals`, an int is in whole units, as a sketch's counts are, and a Decimal has its point.

    >>> frequent(["tea", "rum", "tea", "milk", "rum", "tea"], min_count=2)
    [Entry(key='tea', count=3, lower=3, certain=True), Entry(key='rum', count=2, lower=2, certain=True)]
    """
    n = None if n is None else checks.list_length(n)
    if isinstance(keys, Rows) and counts is None:
        threshold = CountRange.of(min_count, None, keys.options.decimals).least
        with keys.spooled():
            return search_rows(keys, threshold, n, memory).ranking()
    threshold = CountRange.of(min_count, None).least
    return _search_column(_rereadable(keys), _rereadable(counts), threshold, n, memory).ranking()


def mask(
    keys: Any,
    *,
    min_count: int | None = None,
    max_count: int | None = None,
    counts: Any = None,
    memory: int | str | None = None,
) -> Any:
    """For each row of a list or column, whether its key's exact count is from `min_count` to `max_count`.

    A NumPy array, an Arrow array or a pandas or Polars Series gives booleans of the same kind, and others give a list.
    A null row gets False. `counts` and `memory` are as for `frequent`.

    >>> mask(["tea", "rum", "tea"], min_count=2), mask(["tea", "rum", "tea"], max_count=1)
    ([True, False, True], [False, True, False])
    """
    if isinstance(keys, Rows | Mapping):
        raise TypeError(f"mask() takes a list or a column, not a {type(keys).__name__}; for files, use filter_rows()")
    wanted = CountRange.of(min_count, max_count).for_keys_that_occur(counts is not None)
    keys = _rereadable(keys)
    search = _search_column(keys, _rereadable(counts), wanted.threshold, None, memory)
    return flags_in_form_of(keys, wanted.flags(search, to_column(keys, "keys")))


class CountRange(NamedTuple):
    """The counts from `least` to `most`, in whole units."""

    least: int
    most: int

    @classmethod
    def of(cls, min_count: Count | None, max_count: Count | None, decimals: int = 0) -> "CountRange":
        if min_count is None and max_count is None:
            raise OptionError(f"say which counts are wanted, with {option('min_count')} or {option('max_count')}")
        least = 0 if min_count is None else math.ceil(_units("min_count", min_count, decimals))
        most = checks.MAX_TOTAL if max_count is None else math.floor(_units("max_count", max_count, decimals))
        if least > most:
            ends = f"{option('min_count', min_count)} to {option('max_count', max_count)}"
            raise OptionError(f"no count is from {ends}; give a wider range")
        return cls(least, most)

    def for_keys_that_occur(self, is_weighted: bool) -> "CountRange":
        """Without weights, every key that occurs counts 1 or more, so none needs to be held to show that."""
        return self._replace(least=0) if self.least == 1 and not is_weighted else self

    @property
    def threshold(self) -> int:
        """The count from which keys must be known by name. All that are rarer are in the range, or all are outside."""
        return self.least or min(self.most + 1, checks.MAX_TOTAL)

    def flags(self, search: Search, keys: Column) -> memoryview:
        """Return 1 for each key that is in the range and 0 for each other, given a search for the `threshold`."""
        return search.look_up(InRange(search.found, self.least, self.most), keys)


def _units(name: str, count: object, decimals: int) -> Count:
    units = count.scaleb(decimals) if isinstance(count, Decimal) and count.is_finite() else checks.as_integer(count)
    if units is None:
        raise TypeError(f"{name} must be an integer or a Decimal, not {count!r}")
    if not 0 < units <= checks.MAX_TOTAL:
        raise OptionError(f"{option(name, count)} will not do; give a count above 0 and below 2^62")
    return units


def _memory(memory: int | str | None) -> int:
    return DEFAULT_MEMORY if memory is None else checks.memory(memory, LEAST_MEMORY)


def _rereadable(column: Any) -> Any:
    return list(column) if isinstance(column, Iterator) else column


def _search_column(keys: Any, counts: Any, threshold: int, n: int | None, memory: int | str | None) -> Search:
    is_plain = counts is None and isinstance(keys, Sized) and not isinstance(keys, Mapping)
    search = Search(threshold, n, _memory(memory), expected_total=len(keys) if is_plain else None)
    search.run(lambda counter: feed(counter, keys, counts))
    return search


def search_rows(rows: Rows, threshold: int, n: int | None, memory: int | str | None) -> Search:
    """Return the finished search of some rows, which must have no pipe."""
    for name in ("by", "distinct", "user"):
        if getattr(rows.options, name) is not None:
            raise OptionError(
                f"{option(name)} does not go with a range of counts; leave it out, or make its column a further "
                f"{option('key')}"
            )
    readers: list[Reader] = []

    def count_all(counter: ExactCounter) -> None:
        current = rows.start()
        current.reader.last_stage = lambda batch, _: refuse_negative(batch, rows.options, _NEEDS_GAINS)
        counting.count_again(counter, current)
        if rows.stopped:
            raise InputError("the rows were stopped, and exact counts need all of them")
        current.finish()
        readers[:] = [current.reader]

    search = Search(threshold, n, _memory(memory), expected_total=_expected_total(rows))
    search.run(count_all)
    leaders = search.found.leaders(counting.CHECKED_KEYS, search.kind).rows()
    remark_on_encoding(readers[0], {str(to_key(key)) for key, _, _ in leaders})
    return search


def _expected_total(rows: Rows) -> int | None:
    """Guess at the sum of all counts from the start of the input. Return None if that tells too little."""
    size = sum(source.size for source in rows.sources)
    if rows.options.weight:
        return None
    if any((rows.options.where, rows.options.match, rows.options.since, rows.options.extract, rows.options.param)):
        return size  # what a filter leaves of the start says nothing of the rest
    total = 0
    reader = Reader(rows.sources, rows.options)
    for part in islice(reader.parts(), SAMPLE_PARTS):
        total += part.read().size
    started = [source for source in rows.sources if source.position]
    if not (total and started) or any(source.compressed for source in started):
        return None
    return total * size // sum(source.position for source in started)
