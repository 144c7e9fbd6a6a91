"""The rows of all inputs as one stream in order of time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow.compute as pc

from countmin.readers import days
from countmin.readers.arrays import extremes
from countmin.readers.batch import Batch
from countmin.readers.faults import InputError
from countmin.readers.reader import Reader
from countmin.readers.source import Source
from countmin.readers.timeline import LoneRows, merge_by_time, without_future
from countmin.readers.times import day_after

TOGETHER = 3600  # seconds within which pipes must start, since no one can tell how far each will go
# Bytes read at a time, by all sources together. The default window and pyarrow leave little of 100 MB.
CHUNKS = 256 * 1024
LOG_CHUNKS = 512 * 1024  # an access log's lines are long, and little of each is kept
FIRST_CHUNK = 16 * 1024
LEAST_CHUNK = 64 * 1024


def in_small_batches(reader: Reader) -> dict[Source, Iterator[Batch]]:
    """Each source's rows. One that waits for its time holds only a few, and those under way share the memory."""
    under_way: set[Source] = set()

    def batches(source: Source) -> Iterator[Batch]:
        chunks = LOG_CHUNKS if reader.inputs[source].format == "access-log" else CHUNKS
        source.chunk = FIRST_CHUNK
        for piece in reader.pieces_of(source):
            yield from filter(len, piece.read())
            under_way.add(source)
            source.chunk = max(LEAST_CHUNK, chunks // len(under_way))
        under_way.discard(source)

    return {source: batches(source) for source in reader.inputs}


def by_time(reader: Reader, window: float, resumed: float | None) -> Iterator[Batch]:
    """`resumed` is the time that the window has already reached, if any."""
    streams: dict[Source, Iterator[Batch]] = {}
    starts: dict[Source, float] = {}
    for source, stream in _credible(reader, window).items():
        if (batch := next(stream, None)) is not None:
            streams[source], starts[source] = chain(iter([batch]), stream), extremes(batch.times[:1])[0]
    if dateless := [source for source in streams if reader.is_dateless(source)]:
        if dated := [source for source in streams if source not in dateless]:
            raise InputError(f"the times of {dated[0].name} have dates, and those of {dateless[0].name} have none")
        shifts = _shifts(reader, starts, window)
        if resumed is not None:
            start = min(first + shift for first, shift in zip(starts.values(), shifts, strict=True))
            shifts = [shift + round(day_after(resumed, start) - start) for shift in shifts]
        streams = {source: _moved(streams[source], shift) for source, shift in zip(starts, shifts, strict=True)}
    yield from merge_by_time(list(streams.values()))


def _credible(reader: Reader, window: float) -> dict[Source, Iterator[Batch]]:
    return {
        source: LoneRows(window, reader.tally, source.live).filter(without_future(batches, reader.tally))
        for source, batches in in_small_batches(reader).items()
    }


def _shifts(reader: Reader, starts: dict[Source, float], window: float) -> Sequence[float]:
    spans = [(start, start) for start in starts.values()]
    once = any(source.live or source.path == "-" for source in starts)
    if len(starts) > 1 and not once:
        spans = [(start, _last_time(reader, source, window)) for source, start in starts.items()]
    shifts, span = days.shifts(spans), days.whole(spans, dateless=True)
    if shifts is None or span is None or (once and span[1] - span[0] > TOGETHER):
        raise InputError(
            "cannot tell the order of these inputs, whose times have no date and form no one stretch of under a day; "
            "join them in their order, as with `cat log.2 log.1 log`, or give the date's column with another --time"
        )
    return shifts


def _last_time(reader: Reader, source: Source, window: float) -> float:
    """From a pass of its own, which leaves the run's tally and progress alone."""
    again = Source(source.path, source.origin.source)
    batches = _credible(Reader([again], reader.inputs[source], timed=True), window)[again]
    return float(max(extremes(batch.times)[1] for batch in batches))


def _moved(batches: Iterator[Batch], shift: float) -> Iterator[Batch]:
    return (replace(batch, times=pc.add(batch.times, float(shift))) for batch in batches)
