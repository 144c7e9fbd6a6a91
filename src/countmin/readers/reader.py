"""The way into the package: sources and options in, pieces of work out."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from countmin.readers import lines
from countmin.readers.batch import Piece
from countmin.readers.faults import Tally
from countmin.readers.formats import resolve
from countmin.readers.options import ReadOptions
from countmin.readers.source import Source

if TYPE_CHECKING:
    from countmin.readers.times import Times

MODULES = {
    "lines": "fields",
    "access-log": "fields",
    "csv": "delimited",
    "tsv": "delimited",
    "jsonl": "jsonl",
    "parquet": "parquet",
}


class Reader:
    """One pass over some sources. With `timed`, batches are Arrow columns and an access log gives its own times."""

    def __init__(self, sources: Sequence[Source], options: ReadOptions, timed: bool = False) -> None:
        self.tally = Tally(options.strict)
        self.inputs = {source: resolve(source, options) for source in sources}
        self._timed = timed
        self._times: dict[Source, Times] = {}
        for source, resolved in self.inputs.items():
            if timed and resolved.format == "access-log" and not resolved.time:
                self.inputs[source] = replace(resolved, time=("time",))

    @property
    def live(self) -> bool:
        return any(source.live for source in self.inputs)

    @property
    def dateless(self) -> bool:
        """Whether the times read so far were times of day."""
        return any(times.dateless for times in list(self._times.values()))

    def is_dateless(self, source: Source) -> bool:
        return self._times[source].dateless

    def pieces(self) -> Iterator[Piece]:
        """The pieces of all sources, one source after another."""
        for index, source in enumerate(self.inputs):
            for turn, read in self.pieces_of(source):
                yield Piece(index + turn, read)

    def pieces_of(self, source: Source) -> Iterator[Piece]:
        options = self.inputs[source]
        if lines.is_plain(options) and not self._timed:
            return lines.pieces(source, options, self.tally)

        from countmin.readers import words
        from countmin.readers.rows import Rows

        if options.format == "lines" and options.ngram and not options.columns:
            return words.pieces(source, options, self.tally)
        rows = Rows(options, self.tally)
        self._times[source] = rows.times
        module = importlib.import_module(f"countmin.readers.{MODULES[options.format or 'lines']}")
        pieces: Iterator[Piece] = module.pieces(source, rows)
        return pieces
