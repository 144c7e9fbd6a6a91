"""From the fields of any format to batches: keys, weights and times are read, and bad rows set aside."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow.compute as pc

from countmin.readers.arrays import AmbiguousValueError, as_bytes
from countmin.readers.batch import Batch, Column, Fields, Piece
from countmin.readers.faults import Fault, InputError, Place, Tally, quote
from countmin.readers.keys import join_columns, join_keys, refine_keys
from countmin.readers.options import ReadOptions
from countmin.readers.times import Times
from countmin.readers.weights import parse_weights
from countmin.readers.words import split_rows

NO_TIME = "is not ISO 8601, an access log's or epoch seconds, of the years 1000 to 9999; describe it with --time-format"


class Rows:
    """The rows of one file. With a time column, its batches must be made in order."""

    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        self.options, self.tally = options, tally
        self.times = Times(options)
        self.hint = ""  # what a format adds to the report of a missing field

    def piece(self, turn: int, parse: Callable[[], Fields]) -> Piece:
        return Piece(turn, lambda: self.batches(parse()))

    def batches(self, fields: Fields) -> Iterator[Batch]:
        """The good rows among `fields`, if there are any."""
        options, width = self.options, len(self.options.keys) or 1
        keys, others = join_keys(fields.columns[:width]), fields.columns[width:]
        counts = others.pop(0) if options.weight else None
        times = join_columns(list(map(as_bytes, others)), b" ") if len(others) > 1 else next(iter(others), None)
        self.tally.read(len(keys))
        batch = Batch(keys, counts, times, fields.origin, fields.locate)
        batch = self._keep(batch, keys, Fault.KEYLESS, lambda row: self._missing("key", options.keys))
        if options.weight and len(batch):
            batch = self._with_weights(batch)
        if options.time and len(batch):
            batch = self._with_times(batch)
        if options.ngram and len(batch):
            batch = split_rows(batch, options.ngram)
        if len(batch):
            batch = replace(batch, keys=refine_keys(batch.keys, options))
            batch = _where_valid(batch, batch.keys)
        if len(batch):
            yield batch

    def _with_weights(self, batch: Batch) -> Batch:
        in_log = self.options.format == "access-log"
        weights = _convert(batch, batch.counts, lambda column: parse_weights(column, in_log))
        usable = weights if self.options.negative_weights else pc.if_else(pc.less(weights, 0), None, weights)

        def cause(row: int) -> str:
            if (value := _value(batch.counts, row)) is None:
                return self._missing("weight", (self.options.weight or "",))
            negative = weights[row].is_valid
            return f"the weight {quote(value)} is " + (
                "negative, which a window cannot count" if negative else "no number"
            )

        return self._keep(replace(batch, counts=usable), usable, Fault.MALFORMED, cause)

    def _with_times(self, batch: Batch) -> Batch:
        times = _convert(batch, batch.times, self.times.parse)

        def cause(row: int) -> str:
            if (value := _value(batch.times, row)) is None:
                return self._missing("time", self.options.time)
            spelling = self.options.time_format
            return f"the time {quote(value)} " + (f"does not fit --time-format '{spelling}'" if spelling else NO_TIME)

        return self._keep(replace(batch, times=times), times, Fault.MALFORMED, cause)

    def _keep(self, batch: Batch, column: Column, fault: Fault, cause: Callable[[int], str]) -> Batch:
        """The rows in which `column` is not null. The others go to the tally."""

        def first() -> tuple[Place, str]:
            row = pc.index(column.is_null(), True).as_py()
            return batch.locate(row), cause(row)

        self.tally.skip(fault, column.null_count, batch.origin, first)
        return _where_valid(batch, column)

    def _missing(self, role: str, columns: tuple[str, ...]) -> str:
        return f"the {' '.join([role, *map(quote, columns)])} is empty or absent{self.hint}"


def _where_valid(batch: Batch, column: Column) -> Batch:
    return batch.take(pc.indices_nonzero(column.is_valid())) if column.null_count else batch


def _value(column: Column, row: int) -> bytes | None:
    value: bytes | None = as_bytes(column[row : row + 1])[0].as_py()
    return value


def _convert(batch: Batch, column: Column, parse: Callable[[Column], Column]) -> Column:
    try:
        return parse(column)
    except AmbiguousValueError as error:
        row = as_bytes(column).to_pylist().index(error.value.encode(errors="surrogateescape"))
        raise InputError(f"{batch.locate(row)}: {error}") from None
